"""Special codes that `init` proposes: values in a column of numbers that are no quantities."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from tabsra.records import SMALLEST_GROUP
from tabsra.table import infer_kind
from tabsra.table.values import is_numeric, text

_CUSTOMARY = (-1, -7, -8, -9, -99, -999, -9999, -99999, 999, 9999, 99999, 999999)
#: A scale has more values than this. Other codes lie so many times its range away from it.
_FEWEST_VALUES, _FAR, _MOST_CODES = 10, 5, 5


def letter_codes(cells: pd.Series) -> list[str]:
    """Find SAS's and Stata's `.N`, and one or two letters that recur, among numbers."""
    if is_numeric(cells) or cells.dtype.kind == "M":
        return []
    counts = text(cells).value_counts()
    is_letters = counts.index.str.fullmatch(r"\.?[A-Za-z]{1,2}")
    letters, others = counts[is_letters], counts.index[~is_letters].to_series(name=cells.name)
    if letters.empty or len(others) <= _FEWEST_VALUES or infer_kind(others) != "number":
        return []
    codes = letters.index[(letters >= SMALLEST_GROUP) | letters.index.str.startswith(".")]
    return sorted(set(codes.str.lstrip(".").str.upper()))


def number_codes(values: pd.Series, known: Collection[float] = ()) -> list[float]:
    """Find customary codes that lie apart from all other values, and any that lie very far."""
    counts = values[np.isfinite(values) & ~values.isin(known)].value_counts().sort_index()
    far = _far_off(counts) + [-code for code in _far_off(counts[::-1].rename(np.negative))]
    others = counts.index.difference([*_CUSTOMARY, *far])
    customary = [
        code
        for code in _CUSTOMARY
        if counts.get(code, 0) >= SMALLEST_GROUP
        and len(others) > (_FEWEST_VALUES if code == -1 else 1)
        and (others.min() >= 0 if code < 0 else code > 2 * others.max())
    ]
    return list(dict.fromkeys([*customary, *far]))


def _far_off(counts: pd.Series) -> list[float]:
    """Return the highest values, if each is common and a void lies between them and the rest."""
    x = counts.index.to_numpy()
    for n in range(min(_MOST_CODES, len(x) - _FEWEST_VALUES - 1), 0, -1):
        is_far = x[-n] - x[-n - 1] > _FAR * (x[-n - 1] - x[0])
        if is_far and counts.iloc[-n:].min() >= SMALLEST_GROUP:
            return list(x[-n:].tolist())
    return []
