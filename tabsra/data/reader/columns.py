"""A sheet's columns, matched to known names and given their types."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd

from tabsra.data.reader.dates import DateOrder, dates, share_of_dates
from tabsra.data.reader.numbers import numbers, share_of_numbers
from tabsra.data.reader.sheet import Sheet
from tabsra.data.reader.values import DecimalMark, fold, labels, text

#: A key, such as an id, is kept to the letter; a category ignores case and spacing.
Kind = Literal["number", "date", "category", "key"]

_SAMPLE, _MOSTLY, _MAX_STEPS = 2000, 0.9, 20
#: The model computes in single precision, where a larger number is infinite.
LARGEST = float(np.finfo("float32").max)


@dataclass(frozen=True, repr=False)
class Table:
    """Typed columns, and per column how many cells held something else than its type."""

    frame: pd.DataFrame
    unreadable: dict[str, int]
    #: The unit of each column of numbers that has one.
    units: dict[str, str] = field(default_factory=dict)
    #: As in `Sheet`.
    skipped: dict[str, int] = field(default_factory=dict)


def respell_columns(sheet: Sheet, names: Iterable[str]) -> Sheet:
    """Give columns their spelling in `names`, whatever their letter case or word separators."""
    cells, wanted = sheet.cells, list(names)
    for key in (fold, _letters):
        absent = {key(name): name for name in wanted if name not in cells}
        found = {
            absent[key(c)]: c for c in cells if absent and key(c) in absent and c not in wanted
        }
        cells = cells.rename(columns={column: name for name, column in found.items()})
    return replace(sheet, cells=cells)


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]", "", fold(name))


def type_columns(
    sheet: Sheet,
    kinds: Mapping[str, Kind | None],
    decimal: DecimalMark | None = None,
    order: DateOrder | None = None,
    origin: date | None = None,
    units: Mapping[str, str] = {},
    codes: Mapping[str, Mapping[str, float]] = {},
) -> Table:
    """Read each column in its stated kind and unit, or else in those that its cells show."""
    columns, unreadable, found = {}, {}, {}
    for name, cells in sheet.cells.items():
        kind = kinds.get(name) or infer_kind(cells)
        if kind == "number":
            values, unreadable[name], found[name] = numbers(
                cells, sheet.decimal, decimal, units.get(name), codes.get(name, {})
            )
            columns[name] = np.where(abs(values) > LARGEST, np.copysign(np.inf, values), values)
        elif kind == "date":
            columns[name] = times = dates(cells, order, origin)
            unreadable[name] = int(text(cells[times.isna()]).count())
        else:
            columns[name] = labels(cells) if kind == "category" else text(cells)
    frame = pd.DataFrame(columns, index=sheet.cells.index, copy=False)
    unreadable = {name: n for name, n in unreadable.items() if n}
    return Table(frame, unreadable, {name: u for name, u in found.items() if u}, sheet.skipped)


def infer_kind(cells: pd.Series) -> Kind:
    """Tell a column's kind from an even sample of its filled cells."""
    filled = cells.dropna()
    sample = filled.iloc[:: max(1, len(filled) // _SAMPLE)]
    if share_of_dates(sample) >= _MOSTLY:
        return "date"
    if share_of_numbers(sample) >= _MOSTLY:
        return "number" if cells.dtype.kind == "f" else _kind_of_digits(text(sample).dropna())
    return "key" if len(sample) > 100 and sample.nunique() > _MOSTLY * len(sample) else "category"


def _kind_of_digits(cells: pd.Series) -> Kind:
    """Tell numbers from ids that a float cannot hold, and from steps such as 0, 1, 2 and 3+."""
    if len(cells) and cells.str.fullmatch(r"\d{16,}").mean() > 0.5:
        return "key"
    open_steps = cells.str.fullmatch(r"\d+ ?(?:\+|or more)|[<>≤≥]=? ?\d+").sum()
    return "category" if open_steps > 1 and cells.nunique() <= _MAX_STEPS else "number"
