"""Self-explaining scikit-learn estimators for raw tables."""

from tabsra.model.base import Explanation
from tabsra.model.estimators import (
    FeatureAttentionClassifier,
    FeatureAttentionRegressor,
    TabSRALinearClassifier,
    TabSRALinearRegressor,
)
from tabsra.model.storage import load_model, save_model

__all__ = [
    "Explanation",
    "FeatureAttentionClassifier",
    "FeatureAttentionRegressor",
    "TabSRALinearClassifier",
    "TabSRALinearRegressor",
    "load_model",
    "save_model",
]
