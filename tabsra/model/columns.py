"""How each source column is cut into slots.

A slot is a place that can hold a learned value. A numeric column has one for each knot, then one
for each special code; a categorical column has one for each category, then one for all the rare
and unseen ones. The last slot of either is for missing values.

A cell is located by its slot and an *amount*: how far it lies past that knot, as a share of the
way to the next. The amount is zero off the scale.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from tabsra.core.errors import InputError
from tabsra.model.inputs import (
    as_categories,
    as_numbers,
    check_choice,
    find_columns,
    headers,
    holds_numbers,
)

QUANTILE_KNOTS = 48
MAX_KNOTS = 128  # a column with no more distinct values than this has a knot at each
MIN_SPIKE_ROWS = 10
MIN_LEVEL_ROWS = 2
REACH = 0.5  # how far a curve runs on beyond the training range, as a share of its end segment
MAX_DEVIATIONS = 1e4  # keeps a wild z-score from overflowing float32
TINY, HUGE = 1e-280, 1e280  # beyond these, the slope between two knots could overflow
DIRECTIONS = {"increasing": 1, "decreasing": -1}
MAX_ONE_HOT = 100  # the paper's encoders grow with the square of the one-hot width


@dataclass(frozen=True)
class NumericColumn:
    """A scale with knots. ``direction`` is 1 or -1 for a monotone column, and otherwise 0."""

    name: str
    special: list[float]
    direction: int
    knots: list[float]

    @classmethod
    def fit(
        cls, values: pd.Series, weight: np.ndarray, special: Sequence[float], direction: int
    ) -> Self:
        numbers = as_numbers(values)
        on_scale = np.isfinite(numbers) & ~np.isin(numbers, special)
        numbers = np.where(np.abs(numbers) < TINY, 0, numbers.clip(-HUGE, HUGE))
        scale = cls._fit_scale(numbers[on_scale], weight[on_scale])
        return cls(str(values.name), sorted(set(special)), direction, **scale)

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
        position = np.interp(numbers, *self._ruler).clip(-REACH, self.n_knots - 1 + REACH)
        # Beyond the last knot, a cell belongs to the last segment.
        slot = position.astype(np.int64) - (position > self.n_knots - 1)
        return slot, position - slot

    @cached_property
    def _ruler(self) -> tuple[np.ndarray, np.ndarray]:
        """Values and their positions: the knots at 0, 1, 2..., and the two ends of the reach."""
        knots, positions = np.array(self.knots), np.arange(self.n_knots, dtype=np.float64)
        if self.n_knots == 1:
            return knots, positions
        return _extended(knots), _extended(positions)


def _extended(points: np.ndarray) -> np.ndarray:
    first, last = points[[0, -1]] + REACH * (points[[0, -1]] - points[[1, -2]])
    return np.array([first, *points, last])


def _quantiles(counts: np.ndarray) -> np.ndarray:
    """Choose among sorted distinct values, more densely in the tails, where rare events live."""
    # Capped, so that one very common value does not use up the knots.
    rank = np.minimum(counts, counts.sum() / QUANTILE_KNOTS).cumsum()
    levels = np.sin(np.linspace(0, np.pi / 2, QUANTILE_KNOTS)) ** 2
    return np.searchsorted(rank, levels * rank[-1])


def _spikes(counts: np.ndarray) -> np.ndarray:
    """Choose values that are far commoner than most: limits, round sums and undeclared codes."""
    common = np.flatnonzero(counts >= max(MIN_SPIKE_ROWS, 3 * np.median(counts)))
    return common[np.argsort(-counts[common], kind="stable")[: MAX_KNOTS - QUANTILE_KNOTS]]


@dataclass(frozen=True)
class StandardColumn(NumericColumn):
    """The paper's z-score: a single knot at the mean, and an amount in standard deviations."""

    deviation: float

    @staticmethod
    def _fit_scale(numbers: np.ndarray, weight: np.ndarray) -> dict[str, Any]:
        mean, deviation = mean_and_deviation(numbers, weight)
        return {"knots": [mean], "deviation": deviation}

    def _place(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, reach = self.knots[0], MAX_DEVIATIONS * self.deviation
        z_score = (numbers.clip(mean - reach, mean + reach) - mean) / self.deviation
        return np.zeros(len(numbers), dtype=np.int64), z_score


@dataclass(frozen=True)
class CategoricalColumn:
    """Categories, the commonest first."""

    name: str
    levels: list[str]

    n_knots = 0
    direction = 0

    @classmethod
    def fit(cls, values: pd.Series, max_levels: int | None) -> Self:
        codes, labels = as_categories(values)
        counts: Counter[str] = Counter()
        for label, count in zip(labels, np.bincount(codes + 1)[1:].tolist(), strict=False):
            counts[label] += count
        common = [label for label, count in counts.items() if count >= MIN_LEVEL_ROWS]
        common.sort(key=lambda label: (-counts[label], label))
        return cls(str(values.name), common[:max_levels])

    @property
    def n_slots(self) -> int:
        return len(self.levels) + 2

    @cached_property
    def _slot_of(self) -> dict[str, int]:
        """Each level as it is spelled and, where that is no other level, in lower case."""
        slots = list(enumerate(self.levels))
        loosely = {_loose(level): slot for slot, level in reversed(slots)}
        return loosely | {level: slot for slot, level in slots}

    def locate(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the slot and the amount of each cell."""
        codes, labels = as_categories(values)
        other, missing = len(self.levels), len(self.levels) + 1
        find = self._slot_of.get
        slots = np.array([*(find(label, find(_loose(label), other)) for label in labels), missing])
        return slots.take(codes), np.zeros(len(codes), dtype=np.float32)


def _loose(label: str) -> str:
    return label.strip().casefold()


EncodedColumn = NumericColumn | CategoricalColumn


def mean_and_deviation(numbers: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """Return the weighted mean and standard deviation; the latter is 1 if nothing varies."""
    if len(numbers) == 0 or numbers.min() == numbers.max():
        return float(numbers[0]) if len(numbers) else 0.0, 1.0
    size = np.abs(numbers).max()  # divided out, so that squares cannot overflow
    mean = np.average(numbers / size, weights=weight)
    variance = np.average((numbers / size - mean) ** 2, weights=weight)
    return float(mean * size), float(np.sqrt(variance) * size) or 1.0


def fit_columns(
    frame: pd.DataFrame,
    weight: np.ndarray,
    *,
    standard: bool,
    categorical: Iterable[Hashable] | None,
    special: Mapping[Any, Iterable[float]] | None,
    monotone: Mapping[Any, str] | None,
) -> list[EncodedColumn]:
    """Describe each column of the frame."""
    names = headers(frame)
    categories = find_columns(_listed(categorical), names, "`categorical`")
    codes = _by_position(special, names, "special")
    trends = _by_position(monotone, names, "monotone")

    def fit_column(position: int, values: pd.Series) -> EncodedColumn:
        if holds_numbers(values) and position not in categories:
            kind = StandardColumn if standard else NumericColumn
            direction = _direction(trends[position], values.name) if position in trends else 0
            return kind.fit(values, weight, _codes(codes.get(position), values.name), direction)
        if position in trends:
            raise InputError(
                f"Column {values.name!r} holds categories, which have no order, so it cannot be "
                "monotone. Code it as numbers, or take it out of `monotone`."
            )
        return CategoricalColumn.fit(values, MAX_ONE_HOT if standard else None)

    return [fit_column(position, values) for position, (_, values) in enumerate(frame.items())]


def _by_position(declared: Mapping[Any, Any] | None, names: list[str], setting: str) -> dict:
    if declared is None:
        return {}
    if not isinstance(declared, Mapping):
        raise InputError(f"`{setting}` must be a dict with columns as keys, but is {declared!r}.")
    return dict(zip(find_columns(declared, names, f"`{setting}`"), declared.values(), strict=True))


def _listed(value: Any) -> list:
    """Accept a lone item in place of a list."""
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _direction(trend: str, name: Hashable) -> int:
    check_choice(f"monotone[{name!r}]", trend, DIRECTIONS)
    return DIRECTIONS[trend]


def _codes(declared: Any, name: Hashable) -> list[float]:
    codes = _listed(declared)
    if not all(isinstance(code, Real) and np.isfinite(float(code)) for code in codes):
        raise InputError(f"`special[{name!r}]` must list finite numbers, but is {declared!r}.")
    return [float(code) for code in codes]
