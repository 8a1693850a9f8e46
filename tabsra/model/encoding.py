"""From a raw frame to tensors.

Tensors here are laid out as (columns, rows): a column's cells are contiguous, a batch is a slice,
and sums over columns vectorise. The slots of all columns are numbered in one sequence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri
from torch import Tensor

from tabsra.model.columns import EncodedColumn, mean_and_deviation
from tabsra.model.likelihood import Likelihood


class Cells(NamedTuple):
    """Where each cell lies. Both are (columns, rows)."""

    slot: Tensor
    amount: Tensor

    def rows(self, rows: slice | np.ndarray) -> "Cells":
        return Cells(self.slot[:, rows], self.amount[:, rows])

    def packed(self) -> "Cells":
        """Copy a slice's slots together once, rather than at every read."""
        return Cells(self.slot.contiguous(), self.amount)

    def read(self, value: Tensor, rise: Tensor) -> Tensor:
        """Return ``value + amount * rise`` at each cell: (k, slots) to (k, columns, rows)."""
        index = self.slot.reshape(1, -1).expand(len(value), -1)
        shape = (len(value), *self.slot.shape)
        return torch.addcmul(
            value.gather(1, index).view(shape), rise.gather(1, index).view(shape), self.amount
        )


class Reading(NamedTuple):
    """What the model makes of some rows, on the scale of the standardised target."""

    contributions: np.ndarray  # (columns, rows)
    attention: np.ndarray  # (columns, rows)
    remainder: np.ndarray  # what an MLP adds to the intercept and the contributions: (rows,)


def spans(columns: Sequence[EncodedColumn]) -> list[slice]:
    """Return the range of slots that belongs to each column."""
    edges = accumulate((column.n_slots for column in columns), initial=0)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def locate(columns: Sequence[EncodedColumn], values: Mapping[str, pd.Series]) -> Cells:
    """Locate every cell of the columns."""
    n_rows = len(values[columns[0].name])
    slot = np.empty((len(columns), n_rows), dtype=np.int64)
    amount = np.empty((len(columns), n_rows), dtype=np.float32)
    for index, (column, span) in enumerate(zip(columns, spans(columns), strict=True)):
        own_slot, amount[index] = column.locate(values[column.name])
        np.add(own_slot, span.start, out=slot[index])
    return Cells(torch.from_numpy(slot), torch.from_numpy(amount))


def slot_totals(
    slot: np.ndarray, amount: np.ndarray, weight: np.ndarray, n_slots: int
) -> np.ndarray:
    """Share each cell's weight between the knots on its two sides, and total it by slot."""
    total = np.bincount(slot, weight, n_slots)
    if not amount.any():
        return total
    onward = np.bincount(slot, weight * amount, n_slots)
    total[1:] += onward[:-1]
    return total - onward


@dataclass(frozen=True)
class Encoding:
    """The model's columns, and ``mass``: how many training rows fell in each slot."""

    columns: list[EncodedColumn]
    mass: np.ndarray
    standard: bool

    @property
    def spans(self) -> list[slice]:
        return spans(self.columns)

    @property
    def owner(self) -> np.ndarray:
        """The column of each slot."""
        return np.repeat(np.arange(len(self.columns)), [c.n_slots for c in self.columns])

    @property
    def scales(self) -> list[tuple[EncodedColumn, slice]]:
        """Each column that is on a scale, with the slots of its knots."""
        return [
            (column, slice(span.start, span.start + column.n_knots))
            for column, span in zip(self.columns, self.spans, strict=True)
            if column.n_knots
        ]

    @property
    def is_knot(self) -> np.ndarray:
        return np.concatenate([np.arange(c.n_slots) < c.n_knots for c in self.columns])

    @property
    def share(self) -> np.ndarray:
        """The mass of each slot, as a share of its column's."""
        return self.mass / np.bincount(self.owner, self.mass)[self.owner]


@dataclass(frozen=True)
class Outcomes:
    """The targets of some rows, as they are trained on."""

    y: np.ndarray
    weight: np.ndarray
    likelihood: Likelihood
    design_effect: float = 1.0  # rows that are worth one independent case

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(self, y=self.y[rows], weight=self.weight[rows])

    def derivatives(self, total: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.likelihood.derivatives(total, self.y, self.weight)

    def loss(self, total: np.ndarray) -> float:
        return float(self.weight @ self.likelihood.losses(self.y, total) / self.weight.sum())

    def guess(self) -> np.ndarray:
        """Return the totals of a model without inputs."""
        return np.full(len(self), self.likelihood.link(self.mean))

    def balance(self, total: np.ndarray) -> float:
        """Return what must be added to every total for the scores to add up to the outcomes."""
        return self.likelihood.shift_to(self.mean, total, self.weight)

    @property
    def mean(self) -> float:
        return float(np.average(self.y, weights=self.weight))

    def rarest(self) -> float:
        """Return the number of events: of a class, or of rows off the lowest or highest outcome."""
        return min((self.y > self.y.min()).sum(), (self.y < self.y.max()).sum())


@dataclass(frozen=True)
class Sample(Outcomes):
    """Located rows with their targets."""

    cells: Cells = field(kw_only=True)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return replace(super().__getitem__(rows), cells=self.cells.rows(rows))

    @property
    def outcomes(self) -> Outcomes:
        return Outcomes(self.y, self.weight, self.likelihood, self.design_effect)

    def weigh(self, columns: list[EncodedColumn], standard: bool) -> Encoding:
        """Count the rows in each slot of the columns."""
        n_slots = spans(columns)[-1].stop
        amounts = self.cells.amount.numpy() * (not standard)  # a z-score is not a share
        pairs = zip(self.cells.slot.numpy(), amounts, strict=True)
        mass = sum((slot_totals(*pair, self.weight, n_slots) for pair in pairs), np.zeros(n_slots))
        return Encoding(columns, mass, standard)


def ranks(mass: np.ndarray) -> np.ndarray:
    """Return the share of rows below each knot, counting half of its own."""
    mass = mass + 1e-3
    return (mass.cumsum() - mass / 2) / mass.sum()


def standardise(values: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Return the z-scores of a column's knots."""
    mean, deviation = mean_and_deviation(values, mass + 1e-9)
    return (values - mean) / deviation


def normal_scores(mass: np.ndarray) -> np.ndarray:
    """Return where each knot would lie if the column were Gaussian."""
    return standardise(ndtri(ranks(mass)), mass)


def line(column: EncodedColumn, mass: np.ndarray) -> np.ndarray:
    """Return z-scores, scaled down where a long tail would give a few rows great leverage."""
    z_scores = standardise(np.array(column.knots), mass)
    return z_scores / max(1, np.abs(z_scores).max() / 5)
