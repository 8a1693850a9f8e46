"""How each source column is cut into slots.

A slot is a place that can hold a learned value. A numeric column has one for each knot, then one
for each special code; a categorical column has one for each category, then one for all the rare
and unseen ones. The last slot of either is for missing values.

Categories that have an order are knots too, and come first. So are the bins of a binned column.

A cell is located by its slot and an *amount*: how far it lies past that knot, as a share of the
way to the next. The amount is zero off the scale.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from tabsra.core.records import MIN_REPORTED
from tabsra.core.scorecard import Answers
from tabsra.runtime.values import as_categories, as_numbers

QUANTILE_KNOTS = 48
ROUND_KNOTS = 24  # the same for a column that is printed
MAX_KNOTS = 128  # a column with no more distinct values than this has a knot at each
MIN_SPIKE_ROWS = 10
MAX_DEVIATIONS = 1e4  # keeps a wild z-score from overflowing float32
TINY, HUGE = 1e-280, 1e280  # beyond these, the slope between two knots could overflow


@dataclass(frozen=True)
class _Constrained:
    name: str
    _: KW_ONLY
    #: 1 or -1 for a monotone column.
    direction: int = 0
    #: 1 if a missing value must add no less than any other value, and -1 if no more.
    missing_bound: int = 0

    @property
    def is_free(self) -> bool:
        """Whether all its values may change how other columns count."""
        return not (self.direction or self.missing_bound)


@dataclass(frozen=True)
class NumericColumn(_Constrained):
    """A scale with knots."""

    special: list[float]
    knots: list[float]

    #: How far a curve runs on beyond the outer knots, as a share of its end segment.
    reach = 0.5

    @classmethod
    def fit(cls, values: pd.Series, weight: np.ndarray, special: Sequence[float]) -> Self:
        numbers = as_numbers(values)
        on_scale = np.isfinite(numbers) & ~np.isin(numbers, special)
        numbers = np.where(np.abs(numbers) < TINY, 0, numbers.clip(-HUGE, HUGE))
        scale = cls._fit_scale(numbers[on_scale], weight[on_scale])
        return cls(str(values.name), sorted(set(special)), **scale)

    @staticmethod
    def _fit_scale(numbers: np.ndarray, weight: np.ndarray) -> dict[str, Any]:
        distinct, counts = np.unique(numbers, return_counts=True)
        if len(distinct) > MAX_KNOTS:
            distinct = distinct[np.union1d(_quantiles(counts), _spikes(counts))]
        return {"knots": distinct.tolist() or [0.0]}

    @property
    def n_knots(self) -> int:
        return len(self.knots)

    @property
    def n_slots(self) -> int:
        return self.n_knots + len(self.special) + 1

    @property
    def bends(self) -> list[float]:
        """The numbers between which the amount is linear, and beyond which it is flat."""
        return self._ruler[0].tolist()

    def answers(self, values: pd.Series) -> Answers:
        return Answers.of_numbers(as_numbers(values), self.special)

    def locate(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the slot and the amount of each cell. Infinities count as missing values."""
        numbers = as_numbers(values)
        missing = ~np.isfinite(numbers)
        slot, amount = self._place(np.where(missing, self.knots[0], numbers.clip(-HUGE, HUGE)))
        off_scale = [*(numbers == code for code in self.special), missing]
        for own_slot, rows in enumerate(off_scale, start=self.n_knots):
            slot[rows], amount[rows] = own_slot, 0
        return slot, amount

    def _place(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        position = np.interp(numbers, *self._ruler)
        position = position.clip(-self.reach, self.n_knots - 1 + self.reach)
        # Beyond the last knot, a cell belongs to the last segment.
        slot = position.astype(np.int64) - (position > self.n_knots - 1)
        return slot, position - slot

    @cached_property
    def _ruler(self) -> tuple[np.ndarray, np.ndarray]:
        """Values and their positions: the knots at 0, 1, 2..., and the two ends of the reach."""
        knots, positions = np.array(self.knots), np.arange(self.n_knots, dtype=np.float64)
        if self.n_knots == 1 or not self.reach:
            return knots, positions
        return _extended(knots, self.reach), _extended(positions, self.reach)


def _extended(points: np.ndarray, reach: float) -> np.ndarray:
    first, last = points[[0, -1]] + reach * (points[[0, -1]] - points[[1, -2]])
    return np.array([first, *points, last])


def _quantiles(counts: np.ndarray, most: int = QUANTILE_KNOTS) -> np.ndarray:
    """Choose among sorted distinct values, more densely in the tails, where rare events live."""
    # Capped, so that one very common value does not use up the knots.
    rank = np.minimum(counts, counts.sum() / most).cumsum()
    levels = np.sin(np.linspace(0, np.pi / 2, most)) ** 2
    return np.searchsorted(rank, levels * rank[-1])


def _spikes(counts: np.ndarray) -> np.ndarray:
    """Choose values that are far commoner than most: limits, round sums and undeclared codes."""
    common = np.flatnonzero(counts >= max(MIN_SPIKE_ROWS, 3 * np.median(counts)))
    return common[np.argsort(-counts[common], kind="stable")[: MAX_KNOTS - QUANTILE_KNOTS]]


@dataclass(frozen=True)
class RoundedColumn(NumericColumn):
    """A scale to be printed. Its knots are round or common numbers, and beyond them it is flat."""

    reach = 0.0

    @staticmethod
    def _fit_scale(numbers: np.ndarray, weight: np.ndarray) -> dict[str, Any]:
        if not len(numbers):
            return {"knots": [0.0]}
        tail = min(MIN_REPORTED - 1, len(numbers) // 20)
        inner = np.sort(numbers)[tail : len(numbers) - tail]
        distinct, counts = np.unique(numbers.clip(inner[0], inner[-1]), return_counts=True)
        spread = distinct[np.unique(_quantiles(counts, ROUND_KNOTS))]
        distinct, counts = np.unique(numbers, return_counts=True)
        common = distinct[_spikes(counts) if len(distinct) > MAX_KNOTS else counts >= MIN_REPORTED]
        gaps = np.diff(spread, prepend=-np.inf, append=np.inf)
        room = np.minimum(gaps[:-1], gaps[1:]).clip(TINY, HUGE)
        rounded = (
            round(x, -math.floor(math.log10(r / 2)))
            for x, r in zip(spread.tolist(), room, strict=True)
        )
        rare = (r for r, x in zip(rounded, spread, strict=True) if x not in common)
        return {"knots": sorted({x + 0.0 for x in (*common.tolist(), *rare)})}


@dataclass(frozen=True)
class BinnedColumn(NumericColumn):
    """A scale that is flat between the modeller's edges. Its knots only number the bins."""

    edges: list[float]

    reach = 0.0

    @property
    def bends(self) -> list[float]:
        return self.edges

    def _place(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.searchsorted(self.edges, numbers, "right"), np.zeros(len(numbers))


@dataclass(frozen=True)
class StandardColumn(NumericColumn):
    """The paper's z-score: a single knot at the mean, and an amount in standard deviations."""

    deviation: float

    @staticmethod
    def _fit_scale(numbers: np.ndarray, weight: np.ndarray) -> dict[str, Any]:
        mean, deviation = mean_and_deviation(numbers, weight)
        return {"knots": [mean], "deviation": deviation}

    @property
    def bends(self) -> list[float]:
        return [self.knots[0] + side * MAX_DEVIATIONS * self.deviation for side in (-1, 0, 1)]

    def _place(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, mean, high = self.bends
        z_score = (numbers.clip(low, high) - mean) / self.deviation
        return np.zeros(len(numbers), dtype=np.int64), z_score


@dataclass(frozen=True)
class CategoricalColumn(_Constrained):
    """Categories: the first ``n_knots`` in their order, and then the commonest first."""

    levels: list[str]
    n_knots: int = 0
    #: Further categories, each with the level that it counts as.
    merged: dict[str, str] = field(default_factory=dict)

    reach = 0.0

    @classmethod
    def fit(
        cls,
        values: pd.Series,
        least: int,
        most: int | None,
        order: Sequence[str] = (),
        merge: Sequence[Sequence[str]] = (),
        named: Sequence[str] = (),
    ) -> Self:
        """Give a level to each category with ``least`` rows, and to each that a control names."""
        codes, labels = as_categories(values)
        spelled = {loose(label): label for label in (*named, *sorted(labels, reverse=True))}
        merged: dict[str, str] = {}
        for group in merge:
            first, *rest = (spelled[loose(label)] for label in group)
            merged |= dict.fromkeys(rest, first)
        level_of = {loose(n): merged.get(spelled[loose(n)], spelled[loose(n)]) for n in named}
        counts: Counter[str] = Counter()
        for label, count in zip(labels, np.bincount(codes + 1)[1:].tolist(), strict=False):
            counts[level_of.get(loose(label), label)] += count
        common = [label for label, count in counts.items() if count >= least]
        common.sort(key=lambda label: (-counts[label], label))
        ordered = dict.fromkeys(level_of[loose(label)] for label in order)
        seen = (level for level in level_of.values() if counts[level] or level in merged.values())
        levels = list(dict.fromkeys([*ordered, *common[:most], *seen]))
        return cls(str(values.name), levels, len(ordered), merged)

    @property
    def knots(self) -> list[float]:
        return [float(rank) for rank in range(self.n_knots)]

    @property
    def n_slots(self) -> int:
        return len(self.levels) + 2

    @cached_property
    def _slot_of(self) -> dict[str, int]:
        """Each category as it is spelled and, where that is no other one, in lower case."""
        slots = {level: slot for slot, level in enumerate(self.levels)}
        slots |= {label: slots[level] for label, level in self.merged.items()}
        return {loose(label): slot for label, slot in reversed(slots.items())} | slots

    def answers(self, values: pd.Series) -> Answers:
        return Answers(np.full(len(values), np.nan), self.locate(values)[0])

    def locate(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the slot and the amount of each cell."""
        codes, labels = as_categories(values)
        other, missing = len(self.levels), len(self.levels) + 1
        find = self._slot_of.get
        slots = np.array([*(find(label, find(loose(label), other)) for label in labels), missing])
        return slots.take(codes), np.zeros(len(codes), dtype=np.float32)


def loose(label: str) -> str:
    """Return a category without regard to letter case and outer spaces."""
    return label.strip().casefold()


EncodedColumn = NumericColumn | CategoricalColumn


def spans(columns: Sequence[EncodedColumn]) -> list[slice]:
    """Return the range of slots that belongs to each column."""
    edges = accumulate((column.n_slots for column in columns), initial=0)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def locate(
    columns: Sequence[EncodedColumn], values: Mapping[str, pd.Series]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's slot, among those of all the columns, and its amount: (columns, rows)."""
    shape = len(columns), len(values[columns[0].name])
    slot, amount = np.empty(shape, np.int64), np.empty(shape, np.float32)
    for index, (column, span) in enumerate(zip(columns, spans(columns), strict=True)):
        own_slot, amount[index] = column.locate(values[column.name])
        np.add(own_slot, span.start, out=slot[index])
    return slot, amount


def mean_and_deviation(numbers: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the weighted mean and standard deviation; the latter is 1 if nothing varies."""
    if len(numbers) == 0 or numbers.min() == numbers.max():
        return float(numbers[0]) if len(numbers) else 0.0, 1.0
    size = np.abs(numbers).max()  # divided out, so that squares cannot overflow
    mean = np.average(numbers / size, weights=weight)
    variance = np.average((numbers / size - mean) ** 2, weights=weight)
    return float(mean * size), float(np.sqrt(variance) * size) or 1.0
