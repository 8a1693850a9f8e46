"""Read a file into typed columns."""

import warnings
from collections.abc import Sequence
from datetime import date
from os import PathLike
from pathlib import Path

import pandas as pd

from tabsra.core.formatting import count
from tabsra.data.reader.columns import Kind, Table, infer_kind, respell_columns, type_columns
from tabsra.data.reader.dates import DateOrder
from tabsra.data.reader.files import read_pieces, read_sheet
from tabsra.data.reader.sheet import Hints, Sheet
from tabsra.data.reader.values import DecimalMark, categories, fold, label, labels

__all__ = [
    "Hints",
    "Kind",
    "Sheet",
    "Table",
    "categories",
    "fold",
    "infer_kind",
    "label",
    "labels",
    "read_pieces",
    "read_sheet",
    "read_table",
    "respell_columns",
    "type_columns",
]


def read_table(
    path: str | PathLike[str],
    *,
    decimal: DecimalMark | None = None,
    dates: DateOrder | None = None,
    date_origin: date | None = None,
    encoding: str | None = None,
    header: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table as the commands do.

    Parameters
    ----------
    path
        A CSV, TSV, Excel, Parquet, SAS, Stata or SPSS file, or a zip archive of such files.
    decimal
        The decimal mark, for a file that does not show which it uses.
    dates
        "day-first" or "month-first", for dates that could be either.
    date_origin
        Day 0 of dates that are saved as a count of days.
    encoding
        The code page of a text file that is not Unicode; by default Windows-1252.
    header
        The columns' names, for a file that has no header row.

    Returns
    -------
    pandas.DataFrame
        Numbers as floats, dates as times in UTC and all else as text. A stray word among
        numbers or dates becomes missing, with a warning that counts such cells. Lines that
        are no cases, such as a title, empty lines and totals, are skipped without a warning.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways.
    """
    sheet = read_sheet(Path(path).expanduser(), Hints(encoding, header, decimal))
    table = type_columns(sheet, {}, decimal, dates, date_origin)
    for name, n in table.unreadable.items():
        message = f"Column {name!r} has {count(n, 'unreadable cell')}, now read as missing."
        warnings.warn(message, stacklevel=2)
    return table.frame
