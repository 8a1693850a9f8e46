"""What attention reads of a row."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from tabsra.model.capacity import SPARSE, Capacity
from tabsra.model.encoding import Cells, Encoding, normal_scores, ranks
from tabsra.model.layers import add_constants

MAX_INDICATORS = 64  # for one column
MIN_INDICATOR_ROWS = 20
RAMP_HEIGHT = 2.0


class Context(nn.Module):
    """Units that describe a row: one for each scale, and an indicator for each common category.

    In the standard encoding these are the paper's z-scores and one-hot columns. In the learned
    one, scales are normal scores, and each is also cut into ramps between its quantiles, so that
    a threshold takes one weight to learn. The scale of a monotone column is left out: it must
    not move any attention weight. Nor may any value of a column whose missing value is bounded.
    """

    home: Tensor
    unit: Tensor
    value: Tensor
    rise: Tensor
    ramp_source: Tensor
    ramp_shape: Tensor

    def __init__(self, encoding: Encoding, capacity: Capacity = SPARSE) -> None:
        super().__init__()
        is_read = ~encoding.is_knot & _deserves_indicator(encoding)
        opens_unit = is_read.copy()
        value, rise = np.ones(len(is_read)), np.zeros(len(is_read))
        for column, knots in encoding.scales:
            opens_unit[knots.start], is_read[knots] = True, column.is_free
            value[knots] = normal_scores(encoding.mass[knots])
            rise[knots] = np.append(np.diff(value[knots]), encoding.standard)
        home = (opens_unit.cumsum() - 1).clip(0)
        self.n_units, self.owner = int(home[-1]) + 1, encoding.owner[opens_unit]
        unit = np.where(is_read, home, self.n_units)  # a spare unit takes what is not read
        add_constants(self, home=home, unit=unit, value=value[None], rise=rise[None])
        add_constants(self, **_ramps(encoding, capacity, home, value))
        #: The units that are scales of more than two values.
        self.scales = [int(home[k.start]) for column, k in encoding.scales if column.n_knots > 2]
        self.width = self.n_units + len(self.ramp_source)

    def units(self, cells: Cells) -> Tensor:
        """Return the scales and indicators: (units, rows)."""
        units = cells.amount.new_zeros(self.n_units + 1, cells.slot.shape[1])
        units.scatter_(0, self.unit.take(cells.slot), cells.read(self.value, self.rise)[0])
        return units[:-1]

    def forward(self, cells: Cells) -> Tensor:
        """Return the scales and indicators, then the ramps: (width, rows)."""
        units = self.units(cells)
        low, high, centre, slope = self.ramp_shape
        ramps = units.index_select(0, self.ramp_source).clamp_(low, high).sub_(centre).mul_(slope)
        return torch.cat([units, ramps])


def _deserves_indicator(encoding: Encoding) -> np.ndarray:
    if encoding.standard:
        return encoding.mass > 0
    chosen = encoding.mass >= MIN_INDICATOR_ROWS
    for column, span in zip(encoding.columns, encoding.spans, strict=True):
        chosen[span][column.n_knots + MAX_INDICATORS : -1] = False
        chosen[span] &= not column.missing_bound
    return chosen


def _ramps(
    encoding: Encoding, capacity: Capacity, home: np.ndarray, score: np.ndarray
) -> dict[str, np.ndarray]:
    scales = [knots for column, knots in encoding.scales if column.n_knots > 2 and column.is_free]
    count = int(np.clip(capacity.ramp_budget // max(1, len(scales)), 2, capacity.ramps))
    ramps = [
        (home[knots.start], *shape)
        for knots in scales
        for shape in _ramp_shapes(score[knots], encoding.mass[knots], count)
    ]
    table = np.array(ramps, dtype=np.float64).reshape(-1, 5).T
    return {"ramp_source": table[0].astype(np.int64), "ramp_shape": table[1:, :, None]}


def _ramp_shapes(score: np.ndarray, mass: np.ndarray, count: int) -> list[tuple[float, ...]]:
    """Return the low end, high end, centre and slope of each of a column's ramps."""
    nearest = np.abs(ranks(mass) - np.linspace(0, 1, count + 1)[:, None]).argmin(axis=1)
    edges = np.unique(score if len(score) <= count + 1 else score[nearest])
    return [
        (
            low,
            high,
            np.average(score.clip(low, high), weights=mass + 1e-9),
            RAMP_HEIGHT / (high - low),
        )
        for low, high in pairwise(edges)
    ]
