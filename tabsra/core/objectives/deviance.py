"""Counts, costs and fractions: quantities that are never negative, fitted by their deviance."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import rel_entr, xlogy

from tabsra.core.errors import InputError
from tabsra.core.formatting import number
from tabsra.core.objectives.base import Objective
from tabsra.core.objectives.binary import Binary
from tabsra.core.objectives.squared import Squared
from tabsra.core.statistics import gini, mean

#: Where training cuts a total off, so that its exponential stays in range.
MAX_TOTAL = 30
#: Where a score is cut off, so that single precision holds it, and double precision its errors.
_MAX_EXPONENT = 80
#: Newton's method holds a dense matrix of the features, so a wider GLM is fitted by L-BFGS.
_MAX_NEWTON_FEATURES = 2000


class QuasiLikelihood(Objective):
    """A bounded quantity. Its loss is the unit deviance, and its dispersion is estimated."""

    metric, metric_name, chance = "d2", "D²", 0.0
    bounds = Squared.bounds | {"d2": (-np.inf, 1.0), "gini": (-1.0, 1.0), "deviance": (0.0, np.inf)}
    metric_limit, max_step, is_relative, audit_rows = "min_d2", 0.5, True, 200_000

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
        """The deviance about one mean gives that about any other, so one pass serves all."""
        means = mean(y, weights)
        guessing = mean(self.losses(y, means[0]), weights) - self.losses(means, means[0])
        return np.asarray(1 - mean(self.losses(y, score), weights) / guessing.clip(1e-300))

    def metrics(self, y: np.ndarray, score: np.ndarray, weights: np.ndarray) -> dict[str, Any]:
        return {
            "d2": self.primary(y, score, weights),
            "deviance": mean(self.losses(y, score), weights),
            "gini": gini(y, score, weights),
        } | Squared().metrics(y, score, weights)

    def _dispersion(self, y: np.ndarray, weight: np.ndarray) -> float:
        """Return the dispersion about the mean, which frees a penalty of the target's unit."""
        level = np.average(y, weights=weight)
        return float(np.mean((weight * (y - level)) ** 2) / weight.mean() / self.variance(level))


class Tweedie(QuasiLikelihood):
    """A cost that is often zero: the log link, and a variance that is a `power` of the mean."""

    name, glm_name, xgboost = "tweedie", "Tweedie regression", "reg:tweedie"
    unit, suffix = "log of the multiplier", " on the log scale"
    is_multiplicative, domain = True, "0 or more"
    intercept_limit = "max_balance_error"
    ends: tuple[int, ...] = (0,)

    def __init__(self, power: float) -> None:
        self.power = power

    def admits(self, y: np.ndarray) -> np.ndarray:
        return super().admits(y) & (y >= 0)

    def link(self, score: Any) -> Any:
        return np.log(np.maximum(score, 1e-300))

    def inverse_link(self, total: Any) -> Any:
        return np.exp(np.clip(total, -_MAX_EXPONENT, _MAX_EXPONENT))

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

    def fit_glm(
        self, design: Any, y: np.ndarray, weight: np.ndarray, penalty: float
    ) -> tuple[np.ndarray, float]:
        from sklearn.linear_model import TweedieRegressor

        level = np.average(y, weights=weight)  # the solver's tolerance suits outcomes near 1
        glm = TweedieRegressor(
            power=self.power,
            link="log",
            alpha=max(penalty * self._dispersion(y / level, weight) / weight.sum(), 1e-9),
            solver="newton-cholesky" if design.shape[1] <= _MAX_NEWTON_FEATURES else "lbfgs",
            max_iter=2000,
            tol=1e-6,
        ).fit(design, y / level, sample_weight=weight)
        return glm.coef_, glm.intercept_ + np.log(level)

    def xgboost_settings(self) -> dict[str, Any]:
        power = {"tweedie_variance_power": self.power} if 1 < self.power < 2 else {}
        return super().xgboost_settings() | power

    def rounded(self, score: Any, decimals: int) -> Any:
        """A rate can be tiny, so its logarithm is rounded."""
        return self.inverse_link(self.link(score).round(decimals))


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
    ends = ()

    def __init__(self) -> None:
        super().__init__(2)

    def admits(self, y: np.ndarray) -> np.ndarray:
        return super().admits(y) & (y > 0)

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        return np.asarray(2 * (y / score - 1 - np.log(y / score))).clip(0)


class Fraction(QuasiLikelihood):
    """A share, ends included: the logit link and binomial deviance (Papke and Wooldridge)."""

    name, glm_name, xgboost = "fraction", "fractional logistic regression", "reg:logistic"
    unit, suffix, domain, ends = Binary.unit, Binary.suffix, "from 0 to 1", (0, 1)
    intercept_limit, gap_scale = "max_intercept_error", " in odds"

    link, inverse_link, variance = Binary.link, Binary.inverse_link, Binary.variance
    network_loss = Binary.network_loss

    def admits(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0) & (y <= 1)

    def losses(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        score = np.clip(score, 1e-15, 1 - 1e-15)
        return np.asarray(2 * (rel_entr(y, score) + rel_entr(1 - y, 1 - score))).clip(0)

    def fit_glm(
        self, design: Any, y: np.ndarray, weight: np.ndarray, penalty: float
    ) -> tuple[np.ndarray, float]:
        """Count each row as `y` of an event, and the rest of a non-event."""
        both, shares = np.repeat([1.0, 0.0], len(y)), np.concatenate([weight * y, weight * (1 - y)])
        penalty *= self._dispersion(y, weight)
        return Binary().fit_glm(sparse.vstack([design, design]), both, shares, penalty)
