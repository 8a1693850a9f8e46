"""The fixed parts of the learned curves. They follow from the encoding, and are not saved."""

import numpy as np

from tabsra.model.encoding import Encoding, line, normal_scores, ranks

WAVES = 3
#: Of a single knot's free value; the smooth shapes move many knots at once.
KNOT_RATE_MULTIPLIER = 0.05
HALF_RATE_ROWS = 200  # a slot with this many rows learns at half the rate
MANY_LEVELS = 12  # a column with this many categories learns at the full rate


def smooth_shapes(encoding: Encoding) -> np.ndarray:
    """Return a line, a line in normal scores, and ever fainter waves: (shapes, slots)."""
    shapes = np.zeros((2 + WAVES, len(encoding.mass)))
    order = np.arange(1, WAVES + 1)[:, None]
    for column, knots in encoding.scales:
        mass = encoding.mass[knots]
        waves = np.cos(np.pi * (order + 1) * ranks(mass)) / order
        shapes[:, knots] = np.vstack([line(column, mass), normal_scores(mass), waves]) / 2
    return shapes


def rate_multipliers(encoding: Encoding) -> np.ndarray:
    """Return how fast each slot's free value learns: slowly where there are few rows.

    It is also slow in a column with few categories. That is more often a switch than the thing
    switched, and an interaction is credited to whichever of the two columns offers it first.
    """
    n_levels = np.bincount(encoding.owner, encoding.is_level)
    variety = np.minimum(n_levels / MANY_LEVELS, 1)[encoding.owner] ** 2
    support = encoding.mass / (encoding.mass + HALF_RATE_ROWS)
    return support * np.where(encoding.is_knot, KNOT_RATE_MULTIPLIER, variety)
