"""What the training rows say about each input: its kind, range and usual values."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from tabsra.core.formatting import number
from tabsra.core.records import MIN_REPORTED
from tabsra.data.bins import MISSING, Distribution, code_name, mid_ranks, quantities
from tabsra.data.units import once_per_unit

Value = float | str | None
_GRID = 41
_MAX_CATEGORIES, _MAX_STEPS = 20, 31


class Column(Distribution):
    """One input. It is stored with the model and never printed whole: it holds extremes."""

    #: Rounded values that span the middle 98% of the rows, rising. Empty for a category.
    grid: list[float] = []
    #: The share of rows below each value of the grid, counting half of those that equal it.
    ranks: list[float] = []
    #: The categories, special codes and gaps that enough rows have to be shown.
    levels: list[Value] = []
    meanings: dict[float, str] = {}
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
        gaps: list[Value] = [None] * int(held[-1] >= MIN_REPORTED)
        if known.bins.kind == "category":
            return cls(**dict(known), levels=[*known.bins.common[:_MAX_CATEGORIES], *gaps])
        codes = [code for code in special if (people == code).sum() >= MIN_REPORTED]
        x = np.sort(quantities(values, special))
        if not len(x):
            return cls(**dict(known), levels=[*codes, *gaps])
        tail = min(0.5, max(0.01, MIN_REPORTED / len(quantities(people, special))))
        grid = np.quantile(x, np.linspace(tail, 1 - tail, _GRID), method="nearest")
        decimals = _decimals(x, grid)
        grid = np.unique(grid.round(decimals) + 0.0)
        return cls(
            **dict(known),
            grid=grid.tolist(),
            ranks=mid_ranks(x, grid.tolist()).tolist(),
            levels=[*codes, *gaps],
            low=x.min(),
            high=x.max(),
            scale=x.std(),
            spread=np.ptp(np.quantile(x, [0.16, 0.84])) / 2 * (len(np.unique(x)) > _MAX_STEPS),
            decimals=decimals,
        )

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
        real: list[Value]
        real = [*self.grid] if self.is_number else [v for v in self.levels if v is not None]
        return real or self.values

    @property
    def unshown(self) -> int:
        """The number of training categories that are not among `values`."""
        named = sum(isinstance(value, str) for value in self.levels)
        return len(self.bins.common) + len(self.bins.rare) - named

    def show(self, value: Value) -> str:
        """Write one of the column's values for a reader."""
        if isinstance(value, str):
            return value
        if value is None or not math.isfinite(value):
            return MISSING
        if value in self.bins.special:
            return self.meanings.get(value, code_name(value))
        return number(value, 6)

    def is_unusual(self, values: pd.Series) -> np.ndarray:
        """Mark what training never saw: a new category, a first gap, a number out of range."""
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
