"""What every objective provides."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy

from tabsra.core.errors import InputError
from tabsra.core.formatting import count, number
from tabsra.core.records import Estimate
from tabsra.core.statistics import Weighted, Z, estimate, mean


class Objective(ABC):
    """What the estimators, the assessment and the monitor need to know about a kind of target."""

    name: str
    #: What totals and contributions are measured in, and the words that follow such an amount.
    unit, suffix = "the target’s units", ""
    #: The primary metric: its key, its name, and its value for a model that only guesses.
    metric: str
    metric_name: str
    chance: float
    #: The least and the most that each metric can be.
    bounds: dict[str, tuple[float, float]]
    #: The outcome's classes by name, if it has classes. Only then are there decisions.
    classes: dict[str, int] = {}
    #: The policy's keys for the least primary metric, and the largest calibration intercept.
    metric_limit: str
    intercept_limit: str
    #: The baselines' name, and XGBoost's name for the objective.
    glm_name: str
    xgboost: str
    #: The longest Newton step that is safe in calibration.
    max_step = np.inf
    #: Whether the link is the logarithm, so that effects multiply, and there can be an exposure.
    is_multiplicative = False
    #: The outcomes that it can be fitted to, in words.
    domain = "numbers"
    #: The ends of that range at which a quantity's outcomes can pile up.
    ends: tuple[int, ...] = ()
    #: Whether errors grow with the level, so that they are judged as actual over expected.
    is_relative = False
    #: The words that follow a gap between those two, which is taken on the scale of the link.
    gap_scale = ""
    #: A bound on the work of the audits. Rare and heavy-tailed outcomes need more rows.
    audit_rows = 50_000

    def admits(self, y: np.ndarray) -> np.ndarray:
        """Tell which outcomes are in the objective's domain."""
        return np.isfinite(y)

    def check(self, y: np.ndarray) -> None:
        """Refuse outcomes that the objective cannot be fitted to."""
        if outside := int((~self.admits(y)).sum()):
            raise InputError(
                f"The objective {self.name!r} needs outcomes that are {self.domain}, but the "
                f"target is not in {count(outside, 'row')}."
            )

    def can_predict(self, score: np.ndarray) -> np.ndarray:
        """Tell which scores the link can give. One from another model need not be among them."""
        low, high = self.inverse_link(np.array([-np.inf, np.inf]))
        return np.asarray(np.isfinite(score) & (score >= low) & (score <= high))

    def link(self, score: Any) -> Any:
        return score

    def inverse_link(self, total: Any) -> Any:
        return total

    def variance(self, score: np.ndarray) -> Any:
        """Return the GLM's variance function."""
        return 1.0

    def slope(self, score: Any) -> Any:
        """Return the derivative of the score in the total."""
        return self.variance(score)

    @abstractmethod
    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return each row's loss."""

    @abstractmethod
    def network_loss(self, functional: Any, total: Any, y: Any, weight: Any) -> Any:
        """Return the mean loss of tensors, given `torch.nn.functional`."""

    @abstractmethod
    def derivatives(self, total: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[Any, Any]:
        """Return the slope and the curvature of each row's log likelihood in its total."""

    @abstractmethod
    def primary(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the primary metric, with one value per row of weights."""

    @abstractmethod
    def metrics(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        """Return every metric, with one value per row of weights."""

    @abstractmethod
    def fit_glm(
        self, design: Any, y: np.ndarray, weight: np.ndarray, penalty: float
    ) -> tuple[np.ndarray, float]:
        """Return the coefficients and the intercept of the matching GLM, with a ridge penalty."""

    def xgboost_settings(self) -> dict[str, Any]:
        """Return the settings with which XGBoost minimises the same loss."""
        return {"objective": self.xgboost}

    def kinds(self, y: np.ndarray) -> dict[str, np.ndarray]:
        """Mark each kind of outcome of which a test needs enough cases."""
        inside = {
            f"{'partial or zero' if end else 'non-zero'} outcome": y != end for end in self.ends
        }
        classes = {name: y == value for name, value in self.classes.items()}
        return classes or inside or {"outcome": np.ones(len(y), dtype=bool)}

    def rounded(self, score: Any, decimals: int) -> Any:
        """Round scores, so that their last bits cannot cross a bin's edge."""
        return score.round(decimals)

    def shift_to(self, mean: float, totals: np.ndarray, weight: np.ndarray) -> float:
        """Return what must be added to every total for the scores to have this mean."""

        def excess(shift: float) -> float:
            return float(np.average(self.inverse_link(totals + shift), weights=weight) - mean)

        aim = self.link(mean)
        return float(
            scipy.optimize.brentq(excess, aim - totals.max() - 30, aim - totals.min() + 30)
        )

    def write(self, score: float) -> str:
        """Write a score or a mean outcome for a reader."""
        return number(score)

    def mean_outcome(self, rows: Weighted, among: np.ndarray, weights: np.ndarray) -> Estimate:
        """Estimate the mean outcome of some rows, given the bootstrap weights of all."""
        return estimate(mean(rows.y[among], weights[:, among]))

    def calibration(self, rows: Weighted, totals: np.ndarray) -> tuple[Estimate, Estimate]:
        """Return the calibration slope, and the intercept with the slope held at 1."""
        one = np.ones(len(totals))
        slope = self._last_coefficient(np.column_stack([one, totals]), totals, rows)
        intercept = self._last_coefficient(one[:, None], totals, rows)
        return Estimate(**{key: 1 + value for key, value in slope}), intercept

    def _last_coefficient(self, design: np.ndarray, offset: np.ndarray, rows: Weighted) -> Estimate:
        """Make residuals sum to 0 by damped Newton steps. Sandwich errors allow for the rest."""
        beta = np.zeros(design.shape[1])
        for _ in range(50):
            fitted = self.inverse_link(design @ beta + offset)
            bread = np.linalg.pinv(design.T * (rows.weight * self.slope(fitted)) @ design)
            gradients = design * (rows.weight * (rows.y - fitted))[:, None]
            step = bread @ gradients.sum(axis=0)
            beta += step / max(1.0, np.abs(step).max() / self.max_step)
            if np.abs(step).max() < 1e-9:
                break
        influence = np.bincount(np.unique(rows.unit, return_inverse=True)[1], gradients @ bread[-1])
        margin = Z * np.sqrt((influence**2).sum())
        return Estimate(value=beta[-1], low=beta[-1] - margin, high=beta[-1] + margin)
