"""Skipping titles, units, totals and notes. Each is counted; a doubtful line is kept."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tabsra.data.reader.layout import UNNAMED
from tabsra.data.reader.numbers import numbers, share_of_numbers
from tabsra.data.reader.sheet import Sheet, stacked
from tabsra.data.reader.values import NO_NUMBER

EMPTY, ABOVE = "empty line", "title line"
_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum(?:me)?|gesamt)(?: ?\(.*\))?:?", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[]?(?:in )?(?:[kmt] ?)?(?:[%$€£¥#]|eur(?:os?)?|usd|gbp|chf|jpy|cny|inr|cad|aud|pln|[sn]ek"
    r"|per ?cent|(?:year|month|week|day|point|dollar)s?|count|[ymd]{2,4}(?:[-./][ymd]+)+)[)\]]?",
    re.IGNORECASE,
)
_MIN_ROWS, _MAX_CATEGORIES, _TAIL_ROWS = 3, 20, 1000


def cases(pieces: Iterable[Sheet]) -> Iterator[Sheet]:
    """Skip what is no case in the pieces of one file. Only its end can hold totals and notes."""
    held: list[Sheet] = []
    for piece in pieces:
        piece = _without(piece, _rows_of(piece.cells, [""] * piece.cells.shape[1]), EMPTY)
        if piece.cells.shape[1] > 1:  # in a single column, the header could be a value
            header = ["" if name.startswith(UNNAMED) else name for name in piece.cells]
            piece = _without(piece, _rows_of(piece.cells, header), "repeated header")
        if not held and _starts_with_units(piece.cells.head(_TAIL_ROWS)):
            piece = _without(piece, piece.cells.index[:1], "units line")
        held.append(piece)
        while sum(len(later.cells) for later in held[1:]) > _TAIL_ROWS:
            yield held.pop(0)
    tail = stacked(held)
    while len(tail.cells) >= _MIN_ROWS and (reason := _ending(tail.cells)):
        tail = _without(tail, tail.cells.index[-1:], reason)
    yield tail


def _without(sheet: Sheet, rows: pd.Index, reason: str) -> Sheet:
    skipped = sheet.skipped | {reason: sheet.skipped.get(reason, 0) + len(rows)}
    return replace(sheet, cells=sheet.cells.drop(rows), skipped=skipped) if len(rows) else sheet


def _rows_of(cells: pd.DataFrame, values: list[str]) -> pd.Index:
    same = np.ones(len(cells), dtype=bool)
    for position, value in enumerate(values):
        if same.any():
            same[same] = cells.iloc[:, position][same].fillna("").str.strip() == value
    return cells.index[same]


def _filled(cells: pd.DataFrame, row: int) -> list[tuple[pd.Series, str]]:
    """Return each filled cell of a row, after its column."""
    found = enumerate(cells.iloc[row].fillna("").str.strip()) if len(cells) else ()
    return [(cells.iloc[:, position], cell) for position, cell in found if cell]


def _starts_with_units(cells: pd.DataFrame) -> bool:
    """Say whether the first row holds only units, one of them above a column of numbers."""
    filled = [(c[1:], cell) for c, cell in _filled(cells, 0) if cell.lower() not in NO_NUMBER]
    return all(_UNIT.fullmatch(cell) for _, cell in filled) and any(
        below.count() and share_of_numbers(below) > 0.5 for below, _ in filled
    )


def _ending(cells: pd.DataFrame) -> str | None:
    """Tell a note such as "Exported on 3 May" below a column of single words, or totals."""
    (column, label), *sums = filled = _filled(cells, -1)
    has_words = len(label.split()) > 2 and len(re.findall(r"[^\W\d]{2,}", label)) > 1
    is_sentence = has_words and not sums and column.name == cells.columns[0]
    if is_sentence and cells.shape[1] > 2 and column[:-1].str.count(" ").mean() < 1:
        return "closing note"
    if any(any(map(str.isalpha, cell)) for _, cell in sums):
        return None
    if _TOTAL.fullmatch(label) and (column == column.iloc[-1]).sum() == 1:
        is_no_category = len(column) > _TAIL_ROWS or column.nunique() > _MAX_CATEGORIES
        is_total = is_no_category or any(_ends_in_sum(c, 2) for c, _ in sums)
    else:
        is_total = len(filled) < cells.shape[1] and all(_ends_in_sum(c) for c, _ in filled)
    return "totals line" if is_total else None


def _ends_in_sum(column: pd.Series, fewest: int = _MIN_ROWS) -> bool:
    values = numbers(column, ".")[0]
    above = values[:-1][np.isfinite(values[:-1])]
    return bool(np.count_nonzero(above) >= fewest and np.isclose(above.sum(), values[-1]))
