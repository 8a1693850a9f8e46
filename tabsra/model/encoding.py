"""From a raw frame to tensors.

Tensors here are laid out as (columns, rows): a column's cells are contiguous, a batch is a slice,
and sums over columns vectorise. The slots of all columns are numbered in one sequence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri
from torch import Tensor, nn

from tabsra.model.columns import Column, NumericColumn, StandardColumn, mean_and_deviation

MAX_INDICATORS = 64  # per column, in the learned encoding
MIN_INDICATOR_ROWS = 20


class Cells(NamedTuple):
    """Where each cell lies. Both are (columns, rows)."""

    slot: Tensor
    amount: Tensor

    def rows(self, rows: slice) -> "Cells":
        return Cells(self.slot[:, rows].contiguous(), self.amount[:, rows])

    def read(self, value: Tensor, rise: Tensor) -> Tensor:
        """Return ``value + amount * rise`` at each cell: (k, slots) to (k, columns, rows)."""
        index = self.slot.reshape(1, -1).expand(len(value), -1)
        shape = (len(value), *self.slot.shape)
        return torch.addcmul(
            value.gather(1, index).view(shape), rise.gather(1, index).view(shape), self.amount
        )


def spans(columns: Sequence[Column]) -> list[slice]:
    """Return the range of slots that belongs to each column."""
    edges = accumulate((column.n_slots for column in columns), initial=0)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def locate(columns: Sequence[Column], values: Sequence[pd.Series], n_rows: int) -> Cells:
    """Locate every cell of the given columns."""
    slot = np.empty((len(columns), n_rows), dtype=np.int64)
    amount = np.empty((len(columns), n_rows), dtype=np.float32)
    for index, (column, span) in enumerate(zip(columns, spans(columns), strict=True)):
        own_slot, amount[index] = column.locate(values[index])
        np.add(own_slot, span.start, out=slot[index])
    return Cells(torch.from_numpy(slot), torch.from_numpy(amount))


def spread(slot: np.ndarray, amount: np.ndarray, weight: np.ndarray, n_slots: int) -> np.ndarray:
    """Share each cell's weight between the knots on its two sides, and total it by slot."""
    total = np.bincount(slot, weight, n_slots)
    onward = np.bincount(slot, weight * amount, n_slots)
    return total - onward + np.roll(onward, 1)


@dataclass(frozen=True)
class Encoding:
    """The model's columns, and ``mass``: how many training rows fell in each slot."""

    columns: list[Column]
    mass: np.ndarray
    standard: bool

    @classmethod
    def fit(
        cls, columns: list[Column], cells: Cells, weight: np.ndarray, standard: bool
    ) -> "Encoding":
        n_slots = spans(columns)[-1].stop
        amounts = cells.amount.numpy() * (not standard)
        pairs = zip(cells.slot.numpy(), amounts, strict=True)
        mass = np.sum([spread(slot, amount, weight, n_slots) for slot, amount in pairs], axis=0)
        return cls(columns, mass, standard)

    @property
    def spans(self) -> list[slice]:
        return spans(self.columns)

    @property
    def owner(self) -> np.ndarray:
        """The column of each slot."""
        return np.repeat(np.arange(len(self.columns)), [c.n_slots for c in self.columns])

    @property
    def scales(self) -> list[tuple[NumericColumn, slice]]:
        """Each numeric column, with the slots of its knots."""
        return [
            (column, slice(span.start, span.start + column.n_knots))
            for column, span in zip(self.columns, self.spans, strict=True)
            if isinstance(column, NumericColumn)
        ]

    @property
    def is_knot(self) -> np.ndarray:
        return np.concatenate([np.arange(c.n_slots) < c.n_knots for c in self.columns])


def ranks(mass: np.ndarray) -> np.ndarray:
    """Return the share of rows below each knot, counting half of its own."""
    mass = mass + 1e-3
    return (mass.cumsum() - mass / 2) / mass.sum()


def standardise(values: np.ndarray, mass: np.ndarray) -> np.ndarray:
    mean, deviation = mean_and_deviation(values, mass + 1e-9)
    return (values - mean) / deviation


def normal_scores(mass: np.ndarray) -> np.ndarray:
    """Return where each knot would lie if the column were Gaussian."""
    return standardise(ndtri(ranks(mass)), mass)


class Context(nn.Module):
    """What attention reads: one unit for each scale and one for each common category.

    Scales are z-scores in the standard encoding and normal scores in the learned one. The scale of
    a monotone column is left out, so that it cannot move any weight.
    """

    home: Tensor
    unit: Tensor
    value: Tensor
    rise: Tensor

    def __init__(self, encoding: Encoding) -> None:
        super().__init__()
        opens_unit = ~encoding.is_knot & _has_indicator(encoding)
        is_read = opens_unit.copy()
        value, rise = np.ones((2, len(is_read))) * [[1], [0]]
        for column, knots in encoding.scales:
            opens_unit[knots.start] = True
            is_read[knots] = not column.direction
            value[knots] = normal_scores(encoding.mass[knots])
            rise[knots] = np.append(np.diff(value[knots]), isinstance(column, StandardColumn))
        self.width = max(1, int(opens_unit.sum()))
        home = (opens_unit.cumsum() - 1).clip(0)
        unit = np.where(is_read, home, self.width)
        add_constants(self, home=home, unit=unit, value=value[None], rise=rise[None])

    def forward(self, cells: Cells) -> Tensor:
        """Return (width, rows)."""
        units = cells.amount.new_zeros(self.width + 1, cells.slot.shape[1])
        units.scatter_(0, self.unit.take(cells.slot), cells.read(self.value, self.rise)[0])
        return units[:-1]  # the last unit collects the cells that are not read


def _has_indicator(encoding: Encoding) -> np.ndarray:
    if encoding.standard:
        return encoding.mass > 0
    chosen = encoding.mass >= MIN_INDICATOR_ROWS
    for column, span in zip(encoding.columns, encoding.spans, strict=True):
        chosen[span][column.n_knots + MAX_INDICATORS : -1] = False
    return chosen


def add_constants(module: nn.Module, **arrays: np.ndarray) -> None:
    """Attach arrays that follow the module to its device, but are rebuilt rather than saved."""
    for name, array in arrays.items():
        tensor = torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None)
        module.register_buffer(name, tensor, persistent=False)
