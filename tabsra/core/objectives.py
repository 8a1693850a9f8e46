"""The kinds of target. Each objective owns its link, loss, metrics and calibration.

A *total* is the intercept plus the contributions, on the scale of the link. A *score* is the
expected outcome: the inverse link of the total. An objective's words for the reports are in
templates/objectives, under its name.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy
from scipy.special import expit, logit, rel_entr, xlogy

from tabsra.core.errors import InputError
from tabsra.core.formatting import count, number, percent
from tabsra.core.records import Estimate
from tabsra.core.statistics import Rate, Weighted, Z, deviation, estimate, mean

#: Where training cuts a total off, so that its exponential stays in range.
MAX_TOTAL = 30


class Objective(ABC):
    """What the estimators, the assessment and the monitor need to know about a kind of target."""

    name: str
    #: What totals and contributions are measured in.
    unit = "the target’s units"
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
    def glm(self, penalty: float, y: np.ndarray) -> Any:
        """Return an unfitted scikit-learn GLM with this ridge penalty."""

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
        """Fit a GLM by damped Newton steps. Sandwich errors allow for weights and units."""
        beta = np.zeros(design.shape[1])
        for _ in range(50):
            fitted = self.inverse_link(design @ beta + offset)
            bread = np.linalg.pinv(design.T * (rows.weight * self.variance(fitted)) @ design)
            gradients = design * (rows.weight * (rows.y - fitted))[:, None]
            step = bread @ gradients.sum(axis=0)
            beta += step / max(1.0, np.abs(step).max() / self.max_step)
            if np.abs(step).max() < 1e-9:
                break
        influence = np.bincount(np.unique(rows.unit, return_inverse=True)[1], gradients @ bread[-1])
        margin = Z * np.sqrt((influence**2).sum())
        return Estimate(value=beta[-1], low=beta[-1] - margin, high=beta[-1] + margin)


class Binary(Objective):
    """An event: the logit link and log loss."""

    name, metric, metric_name, chance = "binary", "auc", "AUC", 0.5
    bounds = dict.fromkeys(["auc", "ks", "average_precision", "brier"], (0.0, 1.0))
    bounds |= {"gini": (-1.0, 1.0), "log_loss": (0.0, np.inf)}
    unit, classes = "log-odds", {"event": 1, "non-event": 0}
    metric_limit, intercept_limit = "min_auc", "max_intercept_error"
    glm_name, xgboost, max_step = "logistic regression", "binary:logistic", 0.5

    def inverse_link(self, total: Any) -> Any:
        return expit(total)

    def primary(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """scikit-learn's AUC would sort the scores anew for each bootstrap replicate."""
        return np.array([_auc(*mass) for mass in _masses(y, score, weights)])

    def write(self, score: float) -> str:
        return percent(score)

    def link(self, score: Any) -> Any:
        return logit(np.clip(score, 1e-6, 1 - 1e-6))

    def variance(self, score: np.ndarray) -> Any:
        return score * (1 - score)

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.asarray(-np.log(np.maximum(np.where(y == 1, score, 1 - score), 1e-15)))

    def network_loss(self, functional: Any, total: Any, y: Any, weight: Any) -> Any:
        return functional.binary_cross_entropy_with_logits(total, y.expand_as(total), weight)

    def derivatives(self, total: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[Any, Any]:
        score = expit(total)
        return weight * (y - score), weight * (self.variance(score) + 1e-6)

    def metrics(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        errors = {"brier": (y - score) ** 2, "log_loss": self.losses(y, score)}
        auc, ks, precision = np.transpose([_ranking(*m) for m in _masses(y, score, weights)])
        ranking = {"auc": auc, "gini": 2 * auc - 1, "ks": ks, "average_precision": precision}
        return ranking | {k: mean(e, weights) for k, e in errors.items()}

    def glm(self, penalty: float, y: np.ndarray) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=1 / penalty, max_iter=2000, tol=1e-4 * min(1, 5 * y.var()))

    def mean_outcome(self, rows: Weighted, among: np.ndarray, weights: np.ndarray) -> Estimate:
        return Rate.of(rows.y, rows, among).estimate()


class Squared(Objective):
    """A quantity: the identity link and squared error."""

    name, metric, metric_name, chance = "squared", "r2", "R²", 0.0
    bounds = {"r2": (-np.inf, 1.0), "rmse": (0.0, np.inf), "mae": (0.0, np.inf)}
    metric_limit, intercept_limit = "min_r2", "max_mean_error"
    glm_name, xgboost = "linear regression", "reg:squarederror"

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.asarray((y - score) ** 2)

    def network_loss(self, functional: Any, total: Any, y: Any, weight: Any) -> Any:
        return ((total - y).square() * weight).mean() / 2

    def derivatives(self, total: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[Any, Any]:
        precision = weight / (weight @ self.losses(y, total) / weight.sum() + 1e-6)
        return precision * (y - total), precision

    def primary(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
        centred = y - y.mean()
        variance = mean(centred**2, weights) - mean(centred, weights) ** 2
        return np.asarray(1 - mean(self.losses(y, score), weights) / np.maximum(variance, 1e-300))

    def metrics(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        rmse, mae = np.sqrt(mean(self.losses(y, score), weights)), mean(np.abs(y - score), weights)
        return {"r2": self.primary(y, score, weights), "rmse": rmse, "mae": mae}

    def glm(self, penalty: float, y: np.ndarray) -> Any:
        from sklearn.linear_model import Ridge

        return Ridge(alpha=penalty, tol=1e-6)

    def calibration(self, rows: Weighted, totals: np.ndarray) -> tuple[Estimate, Estimate]:
        """The intercept is in standard deviations of the outcome."""
        centre, scale = rows.y.mean(), deviation(rows)
        standard = SimpleNamespace(y=(rows.y - centre) / scale, weight=rows.weight, unit=rows.unit)
        return super().calibration(standard, (totals - centre) / scale)


class QuasiLikelihood(Objective):
    """A bounded quantity. Its loss is the unit deviance, and its dispersion is estimated."""

    metric, metric_name, chance = "d2", "D²", 0.0
    bounds = {"d2": (-np.inf, 1.0), "deviance": (0.0, np.inf)}
    metric_limit, intercept_limit, max_step = "min_r2", "max_mean_error", 0.5

    def check(self, y: np.ndarray) -> None:
        super().check(y)
        if not self.slope(y.mean()):
            raise InputError(f"The target is {number(y[0])} in every row: there is nothing to fit.")

    def derivatives(self, total: np.ndarray, y: np.ndarray, weight: np.ndarray) -> tuple[Any, Any]:
        score = self.inverse_link(total.clip(-MAX_TOTAL, MAX_TOTAL))
        residual, slope, precision = y - score, self.slope(score), weight / self.variance(score)
        pearson = precision @ residual**2 + 1e-6 * (precision @ (y - y.mean()) ** 2) + 1e-30
        precision *= slope * (weight.sum() / pearson)
        return precision * residual, precision * slope

    def primary(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
        guessing = [w @ self.losses(y, np.average(y, weights=w)) / w.sum() for w in weights]
        return np.asarray(1 - mean(self.losses(y, score), weights) / guessing)

    def metrics(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        deviance = mean(self.losses(y, score), weights)
        return {"d2": self.primary(y, score, weights), "deviance": deviance}

    def glm(self, penalty: float, y: np.ndarray) -> Any:
        from sklearn.linear_model import TweedieRegressor

        return TweedieRegressor(power=getattr(self, "power", 1), alpha=penalty / len(y), link="log")


class Tweedie(QuasiLikelihood):
    """A cost that is often zero: the log link, and a variance that is a `power` of the mean."""

    name, glm_name, xgboost = "tweedie", "Tweedie regression", "reg:tweedie"
    unit, is_multiplicative, domain = "log of the multiplier", True, "0 or more"

    def __init__(self, power: float) -> None:
        self.power = power

    def admits(self, y: np.ndarray) -> np.ndarray:
        return super().admits(y) & (y >= 0)

    def link(self, score: Any) -> Any:
        return np.log(np.maximum(score, 1e-300))

    def inverse_link(self, total: Any) -> Any:
        return np.exp(np.clip(total, -700, 700))

    def variance(self, score: np.ndarray) -> Any:
        return score**self.power

    def slope(self, score: Any) -> Any:
        return score

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        a, b = 1 - self.power, 2 - self.power
        return np.asarray(2 * (y**b / (a * b) - y * score**a / a + score**b / b)).clip(0)

    def network_loss(self, functional: Any, total: Any, y: Any, weight: Any) -> Any:
        def box_cox(power: float) -> Any:
            return (total.clamp(-MAX_TOTAL, MAX_TOTAL) * power).expm1() / power if power else total

        return ((box_cox(2 - self.power) - y * box_cox(1 - self.power)) * weight).mean()


class Poisson(Tweedie):
    """A count."""

    name, glm_name, xgboost = "poisson", "Poisson regression", "count:poisson"

    def __init__(self) -> None:
        super().__init__(1)

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.asarray(2 * (xlogy(y, y / score) - y + score)).clip(0)


class Gamma(Tweedie):
    """A cost above zero."""

    name, glm_name, xgboost, domain = "gamma", "Gamma regression", "reg:gamma", "above 0"

    def __init__(self) -> None:
        super().__init__(2)

    def admits(self, y: np.ndarray) -> np.ndarray:
        return super().admits(y) & (y > 0)

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.asarray(2 * (y / score - 1 - np.log(y / score))).clip(0)


class Fraction(QuasiLikelihood):
    """A share, ends included: the logit link and binomial deviance (Papke and Wooldridge)."""

    name, glm_name, xgboost = "fraction", "fractional logistic regression", "reg:logistic"
    unit, domain = "log-odds", "from 0 to 1"

    link, inverse_link, variance = Binary.link, Binary.inverse_link, Binary.variance
    network_loss = Binary.network_loss

    def admits(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0) & (y <= 1)

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        score = np.clip(score, 1e-15, 1 - 1e-15)
        return np.asarray(2 * (rel_entr(y, score) + rel_entr(1 - y, 1 - score))).clip(0)


QUANTITIES = ("squared", "poisson", "gamma", "tweedie", "fraction")


def quantity_objective(name: str, tweedie_power: float) -> Objective:
    """Return the objective of a target that has no classes."""
    every = Squared(), Poisson(), Gamma(), Tweedie(tweedie_power), Fraction()
    return next(objective for objective in every if objective.name == name)


def _masses(
    y: np.ndarray, score: np.ndarray, weights: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the weight of events and of non-events at each distinct score, highest first."""
    distinct, rank = np.unique(-score, return_inverse=True)
    cell = rank + len(distinct) * (y == 0)
    for w in weights:
        events, others = np.bincount(cell, w, 2 * len(distinct)).reshape(2, -1)
        yield events, others


def _auc(events: np.ndarray, others: np.ndarray) -> float:
    return float((others * (events.cumsum() - events / 2)).sum() / events.sum() / others.sum())


def _ranking(events: np.ndarray, others: np.ndarray) -> tuple[float, float, float]:
    hits, misses = events.cumsum(), others.cumsum()
    ks = np.abs(hits / hits[-1] - misses / misses[-1]).max()
    precision = (events * hits / np.maximum(hits + misses, 1e-300)).sum() / hits[-1]
    return _auc(events, others), ks, precision
