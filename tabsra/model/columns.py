"""How each source column is cut into slots.

A slot is a place that can hold a learned value. A numeric column has one for each knot, then one
for each special code; a categorical column has one for each category, then one for all the rare
and unseen ones. The last slot of either is the gap's.

A cell is located by its slot and an *amount*: how far it lies past that knot, as a share of the
way to the next. The amount is zero off the scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabsra.model.inputs import as_categories, as_numbers

QUANTILE_KNOTS = 40
MAX_KNOTS = 128  # a column with no more distinct values than this has a knot at each
MAX_DEVIATIONS = 1e4  # keeps a wild value from overflowing float32


@dataclass(frozen=True)
class NumericColumn:
    """A scale with knots. ``direction`` is 1 or -1 for a monotone column, and otherwise 0."""

    name: str
    knots: list[float]
    special: list[float]
    direction: int

    @classmethod
    def fit(
        cls, values: pd.Series, weight: np.ndarray, special: Sequence[float], direction: int
    ) -> "NumericColumn":
        numbers = as_numbers(values)
        on_scale = np.isfinite(numbers) & ~np.isin(numbers, special)
        knots = cls._choose_knots(numbers[on_scale], weight[on_scale]) if on_scale.any() else [0.0]
        return cls(str(values.name), knots, sorted(set(map(float, special))), direction)

    @staticmethod
    def _choose_knots(numbers: np.ndarray, weight: np.ndarray) -> list[float]:
        distinct, counts = np.unique(numbers, return_counts=True)
        if len(distinct) <= MAX_KNOTS:
            return distinct.tolist()
        # Capped, so that one very common value does not use up the knots.
        rank = np.minimum(counts, len(numbers) / QUANTILE_KNOTS).cumsum()
        # Closer together in the tails, where rare events live.
        levels = np.sin(np.linspace(0, np.pi / 2, QUANTILE_KNOTS)) ** 2
        return np.unique(distinct[np.searchsorted(rank, levels * rank[-1])]).tolist()

    @property
    def n_knots(self) -> int:
        return len(self.knots)

    @property
    def n_slots(self) -> int:
        return self.n_knots + len(self.special) + 1

    def locate(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the slot and the amount of each cell. Infinities count as gaps."""
        numbers = as_numbers(values)
        gap = ~np.isfinite(numbers)
        slot, amount = self._place(np.where(gap, self.knots[0], numbers))
        for own_slot, rows in enumerate([*(numbers == c for c in self.special), gap], self.n_knots):
            slot[rows], amount[rows] = own_slot, 0
        return slot, amount

    def _place(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        position = np.interp(numbers, self.knots, np.arange(self.n_knots))
        slot = position.astype(np.int64)
        return slot, position - slot


@dataclass(frozen=True)
class StandardColumn(NumericColumn):
    """The paper's z-score: a single knot at the mean, and an amount in standard deviations."""

    deviation: float = 1.0

    @classmethod
    def fit(
        cls, values: pd.Series, weight: np.ndarray, special: Sequence[float], direction: int
    ) -> "StandardColumn":
        numbers = as_numbers(values)
        on_scale = np.isfinite(numbers) & ~np.isin(numbers, special)
        mean, deviation = mean_and_deviation(numbers[on_scale], weight[on_scale])
        return cls(str(values.name), [mean], sorted(set(map(float, special))), direction, deviation)

    def _place(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        reach = MAX_DEVIATIONS * self.deviation
        z_score = np.clip(numbers - self.knots[0], -reach, reach) / self.deviation
        return np.zeros(len(numbers), dtype=np.int64), z_score


@dataclass(frozen=True)
class CategoricalColumn:
    """Categories, the commonest first."""

    name: str
    levels: list[str]

    n_knots = 0
    direction = 0

    @classmethod
    def fit(cls, values: pd.Series, min_rows: int, max_levels: int | None) -> "CategoricalColumn":
        codes, labels = as_categories(values)
        counts: dict[str, int] = {}
        for label, count in zip(labels, np.bincount(codes + 1)[1:].tolist(), strict=False):
            counts[label] = counts.get(label, 0) + count
        common = [label for label, count in counts.items() if count >= min_rows]
        common.sort(key=lambda label: (-counts[label], label))
        return cls(str(values.name), common[:max_levels])

    @property
    def n_slots(self) -> int:
        return len(self.levels) + 2

    @cached_property
    def _slot_of(self) -> dict[str, int]:
        return {level: slot for slot, level in enumerate(self.levels)}

    def locate(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the slot and the amount of each cell."""
        codes, labels = as_categories(values)
        other, gap = len(self.levels), len(self.levels) + 1
        slots = np.array([*(self._slot_of.get(label, other) for label in labels), gap])
        return slots.take(codes), np.zeros(len(codes), dtype=np.float32)


Column = NumericColumn | CategoricalColumn


def mean_and_deviation(numbers: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the weighted mean and standard deviation; the latter is 1 if nothing varies."""
    if len(numbers) == 0 or numbers.min() == numbers.max():
        return float(numbers[0]) if len(numbers) else 0.0, 1.0
    size = np.abs(numbers).max()  # divided out, so that squares cannot overflow
    mean = np.average(numbers / size, weights=weight)
    variance = np.average((numbers / size - mean) ** 2, weights=weight)
    return float(mean * size), float(np.sqrt(variance) * size)
