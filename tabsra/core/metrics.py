"""Measures of accuracy, each under many rows of weights at once.

scikit-learn's versions, which the tests agree with, would sort the scores anew for each
bootstrap replicate.
"""

from collections.abc import Iterator

import numpy as np

from tabsra.core.statistics import mean

#: The least and the most that each measure can be.
BOUNDS = {
    "auc": (0.0, 1.0),
    "gini": (-1.0, 1.0),
    "ks": (0.0, 1.0),
    "average_precision": (0.0, 1.0),
    "brier": (0.0, 1.0),
    "log_loss": (0.0, np.inf),
    "r2": (-np.inf, 1.0),
    "rmse": (0.0, np.inf),
    "mae": (0.0, np.inf),
}


def all_metrics(
    y: np.ndarray, score: np.ndarray, weights: np.ndarray, is_binary: bool
) -> dict[str, np.ndarray]:
    """Return every measure that suits the target, with one value per row of weights."""
    squared = mean((y - score) ** 2, weights)
    if not is_binary:
        absolute = mean(np.abs(y - score), weights)
        return {"r2": skill(y, score, weights, False), "rmse": np.sqrt(squared), "mae": absolute}
    auc, ks, precision = np.transpose([_ranking(*mass) for mass in _masses(y, score, weights)])
    return {
        "auc": auc,
        "gini": 2 * auc - 1,
        "ks": ks,
        "average_precision": precision,
        "brier": squared,
        "log_loss": mean(losses(y, score, True), weights),
    }


def skill(y: np.ndarray, score: np.ndarray, weights: np.ndarray, is_binary: bool) -> np.ndarray:
    """Return the headline measure, AUC or R², with one value per row of weights."""
    if is_binary:
        return np.array([_auc(*mass) for mass in _masses(y, score, weights)])
    centred = y - y.mean()
    variance = mean(centred**2, weights) - mean(centred, weights) ** 2
    return np.asarray(1 - mean((y - score) ** 2, weights) / np.maximum(variance, 1e-300))


def skill_name(is_binary: bool) -> str:
    """Name the headline measure for a reader."""
    return "AUC" if is_binary else "R²"


def losses(y: np.ndarray, score: np.ndarray, is_binary: bool) -> np.ndarray:
    """Return each row's log loss, or its squared error."""
    if is_binary:
        return np.asarray(-np.log(np.maximum(np.where(y == 1, score, 1 - score), 1e-15)))
    return np.asarray((y - score) ** 2)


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
