"""A project's estimator: how it is fitted, and how the later stages question it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from tabsra import model
from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.data import Rows, Value
from tabsra.model.base import Explanation

_ESTIMATORS: dict[tuple[str, bool], Any] = {
    ("tabsra", True): model.TabSRALinearClassifier,
    ("tabsra", False): model.TabSRALinearRegressor,
    ("feature-attention", True): model.FeatureAttentionClassifier,
    ("feature-attention", False): model.FeatureAttentionRegressor,
}
_ESTIMATOR_SETTINGS = {
    "encoding",
    "normalizer",
    "n_heads",
    "learning_rate",
    "weight_decay",
    "device",
}


@dataclass(frozen=True, repr=False)
class Predictor:
    """One interface to a classifier or a regressor.

    The *sum* is what the contributions add up to: log-odds, or the predicted quantity. The
    *score* is the event's probability, or that quantity. *Risk* is the sum, signed so that
    more is worse for the case.
    """

    estimator: Any
    project: Project

    @classmethod
    def fit(
        cls, rows: Rows, project: Project, by_unit: bool = True, **overrides: Any
    ) -> "Predictor":
        """Train the project's model on these rows, and on these alone.

        Versions of format 1 were not fitted `by_unit`, and are reproduced without it.
        """
        settings: dict[str, Any] = project.model.model_dump(
            include=_ESTIMATOR_SETTINGS, exclude_none=True
        ) | {
            "special": {name: v for name, v in project.special.items() if name in rows.X},
            "monotone": {name: v for name, v in project.monotone.items() if name in rows.X},
            "random_state": project.model.seed,
        }
        estimator = _ESTIMATORS[project.model.kind, project.is_binary](**settings | overrides)
        y = rows.y.astype(int) if project.is_binary else rows.y
        groups = rows.unit if by_unit else None
        fitted = cls(estimator.fit(rows.X, y, sample_weight=rows.weight, groups=groups), project)
        if not np.isfinite(fitted.sum(rows.X.head(1000))).all():
            raise InputError("Training diverged. Lower `model.learning_rate`.")
        return fitted

    @property
    def sign(self) -> int:
        """1 if a higher score is worse for the case, else -1."""
        return 1 if self.project.event == "adverse" else -1

    def explain(self, X: pd.DataFrame) -> Explanation:
        """Return the intercept, contributions and attention."""
        explanation: Explanation = self.estimator.explain(X)
        return explanation

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        """Return one contribution per row and input."""
        return np.asarray(self.explain(X).contributions)

    def sum(self, X: pd.DataFrame) -> np.ndarray:
        """Return the intercept plus all contributions."""
        method = "decision_function" if self.project.is_binary else "predict"
        return np.asarray(getattr(self.estimator, method)(X))

    def risk(self, X: pd.DataFrame) -> np.ndarray:
        """Return the sum, signed so that more is worse."""
        return self.sign * self.sum(X)

    def score(self, X: pd.DataFrame) -> np.ndarray:
        """Return the event's probability, or the predicted quantity."""
        return self.to_score(self.sum(X))

    def to_score(self, total: Any) -> Any:
        """Turn a sum into a score."""
        return expit(total) if self.project.is_binary else total

    def adverse(self, y: np.ndarray) -> np.ndarray:
        """Turn outcomes or scores around, where needed, so that more is worse."""
        return y if self.sign == 1 else float(self.project.is_binary) - y


def with_values(X: pd.DataFrame, name: str, values: Sequence[Value]) -> pd.DataFrame:
    """Stack one copy of `X` per value, with that value throughout the column `name`."""
    copies = X.iloc[np.tile(np.arange(len(X)), len(values))].reset_index(drop=True)
    copies[name] = pd.array(values, dtype=X[name].dtype).repeat(len(X))
    return copies


def with_column(X: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    """Return `X` with one column replaced, row for row."""
    changed = X.copy(deep=False)
    changed[name] = getattr(values, "array", values)
    return changed


def with_cells(X: pd.DataFrame, cells: np.ndarray, values: Mapping[str, Value]) -> pd.DataFrame:
    """Return `X` with each marked cell set to its column's entry in `values`."""
    changed = {}
    for (name, column), marked in zip(X.items(), cells.T, strict=True):
        changed[name] = column.array
        if name in values and marked.any():
            changed[name] = column.array.copy()
            changed[name][marked] = values[name]
    return pd.DataFrame(changed, copy=False)
