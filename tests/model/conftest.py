"""A small loan table with known effects, and every form of the model fitted to it."""

import numpy as np
import pandas as pd
import pytest

from tabsra.model import training
from tabsra.model.estimators import (
    FeatureAttentionClassifier,
    FeatureAttentionRegressor,
    TabSRALinearClassifier,
    TabSRALinearRegressor,
)

ADDITIVE_FORMS = {
    "learned": (TabSRALinearClassifier, {}),
    "learned regressor": (TabSRALinearRegressor, {"n_heads": 3, "dropout": 0.1}),
    "scorecard": (TabSRALinearClassifier, {"form": "scorecard"}),
    "switches": (TabSRALinearClassifier, {"form": "switches"}),
    "switches regressor": (TabSRALinearRegressor, {"form": "switches"}),
    "standard": (TabSRALinearClassifier, {"encoding": "standard"}),
    "standard regressor": (TabSRALinearRegressor, {"encoding": "standard", "n_heads": 2}),
    "softmax": (FeatureAttentionClassifier, {}),
    "standard softmax": (FeatureAttentionClassifier, {"encoding": "standard"}),
    "sparsemax regressor": (FeatureAttentionRegressor, {"normalizer": "sparsemax"}),
}


@pytest.fixture(scope="session")
def loans() -> tuple[pd.DataFrame, np.ndarray]:
    rng, n = np.random.default_rng(0), 2000
    X = pd.DataFrame(
        {
            "debt": rng.normal(size=n),
            "income": rng.lognormal(size=n),
            "months": rng.choice([-9, *range(12)], n).astype(float),
            "home": rng.choice(["own", "rent", "family"], n),
        }
    )
    # The wave makes the true effect of debt not monotone, so that the constraint has work to do.
    risk = (X.debt + np.sin(4 * X.debt)) * np.where(X.home == "rent", 3, 0.5)
    risk += 2 * (X.months == -9) - np.log(X.income)
    X = X.mask(rng.random(X.shape) < 0.03)
    return X, (risk + rng.logistic(size=n) > 0).to_numpy(dtype=int)


@pytest.fixture(scope="session", params=ADDITIVE_FORMS)
def fitted(request: pytest.FixtureRequest, loans: tuple[pd.DataFrame, np.ndarray]) -> object:
    kind, settings = ADDITIVE_FORMS[request.param]
    monotone = {"debt": "increasing", "income": "decreasing"}
    model = kind(special={"months": [-9]}, monotone=monotone, random_state=0, **settings)
    return model.fit(*loans)


@pytest.fixture
def brief(monkeypatch: pytest.MonkeyPatch) -> None:
    """Stop training early, for tests of anything but accuracy."""
    monkeypatch.setattr(training, "MAX_STEPS", training.CHECK_EVERY)
