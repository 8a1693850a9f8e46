"""CSV and TSV files, as any locale or spreadsheet saves them."""

import codecs
import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from tabsra.errors import InputError
from tabsra.table import limits
from tabsra.table.layout import HEAD_ROWS, column_names, find_header, find_separator
from tabsra.table.sheet import Sheet, data_rows, open_bytes
from tabsra.table.values import decimal_mark
from tabsra.words import count, listing

_PIECE_BYTES = 1 << 23


@dataclass(frozen=True)
class _Dialect:
    encoding: str
    separator: str
    lines_above_data: int
    names: list[str]


def text_pieces(path: Path, head: bytes) -> Iterator[Sheet]:
    """Work out the dialect from the file's first bytes, then parse all of it."""
    if len(head) >= limits.LINE_BYTES:
        end = max(head.rfind(b"\n"), head.rfind(b"\r"))
        limits.require(len(head) + 1 if end < 0 else 0, limits.LINE_BYTES, "bytes in a line")
        head = head[: end & ~1]  # whole lines, and whole characters in UTF-16
    match = charset_normalizer.from_bytes(head).best()
    if match is None or "\0" in str(match):
        raise InputError("it is no CSV, Excel or Parquet file")
    lines = list(islice(io.StringIO(str(match), newline=""), HEAD_ROWS))
    separator = find_separator(lines)
    reader = csv.reader(lines, delimiter=separator)
    rows = [(row, reader.line_num) for row in reader]
    header, above_data = find_header([row for row, _ in rows])
    encoding = "utf-8" if match.encoding == "ascii" else codecs.lookup(match.encoding).name
    dialect = _Dialect(encoding, separator, rows[above_data][1], column_names(rows[header][0]))
    body = chain.from_iterable(row for row, _ in rows[above_data + 1 :])
    decimal = decimal_mark(body) or ("." if separator == "," else None)
    for batch in _parse(path, dialect):
        yield Sheet.of(data_rows(batch), decimal)


def _parse(path: Path, dialect: _Dialect) -> Iterator[pa.RecordBatch]:
    schema = pa.schema([(name, pa.large_string()) for name in dialect.names])
    yield pa.RecordBatch.from_pylist([], schema)
    reading = pyarrow.csv.ReadOptions(
        encoding=dialect.encoding,
        skip_rows=dialect.lines_above_data,
        column_names=dialect.names,
        block_size=_PIECE_BYTES,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect.separator,
        newlines_in_values=True,
        invalid_row_handler=lambda row: (
            "error" if row.text.strip(f' \t"{dialect.separator}') else "skip"
        ),
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=schema, null_values=[""], strings_can_be_null=True
    )
    with open_bytes(path) as file:
        try:
            yield from pyarrow.csv.open_csv(file, reading, parsing, as_text)
            return
        except pa.ArrowInvalid:
            pass  # its message quotes the row, which may be an applicant's
    _refuse_ragged_lines(path, dialect)


def _refuse_ragged_lines(path: Path, dialect: _Dialect) -> None:
    """Name the lines that Arrow could not parse. A header with nothing below it is no fault."""
    width, ragged, has_rows = len(dialect.names), [], False
    with io.TextIOWrapper(open_bytes(path), dialect.encoding, newline="") as file:
        reader, line = csv.reader(file, delimiter=dialect.separator), 1
        for row in reader:
            if line > dialect.lines_above_data and "".join(row).strip():
                has_rows = True
                ragged += [line] * (len(row) != width)
            line = reader.line_num + 1
    if ragged:
        raise InputError(
            f"the header has {count(width, 'cell')}, but {count(len(ragged), 'row')} of the table "
            f"{'has' if len(ragged) == 1 else 'have'} more or fewer: see line {listing(ragged)}. "
            "Mend or remove those lines"
        )
    if has_rows:
        raise InputError("its quotation marks do not pair up, or a line is too long")
