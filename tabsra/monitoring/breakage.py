"""What a broken export does to an input, told from the training rows alone.

These limits hold with or without an expectation suite. They are wide, so that drift, or a batch
from one branch, stays inside them.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from tabsra.config import Policy
from tabsra.core.formatting import listing, percent
from tabsra.core.records import MIN_REPORTED
from tabsra.data import Column, Schema, is_quantity
from tabsra.data.schema import code_name, quantities
from tabsra.monitoring.tolerance import Count, Limit

#: Per input, the bins of other inputs in which it often has no value: one product's, say.
MissingSegments = dict[str, dict[str, list[int]]]

#: An input that a larger share of the training rows lacked cannot be told to be lost.
_MOSTLY_MISSING = 0.8
#: A special code that fewer training rows have is what an export writes for a lost value.
_RARE_CODE = 0.1
#: The share of training rows that can lie outside a column's grid.
_OUTSIDE_GRID = 0.025
_MAX_SWAP_ROWS, _MAX_SUSPECTS = 2000, 20
#: The p-value below which a column's divergence from its training values is no chance.
_CHANCE = 1e-4


def count_breakage(
    name: str,
    X: pd.DataFrame,
    unreadable: int,
    schema: Schema,
    segments: MissingSegments,
    policy: Policy,
) -> Iterator[Count]:
    """Count one input's unreadable, missing, unknown and out-of-scale values."""
    column, values = schema[name], X[name]
    yield from _missing(name, X, schema, segments.get(name, {}), policy)
    if column.is_number:
        words = f"{name} has something other than a number in its unit"
        yield Limit("types", name, words, policy.max_unreadable_share, True), unreadable, len(X)
        yield Limit("types", name, words, 0, False), unreadable, len(X)
        yield Limit("ranges", name, f"{name} is infinite", 0, False), np.isinf(values).sum(), len(X)
        yield from _out_of_scale(name, values, column, policy)
        yield from [_stuck(name, values, column)] if column.spread else []
        return
    # A column with many categories that were seen once always brings new ones.
    expected = 3 * column.bins.once_seen / max(1, sum(column.counts[:-1]))
    words, share = f"{name} has an unknown category", policy.max_lost_share + expected
    limit = Limit("categories", name, words, share, True)
    yield limit, column.bins.counts(values)[-2], values.count()


def find_missing_segments(X: pd.DataFrame, schema: Schema) -> MissingSegments:
    """Find, in the training rows, where an input's having no value is no sign of a fault."""
    absent = pd.DataFrame({name: _is_absent(X[name], schema[name]) for name in schema}, X.index)
    lacking = absent.loc[:, absent.any()]
    flags, usual = lacking.to_numpy(np.float32), lacking.mean().to_numpy()
    found: MissingSegments = {}
    for other, column in schema.items() if lacking.shape[1] else ():
        # Inputs that are lost together must not excuse each other.
        codes, kept = column.bins.codes(X[other]), ~absent[other].to_numpy()
        in_bin = (codes == np.arange(len(column.counts))[:, None]) & kept
        sizes = in_bin.sum(axis=1, keepdims=True)
        shares = in_bin.astype(np.float32) @ flags / sizes.clip(1)
        is_often = (shares >= usual + (1 - usual) / 3) & (sizes >= MIN_REPORTED)
        for j in np.flatnonzero(is_often.any(axis=0)):
            found.setdefault(lacking.columns[j], {})[other] = is_often[:, j].nonzero()[0].tolist()
    return found


def _missing(
    name: str, X: pd.DataFrame, schema: Schema, segments: dict[str, list[int]], policy: Policy
) -> Iterator[Count]:
    column, codes = schema[name], _rare_codes(schema[name])
    usual = (column.counts[-1] + sum(codes.values())) / sum(column.counts)
    absent = _is_absent(X[name], column)
    words = f"{name} has {listing(['no usable value', *map(code_name, codes)], last='or')}"
    limit = partial(Limit, "gaps", name, words, remark=f", against {percent(usual)} in training")
    yield limit(usual + policy.max_fault_rise, False), absent.sum(), len(X)
    if usual <= _MOSTLY_MISSING:
        due = np.ones(len(X), dtype=bool)
        for other, bins in segments.items():
            due &= ~np.isin(schema[other].bins.codes(X[other]), bins)
        yield (
            limit(usual + policy.max_lost_share * (1 - usual), True),
            (absent & due).sum(),
            due.sum(),
        )


def _rare_codes(column: Column) -> dict[float, int]:
    counts = zip(column.bins.special, column.counts[len(column.bins.edges) + 1 :], strict=False)
    return {code: n for code, n in counts if n < _RARE_CODE * sum(column.counts)}


def _is_absent(values: pd.Series, column: Column) -> np.ndarray:
    if column.is_number:
        return ~is_quantity(values, list(_rare_codes(column)))
    return np.asarray(values.isna())


def _out_of_scale(name: str, values: pd.Series, column: Column, policy: Policy) -> Iterator[Count]:
    """A change of unit multiplies every value but 0, whatever its sign."""
    sizes = np.abs(quantities(values, column.bins.special))
    not_zero, (low, high) = _share_not_zero(column), _usual_sizes(column, policy)
    usual, by_nature = int(len(sizes) * not_zero), _OUTSIDE_GRID / max(not_zero, 0.1)
    sizes = sizes if column.low > 1 else sizes[sizes > 0]  # far from 0, a 0 is a lost value
    for side, is_out in (("smaller", sizes < low), ("larger", sizes > high)):
        limit = partial(Limit, "ranges", name, f"{name} is far {side} than is usual in training")
        for share, critical in (
            (policy.max_fault_rise, False),
            (policy.max_out_of_scale_share, True),
        ):
            yield limit(by_nature + share, critical), is_out.sum(), max(len(sizes), usual)


def _stuck(name: str, values: pd.Series, column: Column) -> Count:
    """A feed may be stuck on a default. This only warns, as a branch's cases can share a value."""
    x = quantities(values, column.bins.special)
    repeats, judged = (x[1:] == x[:1]).sum(), len(x[1:])
    words = f"{name} keeps to one value, though it varied in training"
    limit = Limit("stuck", name, words, 0.5, False, per_row=False)
    return limit, judged * (repeats == judged), judged


def _share_not_zero(column: Column) -> float:
    """Return at least how many of the training values were not 0, from the bins without it."""
    counts = np.array(column.counts[: len(column.bins.edges) + 1])
    with_zero = counts[np.searchsorted(column.bins.edges, 0, side="right")]
    return float(1 - with_zero / max(1, counts.sum()))


def _usual_sizes(column: Column, policy: Policy) -> tuple[float, float]:
    beyond, from_median = policy.max_range_multiple, policy.max_median_multiple
    sizes = np.abs([value for value in column.grid if value])
    if len(sizes) < 3:  # a flag, or a column that is nearly always 0
        largest = max(-column.low, column.high, 1)
        return min(sizes, default=0) / from_median, largest * beyond
    low, median, high = np.quantile(sizes, [0, 0.5, 1])
    if np.isclose(low, 10.0**-column.decimals):  # the grid rounds smaller sizes to 0
        low /= 10
    return (
        np.clip(median / from_median, low / beyond, low),
        np.clip(median * from_median, high, high * beyond),
    )


def find_swaps(X: pd.DataFrame, schema: Schema, policy: Policy) -> dict[str, str]:
    """Map each displaced column to the displaced column whose training values it now holds.

    Drift moves a column away from its own training values, but hardly onto another's while that
    one moves onto a third's. Only two flags that are each other's opposite can do that.
    """
    X = X.iloc[:: max(1, len(X) // _MAX_SWAP_ROWS)]
    misfit = dict(_misfits(X, schema, policy))
    suspects = sorted(misfit, key=lambda name: -misfit[name])[:_MAX_SUSPECTS]
    holds = {}
    for name in suspects:
        fits = {
            other: _divergence(X[name], schema[other])
            for other in suspects
            if schema[other].is_number == schema[name].is_number
            and not _are_opposite(X[name], X[other])
        }
        best = min(fits, key=fits.__getitem__, default=name)
        if best != name and policy.min_swap_ratio * fits[best] <= min(misfit[name], misfit[best]):
            holds[name] = best
    return {name: other for name, other in holds.items() if _returns_to(name, holds)}


def _misfits(X: pd.DataFrame, schema: Schema, policy: Policy) -> Iterator[tuple[str, float]]:
    for name, column in schema.items():
        divergence = _divergence(X[name], column)
        if divergence >= policy.min_swap_divergence and (
            special.chdtrc(np.count_nonzero(column.counts), 2 * len(X) * divergence) < _CHANCE
        ):
            yield name, divergence


def _divergence(values: pd.Series, column: Column) -> float:
    """Return the Kullback-Leibler divergence from a column's training rows, over its bins."""
    known = np.array(column.counts) + 0.5
    shares = column.bins.counts(values) / len(values)
    return float(special.rel_entr(shares, known / known.sum()).sum())


def _are_opposite(one: pd.Series, other: pd.Series) -> bool:
    pairs = zip(one.dropna(), other[one.notna()], strict=True)
    return one.name != other.name and len(set(pairs)) <= 2


def _returns_to(name: str, holds: dict[str, str]) -> bool:
    reached = name
    return any((reached := holds.get(reached, "")) == name for _ in holds)
