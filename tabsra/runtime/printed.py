"""A frozen model of a printed form. A column's channels are its curves, then its conditions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabsra.core.scorecard import Answers, Condition, Scorecard
from tabsra.runtime.columns import NumericColumn
from tabsra.runtime.frozen import Frozen


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FrozenScorecard(Frozen):
    """A scorecard, with the columns that find each cell's level in it."""

    scorecard: Scorecard

    chunk = 16_384

    @property
    def printed(self) -> Scorecard:
        return self.scorecard.model_copy(update={"intercept": self.intercept})

    def bends(self, column: NumericColumn) -> list[float]:
        edges = [s.low for curve in self.scorecard.curves(column.name) for s in curve.segments]
        edges += [
            edge for where in self._conditions(column.name) for edge in (where.low, where.high)
        ]
        return [edge for edge in edges if edge is not None]

    def channels_of(self, name: str, values: pd.Series) -> np.ndarray:
        position = self.names.index(name)
        answers = self.columns[position].answers(values)
        found = np.array([channel(answers) for channel in self._channels[position]], float)
        return np.pad(found, [(0, self._depth - len(found)), (0, 0)])

    def locate(self, values: Mapping[str, pd.Series]) -> list[Answers]:
        return [column.answers(values[column.name]) for column in self.columns]

    def look_up(self, located: list[Answers], rows: slice) -> np.ndarray:
        answers = [own.take(rows) for own in located]
        channels = np.zeros((self._depth, len(answers), rows.stop - rows.start))
        for j, own in enumerate(self._channels):
            channels[: len(own), j] = [channel(answers[j]) for channel in own]
        return channels

    def contributions(self, channels: np.ndarray) -> np.ndarray:
        if not self._switches:
            return channels[0]
        parts, flat = channels[0], channels.reshape((self._depth * len(self.columns), -1))
        for has_one, condition, curve in reversed(self._switches):  # the first that holds is used
            parts = np.where(has_one & (flat.take(condition, 0) > 0), flat.take(curve, 0), parts)
        return parts

    def _conditions(self, name: str) -> list[Condition]:
        return [switch.where for switch in self.scorecard.switches if switch.where.input == name]

    @cached_property
    def _channels(self) -> list[list[Callable[[Answers], np.ndarray]]]:
        return [
            [*self.scorecard.curves(c.name), *(where.holds for where in self._conditions(c.name))]
            for c in self.columns
        ]

    @cached_property
    def _depth(self) -> int:
        return max(map(len, self._channels), default=1)

    @cached_property
    def _switches(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For all columns' first switches, then their second ones: where their channels lie."""
        names, width = self.names, len(self.columns)
        curve = np.zeros((self._depth, width), np.int64)
        condition = curve.copy()
        for switch in self.scorecard.switches:
            j, by = names.index(switch.input), switch.where.input
            rank = np.count_nonzero(curve[:, j])
            channel = len(self.scorecard.curves(by)) + self._conditions(by).index(switch.where)
            curve[rank, j], condition[rank, j] = (
                (rank + 1) * width + j,
                channel * width + names.index(by),
            )
        return [(c[:, None] > 0, w, c) for w, c in zip(condition, curve, strict=True) if c.any()]
