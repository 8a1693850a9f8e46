"""Columns that stand under each other's names."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special, stats

from tabsra.data import Column, Schema

_MAX_SWAP_ROWS, _MAX_SUSPECTS = 2000, 20
#: A suspect diverges from its own training values by at least this, which chance seldom does.
_MIN_DIVERGENCE, _CHANCE = 0.25, 1e-4
#: How many times better it must fit the other column's.
_BETTER = 4


def find_swaps(X: pd.DataFrame, schema: Schema) -> dict[str, str]:
    """Map each displaced column to the displaced column whose training values it now holds.

    Drift moves a column away from its own training values, but hardly onto another's while that
    one moves onto a third's. Only two flags that are each other's opposite can do that.
    """
    X = X.iloc[:: max(1, len(X) // _MAX_SWAP_ROWS)]
    misfit = dict(_misfits(X, schema))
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
        if best != name and _BETTER * fits[best] <= min(misfit[name], misfit[best]):
            holds[name] = best
    return {name: other for name, other in holds.items() if _returns_to(name, holds)}


def _misfits(X: pd.DataFrame, schema: Schema) -> Iterator[tuple[str, float]]:
    for name, column in schema.items():
        divergence = _divergence(X[name], column)
        if divergence >= _MIN_DIVERGENCE and (
            stats.chi2.sf(2 * len(X) * divergence, np.count_nonzero(column.counts)) < _CHANCE
        ):
            yield name, divergence


def _divergence(values: pd.Series, column: Column) -> float:
    """Return the Kullback-Leibler divergence from a column's training rows, over its bins."""
    known = np.array(column.counts) + 0.5
    shares = column.bins.counts(values) / len(values)
    return float(special.rel_entr(shares, known / known.sum()).sum())


def _are_opposite(one: pd.Series, other: pd.Series) -> bool:
    return (
        one.name != other.name and len(set(zip(one.dropna(), other[one.notna()], strict=True))) <= 2
    )


def _returns_to(name: str, holds: dict[str, str]) -> bool:
    reached = name
    return any((reached := holds.get(reached, "")) == name for _ in holds)
