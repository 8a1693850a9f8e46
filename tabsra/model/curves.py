"""The values that attention weighs: a learned curve ``f(x)``, or the paper's ``β·x``."""

import numpy as np
import torch
from torch import Tensor, nn

from tabsra.model.basis import WAVES, rate_multipliers, smooth_shapes
from tabsra.model.encoding import Encoding
from tabsra.model.layers import add_constants, random_parameter
from tabsra.model.sample import Cells
from tabsra.runtime.columns import EncodedColumn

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
        mass = encoding.mass
        shapes, multiplier = smooth_shapes(encoding), rate_multipliers(encoding)
        add_constants(
            self, shapes=shapes, multiplier=multiplier, owner=encoding.owner, share=encoding.share
        )
        self.monotone, self.bounded = encoding.monotone, encoding.bounded
        add_constants(self, is_known=encoding.is_known)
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
        add_constants(
            self, direction=encoding.direction, is_knot=is_knot, is_level=encoding.is_level
        )
        self.beta = random_parameter(rng, 0.01, n_heads, len(is_knot))

    def forward(self, cells: Cells) -> Tensor:
        """Return (heads, columns, rows)."""
        beta = torch.where(self.direction == 0, self.beta, self.direction * self.beta.abs())
        return cells.read(beta * self.is_level, beta * self.is_knot)
