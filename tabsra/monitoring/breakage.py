"""What a broken export does to an input, told from the training rows alone.

These limits hold with or without an expectation suite. They are wide, so that drift, or a batch
from one branch, stays inside them.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from tabsra.core.formatting import listing, percent
from tabsra.core.records import MIN_REPORTED
from tabsra.data import Column, Schema, is_quantity
from tabsra.data.bins import code_name, quantities
from tabsra.data.validation.faults import MAX_UNREADABLE
from tabsra.monitoring.tolerance import Count, Limit

#: Per input, the bins of other inputs in which it often has no value: one product's, say.
MissingSegments = dict[str, dict[str, list[int]]]

_MAX_LOST = 0.5
#: A rise in the share of missing values that warns, and a share past which no more is critical.
_NOTABLE_RISE, _MOSTLY_MISSING = 0.05, 0.8
#: A special code that fewer training rows have is what an export writes for a lost value.
_RARE_CODE = 0.1
#: A size outside those of the middle 98% of the training rows is out of scale if it is so many
#: times beyond them, or so many times from their median.
_BEYOND, _FROM_MEDIAN = 3, 30
#: The share of values that may be, beside the share of training rows that can lie so far out.
_MAX_OUT_OF_SCALE, _OUTSIDE_GRID = 0.25, 0.025


def count_breakage(
    name: str, X: pd.DataFrame, unreadable: int, schema: Schema, segments: MissingSegments
) -> Iterator[Count]:
    """Count one input's unreadable, missing, unknown and out-of-scale values."""
    column, values = schema[name], X[name]
    yield from _missing(name, X, schema, segments.get(name, {}))
    if column.is_number:
        words = f"{name} has something other than a number in its unit"
        yield Limit("types", name, words, MAX_UNREADABLE, True), unreadable, len(X)
        yield Limit("types", name, words, 0, False), unreadable, len(X)
        yield Limit("ranges", name, f"{name} is infinite", 0, False), np.isinf(values).sum(), len(X)
        yield from _out_of_scale(name, values, column)
        yield from [_stuck(name, values, column)] if column.spread else []
        return
    # A column with many categories that were seen once always brings new ones.
    expected = 3 * column.bins.once_seen / max(1, sum(column.counts[:-1]))
    limit = Limit("categories", name, f"{name} has an unknown category", _MAX_LOST + expected, True)
    yield limit, column.bins.counts(values)[-2], values.count()


def find_missing_segments(X: pd.DataFrame, schema: Schema) -> MissingSegments:
    """Find, in the training rows, where an input's having no value is no sign of a fault."""
    absent = pd.DataFrame({name: _is_absent(X[name], schema[name]) for name in schema}, X.index)
    lacking = absent.loc[:, absent.any()]
    often = lacking.mean() + (1 - lacking.mean()) / 3
    found: MissingSegments = {}
    for other, column in schema.items() if lacking.shape[1] else ():
        # Inputs that are lost together must not excuse each other.
        kept = ~absent[other].to_numpy()
        bins = lacking[kept].groupby(column.bins.codes(X[other])[kept])
        is_often = (bins.mean() >= often)[bins.size() >= MIN_REPORTED]
        for name in is_often.columns[is_often.any()]:
            found.setdefault(name, {})[other] = is_often.index[is_often[name]].tolist()
    return found


def _missing(
    name: str, X: pd.DataFrame, schema: Schema, segments: dict[str, list[int]]
) -> Iterator[Count]:
    column, codes = schema[name], _rare_codes(schema[name])
    usual = (column.counts[-1] + sum(codes.values())) / sum(column.counts)
    absent = _is_absent(X[name], column)
    words = f"{name} has {listing(['no usable value', *map(code_name, codes)], last='or')}"
    limit = partial(Limit, "gaps", name, words, remark=f", against {percent(usual)} in training")
    yield limit(usual + _NOTABLE_RISE, False), absent.sum(), len(X)
    if usual <= _MOSTLY_MISSING:
        due = np.ones(len(X), dtype=bool)
        for other, bins in segments.items():
            due &= ~np.isin(schema[other].bins.codes(X[other]), bins)
        yield limit(usual + _MAX_LOST * (1 - usual), True), (absent & due).sum(), due.sum()


def _rare_codes(column: Column) -> dict[float, int]:
    counts = zip(column.bins.special, column.counts[len(column.bins.edges) + 1 :], strict=False)
    return {code: n for code, n in counts if n < _RARE_CODE * sum(column.counts)}


def _is_absent(values: pd.Series, column: Column) -> np.ndarray:
    if column.is_number:
        return ~is_quantity(values, list(_rare_codes(column)))
    return np.asarray(values.isna())


def _out_of_scale(name: str, values: pd.Series, column: Column) -> Iterator[Count]:
    """A change of unit multiplies every value but 0, whatever its sign."""
    sizes = np.abs(quantities(values, column.bins.special))
    not_zero, (low, high) = _share_not_zero(column), _usual_sizes(column)
    usual, by_nature = int(len(sizes) * not_zero), _OUTSIDE_GRID / max(not_zero, 0.1)
    sizes = sizes if column.low > 1 else sizes[sizes > 0]  # far from 0, a 0 is a lost value
    for side, is_out in (("smaller", sizes < low), ("larger", sizes > high)):
        limit = partial(Limit, "ranges", name, f"{name} is far {side} than is usual in training")
        for share, critical in ((_NOTABLE_RISE, False), (_MAX_OUT_OF_SCALE, True)):
            yield limit(by_nature + share, critical), is_out.sum(), max(len(sizes), usual)


def _stuck(name: str, values: pd.Series, column: Column) -> Count:
    """A feed may be stuck on a default. This only warns, as a branch's cases can share a value."""
    x = quantities(values, column.bins.special)
    repeats, judged = (x[1:] == x[:1]).sum(), len(x[1:])
    words = f"{name} keeps to one value, though it varied in training"
    limit = Limit("stuck", name, words, _MAX_LOST, False, per_row=False)
    return limit, judged * (repeats == judged), judged


def _share_not_zero(column: Column) -> float:
    """Return at least how many of the training values were not 0, from the bins without it."""
    counts = np.array(column.counts[: len(column.bins.edges) + 1])
    with_zero = counts[np.searchsorted(column.bins.edges, 0, side="right")]
    return float(1 - with_zero / max(1, counts.sum()))


def _usual_sizes(column: Column) -> tuple[float, float]:
    sizes = np.abs([value for value in column.grid if value])
    if len(sizes) < 3:  # a flag, or a column that is nearly always 0
        largest = max(-column.low, column.high, 1)
        return min(sizes, default=0) / _FROM_MEDIAN, largest * _BEYOND
    low, median, high = np.quantile(sizes, [0, 0.5, 1])
    if np.isclose(low, 10.0**-column.decimals):  # the grid rounds smaller sizes to 0
        low /= 10
    return (
        np.clip(median / _FROM_MEDIAN, low / _BEYOND, low),
        np.clip(median * _FROM_MEDIAN, high, high * _BEYOND),
    )
