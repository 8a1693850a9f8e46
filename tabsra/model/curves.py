"""The values that attention weighs: a learned curve ``f(x)``, or the paper's ``β·x``."""

import numpy as np
import torch
from torch import Tensor, nn

from tabsra.model.encoding import Cells, Encoding, line, normal_scores, ranks
from tabsra.model.layers import add_constants, random_parameter

WAVES = 6
KNOT_PACE = 0.05  # how fast a single knot learns, against a category
HALF_PACE_ROWS = 200  # a slot with this many rows learns at half pace
TILT = 0.5
WAVE_TILT = 1.0
LEVEL_TILT = 1.0
MANY_LEVELS = 12


class Curves(nn.Module):
    """One centred, piecewise linear curve for each head and column.

    A curve is the sum of ``start``, from the additive fit; a few smooth shapes; a small free value
    for each slot; and a fixed tilt. Heads come in pairs with opposite tilts, which cancel while
    their attention is equal. So training begins at the additive fit, yet attention can at once
    reverse an effect, or create one in a column that has none on average.
    """

    start: Tensor
    tilt: Tensor
    shapes: Tensor
    pace: Tensor
    owner: Tensor
    share: Tensor

    def __init__(self, encoding: Encoding, n_heads: int, rng: np.random.Generator) -> None:
        super().__init__()
        mass, shapes = encoding.mass, _smooth_shapes(encoding)
        pace = np.where(encoding.is_knot, KNOT_PACE, 1) * mass / (mass + HALF_PACE_ROWS)
        add_constants(self, shapes=shapes, pace=pace, owner=encoding.owner, share=encoding.share)
        self.monotone = [(knots, c.direction) for c, knots in encoding.scales if c.direction]
        self.register_buffer("start", torch.zeros(len(mass)))
        self.register_buffer("tilt", torch.from_numpy(_tilts(encoding, shapes, pace, n_heads, rng)))
        self.smooth = nn.Parameter(torch.zeros(n_heads, len(shapes), len(encoding.columns)))
        self.free = nn.Parameter(torch.zeros(n_heads, len(mass)))

    def forward(self, cells: Cells) -> Tensor:
        """Return (heads, columns, rows)."""
        table = self._table()
        return cells.read(table, table.roll(-1, 1) - table)

    def _table(self) -> Tensor:
        """Return the value at every slot, with 0 where no training row fell: (heads, slots)."""
        smooth = (self.smooth.index_select(2, self.owner) * self.shapes).sum(1)
        table = torch.addcmul(self.start + self.tilt + smooth, self.free, self.pace)
        for knots, direction in self.monotone:
            table[:, knots] = direction * _rising(direction * table[:, knots])
        means = torch.zeros_like(self.smooth[:, 0]).index_add(1, self.owner, table * self.share)
        return (table - means.index_select(1, self.owner)) * (self.share > 0)


def _smooth_shapes(encoding: Encoding) -> np.ndarray:
    """Return a line, a line in normal scores, and ever fainter waves: (shapes, slots)."""
    shapes = np.zeros((2 + WAVES, len(encoding.mass)))
    order = np.arange(1, WAVES + 1)[:, None]
    for column, knots in encoding.scales:
        mass = encoding.mass[knots]
        waves = np.cos(np.pi * (order + 1) * ranks(mass)) / order
        shapes[:, knots] = np.vstack([line(column, mass), normal_scores(mass), waves]) / 2
    return shapes


def _tilts(
    encoding: Encoding, shapes: np.ndarray, pace: np.ndarray, n_heads: int, rng: np.random.Generator
) -> np.ndarray:
    """Return (heads, slots): smooth along a scale, and random across categories.

    Few categories get little tilt. Such a column is more likely a switch than the thing switched,
    and the effect is credited to whichever of the two offers it first.
    """
    n_pairs, owner = n_heads // 2, encoding.owner
    is_level = ~encoding.is_knot & (encoding.mass > 0)
    variety = np.minimum(np.bincount(owner, is_level) / MANY_LEVELS, 1)[owner]
    tilts = LEVEL_TILT * variety * is_level * pace * rng.standard_normal((n_pairs, len(owner)))
    tilts[:1] += TILT * shapes[0]
    tilts[1 : WAVES + 1] += WAVE_TILT * shapes[2 : n_pairs + 1]
    tilts *= np.array([not column.direction for column in encoding.columns])[owner]
    return np.vstack([tilts, -tilts, np.zeros((n_heads % 2, len(owner)))])


def _rising(values: Tensor) -> Tensor:
    """Return the mean of the nearest non-decreasing curves above and below."""
    return (values.cummax(1).values + values.flip(1).cummin(1).values.flip(1)) / 2


class Slopes(nn.Module):
    """The paper's ``β·x`` for each head and column; ``x`` is a z-score or the 1 of a one-hot."""

    direction: Tensor
    is_knot: Tensor
    is_level: Tensor

    def __init__(self, encoding: Encoding, n_heads: int, rng: np.random.Generator) -> None:
        super().__init__()
        is_knot = encoding.is_knot
        is_level = ~is_knot & (encoding.mass > 0)
        direction = np.array([column.direction for column in encoding.columns])[encoding.owner]
        add_constants(self, direction=direction * is_knot, is_knot=is_knot, is_level=is_level)
        self.beta = random_parameter(rng, 0.01, n_heads, len(is_knot))

    def forward(self, cells: Cells) -> Tensor:
        """Return (heads, columns, rows)."""
        beta = torch.where(self.direction == 0, self.beta, self.direction * self.beta.abs())
        return cells.read(beta * self.is_level, beta * self.is_knot)

    def inputs(self, cells: Cells) -> Tensor:
        """Return ``x``: (1, columns, rows)."""
        return cells.read(self.is_level[None].float(), self.is_knot[None].float())
