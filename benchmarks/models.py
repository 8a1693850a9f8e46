"""Every model that is measured, with its settings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

import tabsra
from benchmarks import peers
from benchmarks.datasets import Split


@dataclass(frozen=True, eq=False)
class Model:
    """A named estimator. A peer names its `library`, and its test outputs are then cached."""

    name: str
    build: Callable[..., Any]
    settings: dict[str, Any] = field(default_factory=dict)
    library: str | None = None
    attribute: Callable[[Any, pd.DataFrame], np.ndarray] | None = None
    slow: bool = False

    def fit(self, split: Split) -> Any:
        return self.build(split, **self.settings).fit(split.X_train, split.y_train)

    def contributions(self, fitted: Any, X: pd.DataFrame) -> np.ndarray:
        if self.attribute is None:
            raise TypeError(f"{self.name} does not explain its predictions")
        return self.attribute(fitted, X)


def _tabsra(split: Split, **settings: Any) -> Any:
    kind = tabsra.TabSRALinearRegressor if split.regression else tabsra.TabSRALinearClassifier
    return kind(random_state=0, **settings)


def _feature_attention(split: Split, **settings: Any) -> Any:
    return tabsra.FeatureAttentionClassifier(random_state=0, **settings)


def _own_contributions(fitted: Any, X: pd.DataFrame) -> np.ndarray:
    return fitted.explain(X).contributions.to_numpy()


TABSRA = Model("TabSRALinear", _tabsra, attribute=_own_contributions)
PAPER_FORM = Model(
    "TabSRALinear, paper form", _tabsra, {"encoding": "standard"}, attribute=_own_contributions
)
SCORECARD = Model("Scorecard", _tabsra, {"form": "scorecard"})
SWITCHES = Model("Switches", _tabsra, {"form": "switches"})
AUTO = Model("Auto", _tabsra, {"form": "auto"})
ATTENTION = Model("Feature attention", _feature_attention)
SPARSE_ATTENTION = Model(
    "Feature attention, sparsemax", _feature_attention, {"normalizer": "sparsemax"}
)
MLP_ATTENTION = Model("Feature attention, MLP output", _feature_attention, {"output": "mlp"})

XGBOOST = Model(
    "XGBoost",
    peers.XGBoost,
    {
        "learning_rate": 0.03,
        "max_depth": 5,
        "subsample": 0.8,
        "colsample_bytree": 0.6,
        "n_estimators": 5000,
        "early_stopping_rounds": 100,
        "stopping_share": 0.15,
        "random_state": 0,
    },
    "xgboost",
    peers.XGBoost.contributions,
)
CATBOOST = Model("CatBoost", peers.catboost, {}, "catboost")
EBM = Model("EBM", peers.ebm, {}, "interpret", slow=True)
OPTBINNING = Model("optbinning", peers.optbinning, {}, "optbinning", slow=True)
LINEAR = Model(
    "Linear model", peers.linear, {"max_iter": 1000}, "sklearn", peers.linear_contributions
)
TREE = Model(
    "Decision tree",
    peers.tree,
    {"criterion": "entropy", "max_depth": 8, "min_samples_leaf": 50, "random_state": 0},
    "sklearn",
)
FOREST = Model(
    "Random forest",
    peers.forest,
    {"n_estimators": 100, "criterion": "entropy", "min_samples_leaf": 5, "random_state": 0},
    "sklearn",
    slow=True,
)
SHALLOW_FOREST = Model(
    "Random forest, depth 5",
    peers.forest,
    {"n_estimators": 100, "max_depth": 5, "random_state": 0},
    "sklearn",
)
MLP = Model(
    "MLP",
    peers.mlp,
    {"widths": (4, 2), "early_stopping": True, "random_state": 0},
    "sklearn",
    slow=True,
)
TABNET = Model(
    "TabNet",
    peers.TabNet,
    {"max_epochs": 100, "patience": 15, "stopping_share": 0.15},
    "pytorch_tabnet",
    peers.TabNet.contributions,
    slow=True,
)
