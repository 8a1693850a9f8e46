"""Curves that turn only on evidence, and that have few corners."""

from itertools import pairwise

import numpy as np
from scipy.optimize import isotonic_regression

TURN_COST = 8.0  # the log likelihood that each turn must gain
MIN_TURN_SHARE = 0.004  # and the share of the curve's own
TOLERANCE = 0.2  # the log likelihood that may be lost by leaving knots out, for each that is kept
MIN_TOLERANCE_SHARE = 1e-4

#: A stretch of knots, and whether the curve rises over it.
Run = tuple[slice, bool]
RISING, FALLING = [(slice(None), True)], [(slice(None), False)]


def misfit(values: np.ndarray, curve: np.ndarray | float, precision: np.ndarray) -> float:
    """Return the log likelihood that is lost by taking `curve` for noisy values."""
    return float(precision @ (values - curve) ** 2) / 2


def strength(values: np.ndarray, precision: np.ndarray) -> float:
    """Return the log likelihood that is lost by taking a flat line."""
    return misfit(values, precision @ values / precision.sum(), precision)


def project(values: np.ndarray, precision: np.ndarray, runs: list[Run]) -> np.ndarray:
    """Return the nearest curve that is monotone over each run."""
    fits = (isotonic_regression(values[s], weights=precision[s], increasing=up) for s, up in runs)
    return np.concatenate([fit.x for fit in fits])


def monotone_run(values: np.ndarray, precision: np.ndarray) -> list[Run]:
    """Return the one direction that fits better."""
    return min(
        (RISING, FALLING),
        key=lambda runs: misfit(values, project(values, precision, runs), precision),
    )


def find_runs(observed: np.ndarray, precision: np.ndarray, expected: list[Run] | None) -> list[Run]:
    """Find the rises and falls that best trade misfit against turns.

    To run against the `expected` direction throughout costs as much as a turn.
    """
    turn = max(TURN_COST, MIN_TURN_SHARE * strength(observed, precision))
    best = _viterbi(observed, precision, turn)
    if expected is None or len(best) > 1:
        return best
    own, other = (
        misfit(observed, project(observed, precision, r), precision) for r in (best, expected)
    )
    return best if own + turn < other else expected


def _viterbi(observed: np.ndarray, precision: np.ndarray, turn: float) -> list[Run]:
    """Search the paths through the knots, where a state is a direction and a height."""
    heights = np.unique(observed)
    misfits = precision[:, None] * (observed[:, None] - heights) ** 2 / 2
    # The falling states are held in reverse, so that one running minimum serves both directions.
    costs = np.stack([misfits, misfits[:, ::-1]], axis=1)
    for before, now in pairwise(costs):
        now += np.minimum.accumulate(np.minimum(before, before[::-1, ::-1] + turn), axis=1)
    falls, height = np.unravel_index(costs[-1].argmin(), costs[-1].shape)
    runs, stop = [], len(observed)
    for knot in range(len(observed) - 2, -1, -1):
        same, other = costs[knot, falls, : height + 1], costs[knot, 1 - falls, ::-1][: height + 1]
        height = same.argmin()
        if other.min() + turn < same[height]:
            runs.append((slice(knot + 1, stop), not falls))
            falls, height, stop = 1 - falls, len(heights) - 1 - other.argmin(), knot + 1
    return [(slice(stop), not falls), *reversed(runs)]


def corners(knots: np.ndarray, values: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Choose few knots whose straight lines stay near the curve, as Douglas and Peucker do."""
    least = MIN_TOLERANCE_SHARE * strength(values, precision)
    moves = np.flatnonzero(np.diff(values))
    kept = np.zeros(len(knots), dtype=bool)
    kept[[moves[0], moves[-1] + 1] if len(moves) else 0] = True
    while True:
        line = np.interp(knots, knots[kept], values[kept])
        if misfit(values, line, precision) <= max(least, TOLERANCE * kept.sum()):
            return kept
        kept[(np.abs(values - line) * precision**0.25).argmax()] = True
