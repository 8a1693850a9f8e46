"""The two kinds of target: how each is encoded, and how a score becomes a prediction."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from tabsra.core.errors import InputError
from tabsra.model.base import Core
from tabsra.model.columns import mean_and_deviation


class Classifier(ClassifierMixin, Core):
    """Two classes. The score is the log-odds of ``classes_[1]``."""

    binary = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _encode_target(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        codes, classes = pd.factorize(y, sort=True)
        if len(classes) != 2:
            raise InputError(_why_not_binary(classes))
        self.classes_ = pd.Series(classes).infer_objects().to_numpy()
        self.target_mean_, self.target_deviation_ = 0.0, 1.0
        return codes.astype(np.float64)

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log-odds of ``classes_[1]`` for each row."""
        return self._score(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``: (rows, 2)."""
        return expit(np.outer(self._score(X), [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        """Return the likelier class of each row."""
        is_event = self._score(X) > 0
        return self.classes_[is_event.astype(int)]


def _why_not_binary(classes: np.ndarray) -> str:
    if len(classes) == 1:
        return "The target has only one class; a classifier needs rows of both."
    if classes.dtype.kind == "f" and (classes % 1).any():
        return "Unknown label type: the target is continuous. Use the regressor."
    return (
        f"Only binary classification is supported. The target has {len(classes)} classes: group "
        "them into two, or use the regressor for a quantity."
    )


class Regressor(RegressorMixin, Core):
    """A quantity. The score is the prediction, in the target's units."""

    binary = False

    def _encode_target(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        numbers = pd.to_numeric(y, errors="coerce").astype(np.float64)
        if unusable := (~np.isfinite(numbers)).sum():
            raise InputError(
                f"A regressor needs a numeric target, but {unusable} of its values are not "
                "numbers. Use the classifier for two classes."
            )
        self.target_mean_, self.target_deviation_ = mean_and_deviation(numbers, weight)
        return (numbers - self.target_mean_) / self.target_deviation_

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row."""
        return self._score(X)
