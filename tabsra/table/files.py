"""Files turned into cells, a piece at a time, before any column is given a type."""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

import charset_normalizer
import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tabsra.errors import InputError
from tabsra.table.layout import column_names, find_header, find_separator
from tabsra.table.values import TEXT, DecimalMark, decimal_mark, fold
from tabsra.words import count, listing

_HEAD_BYTES = 1 << 20
_HEAD_LINES = 200
_PIECE_BYTES = 1 << 24
_PIECE_ROWS = 1 << 17


@dataclass(frozen=True)
class Sheet:
    """Cells as the file holds them, and the decimal mark that the file shows."""

    cells: pd.DataFrame
    decimal: DecimalMark | None = "."


def read_sheet(path: Path) -> Sheet:
    """Read a whole file."""
    return joined(read_pieces(path), path.name)


def joined(pieces: Iterable[Sheet], name: str) -> Sheet:
    """Put pieces, perhaps of several files, one below the other."""
    first, *rest = pieces
    names = {fold(column): column for column in first.cells}
    parts, marks = [first.cells], {first.decimal}
    for piece in rest:
        if odd := names.keys() ^ set(map(fold, piece.cells)):
            raise InputError(f"Some files of {name} lack the columns {listing(sorted(odd))}.")
        parts.append(piece.cells.rename(columns=lambda column: names[fold(column)]))
        marks.add(piece.decimal)
    if len(marks := marks - {None}) > 1:
        raise InputError(f"Some files of {name} have a decimal point, and others a comma.")
    filled = [part for part in parts if len(part)] or parts[:1]
    return Sheet(pd.concat(filled, ignore_index=True), marks.pop() if marks else None)


def read_pieces(path: Path) -> Iterator[Sheet]:
    """Read a file in order, in pieces that fit in memory. There is always at least one."""
    try:
        with _open(path) as file:
            head = file.read(_HEAD_BYTES)
        yield from _parquet_pieces(path) if head.startswith(b"PAR1") else _text_pieces(path, head)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (InputError, EOFError, UnicodeError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def _open(path: Path) -> IO[bytes]:
    compression = fsspec.utils.infer_compression(path.name)
    file: IO[bytes] = fsspec.filesystem("file").open(str(path), compression=compression)
    return file


def _frame(batch: pa.RecordBatch | pa.Table) -> pd.DataFrame:
    # Whole numbers stay whole beside gaps, so that a long id keeps its last digits.
    kinds = {pa.string(): TEXT, pa.large_string(): TEXT, pa.int64(): pd.Int64Dtype()}
    frame = batch.to_pandas(types_mapper=kinds.get, ignore_metadata=True, date_as_object=False)
    return frame.dropna(how="all")


def _parquet_pieces(path: Path) -> Iterator[Sheet]:
    with _open(path) as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        kept = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        names = column_names(kept)
        batches = file.iter_batches(_PIECE_ROWS, columns=kept)
        for batch in batches if file.metadata.num_rows else [file.read(kept)]:
            yield Sheet(_frame(batch.rename_columns(names)))


def _text_pieces(path: Path, head: bytes) -> Iterator[Sheet]:
    whole_lines = head[: head.rfind(b"\n") & ~3] if len(head) == _HEAD_BYTES else head
    match = charset_normalizer.from_bytes(whole_lines).best()
    if match is None:
        raise InputError("it is neither a text table nor a Parquet file")
    encoding = "utf-8" if match.encoding == "ascii" else codecs.lookup(match.encoding).name
    lines = list(islice(io.StringIO(str(match), newline=""), _HEAD_LINES))
    separator = find_separator(lines)
    reader = csv.reader(lines, delimiter=separator)
    rows = [(row, reader.line_num) for row in reader]
    position = find_header([row for row, _ in rows])
    header, header_line = rows[position]
    body = chain.from_iterable(row for row, _ in rows[position + 1 :])
    decimal = decimal_mark(body) or ("." if separator == "," else None)
    for batch in _parse(path, encoding, separator, header_line, column_names(header)):
        yield Sheet(_frame(batch), decimal)


def _parse(
    path: Path, encoding: str, separator: str, header_line: int, names: list[str]
) -> Iterator[pa.RecordBatch]:
    schema = pa.schema([(name, pa.large_string()) for name in names])
    yield pa.RecordBatch.from_pylist([], schema)
    with _open(path) as file:
        try:
            yield from pyarrow.csv.open_csv(
                file,
                pyarrow.csv.ReadOptions(
                    encoding=encoding,
                    skip_rows=header_line,
                    column_names=names,
                    block_size=_PIECE_BYTES,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: (
                        "error" if row.text.replace(separator, "").strip() else "skip"
                    ),
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=schema, null_values=[""], strings_can_be_null=True
                ),
            )
        except pa.ArrowInvalid:
            # Arrow's own message quotes the row, which may be an applicant's.
            _refuse_ragged_lines(path, encoding, separator, header_line, len(names))


def _refuse_ragged_lines(
    path: Path, encoding: str, separator: str, header_line: int, width: int
) -> None:
    """Name the lines that Arrow could not parse. A header with nothing below it is no fault."""
    with io.TextIOWrapper(_open(path), encoding, newline="") as file:
        reader = csv.reader(file, delimiter=separator)
        widths = {
            reader.line_num: len(row)
            for row in reader
            if reader.line_num > header_line and "".join(row).strip()
        }
    if ragged := [line for line, cells in widths.items() if cells != width]:
        raise InputError(
            f"the header has {count(width, 'cell')}, but {count(len(ragged), 'row')} more or "
            f"fewer: see line {listing(ragged)}. Mend or remove those lines"
        )
    if widths:
        raise InputError("its quotation marks do not pair up, or a line is too long")
