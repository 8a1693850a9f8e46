"""Excel workbooks, read as the text that a CSV of them would hold."""

import io
import re
import zipfile

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from tabsra.errors import InputError
from tabsra.table import limits
from tabsra.table.layout import HEAD_ROWS, find_header
from tabsra.table.percentages import percent_columns
from tabsra.table.sheet import Hints, Sheet, data_rows
from tabsra.words import listing

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^>/]*>')


def workbook_sheet(content: bytes, hints: Hints) -> Sheet:
    """Read the one worksheet that holds the table. Small ones beside it are taken as notes."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        _require_sane_size(zipfile.ZipFile(io.BytesIO(content)), len(content))
    sheet = _table_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)))
    rows, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    names, above = find_header([list(map(_text, row)) for row in rows[:HEAD_ROWS]], hints.header)
    if len(names) != len(rows[0]):
        raise InputError(f"`header` names {len(names)} columns, but it has {len(rows[0])}")
    columns = list(zip(*rows[above:], strict=True)) or [()] * len(names)
    percent = percent_columns(content, sheet.name, top + above)
    cells = [
        pa.array(
            [(_percentage if j in percent else _text)(v) or None for v in c], pa.large_string()
        )
        for j, c in enumerate(columns, left)
    ]
    return Sheet.of(data_rows(pa.record_batch(cells, names)))


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _percentage(cell: object) -> str:
    return f"{100 * cell:.15g}%" if isinstance(cell, int | float) else _text(cell)


def _table_sheet(book: CalamineWorkbook) -> CalamineSheet:
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = sorted(
        (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible),
        key=lambda s: -s.height * s.width,
    )
    if not sheets or not sheets[0].height:
        raise InputError("it is empty")
    tables = [
        s.name for s in sheets if s.height * s.width * 4 >= sheets[0].height * sheets[0].width
    ]
    if len(tables) > 1:
        raise InputError(
            f"its sheets {listing(map(repr, tables))} each hold a table. Save the one that is "
            "meant as a file of its own"
        )
    return sheets[0]


def _require_sane_size(archive: zipfile.ZipFile, packed_bytes: int) -> None:
    """The reader fills the whole rectangle up to the farthest cell, so measure that first."""
    most = min(limits.WORKBOOK_BYTES, limits.most_unpacked(packed_bytes))
    limits.require(sum(member.file_size for member in archive.infolist()), most, "bytes, unpacked")
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            width = height = 0
            with archive.open(name) as xml:
                while chunk := xml.read(1 << 22):
                    if places := _FILLED_CELL.findall(chunk):
                        width = max(width, *map(_column_number, {column for column, _ in places}))
                        height = max(height, int(places[-1][1]))
            limits.require(width * height, limits.WORKBOOK_CELLS, "cells up to its farthest one")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
