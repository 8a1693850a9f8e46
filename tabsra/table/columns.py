"""A sheet's columns, matched to known names and given their types."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from tabsra.table.dates import DateOrder, dates, share_of_dates
from tabsra.table.sheet import Sheet
from tabsra.table.values import (
    DecimalMark,
    fold,
    is_numeric,
    labels,
    numbers,
    percent_signs,
    share_of_numbers,
    text,
)

#: A key, such as an id, is kept to the letter; a category ignores case and spacing.
Kind = Literal["number", "date", "category", "key"]

_SAMPLE = 2000
_MOSTLY = 0.9
_MOST_STEPS = 20


@dataclass(frozen=True, repr=False)
class Table:
    """Typed columns, and per column how many cells held something else than its type."""

    frame: pd.DataFrame
    unreadable: dict[str, int]
    #: Marks the numbers that had a percent sign, in the columns that had any.
    percent: dict[str, np.ndarray] = field(default_factory=dict)
    #: As in `Sheet`.
    skipped: dict[str, int] = field(default_factory=dict)


def respell_columns(sheet: Sheet, names: Iterable[str]) -> Sheet:
    """Give columns their spelling in `names`, whatever their letter case or word separators."""
    cells, wanted = sheet.cells, list(names)
    for key in (fold, _letters):
        absent = {key(name): name for name in wanted if name not in cells}
        found = (
            {absent[key(c)]: c for c in cells if key(c) in absent and c not in wanted}
            if absent
            else {}
        )
        cells = cells.rename(columns={column: name for name, column in found.items()})
    return replace(sheet, cells=cells)


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]", "", fold(name))


def type_columns(
    sheet: Sheet,
    kinds: Mapping[str, Kind | None],
    decimal: DecimalMark | None = None,
    order: DateOrder | None = None,
) -> Table:
    """Read each column as its stated kind, or else as the kind that its cells show."""
    columns, unreadable, percent = {}, {}, {}
    for name, cells in sheet.cells.items():
        kind = kinds.get(name) or infer_kind(cells)
        if kind == "number":
            columns[name], unreadable[name] = numbers(cells, sheet.decimal or decimal)
            if (marked := percent_signs(cells)).any():
                percent[name] = marked
        elif kind == "date":
            columns[name] = dates(cells, order)
            unreadable[name] = int(text(cells[columns[name].isna()]).count())
        else:
            columns[name] = labels(cells) if kind == "category" else text(cells)
    frame = pd.DataFrame(columns, index=sheet.cells.index, copy=False)
    return Table(frame, {name: n for name, n in unreadable.items() if n}, percent, sheet.skipped)


def infer_kind(cells: pd.Series) -> Kind:
    """Tell a column's kind from an even sample of its filled cells."""
    filled = cells.dropna()
    sample = filled.iloc[:: max(1, len(filled) // _SAMPLE)]
    if share_of_dates(sample) >= _MOSTLY:
        return "date"
    if share_of_numbers(sample) >= _MOSTLY:
        return "number" if is_numeric(cells) else _kind_of_digits(text(sample).dropna())
    return "key" if len(sample) > 100 and sample.nunique() > _MOSTLY * len(sample) else "category"


def _kind_of_digits(cells: pd.Series) -> Kind:
    """Tell numbers from ids that a float cannot hold, and from steps such as 0, 1, 2 and 3+."""
    if len(cells) and cells.str.fullmatch(r"\d{16,}").all():
        return "key"
    open_steps = cells.str.fullmatch(r"\d+ ?(?:\+|or more)|[<>≤≥]=? ?\d+").sum()
    return "category" if open_steps > 1 and cells.nunique() <= _MOST_STEPS else "number"
