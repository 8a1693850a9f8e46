"""Training rows as tensors, with their outcomes.

Tensors here are laid out as (columns, rows): a column's cells are contiguous, a batch is a slice,
and sums over columns vectorise.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tabsra.model.encoding import Encoding, slot_totals
from tabsra.model.likelihood import Likelihood
from tabsra.runtime.columns import EncodedColumn, locate, spans


class Cells(NamedTuple):
    """Where each cell lies. Both are (columns, rows)."""

    slot: Tensor
    amount: Tensor

    @classmethod
    def of(cls, columns: Sequence[EncodedColumn], values: Mapping[str, pd.Series]) -> "Cells":
        return cls(*map(torch.from_numpy, locate(columns, values)))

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
