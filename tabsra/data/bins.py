"""A column's values in bins that are frozen on the training rows.

The binned baseline, the leak search, the audits and the drift tests all use these.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import pandas as pd

from tabsra.config.columns import code_as_written
from tabsra.core.formatting import number, span
from tabsra.core.records import MIN_REPORTED, Record
from tabsra.data.units import design_effect, once_per_unit

MISSING, NEW, RARE = "(no value)", "(new category)", "(rare categories)"
RARE_VALUES = "(rare values)"
_MAX_CATEGORIES = 50


class Bins(Record):
    """The bins of one column. The last two always hold new categories and gaps."""

    kind: Literal["number", "category"]
    names: list[str]
    edges: list[float] = []
    special: list[float] = []
    common: list[str] = []
    rare: list[str] = []
    #: Categories seen just once. About as many rows of a like sample bring a new one.
    once_seen: int = 0

    @classmethod
    def fit(cls, values: pd.Series, special: Sequence[float] = (), most: int = 10) -> "Bins":
        """Cut numbers into about `most` equal groups; give each common category a bin."""
        if not pd.api.types.is_numeric_dtype(values):
            return cls._of_categories(values)
        ordered = np.sort(quantities(values, special))
        edges = quantile_edges(ordered, most)
        names = [*_range_names(ordered, edges), *map(code_name, special)]
        return cls(kind="number", names=[*names, NEW, MISSING], edges=edges, special=list(special))

    @classmethod
    def _of_categories(cls, values: pd.Series) -> "Bins":
        counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        common = counts[counts >= MIN_REPORTED].index[:_MAX_CATEGORIES].tolist()
        rare = sorted(counts[counts > 0].index[len(common) :])
        names, once_seen = [*common, RARE, NEW, MISSING], int((counts == 1).sum())
        return cls(kind="category", names=names, common=common, rare=rare, once_seen=once_seen)

    def codes(self, values: pd.Series) -> np.ndarray:
        """Return the position in `names` of each value's bin."""
        gap = len(self.names) - 1
        if self.kind == "category":
            found, distinct = pd.factorize(values)
            position = pd.Index([*self.common, *self.rare]).get_indexer(list(distinct))
            bins = np.where(position < 0, gap - 1, np.minimum(position, len(self.common)))
            return np.append(bins, gap)[found]
        x = values.to_numpy(dtype=float)
        bins = np.searchsorted(self.edges, x, side="right")
        for offset, code in enumerate(self.special, start=len(self.edges) + 1):
            bins[x == code] = offset
        return np.where(np.isfinite(x), bins, gap)

    def counts(self, values: pd.Series) -> np.ndarray:
        """Count the values in each bin."""
        return np.bincount(self.codes(values), minlength=len(self.names))


class Distribution(Record):
    """A column's frozen bins and the reference rows' count in each. It holds nobody's row."""

    bins: Bins
    counts: list[int]
    #: How many of those rows are worth one independent case. Format 1 did not record it.
    design_effect: float | None = None

    @classmethod
    def fit(
        cls, values: pd.Series, special: Sequence[float] = (), unit: np.ndarray | None = None
    ) -> Self:
        """Freeze bins on reference values. No bin is named after fewer than ten units."""
        bins = Bins.fit(once_per_unit(values, unit), special)
        codes = bins.codes(values)
        counts = np.bincount(codes, minlength=len(bins.names)).tolist()
        return cls(bins=bins, counts=counts, design_effect=design_effect(codes, unit))


def code_name(code: float) -> str:
    """Name a special code that has no stated meaning."""
    written = code_as_written(code)
    return f"code {written if isinstance(written, str) else number(written)}"


def is_quantity(values: pd.Series, special: Sequence[float] = ()) -> np.ndarray:
    """Mark the numbers that are neither gaps, infinities nor special codes."""
    x = values.to_numpy(dtype=float)
    return np.isfinite(x) & ~np.isin(x, special)


def quantities(values: pd.Series, special: Sequence[float] = ()) -> np.ndarray:
    """Return the numbers that are neither gaps, infinities nor special codes."""
    return values.to_numpy(dtype=float)[is_quantity(values, special)]


def mid_ranks(ordered: np.ndarray, values: Sequence[float]) -> np.ndarray:
    """Return the share of sorted numbers below each value, counting half of those that equal it."""
    below = ordered.searchsorted(values) + ordered.searchsorted(values, "right")
    return np.asarray(below / max(1, 2 * len(ordered)))


def quantile_edges(ordered: np.ndarray, most: int) -> list[float]:
    """Place edges at quantiles, and on both sides of a value that fills a bin by itself."""
    distinct, counts = np.unique(ordered, return_counts=True)
    if len(distinct) <= 1:  # so that a constant that starts to vary leaves its bin
        return [float(edge) for x in distinct for edge in (x, np.nextafter(x, np.inf))]
    if len(distinct) <= most:
        return [float(x) for x in distinct[1:]]
    cuts = ordered[np.arange(1, most) * len(ordered) // most]
    after_heavy = distinct[1:][counts[:-1] * most >= len(ordered)]
    return [float(x) for x in np.union1d(cuts, after_heavy) if x > distinct[0]]


def printable(edge: float) -> str:
    """Round an edge, which is some row's own value, for print. Years stay whole."""
    return number(float(f"{edge:.3g}") if abs(edge) >= 10_000 else edge, 3)


def _range_names(ordered: np.ndarray, edges: list[float]) -> list[str]:
    names = []
    for low, high in pairwise([-np.inf, *edges, np.inf]):
        inside = ordered[np.searchsorted(ordered, low) : np.searchsorted(ordered, high)]
        if len(inside) < MIN_REPORTED:
            names.append(RARE_VALUES)
        elif inside[0] == inside[-1]:
            names.append(number(inside[0]))
        elif low == -np.inf:
            names.append(f"below {printable(high)}" if edges else "any number")
        elif high == np.inf:
            names.append(f"{printable(low)} or more")
        else:
            is_count = abs(high) < 1000 and not (inside % 1).any()
            names.append(span(printable(low), printable(inside[-1] if is_count else high)))
    return names
