"""CSV and TSV files, as any locale or spreadsheet saves them."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, filterfalse, islice

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tabsra.core.errors import InputError
from tabsra.core.formatting import count, listing
from tabsra.data.reader import limits
from tabsra.data.reader.clutter import ABOVE, EMPTY
from tabsra.data.reader.layout import HEAD_ROWS, find_header, find_separator
from tabsra.data.reader.numbers import decimal_mark
from tabsra.data.reader.sheet import File, Hints, Sheet, frame_of, open_bytes

_PIECE_BYTES, _SAMPLE_BYTES = 1 << 23, 1 << 16


@dataclass(frozen=True)
class _Dialect:
    encoding: str
    separator: str
    lines_above_data: int
    names: list[str]


def text_pieces(path: File, hints: Hints) -> Iterator[Sheet]:
    """Work out the dialect from the file's first lines, then parse all of it."""
    encoding = _encoding(path, hints.code_page or "cp1252")
    with io.TextIOWrapper(open_bytes(path), encoding, newline="") as file:
        head = file.read(limits.LINE_BYTES + 1)
    lines = list(islice(io.StringIO(head, newline=""), HEAD_ROWS + 1))
    limits.require(max(map(len, lines), default=0), limits.LINE_BYTES, "characters in a line")
    lines = lines[:-1] if len(head) > limits.LINE_BYTES else lines
    if not hints.code_page and encoding == "cp1252" and re.search("[À-ÿ]{5}", head):
        raise UnicodeError  # no western word looks like that
    if "\0" in head:
        raise InputError("it holds NUL characters, so it is in no format that tabsra reads")
    separator = find_separator(lines)
    reader = csv.reader(lines, delimiter=separator)
    rows = [(row, reader.line_num) for row in reader]
    names, above = find_header([row for row, _ in rows], hints.header)
    dialect = _Dialect(encoding, separator, rows[above - 1][1] if above else 0, names)
    body = chain.from_iterable(row for row, _ in rows[above:])
    decimal = decimal_mark(body) or (hints.decimal or "." if separator == "," else None)
    blank: list[int] = []
    yield from (Sheet(cells, decimal) for cells in _parse(path, dialect, blank))
    yield Sheet(pd.DataFrame(columns=names), decimal, {ABOVE: above - 1, EMPTY: len(blank)})


def _encoding(path: File, code_page: str) -> str:
    """Tell Unicode from the one code page, by the first lines that are not plain ASCII."""
    with open_bytes(path) as file:
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        sample = next(filterfalse(bytes.isascii, blocks), b"")
    either = ["utf-8", "utf-8-sig", "utf-16", code_page]
    found = chardet.detect(
        sample, include_encodings=either, no_match_encoding=code_page, compat_names=False
    )
    return found["encoding"] or "utf-8"


def _parse(path: File, dialect: _Dialect, blank: list[int]) -> Iterator[pd.DataFrame]:
    """Yield numbered records, and note in `blank` the empty ones that have too few cells."""

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        blank.append(row.number - dialect.lines_above_data)
        return "error" if row.text.strip(f' \t"{dialect.separator}') else "skip"

    reading = pyarrow.csv.ReadOptions(
        encoding=dialect.encoding,
        skip_rows=dialect.lines_above_data,
        column_names=dialect.names,
        block_size=_PIECE_BYTES,
        use_threads=False,  # or Arrow would not number the rows
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect.separator,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=skip_if_blank,
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(dialect.names, pa.large_string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    with open_bytes(path) as file:
        try:
            last = 0
            for batch in filter(len, pyarrow.csv.open_csv(file, reading, parsing, as_text)):
                _refuse_swallowed_rows(batch, dialect.separator)
                numbers = last + 1 + np.arange(len(batch) + len(blank))
                yield (cells := frame_of(batch, numbers[~np.isin(numbers, blank)][: len(batch)]))
                last = cells.index[-1]
            return
        except pa.ArrowInvalid:
            pass  # its message quotes the row, which may be an applicant's
    _refuse_ragged_lines(path, dialect)


def _refuse_swallowed_rows(cells: pa.RecordBatch, separator: str) -> None:
    """A quotation mark that is not closed turns the following rows into one cell."""
    for position, (name, column) in enumerate(zip(cells.column_names, cells.columns, strict=True)):
        if b"\n" not in bytes(column.buffers()[-1] or b""):
            continue
        for cell in column.filter(pc.match_substring(column, "\n")).to_pylist():
            rest, following = (line.count(separator) for line in cell.split("\n")[:2])
            last = cells.num_columns - 1
            if rest == last - position and following in (position, last) and rest + following:
                raise InputError(
                    f"a quotation mark in column {name!r} is not closed, so the rows below it "
                    "would be lost. Close it, or remove it"
                )


def _refuse_ragged_lines(path: File, dialect: _Dialect) -> None:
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
