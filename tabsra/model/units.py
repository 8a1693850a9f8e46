"""The units that attention reads of a row. They follow from the encoding, and are not saved."""

from itertools import pairwise

import numpy as np

from tabsra.model.capacity import Capacity
from tabsra.model.encoding import Encoding, normal_scores, ranks

MAX_INDICATORS = 64  # for one column
MIN_INDICATOR_ROWS = 20
RAMP_HEIGHT = 2.0


class Units:
    """Units that describe a row: one for each scale, and an indicator for each common category.

    In the standard encoding these are the paper's z-scores and one-hot columns. In the learned
    one, scales are normal scores, and each is also cut into ramps between its quantiles, so that
    a threshold takes one weight to learn. The scale of a monotone column is left out: it must
    not move any attention weight. Nor may any value of a column whose missing value is bounded.
    """

    def __init__(self, encoding: Encoding, capacity: Capacity) -> None:
        self.is_read = is_read = ~encoding.is_knot & _deserves_indicator(encoding)
        opens_unit = is_read.copy()
        self.value, self.rise = value, rise = np.ones(len(is_read)), np.zeros(len(is_read))
        for column, knots in encoding.scales:
            opens_unit[knots.start], is_read[knots] = True, column.is_free
            value[knots] = normal_scores(encoding.mass[knots])
            rise[knots] = np.append(np.diff(value[knots]), encoding.standard)
        #: The unit of each slot.
        self.home = home = (opens_unit.cumsum() - 1).clip(0)
        self.count, self.owner = int(home[-1]) + 1, encoding.owner[opens_unit]
        self.ramp_source, self.ramp_shape = _ramps(encoding, capacity, home, value)
        #: The units that are scales of more than two values.
        self.scales = [int(home[k.start]) for column, k in encoding.scales if column.n_knots > 2]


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
) -> tuple[np.ndarray, np.ndarray]:
    scales = [knots for column, knots in encoding.scales if column.n_knots > 2 and column.is_free]
    count = int(np.clip(capacity.ramp_budget // max(1, len(scales)), 2, capacity.ramps))
    ramps = [
        (home[knots.start], *shape)
        for knots in scales
        for shape in _ramp_shapes(score[knots], encoding.mass[knots], count)
    ]
    table = np.array(ramps, dtype=np.float64).reshape(-1, 5).T
    return table[0].astype(np.int64), table[1:]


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
