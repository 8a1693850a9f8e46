"""A model that can be printed whole: one curve for each input, and one more for each switch.

These records are what is evaluated, stored, shown on the card and exported.
"""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, get_args

import numpy as np

from tabsra.core.records import Record

if TYPE_CHECKING:
    import pandas as pd

Form = Literal["scorecard", "switches", "attention"]
#: The simplest first.
FORMS: tuple[Form, ...] = get_args(Form)
ON_SCALE = -1


class FormTrial(Record):
    """One form's result on training rows that it was not fitted to."""

    rows: int
    #: The share by which its loss is below that of guessing.
    explained: float
    #: How far that share may trail the best form's, and whether it trails by more.
    margin: float
    is_worse: bool


class Answers(NamedTuple):
    """One input's cells: a number, or else the position of a level of its `Term`."""

    number: np.ndarray  # NaN where the cell has a level
    level: np.ndarray  # ON_SCALE where it has a number

    @classmethod
    def of_numbers(cls, numbers: np.ndarray, codes: list[float]) -> "Answers":
        """Give each special code its level, and the next to what is missing or infinite."""
        level = np.where(np.isfinite(numbers), ON_SCALE, len(codes))
        for position, code in enumerate(codes):
            level[numbers == code] = position
        return cls(np.where(level == ON_SCALE, numbers, np.nan), level)

    def take(self, rows: np.ndarray | slice) -> "Answers":
        return Answers(self.number[rows], self.level[rows])


class Segment(Record):
    """The numbers from `low` to below `high`, which add `value + slope * (x - low)`.

    None is no limit, and such a segment is flat.
    """

    low: float | None
    high: float | None
    value: float
    slope: float = 0.0

    def at(self, x: float | None) -> float:
        """Return the value at a number, or at the segment's open end."""
        return (
            self.value
            if x is None or self.low is None
            else self.value + self.slope * (x - self.low)
        )

    @property
    def end(self) -> float:
        """The value that it approaches at `high`."""
        return self.at(self.high)


class Curve(Record):
    """What an input adds: on each segment of the number line, and for each of its levels."""

    segments: list[Segment]
    levels: list[float]

    def __call__(self, answers: Answers) -> np.ndarray:
        by_level = np.take(self.levels, answers.level)
        if not self.segments:
            return by_level
        low, value, slope = np.array([(s.low or 0, s.value, s.slope) for s in self.segments]).T
        which = low[1:].searchsorted(answers.number, "right")
        past = answers.number.clip(low[min(1, len(low) - 1)], low[-1]) - low.take(which)
        on_scale = value.take(which) + slope.take(which) * past
        return np.where(answers.level == ON_SCALE, on_scale, by_level)

    @property
    def path(self) -> list[float]:
        """The values at both ends of each segment, from the lowest number to the highest."""
        return [value for s in self.segments for value in (s.value, s.end)]

    def joined(self) -> Self:
        """Write neighbouring flat segments of one value as one."""
        segments = self.segments[:1]
        for before, after in pairwise(self.segments):
            if before.slope == after.slope == 0 and before.value == after.value:
                after = segments.pop().model_copy(update={"high": after.high})
            segments.append(after)
        return self.model_copy(update={"segments": segments})


class Condition(Record):
    """The cases whose `input` has one of the `levels`, or is from `low` to below `high`."""

    input: str
    levels: list[int] = []
    low: float | None = None
    high: float | None = None

    @property
    def is_range(self) -> bool:
        return self.low is not None or self.high is not None

    def holds(self, answers: Answers) -> np.ndarray:
        """Mark the cells that meet it. A missing value or a special code lies in no range."""
        if not self.is_range:
            return np.isin(answers.level, self.levels)
        low, high = -np.inf if self.low is None else self.low, self.high
        return (answers.number >= low) & (answers.number < (np.inf if high is None else high))


class Switch(Record):
    """Where the condition holds, `input` counts by this curve in place of its main one."""

    input: str
    where: Condition
    curve: Curve


class Term(Record):
    """One input. Its levels are its codes, or its categories and "any other"; then "missing"."""

    codes: list[float] = []
    #: Categories that were merged share a level. None for a numeric input.
    categories: list[list[str]] | None = None
    #: How many of the first categories stand in an order.
    ordered: int = 0
    curve: Curve

    def answers(self, values: "pd.Series") -> Answers:
        """Read numbers, or categories that are spelled as in training."""
        if self.categories is not None:
            other, (codes, labels) = len(self.categories), values.factorize()
            known = {label: i for i, group in enumerate(self.categories) for label in group}
            levels = np.array([*(known.get(label, other) for label in labels), other + 1])
            return Answers(np.full(len(values), np.nan), levels[codes])
        return Answers.of_numbers(values.to_numpy(dtype=float), self.codes)

    def path(self, curve: Curve) -> list[float]:
        """Return the values of one of its curves along its numbers, or its ordered categories."""
        return curve.path or curve.levels[: self.ordered]


class Scorecard(Record):
    """The intercept and the terms. Of an input's switches, the first that holds is used."""

    intercept: float
    terms: dict[str, Term]
    switches: list[Switch] = []

    def curves(self, name: str) -> list[Curve]:
        """Return an input's main curve, and then those of its switches."""
        return [self.terms[name].curve, *(s.curve for s in self.switches if s.input == name)]

    def branches(self, name: str, answers: Mapping[str, Answers]) -> np.ndarray:
        """For a switched input, return the position in `curves` of each case's curve."""
        return branch_of([s.where for s in self.switches if s.input == name], answers.__getitem__)


def branch_of(conditions: list[Condition], answers: Callable[[str], Answers]) -> np.ndarray:
    """Number each case by the first condition that it meets, from 1; 0 if it meets none."""
    met = [where.holds(answers(where.input)) for where in conditions]
    return np.select(met, list(range(1, len(met) + 1)), 0)


def directions(path: list[float]) -> list[int]:
    """Return 1 for each stretch over which the values rise, and -1 for each that falls."""
    steps = np.diff(path)
    signs = np.sign(steps[np.abs(steps) > 1e-9 * np.abs(path).max(initial=0)])
    return [int(sign) for sign in signs[np.diff(signs, prepend=0) != 0]]
