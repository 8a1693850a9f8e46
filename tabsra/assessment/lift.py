"""How well scores sort a count, a cost or a fraction: the Lorenz curve and the double lift."""

import numpy as np

from tabsra.assessment.experience import Experience
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import equal_bands, lorenz_curves
from tabsra.data import Rows


class LiftBand(Record):
    """Cases on which the model departs from a baseline by a like factor, and their means."""

    n: int
    #: The model's mean prediction over the baseline's.
    departure: float
    model: float
    baseline: float
    observed: Estimate


def lorenz(rows: Rows, scores: np.ndarray) -> list[float]:
    """Return the share of all outcomes at each 2% of the weight, from the lowest score up."""
    ((share, total),) = lorenz_curves(rows.y, scores, rows.weight[None])
    return np.interp(np.linspace(0, 1, 51), share, total).tolist()


def double_lift(own: Experience, baseline: np.ndarray) -> list[LiftBand]:
    """Sort the cases by the model's score over the baseline's, in ten bands of like weight."""
    rows, bands = own.rows, []
    for band in equal_bands(np.log(own.expected / baseline).round(6), rows.weight):
        model, other = rows.mean(own.expected, band), rows.mean(baseline, band)
        observed = own.observed(band)
        bands.append(
            LiftBand(
                n=len(band), departure=model / other, model=model, baseline=other, observed=observed
            )
        )
    return bands
