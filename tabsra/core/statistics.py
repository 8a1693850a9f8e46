"""Intervals and p-values.

All rest on one variance: that of a weighted mean over independent units (the sandwich). Shares
take it in closed form. Other figures take it from a Bayesian bootstrap, which redraws each unit's
weight, so that no replicate is left without events.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
import scipy

from tabsra.core.records import MIN_REPORTED, Estimate

REPLICATES = 200
Z = 1.959964


class Weighted(Protocol):
    """Outcomes, with each one's weight and independent unit."""

    @property
    def y(self) -> np.ndarray: ...
    @property
    def weight(self) -> np.ndarray: ...
    @property
    def unit(self) -> np.ndarray: ...


def bootstrap_weights(rows: Weighted, seed: int = 0) -> np.ndarray:
    """Return the rows' own weights, followed by those of each replicate."""
    units, unit_of_row = np.unique(rows.unit, return_inverse=True)
    rng = np.random.default_rng(seed)
    draws = rng.standard_exponential((1 + REPLICATES, len(units)), dtype=np.float32)
    draws[0] = 1
    weights = draws[:, unit_of_row]
    weights *= rows.weight.astype(np.float32)
    return np.asarray(weights)


def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Average values under each row of weights."""
    return np.array([w @ values / w.sum(dtype=float) for w in weights])


def estimate(draws: np.ndarray, least: float = -np.inf, most: float = np.inf) -> Estimate:
    """Summarise a figure, followed by its replicates, within the bounds that it cannot pass."""
    margin = Z * draws[1:].std(ddof=1)
    low, value, high = np.clip([draws[0] - margin, draws[0], draws[0] + margin], least, most)
    return Estimate(value=value, low=low, high=high)


def deviation(rows: Weighted) -> float:
    """Return the outcome's weighted standard deviation; 1 if it never varies."""
    return float(np.sqrt(np.cov(rows.y, aweights=rows.weight, ddof=0))) or 1.0


def p_above(draws: np.ndarray, null: float = 0.0) -> float:
    """Return the one-sided p-value of the figure being above `null`."""
    return float(scipy.stats.norm.sf((draws[0] - null) / max(draws[1:].std(ddof=1), 1e-12)))


def p_differs(draws: np.ndarray, null: float = 0.0) -> float:
    """Return the two-sided p-value of the figure differing from `null`."""
    return 2 * min(p_above(draws, null), p_above(-draws, -null))


@dataclass(frozen=True)
class Rate:
    """A share of cases, as precise as one of `n` independent, unweighted ones."""

    value: float
    n: float

    @classmethod
    def of(cls, happened: np.ndarray, rows: Weighted, among: np.ndarray | None = None) -> "Rate":
        """Measure how often something happened to `rows`, or to those `among` them.

        `n` follows from the sandwich variance (Korn and Graubard). A share of 0 or 1 shows no
        variance, and takes Kish's number of units instead.
        """
        chosen = slice(None) if among is None else among
        happened, weight, unit = happened[chosen], rows.weight[chosen], rows.unit[chosen]
        share = float(np.average(happened, weights=weight))
        if np.ptp(happened.astype(float)):
            return cls(share, share * (1 - share) / variance_of_mean(happened, weight, unit))
        return cls(float(happened[0]), kish_units(weight, unit))

    def estimate(self) -> Estimate:
        """Give the share with its Jeffreys interval."""
        low, high = scipy.stats.beta.ppf([0.025, 0.975], *self._posterior())
        return Estimate(value=self.value, low=min(low, self.value), high=max(high, self.value))

    def p_above(self, null: float) -> float:
        """Return the Jeffreys test's p-value of the true share being above `null`."""
        return float(scipy.stats.beta.cdf(null, *self._posterior()))

    def p_below(self, null: float) -> float:
        """Return the Jeffreys test's p-value of the true share being below `null`."""
        return float(scipy.stats.beta.sf(null, *self._posterior()))

    def p_differs(self, other: "Rate") -> float:
        """Return the p-value of Fisher's exact test against another share."""
        table = np.rint([[r.value * r.n, (1 - r.value) * r.n] for r in (self, other)])
        return float(scipy.stats.fisher_exact(table.astype(int)).pvalue)

    def _posterior(self) -> tuple[float, float]:
        return self.value * self.n + 0.5, (1 - self.value) * self.n + 0.5


@dataclass(frozen=True)
class Ratio:
    """An actual total over an expected one, as precise as a Poisson count where `n` are expected.

    Its interval is skewed, as a sum of rare or heavy-tailed outcomes is.
    """

    value: float
    n: float

    def estimate(self) -> Estimate:
        """Give the ratio with its Jeffreys interval."""
        low, high = scipy.special.gammaincinv(self._shape, [0.025, 0.975]) / self.n
        return Estimate(value=self.value, low=min(low, self.value), high=max(high, self.value))

    def p_above(self, null: float) -> float:
        """Return the Jeffreys test's p-value of the true ratio being above `null`."""
        return float(scipy.special.gammainc(self._shape, max(null, 0) * self.n))

    def p_below(self, null: float) -> float:
        """Return the Jeffreys test's p-value of the true ratio being below `null`."""
        return float(scipy.special.gammaincc(self._shape, max(null, 0) * self.n))

    def p_outside(self, low: float, high: float) -> float:
        """Return the two-sided p-value of the true ratio lying outside a range."""
        return min(1.0, 2 * self.p_below(low), 2 * self.p_above(high))

    @property
    def _shape(self) -> float:
        return self.value * self.n + 0.5


def lorenz_curves(
    y: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the running shares of the weight and of the outcome, from the lowest score up."""
    rank = np.unique(score, return_inverse=True)[1] + 1
    for w in weights:
        share, total = (np.bincount(rank, part).cumsum() for part in (w, w * y))
        yield share / share[-1], total / total[-1]


def gini(y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return twice the area between the diagonal and the Lorenz curve, per row of weights."""
    return 1 - 2 * np.array(
        [
            scipy.integrate.trapezoid(total, share)
            for share, total in lorenz_curves(y, score, weights)
        ]
    )


def equal_bands(values: np.ndarray, weight: np.ndarray, most: int = 10) -> list[np.ndarray]:
    """Cut rows into bands of like weight, from the lowest value up. Ties stay in one band."""
    order = np.argsort(values, kind="stable")
    share = weight[order].cumsum() / weight.sum()
    steps, ends = np.flatnonzero(np.diff(values[order])) + 1, [0]
    for end in steps[np.diff(np.floor(share[steps - 1] * most + 1e-9), prepend=0) > 0]:
        if min(end - ends[-1], len(values) - end) >= MIN_REPORTED:
            ends.append(end)
    return np.split(order, ends[1:])


def kish_units(weight: np.ndarray, unit: np.ndarray) -> float:
    """Return Kish's effective sample size, counting each unit's total weight once."""
    totals = np.bincount(pd.factorize(unit)[0], weight)
    return float(totals.sum() ** 2 / (totals @ totals))


def variance_of_mean(values: np.ndarray, weight: np.ndarray, unit: np.ndarray) -> float:
    """Return the sandwich variance of a weighted mean; no less than if rows were independent.

    A few events that chance put in small units would make it too low. So it is also no less than
    the correlation within units implies at their usual size.
    """
    influence = weight * (values - np.average(values, weights=weight)) / weight.sum()
    units = pd.factorize(unit)[0]
    others = np.bincount(units)[units] - 1
    by_row, by_unit = influence @ influence, np.square(np.bincount(units, influence)).sum()
    correlation = max(0, by_unit - by_row) / (others @ influence**2 or 1)
    return float(max(by_unit, by_row * (1 + others.mean() * correlation)))


def once_per_unit(values: pd.Series, unit: np.ndarray | None) -> pd.Series:
    """Keep each value once per unit, so that a count of values is a count of people."""
    if unit is None:
        return values
    return values[~pd.DataFrame({"value": values.array, "unit": unit}).duplicated().to_numpy()]


def cramers_v(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Return Cramér's V, less what chance alone would give, and its p-value."""
    table = scipy.stats.contingency.crosstab(a, b).count
    if min(table.shape) < 2:
        return 0.0, 1.0
    test = scipy.stats.chi2_contingency(table, correction=False)
    beyond_chance = max(0.0, test.statistic - test.dof) / len(a)
    return float(np.sqrt(beyond_chance / (min(table.shape) - 1))), float(test.pvalue)
