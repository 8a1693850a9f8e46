"""Which of a workbook's cells show as percentages: stored as 0.135, but shown as 13.5%.

Calamine reads no number formats, so slower libraries look at those of the first rows.
"""

import io
import re
import zipfile
from collections.abc import Iterator

from tabsra.core.errors import InputError
from tabsra.data.reader.layout import HEAD_ROWS

#: A sign in quotes or after a backslash is mere text, and scales nothing.
_SCALES = re.compile(r'(?:"[^"]*"|\\.|[^"\\%])*%')
_PERCENT_STYLE = re.compile(rb'numFmtId="(?:9|10)"|formatCode="[^"]*%')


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
