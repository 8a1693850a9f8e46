"""The values that attention weighs: a learned curve ``f(x)``, or the paper's ``β·x``."""

import numpy as np
import torch
from torch import Tensor, nn

from tabsra.model.columns import EncodedColumn
from tabsra.model.encoding import Cells, Encoding, line, normal_scores, ranks
from tabsra.model.layers import add_constants, random_parameter

WAVES = 3
KNOT_RATE_MULTIPLIER = (
    0.05  # of a single knot's free value; the smooth shapes move many knots at once
)
HALF_RATE_ROWS = 200  # a slot with this many rows learns at half the rate
MANY_LEVELS = 12  # a column with this many categories learns at the full rate
LINE_TILT = 0.5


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
    multiplier: Tensor
    owner: Tensor
    share: Tensor
    is_known: Tensor

    def __init__(self, encoding: Encoding, n_heads: int, rng: np.random.Generator) -> None:
        super().__init__()
        mass, shapes, multiplier = (
            encoding.mass,
            _smooth_shapes(encoding),
            _rate_multipliers(encoding),
        )
        add_constants(
            self, shapes=shapes, multiplier=multiplier, owner=encoding.owner, share=encoding.share
        )
        self.monotone = [(knots, c.direction) for c, knots in encoding.scales if c.direction]
        pairs = zip(encoding.columns, encoding.spans, strict=True)
        self.bounded = [(column, span) for column, span in pairs if column.missing_bound]
        on_curve = np.array([column.n_knots > 1 for column in encoding.columns])[encoding.owner]
        add_constants(self, is_known=(mass > 0) | encoding.is_knot & on_curve)
        self.register_buffer("start", torch.zeros(len(mass)))
        self.register_buffer(
            "tilt", torch.from_numpy(_tilts(encoding, shapes, multiplier, n_heads, rng))
        )
        self.smooth = nn.Parameter(torch.zeros(n_heads, len(shapes), len(encoding.columns)))
        self.free = nn.Parameter(torch.zeros(n_heads, len(mass)))

    def forward(self, cells: Cells) -> Tensor:
        """Return (heads, columns, rows)."""
        table = self._table()
        return cells.read(table, table.roll(-1, 1) - table)

    def _table(self) -> Tensor:
        """Return the value at every slot, with 0 at a level that no row had: (heads, slots)."""
        smooth = (self.smooth.index_select(2, self.owner) * self.shapes).sum(1)
        table = torch.addcmul(self.start + self.tilt + smooth, self.free, self.multiplier)
        for knots, direction in self.monotone:
            table[:, knots] = direction * _rising(direction * table[:, knots])
        means = torch.zeros_like(self.smooth[:, 0]).index_add(1, self.owner, table * self.share)
        table = (table - means.index_select(1, self.owner)) * self.is_known
        for column, span in self.bounded:
            sign = column.missing_bound
            table[:, span.stop - 1] = sign * _highest(sign * table[:, span], column)
        return table


def _highest(values: Tensor, column: EncodedColumn) -> Tensor:
    """Return the most that each head can give a column, also beyond its outer knots."""
    if (last := column.n_knots - 1) > 0:
        ends = values[:, [0, last]]
        values = torch.cat([values, ends + column.reach * (ends - values[:, [1, last - 1]])], 1)
    return values.amax(1)


def _smooth_shapes(encoding: Encoding) -> np.ndarray:
    """Return a line, a line in normal scores, and ever fainter waves: (shapes, slots)."""
    shapes = np.zeros((2 + WAVES, len(encoding.mass)))
    order = np.arange(1, WAVES + 1)[:, None]
    for column, knots in encoding.scales:
        mass = encoding.mass[knots]
        waves = np.cos(np.pi * (order + 1) * ranks(mass)) / order
        shapes[:, knots] = np.vstack([line(column, mass), normal_scores(mass), waves]) / 2
    return shapes


def _rate_multipliers(encoding: Encoding) -> np.ndarray:
    """Return how fast each slot's free value learns: slowly where there are few rows.

    It is also slow in a column with few categories. That is more often a switch than the thing
    switched, and an interaction is credited to whichever of the two columns offers it first.
    """
    n_levels = np.bincount(encoding.owner, ~encoding.is_knot & (encoding.mass > 0))
    variety = np.minimum(n_levels / MANY_LEVELS, 1)[encoding.owner] ** 2
    support = encoding.mass / (encoding.mass + HALF_RATE_ROWS)
    return support * np.where(encoding.is_knot, KNOT_RATE_MULTIPLIER, variety)


def _tilts(
    encoding: Encoding,
    shapes: np.ndarray,
    multiplier: np.ndarray,
    n_heads: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (heads, slots): random across categories; on a scale, a line and then waves."""
    n_pairs, n_slots = n_heads // 2, len(multiplier)
    tilts = multiplier * ~encoding.is_knot * rng.standard_normal((n_pairs, n_slots))
    tilts[:1] += LINE_TILT * shapes[0]
    tilts[1 : WAVES + 1] += shapes[2 : n_pairs + 1]
    tilts *= np.array([not column.direction for column in encoding.columns])[encoding.owner]
    return np.vstack([tilts, -tilts, np.zeros((n_heads % 2, n_slots))])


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
