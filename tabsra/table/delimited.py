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
import pyarrow.compute as pc
import pyarrow.csv

from tabsra.errors import InputError
from tabsra.table import limits
from tabsra.table.clutter import data_rows
from tabsra.table.layout import HEAD_ROWS, find_header, find_separator
from tabsra.table.sheet import Hints, Sheet, open_bytes
from tabsra.table.values import decimal_mark
from tabsra.words import count, listing

_PIECE_BYTES, _SAMPLE_BYTES = 1 << 23, 1 << 16
#: Text this disordered is in another code page than the one that is assumed.
_GARBLED = 0.5


@dataclass(frozen=True)
class _Dialect:
    encoding: str
    separator: str
    lines_above_data: int
    names: list[str]


def text_pieces(path: Path, hints: Hints) -> Iterator[Sheet]:
    """Work out the dialect from the file's first lines, then parse all of it."""
    encoding = _encoding(path, hints.code_page)
    with io.TextIOWrapper(open_bytes(path), encoding, newline="") as file:
        head = file.read(limits.LINE_BYTES + 1)
    lines = list(islice(io.StringIO(head.removeprefix("\ufeff"), newline=""), HEAD_ROWS + 1))
    limits.require(max(map(len, lines), default=0), limits.LINE_BYTES, "characters in a line")
    lines = lines[:-1] if len(head) > limits.LINE_BYTES else lines
    if "\0" in head:
        raise InputError("it holds NUL characters, so it is no CSV, Excel or Parquet file")
    separator = find_separator(lines)
    reader = csv.reader(lines, delimiter=separator)
    rows = [(row, reader.line_num) for row in reader]
    names, above = find_header([row for row, _ in rows], hints.header)
    dialect = _Dialect(encoding, separator, rows[above - 1][1] if above else 0, names)
    body = chain.from_iterable(row for row, _ in rows[above:])
    decimal = decimal_mark(body) or ("." if separator == "," and hints.decimal != "," else None)
    for batch in _parse(path, dialect):
        _refuse_swallowed_rows(batch, separator)
        yield Sheet.of(data_rows(batch), decimal, None if encoding.startswith("utf") else encoding)


def _encoding(path: Path, code_page: str | None) -> str:
    """Choose between Unicode and one code page, on the first bytes that are not plain ASCII.

    Guessing among all code pages would read two batches from one system differently.
    """
    with open_bytes(path) as file:
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
    is_wide = sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    matches = charset_normalizer.from_bytes(
        sample[:_SAMPLE_BYTES] if is_wide else sample,
        cp_isolation=["utf_8", "utf_16", code_page or "cp1252"],
        threshold=100.0,
    )
    # Valid UTF-8 is never chance, however plausible the same bytes look in a code page.
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if match is None or (match.encoding == "cp1252" and not code_page and match.chaos > _GARBLED):
        raise UnicodeError
    return codecs.lookup(match.encoding).name


def _refuse_swallowed_rows(cells: pa.RecordBatch, separator: str) -> None:
    """A quotation mark that is not closed turns the following rows into one cell."""
    for position, column in enumerate(cells.columns):
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            rest, following = (line.count(separator) for line in cell.split("\n")[:2])
            if (
                rest == cells.num_columns - 1 - position
                and following in (position, cells.num_columns - 1)
                and rest + following
            ):
                raise InputError(
                    f"a quotation mark in column {cells.column_names[position]!r} is not "
                    "closed, so "
                    "the rows below it would be lost. Close it, or remove it"
                )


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
