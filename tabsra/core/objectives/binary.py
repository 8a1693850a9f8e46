"""An event, and the measures of how well scores rank it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit, logit

from tabsra.core.formatting import percent
from tabsra.core.objectives.base import Objective
from tabsra.core.records import Estimate
from tabsra.core.statistics import Rate, Weighted, mean


class Binary(Objective):
    """An event: the logit link and log loss."""

    name, metric, metric_name, chance = "binary", "auc", "AUC", 0.5
    bounds = dict.fromkeys(["auc", "ks", "average_precision", "brier"], (0.0, 1.0))
    bounds |= {"gini": (-1.0, 1.0), "log_loss": (0.0, np.inf)}
    unit, suffix, classes = "log-odds", " log-odds", {"event": 1, "non-event": 0}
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
        return np.asarray(-np.log(np.where(y == 1, score, 1 - score).clip(np.finfo(float).eps)))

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

    def fit_glm(
        self, design: Any, y: np.ndarray, weight: np.ndarray, penalty: float
    ) -> tuple[np.ndarray, float]:
        from sklearn.linear_model import LogisticRegression

        glm = LogisticRegression(C=1 / penalty, max_iter=2000, tol=1e-4 * min(1, 5 * y.var()))
        glm.fit(design, y, sample_weight=weight)
        return glm.coef_[0], glm.intercept_[0]

    def mean_outcome(self, rows: Weighted, among: np.ndarray, weights: np.ndarray) -> Estimate:
        return Rate.of(rows.y, rows, among).estimate()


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
