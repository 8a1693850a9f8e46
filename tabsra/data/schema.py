"""What the training rows say about each input: its frozen bins, range and usual values.

The scorer, the baselines, the audits and the drift tests all use this one description.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from tabsra.config.columns import ColumnText, code_as_written
from tabsra.core.formatting import number, span
from tabsra.core.records import MIN_REPORTED, Record
from tabsra.core.statistics import once_per_unit
from tabsra.data.rows import design_effect

MISSING, NEW, RARE = "(no value)", "(new category)", "(rare categories)"
RARE_VALUES = "(rare values)"
_MAX_CATEGORIES = 50
Value = float | str | None
_GRID = 41
_MAX_LEVELS, _MAX_STEPS = 20, 31


class Bins(Record):
    """The bins of one column. The last two always hold new categories and missing values."""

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

    @property
    def known(self) -> list[str]:
        """The categories of training."""
        return [*self.common, *self.rare]

    def codes(self, values: pd.Series) -> np.ndarray:
        """Return the position in `names` of each value's bin."""
        missing = len(self.names) - 1
        if self.kind == "category":
            found = pd.Categorical(values)
            bins = [self._bin_of.get(name, missing - 1) for name in found.categories.tolist()]
            return np.array([*bins, missing])[found.codes]
        x = values.to_numpy(dtype=float)
        bins = np.searchsorted(self.edges, x, side="right")
        for offset, code in enumerate(self.special, start=len(self.edges) + 1):
            bins[x == code] = offset
        return np.where(np.isfinite(x), bins, missing)

    @cached_property
    def _bin_of(self) -> dict[str, int]:
        return {n: min(i, len(self.common)) for i, n in enumerate(self.known)}

    def counts(self, values: pd.Series) -> np.ndarray:
        """Count the values in each bin."""
        return np.bincount(self.codes(values), minlength=len(self.names))


class Distribution(Record):
    """A column's frozen bins and the reference rows' count in each."""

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
    """Mark the numbers that are neither missing values, infinities nor special codes."""
    x = values.to_numpy(dtype=float)
    return np.isfinite(x) & ~np.isin(x, special)


def quantities(values: pd.Series, special: Sequence[float] = ()) -> np.ndarray:
    """Return the numbers that are neither missing values, infinities nor special codes."""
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


class Column(Distribution):
    """One input. It is stored with the model and never printed whole: it holds extremes."""

    #: Rounded values that span the middle 98% of the rows, rising. Empty for a category.
    grid: list[float] = []
    #: The share of rows below each value of the grid, counting half of those that equal it.
    ranks: list[float] = []
    #: The categories, special codes and missing values that enough rows have to be shown.
    levels: list[Value] = []
    #: What each code stands for. The project file says, so it is not stored.
    meanings: dict[float, str] = Field({}, exclude=True)
    low: float = 0.0
    high: float = 0.0
    scale: float = 0.0
    #: Half the range of the middle 68% of a measured quantity; 0 for counts, flags and codes.
    spread: float = 0.0
    decimals: int = 0

    @classmethod
    def fit(
        cls, values: pd.Series, special: Sequence[float] = (), unit: np.ndarray | None = None
    ) -> Self:
        """Describe a training column. Values that few units have are not shown."""
        known, people = Distribution.fit(values, special, unit), once_per_unit(values, unit)
        held = known.bins.counts(people)
        missing: list[Value] = [None] * int(held[-1] >= MIN_REPORTED)
        if known.bins.kind == "category":
            return cls(**dict(known), levels=[*known.bins.common[:_MAX_LEVELS], *missing])
        codes = [code for code in special if (people == code).sum() >= MIN_REPORTED]
        x = np.sort(quantities(values, special))
        if not len(x):
            return cls(**dict(known), levels=[*codes, *missing])
        tail = min(0.5, max(0.01, MIN_REPORTED / len(quantities(people, special))))
        grid = np.quantile(x, np.linspace(tail, 1 - tail, _GRID), method="nearest")
        decimals = _decimals(x, grid)
        grid = np.unique(grid.round(decimals) + 0.0)
        return cls(
            **dict(known),
            grid=grid.tolist(),
            ranks=mid_ranks(x, grid.tolist()).tolist(),
            levels=[*codes, *missing],
            low=x.min(),
            high=x.max(),
            scale=x.std(),
            spread=np.ptp(np.quantile(x, [0.16, 0.84])) / 2 * (len(np.unique(x)) > _MAX_STEPS),
            decimals=decimals,
        )

    def worded(self, text: ColumnText) -> Self:
        """Return the column with the meanings of its codes."""
        return self.model_copy(update={"meanings": text.codes})

    @property
    def is_number(self) -> bool:
        """Whether the column holds numbers rather than categories."""
        return self.bins.kind == "number"

    @property
    def is_flag(self) -> bool:
        """Whether the column holds numbers, and those are 0 or 1."""
        return self.is_number and {self.low, self.high, *self.grid, *self.bins.edges} <= {0, 1}

    @property
    def values(self) -> list[Value]:
        """The values at which the column's effect is probed and shown."""
        return [*self.grid, *self.levels]

    @property
    def answers(self) -> list[Value]:
        """The first of `values`, which are real answers: neither missing nor a special code."""
        real = self.grid if self.is_number else [v for v in self.levels if v is not None]
        return [*real] or self.values

    @property
    def unshown(self) -> int:
        """The number of training categories that are not among `values`."""
        named = sum(isinstance(value, str) for value in self.levels)
        return len(self.bins.known) - named

    def show(self, value: Value) -> str:
        """Write one of the column's values for a reader."""
        if isinstance(value, str):
            return value
        if value is None or not math.isfinite(value):
            return MISSING
        if value in self.bins.special:
            return self.meanings.get(value, code_name(value))
        return number(value, 6)

    def is_missing(self, values: pd.Series) -> np.ndarray:
        """Mark the values that the model takes for missing, as it does an infinite one."""
        return np.asarray(~np.isfinite(values) if self.is_number else values.isna())

    def is_unusual(self, values: pd.Series) -> np.ndarray:
        """Mark what training never saw: a new category, a first NaN, a number out of range."""
        if not self.is_number:
            return np.asarray(np.asarray(self.counts)[self.bins.codes(values)] == 0)
        x = values.to_numpy(dtype=float)
        is_unusual = ~((x >= self.low) & (x <= self.high))
        code_counts = self.counts[len(self.bins.edges) + 1 :]
        for code, count in zip(self.bins.special, code_counts, strict=False):
            is_unusual[x == code] = count == 0
        return np.asarray(is_unusual & ~np.isnan(x) if self.counts[-1] else is_unusual)


Schema = dict[str, Column]


def _decimals(x: np.ndarray, grid: np.ndarray) -> int:
    """Keep enough digits to tell usual values apart, and too few to single out a row."""
    steps = np.diff(np.unique(grid))
    step = np.quantile(steps, 0.25) if len(steps) else max(abs(grid[0]), 1) / 100
    decimals = -math.floor(math.log10(step) + 1e-9)
    if len(steps) < _GRID // 2:  # the few values of a stepped column are kept as they are
        decimals += 3
    return min(decimals, 0) if (x == x.round()).all() else decimals
