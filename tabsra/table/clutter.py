"""Rows that are no cases: blank ones, a repeated header, totals and a closing note."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabsra.table.values import TEXT, numbers

_TOTAL = re.compile(r"(?:grand )?totals?:?|sum(?:me)?:?|gesamt:?", re.IGNORECASE)
_FEWEST_ROWS = 3


def data_rows(cells: pa.RecordBatch) -> pa.RecordBatch:
    """Keep those rows of text cells that are cases."""
    for clutter in (_blank, _header):
        marked = clutter(cells)
        cells = cells.filter(pc.invert(marked)) if marked.true_count else cells
    while len(cells) >= _FEWEST_ROWS and (_ends_in_note(cells) or _ends_in_totals(cells)):
        cells = cells.slice(0, len(cells) - 1)
    return cells


def _blank(cells: pa.RecordBatch) -> pa.Array:
    return _rows_of(cells, [""] * cells.num_columns)


def _header(cells: pa.RecordBatch) -> pa.Array:
    """Files that were joined end to end repeat it. In a single column it could be a value."""
    return _rows_of(cells, cells.column_names) if cells.num_columns > 1 else pa.repeat(False, 0)


def _rows_of(cells: pa.RecordBatch, values: list[str]) -> pa.Array:
    same = pa.repeat(True, len(cells))
    for column, value in zip(cells.columns, values, strict=True):
        if same.true_count:
            same = pc.and_(same, pc.equal(pc.utf8_trim_whitespace(column).fill_null(""), value))
    return same


def _last_row(cells: pa.RecordBatch) -> list[tuple[pa.Array, str]]:
    """Return each filled cell of the last row, after its column."""
    return [(c, cell) for c in cells.columns if (cell := (c[-1].as_py() or "").strip())]


def _is_alone(column: pa.Array) -> bool:
    return bool(pc.sum(pc.equal(column, column[-1])).as_py() == 1)


def _ends_in_note(cells: pa.RecordBatch) -> bool:
    """A sentence such as "Exported on 3 May", alone in the first of several columns."""
    (column, cell), *others = _last_row(cells)
    is_sentence = len(cell.split()) > 2 and column.equals(cells.column(0))
    if others or cells.num_columns < 3 or not is_sentence:
        return False
    return bool((pc.mean(pc.count_substring(column[:-1], " ")).as_py() or 0) < 1)


def _ends_in_totals(cells: pa.RecordBatch) -> bool:
    """Numbers after a word such as "Total", or only numbers that are their columns' sums."""
    (column, label), *sums = filled = _last_row(cells)
    if any(any(map(str.isalpha, cell)) for _, cell in sums):
        return False
    if _TOTAL.fullmatch(label):
        return _is_alone(column)
    return len(filled) < cells.num_columns and all(_ends_in_sum(c) for c, _ in filled)


def _ends_in_sum(column: pa.Array) -> bool:
    values = numbers(pd.Series(column, dtype=TEXT), ".")[0].to_numpy()
    above = values[:-1][np.isfinite(values[:-1])]
    return bool(np.count_nonzero(above) >= _FEWEST_ROWS and np.isclose(above.sum(), values[-1]))
