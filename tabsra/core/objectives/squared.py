"""A quantity that can take any value."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from tabsra.core.objectives.base import Objective
from tabsra.core.records import Estimate
from tabsra.core.statistics import Weighted, deviation, mean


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

    def fit_glm(
        self, design: Any, y: np.ndarray, weight: np.ndarray, penalty: float
    ) -> tuple[np.ndarray, float]:
        from sklearn.linear_model import Ridge

        glm = Ridge(alpha=penalty, tol=1e-6).fit(design, y, sample_weight=weight)
        return glm.coef_, glm.intercept_

    def calibration(self, rows: Weighted, totals: np.ndarray) -> tuple[Estimate, Estimate]:
        """The intercept is in standard deviations of the outcome."""
        centre, scale = rows.y.mean(), deviation(rows)
        standard = SimpleNamespace(y=(rows.y - centre) / scale, weight=rows.weight, unit=rows.unit)
        return super().calibration(standard, (totals - centre) / scale)
