"""Read a file into typed columns."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from tabsra.table.columns import Kind, Table, infer_kind, respell_columns, type_columns
from tabsra.table.dates import DateOrder
from tabsra.table.files import read_pieces, read_sheet
from tabsra.table.sheet import Hints, Sheet
from tabsra.table.values import DecimalMark, categories, fold, label, labels
from tabsra.words import count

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
    encoding: str | None = None,
    header: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table as the commands do.

    Parameters
    ----------
    path
        A CSV, TSV or Excel file, compressed or not, or a Parquet file.
    decimal
        The decimal mark, for a file that does not show which it uses.
    dates
        "day-first" or "month-first", for dates that could be either.
    encoding
        The code page of a text file that is not Unicode; by default Windows-1252.
    header
        The columns' names, for a file that has no header row.

    Returns
    -------
    pandas.DataFrame
        Numbers as floats, dates as times in UTC and all else as text. A stray word among
        numbers or dates becomes a gap, with a warning that counts such cells.

    Raises
    ------
    InputError
        If the file cannot be read, or can be read in two ways.
    """
    table = type_columns(
        read_sheet(Path(path), Hints(encoding, header, decimal)), {}, decimal, dates
    )
    for name, n in table.unreadable.items():
        message = f"Column {name!r} has {count(n, 'unreadable cell')}, now read as gaps."
        warnings.warn(message, stacklevel=2)
    return table.frame
