"""Intervals and p-values.

Most come from a Bayesian bootstrap. It redraws weights, not rows, so no replicate is
left without events, and the rows of one customer share a draw.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from tabsra.dataset import Rows
from tabsra.records import Estimate

REPLICATES = 200
Z = 1.959964


def bootstrap_weights(rows: Rows, seed: int = 0) -> np.ndarray:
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


def p_above(draws: np.ndarray, null: float = 0.0) -> float:
    """Return the one-sided p-value of the figure being above `null`."""
    return float(stats.norm.sf((draws[0] - null) / max(draws[1:].std(ddof=1), 1e-12)))


def p_differs(draws: np.ndarray, null: float = 0.0) -> float:
    """Return the two-sided p-value of the figure differing from `null`."""
    return 2 * min(p_above(draws, null), p_above(-draws, -null))


@dataclass(frozen=True)
class Rate:
    """A share of cases, worth as much as `n` unweighted ones."""

    value: float
    n: float

    @classmethod
    def of(cls, happened: np.ndarray, weight: np.ndarray | None = None) -> "Rate":
        """Measure how often something happened."""
        weight = np.ones(len(happened)) if weight is None else weight
        return cls(float(np.average(happened, weights=weight)), effective_size(weight))

    def estimate(self) -> Estimate:
        """Give the share with its Jeffreys interval."""
        low, high = stats.beta.ppf([0.025, 0.975], *self._posterior())
        return Estimate(value=self.value, low=min(low, self.value), high=max(high, self.value))

    def p_above(self, null: float) -> float:
        """Return the Jeffreys test's p-value of the true share being above `null`."""
        return float(stats.beta.cdf(null, *self._posterior()))

    def p_differs(self, other: "Rate") -> float:
        """Return the p-value of Fisher's exact test against another share."""
        table = np.rint([[r.value * r.n, (1 - r.value) * r.n] for r in (self, other)])
        return float(stats.fisher_exact(table.astype(int)).pvalue)

    def _posterior(self) -> tuple[float, float]:
        return self.value * self.n + 0.5, (1 - self.value) * self.n + 0.5


def effective_size(weight: np.ndarray) -> float:
    """Return the number of unweighted rows that these are worth (Kish)."""
    return float(weight.sum() ** 2 / (weight**2).sum())
