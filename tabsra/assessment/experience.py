"""Actual against expected outcomes, for counts, costs and fractions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tabsra.core.objectives import Objective
from tabsra.core.records import Estimate
from tabsra.core.statistics import Ratio, Z, variance_of_mean
from tabsra.data import Rows

Among = np.ndarray | slice
GAP = "Gap between actual and expected"
#: The gap that stands for a set of cases without any outcome.
_WIDEST = 100


def dispersion_of(rows: Rows, expected: np.ndarray, objective: Objective) -> float:
    """Return the outcomes' variance about the scores, as a multiple of the variance function."""
    modelled = rows.weight**2 @ (objective.variance(expected) / rows.exposed)
    return float(rows.weight**2 @ (rows.y - expected) ** 2 / max(modelled, 1e-300))


@dataclass(frozen=True, repr=False)
class Experience:
    """Outcomes beside what a model expected of them."""

    rows: Rows
    expected: np.ndarray
    objective: Objective
    dispersion: float

    @classmethod
    def of(cls, rows: Rows, expected: np.ndarray, objective: Objective, least: float) -> Self:
        """Take the dispersion as no less than was seen in training, where large losses may lie."""
        return cls(rows, expected, objective, max(least, dispersion_of(rows, expected, objective)))

    def ratio(self, among: Among = slice(None)) -> Ratio:
        """Measure actual over expected, with the larger of the seen and the modelled variance.

        A few cases show too little variance whenever they happen to lack a large outcome.
        """
        rows, expected = self.rows, self.expected[among]
        y, weight = rows.y[among], rows.weight[among] / rows.weight[among].sum()
        due = max(weight @ expected, 1e-100)
        value = weight @ y / due
        seen = variance_of_mean(y - value * expected, weight, rows.unit[among])
        modelled = weight**2 @ (self.objective.variance(expected) / rows.exposed[among])
        variance = max(self.dispersion * modelled, seen / (value or 1), 1e-12 * due**2)
        return Ratio(float(value), float(due**2 / variance))

    def observed(self, among: np.ndarray) -> Estimate:
        """Estimate the mean outcome of some rows, within the values that it can take."""
        ratio, due = self.ratio(among).estimate(), self.rows.mean(self.expected, among)
        most = self.objective.inverse_link(np.inf)
        return Estimate(**{key: min(due * value, most) for key, value in ratio})

    def gap(self, among: Among, margin: float = 0.0) -> tuple[float, float]:
        """Return how far some cases are off beyond the overall balance, and the p-value.

        The gap is the larger of actual and expected over the other, less 1; for a fraction, that
        of their odds. The test is for a gap of more than `margin`.
        """
        link, inverse = self.objective.link, self.objective.inverse_link
        ratio, due = self._balanced.ratio(among), self.rows.mean(self._balanced.expected, among)
        distance = min(abs(link(ratio.value * due) - link(due)), np.log(_WIDEST))
        low, high = inverse(link(due) + np.log1p(margin) * np.array([-1, 1])) / due
        return float(np.expm1(distance)), ratio.p_outside(low, high)

    def widened(self, slope: Estimate) -> Estimate:
        """Give a calibration slope an interval no narrower than the modelled variance implies."""
        rows, expected, objective = self.rows, self.expected, self.objective
        totals, information = objective.link(expected), rows.weight * objective.slope(expected)
        centred = totals - np.average(totals, weights=information)
        lever = rows.weight * centred / (information @ centred**2)
        variance = self.dispersion * lever**2 @ (objective.variance(expected) / rows.exposed)
        margin = max(slope.high - slope.value, Z * np.sqrt(variance))
        return Estimate(value=slope.value, low=slope.value - margin, high=slope.value + margin)

    @cached_property
    def _balanced(self) -> "Experience":
        rows, totals = self.rows, self.objective.link(self.expected)
        shift = self.objective.shift_to(rows.mean(rows.y), totals, rows.weight)
        return replace(self, expected=self.objective.inverse_link(totals + shift))
