"""One input's values, cut into pieces within which all that a decision needs is linear or fixed.

The tables are filled by asking the model, the reference group and the phrasebook about one value
of each piece. So a single decision and an export follow the same rules as a batch.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabsra.data import Column, Value
from tabsra.data.reader import fold
from tabsra.data.reader.columns import LARGEST
from tabsra.data.schema import NEW
from tabsra.runtime.columns import CategoricalColumn, NumericColumn, loose
from tabsra.runtime.frozen import Frozen
from tabsra.scoring.scorer import Scorer
from tabsra.scoring.wording import Phrase, Phrasebook

#: Two channels follow the model's own. One says whether the value may be a reason.
CAN_COUNT, DOUBT = -2, -1
#: The other is 0 for a value that is given, and else one of these.
USUALLY_MISSING, UNKNOWN = 1, 2


class Lines(NamedTuple):
    """In each piece, a channel is `value + slope * (x - origin)`."""

    origin: np.ndarray  # (pieces,)
    value: np.ndarray  # (channels, pieces)
    slope: np.ndarray


@dataclass(frozen=True, repr=False)
class Pieces:
    """The pieces of one input in use.

    A number's lie between `edges`, each from one up to but without the next; then come a missing
    value and an unreadable one. A category's are a new one, each of `labels`, and a missing value.
    """

    scorer: Scorer
    model: Frozen
    name: str

    @cached_property
    def column(self) -> Column:
        return self.scorer.schema[self.name]

    @cached_property
    def book(self) -> Phrasebook:
        return self.scorer.phrasebook(self.name)

    @cached_property
    def edges(self) -> list[float]:
        points = [*self.book.landmarks, self.column.low, self.column.high]
        return _cut(self._model_edges, points) if self.column.is_number else []

    @cached_property
    def labels(self) -> list[str]:
        """The categories of training, and any others that the modeller's controls name."""
        known, own = self.column.bins.known, self._encoded
        named = [*own.levels, *own.merged] if isinstance(own, CategoricalColumn) else []
        folded = set(map(fold, known))
        return known + [label for label in named if fold(label) not in folded]

    @property
    def missing(self) -> int:
        """The piece of a missing value."""
        return len(self.edges or self.labels) + 1

    def of_number(self, number: float | None) -> int:
        """Return the piece of a number, which is NaN if it is missing and None if unreadable."""
        if number is None:
            return self.missing + 1
        return self.missing if math.isnan(number) else bisect_right(self.edges, number)

    def of_category(self, category: str | None) -> int:
        """Return the piece of a category that is spelled as the reader spells it."""
        return self.missing if category is None else self._piece_of.get(loose(category), 0)

    @cached_property
    def values(self) -> pd.Series:
        """One value of each piece."""
        if self.column.is_number:
            return pd.Series([*_middles(self.edges), np.nan, np.nan], name=self.name)
        return pd.Series([NEW, *self.labels, None], dtype="category", name=self.name)

    @cached_property
    def lines(self) -> Lines:
        """The model's channels, then `CAN_COUNT` and `DOUBT`."""
        origin, value, slope = self._model_lines()
        reference, is_missing = self.scorer.reference, self.column.is_missing(self.values)
        can_count = reference.can_count(self.values, self.column) if reference else 0 * is_missing
        doubt = is_missing * (UNKNOWN if self.scorer.expects(self.name) else USUALLY_MISSING)
        doubt[self._unreadable] = UNKNOWN
        return Lines(origin, np.vstack([value, can_count, doubt]), np.pad(slope, [(0, 2), (0, 0)]))

    @cached_property
    def unusual(self) -> list[bool]:
        """Marks the pieces that training never saw."""
        unusual = self.column.is_unusual(self.values).copy()
        unusual[self._unreadable] = True
        return list(unusual.tolist())

    def phrases(self, against_best: bool) -> list[tuple[Phrase, bool]]:
        """Return each piece's words as a reason, and whether they differ from value to value."""
        assert self.scorer.reference is not None
        flags = np.full(len(self.values), against_best)
        which, found = self.book.phrases(self.values, self.scorer.reference, flags)
        phrases = [found[i] for i in which]
        if self.column.is_number:
            phrases[-1] = self.book.unreadable()
            is_wide = [
                True,
                *(np.nextafter(self.edges[:-1], np.inf) < self.edges[1:]),
                True,
                False,
                False,
            ]
        else:
            is_wide = self.unusual
        return [
            (p, bool(wide) and p.kind == "value") for p, wide in zip(phrases, is_wide, strict=True)
        ]

    def channels(self, values: Iterable[Value]) -> np.ndarray:
        """Return the model's own channels at some values: (channels, values)."""
        cells = pd.Series(values, dtype=float if self.column.is_number else object)
        return self.model.channels_of(self.name, cells)

    def _model_lines(self) -> Lines:
        if not self.column.is_number:
            value = self.channels(self.values)
            return Lines(np.zeros(len(self.values)), value, 0 * value)
        edges = self._model_edges
        starts, middles = [-np.inf, *edges[:-1], np.inf, np.nan], [*_middles(edges), np.nan]
        origin, run = np.nan_to_num(starts, posinf=0, neginf=0), np.zeros(len(starts))
        run[1:-2] = np.subtract(middles[1:-2], edges[:-1])
        value = self.channels(starts)
        slope = (self.channels(middles) - value) / np.where(run > 0, run, np.inf)
        parent = [0, *np.searchsorted(edges, self.edges, "right"), -1, -1]
        return Lines(origin[parent], value[:, parent], slope[:, parent])

    @cached_property
    def _model_edges(self) -> list[float]:
        """The reader takes a number beyond the outer two for infinite."""
        own = self._encoded
        assert isinstance(own, NumericColumn)
        return _cut([-LARGEST, _after(LARGEST), *self.model.bends(own)], own.special)

    @property
    def _encoded(self) -> NumericColumn | CategoricalColumn:
        return self.model.columns[self.model.names.index(self.name)]

    @property
    def _unreadable(self) -> slice:
        return slice(self.missing + 1, None)

    @cached_property
    def _piece_of(self) -> dict[str, int]:
        return {loose(label): piece for piece, label in enumerate(self.labels, 1)}


def _after(x: float) -> float:
    return float(np.nextafter(x, np.inf))


def _cut(edges: Iterable[float], points: list[float]) -> list[float]:
    """Add edges that give each of the points a piece of its own."""
    every = {float(x) for x in (*edges, *points, *map(_after, points))}
    return sorted(x for x in every if -LARGEST <= x <= _after(LARGEST))


def _middles(edges: list[float]) -> list[float]:
    low, high = np.array(edges[:-1]), np.array(edges[1:])
    middle = low / 2 + high / 2
    return [-np.inf, *np.where(middle < high, middle, low), np.inf]
