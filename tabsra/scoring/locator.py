"""Finds the pieces of a single case's values, and their channels."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tabsra.scoring.cells import CellReader
from tabsra.scoring.pieces import DOUBT, Lines, Pieces

#: For a model that uses no input: one piece, and one channel beside the judge's two.
_NO_LINES = Lines(np.zeros(1), np.zeros((3, 1)), np.zeros((3, 1)))
#: Numbers of these types and below this size need no reading: as floats they are the same.
_PLAIN, _SAFE = (float, int), 1e15


class Located(NamedTuple):
    """One case: each input's piece and its value as it was read, and (channels, inputs, 1)."""

    pieces: list[int]
    values: list[Any]
    channels: np.ndarray


class Locator:
    """It numbers the pieces of all inputs in one sequence."""

    def __init__(self, inputs: list[Pieces], reader: CellReader) -> None:
        starts = accumulate((len(own.values) for own in inputs), initial=0)
        self._reader = reader
        known = (
            {label: own.of_category(label) for label in own.column.bins.known} for own in inputs
        )
        self._inputs = [
            (own.name, own.edges, labels, start, own)
            for own, labels, start in zip(inputs, known, starts, strict=False)
        ]
        lines = [own.lines for own in inputs] or [_NO_LINES]
        origin, value, slope = (np.concatenate(part, -1) for part in zip(*lines, strict=True))
        self._origin, self._value, self._slope = origin.tolist(), value.T.copy(), slope.T.copy()
        #: The pieces that training never saw, and those without a usable value.
        self.unusual = set(np.flatnonzero([odd for own in inputs for odd in own.unusual]).tolist())
        self.doubtful = set(np.flatnonzero(value[DOUBT]).tolist())

    def __call__(self, case: Mapping[str, Any]) -> Located:
        pieces, offsets, values, origin = [], [], [], self._origin
        for name, edges, known, start, own in self._inputs:
            value, offset = case[name], 0.0
            if edges and type(value) in _PLAIN and abs(value) < _SAFE:
                piece = start + bisect_right(edges, value)
                offset = value - origin[piece]
            elif type(value) is str and value in known:
                piece = start + known[value]
            elif edges:
                value = self._reader.number(name, value)
                piece = start + own.of_number(value)
                offset = (
                    value - origin[piece] if value is not None and math.isfinite(value) else 0.0
                )
            else:
                value = self._reader.category(name, value)
                piece = start + own.of_category(value)
            pieces.append(piece)
            offsets.append(offset)
            values.append(value)
        index = np.array(pieces, np.intp)
        channels = self._slope.take(index, 0)
        channels *= np.array(offsets)[:, None]
        channels += self._value.take(index, 0)
        return Located(pieces, values, channels.T[..., None])
