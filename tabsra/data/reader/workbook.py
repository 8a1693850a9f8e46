"""Excel workbooks, read as the text that a CSV of them would hold."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from tabsra.core.errors import InputError
from tabsra.core.formatting import listing
from tabsra.data.reader import limits
from tabsra.data.reader.clutter import ABOVE
from tabsra.data.reader.layout import HEAD_ROWS, find_header
from tabsra.data.reader.numbers import decimal_mark
from tabsra.data.reader.sheet import Hints, Sheet, frame_of
from tabsra.data.reader.values import cell_text, fold

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^>/]*>')
_UNCALCULATED = re.compile(
    rb' r="[A-Z]+(\d+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_MAX_TOTAL_ROWS = 2
#: A sign in quotes or after a backslash is mere text, and scales nothing.
_SCALES = re.compile(r'(?:"[^"]*"|\\.|[^"\\%])*%')
_PERCENT_STYLE = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[^"]*%')


def workbook_sheet(content: bytes, hints: Hints) -> Sheet:
    """Read the one worksheet that holds the table. Small ones beside it are taken as notes."""
    if zipfile.is_zipfile(io.BytesIO(content)):
        _inspect(zipfile.ZipFile(io.BytesIO(content)), len(content))
    sheet, *others = _largest_first(CalamineWorkbook.from_filelike(io.BytesIO(content)))
    rows, (top, left) = sheet.to_python(preserve_errors=True), sheet.start or (0, 0)
    names, above = find_header([list(map(_text, row)) for row in rows[:HEAD_ROWS]], hints.header)
    if tables := [other.name for other in others if _is_table(other, sheet, names)]:
        raise InputError(
            f"its sheets {listing(map(repr, [sheet.name, *tables]))} each hold a table. Save each "
            "one that is meant as a file of its own"
        )
    if len(names) != len(rows[0]):
        raise InputError(f"`header` names {len(names)} columns, but it has {len(rows[0])}")
    columns = list(zip(*rows[above:], strict=True)) or [()] * len(names)
    percent = percent_columns(content, sheet.name, top + above)
    texts = (map(_percentage if j in percent else _text, c) for j, c in enumerate(columns, left))
    cells = [pa.array([cell or None for cell in column], pa.large_string()) for column in texts]
    typed = (cell for row in rows[above:HEAD_ROWS] for cell in row if isinstance(cell, str))
    frame = frame_of(pa.record_batch(cells, names), range(1, len(rows) - above + 1))
    skipped = {ABOVE: top + max(above - 1, 0), "other sheet": sum(s.height > 0 for s in others)}
    return Sheet(frame, decimal_mark(typed), skipped)


def _text(cell: object) -> str:
    return cell.value if isinstance(cell, CellError) else cell_text(cell)


def _percentage(cell: Any) -> str:
    is_number = isinstance(cell, int | float)
    return _text(float(f"{100 * cell:.15g}")) + "%" if is_number else _text(cell)


def _largest_first(book: CalamineWorkbook) -> list[CalamineSheet]:
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in visible]
    sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
    if not sheets or not sheets[0].height:
        raise InputError("it is empty")
    return sheets


def _is_table(other: CalamineSheet, largest: CalamineSheet, names: list[str]) -> bool:
    """Tell notes from a sheet that is nearly as large, or has rows below the same header."""
    head = other.to_python()[:HEAD_ROWS][:-1] if other.height else []
    known = set(map(fold, names))
    has_header = any(2 * len(known.intersection(map(fold, row))) > len(names) for row in head)
    return has_header or 4 * other.height * other.width >= largest.height * largest.width


def _inspect(archive: zipfile.ZipFile, packed_bytes: int) -> None:
    """Refuse a workbook that calamine would misread, or need too much memory for.

    It fills the whole rectangle up to the farthest cell, and reads a formula without its result as
    an empty cell.
    """
    size = sum(member.file_size for member in archive.infolist())
    limits.require(size, limits.WORKBOOK_BYTES, "bytes, unpacked")
    limits.require_unpacked(size, packed_bytes)
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            width, height, uncalculated = 0, 0, set[bytes]()
            with archive.open(name) as xml:
                while chunk := xml.read(1 << 22):
                    if places := _FILLED_CELL.findall(chunk):
                        width = max(width, *map(_column_number, {column for column, _ in places}))
                        height = max(height, int(places[-1][1]))
                    uncalculated.update(_UNCALCULATED.findall(chunk) if b"</f>" in chunk else ())
            limits.require(width * height, limits.WORKBOOK_CELLS, "cells up to its farthest one")
            if len(uncalculated) > min(_MAX_TOTAL_ROWS, height // 4):
                raise InputError(
                    f"its formulas from row {min(map(int, uncalculated))} on have no results. "
                    "Open it in a spreadsheet program, and save it again"
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def percent_columns(content: bytes, sheet: str, first_row: int) -> set[int]:
    """Return the columns, from 0, in which a number from `first_row` on shows as a percentage."""
    rows = range(first_row, first_row + HEAD_ROWS)
    formats = _xlsx_formats if zipfile.is_zipfile(io.BytesIO(content)) else _xls_formats
    return {column for column, code in formats(content, sheet, rows) if _SCALES.match(code)}


def _xlsx_formats(content: bytes, sheet: str, rows: range) -> Iterator[tuple[int, str]]:
    styles = zipfile.Path(io.BytesIO(content), "xl/styles.xml")
    if styles.exists() and _PERCENT_STYLE.search(styles.read_bytes()):
        import openpyxl

        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        book[sheet].reset_dimensions()  # some programs state them wrongly
        for row in book[sheet].iter_rows(rows.start + 1, rows.stop):
            numbers = (cell for cell in row if isinstance(cell.value, int | float))
            yield from ((cell.column - 1, cell.number_format) for cell in numbers)


def _xls_formats(content: bytes, sheet: str, rows: range) -> Iterator[tuple[int, str]]:
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, on_demand=True, logfile=io.StringIO()
        )
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise InputError("its number formats are damaged. Save it again, as .xlsx") from error
    codes = [book.format_map[style.format_key].format_str for style in book.xf_list]
    if any("%" in code for code in codes):
        cells = book.sheet_by_name(sheet)
        for row in range(rows.start, min(rows.stop, cells.nrows)):
            for column, cell in enumerate(cells.row(row)):
                if cell.ctype == xlrd.XL_CELL_NUMBER:
                    yield column, codes[cell.xf_index]
