"""The value that attention weighs: a learned curve f(x), or the paper's β·x."""

import numpy as np
import torch
from torch import Tensor, nn

from tabsra.model.encoding import Cells, Encoding, add_constants, normal_scores, ranks, standardise
from tabsra.model.layers import random_parameter

WAVES = 6
WAVE = 0.5
KNOT_PACE = 0.05
LEVEL_ROWS = 200
TILT = 0.1


class Curves(nn.Module):
    """One centred, piecewise linear curve for each head and column."""

    start: Tensor
    basis: Tensor
    pace: Tensor
    owner: Tensor
    share: Tensor

    def __init__(self, encoding: Encoding, n_heads: int, rng: np.random.Generator) -> None:
        super().__init__()
        mass, owner = encoding.mass, encoding.owner
        basis = np.zeros((WAVES + 2, len(mass)))
        for column, knots in encoding.scales:
            basis[:, knots] = _smooth_shapes(np.array(column.knots), mass[knots])
        pace = np.where(encoding.is_knot, KNOT_PACE, 1) * mass / (mass + LEVEL_ROWS)
        share = mass / np.bincount(owner, mass)[owner]
        add_constants(self, basis=basis, pace=pace, owner=owner, share=share)
        self.monotone = [(knots, c.direction) for c, knots in encoding.scales if c.direction]
        self.register_buffer("start", torch.zeros(len(mass)))
        self.shape = nn.Parameter(torch.zeros(n_heads, len(basis), len(encoding.columns)))
        self.detail = nn.Parameter(torch.zeros(n_heads, len(mass)))
        if n_heads > 1:
            self.shape.data[:, 1] = TILT * torch.linspace(1, -1, n_heads)[:, None]

    def table(self) -> Tensor:
        """Return the value at every slot: (heads, slots)."""
        smooth = (self.shape.index_select(2, self.owner) * self.basis).sum(1)
        table = torch.addcmul(self.start + smooth, self.detail, self.pace)
        for knots, direction in self.monotone:
            table[:, knots] = direction * _rising(direction * table[:, knots])
        return (table - self.column_means(table).index_select(1, self.owner)) * (self.share > 0)

    def column_means(self, table: Tensor) -> Tensor:
        means = table.new_zeros(len(table), self.shape.shape[2])
        return means.index_add(1, self.owner, table * self.share)

    def forward(self, cells: Cells) -> Tensor:
        """Return (heads, columns, rows)."""
        table = self.table()
        return cells.read(table, table.roll(-1, 1) - table)


def _smooth_shapes(knots: np.ndarray, mass: np.ndarray) -> np.ndarray:
    line = standardise(knots, mass)
    order = np.arange(1, WAVES + 1)[:, None]
    waves = WAVE * np.cos(np.pi * (order + 1) * ranks(mass)) / order
    return np.vstack([normal_scores(mass) / 2, line / max(2, np.abs(line).max() / 2.5), waves])


def _rising(values: Tensor) -> Tensor:
    """Return the mean of the nearest non-decreasing curves above and below."""
    return (values.cummax(1).values + values.flip(1).cummin(1).values.flip(1)) / 2


class Slopes(nn.Module):
    """The paper's β·x for each head and column, where x is a z-score or the 1 of a one-hot."""

    direction: Tensor
    is_knot: Tensor
    is_level: Tensor

    def __init__(self, encoding: Encoding, n_heads: int, rng: np.random.Generator) -> None:
        super().__init__()
        direction = np.array([column.direction for column in encoding.columns])[encoding.owner]
        is_knot = encoding.is_knot
        is_level = ~is_knot & (encoding.mass > 0)
        add_constants(self, direction=direction * is_knot, is_knot=is_knot, is_level=is_level)
        self.beta = random_parameter(rng, 0.1, n_heads, len(is_knot))

    def forward(self, cells: Cells) -> Tensor:
        """Return (heads, columns, rows)."""
        beta = torch.where(self.direction == 0, self.beta, self.direction * self.beta.abs())
        return cells.read(beta * self.is_level, beta * self.is_knot)
