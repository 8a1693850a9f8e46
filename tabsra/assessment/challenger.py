"""Boosted trees as a challenger: what would a black box gain?"""

import numpy as np
import pandas as pd

from tabsra.core.errors import InputError
from tabsra.data import Dataset
from tabsra.data.split import inner_holdout

_STOPPING_SHARE = 0.15


def challenger_scores(data: Dataset) -> np.ndarray:
    """Fit XGBoost, stopped early on part of the training rows, and score the test rows."""
    try:
        import xgboost
    except ImportError as error:
        raise InputError("`model.challenger` needs tabsra's `challenger` extra.") from error

    rows, is_binary = data.train, data.project.is_binary
    stops = inner_holdout(rows, _STOPPING_SHARE)
    fit, stop = rows.take(~stops), rows.take(stops)
    seen = {
        name: values.cat.remove_unused_categories().cat.categories
        for name, values in rows.X.select_dtypes("category").items()
    }
    trees = (xgboost.XGBClassifier if is_binary else xgboost.XGBRegressor)(
        n_estimators=3000,
        learning_rate=0.03,
        max_depth=5,
        subsample=0.8,
        colsample_bytree=0.6,
        early_stopping_rounds=100,
        enable_categorical=True,
        random_state=data.project.model.seed,
    ).fit(
        _plain(fit.X, seen),
        fit.y,
        sample_weight=fit.weight,
        eval_set=[(_plain(stop.X, seen), stop.y)],
        sample_weight_eval_set=[stop.weight],
        verbose=False,
    )
    X = _plain(data.test.X, seen)
    return np.asarray(trees.predict_proba(X)[:, 1] if is_binary else trees.predict(X), dtype=float)


def _plain(X: pd.DataFrame, seen: dict[str, pd.Index]) -> pd.DataFrame:
    """Keep to the categories `seen` in training. XGBoost refuses infinities, and some names."""
    X = X.copy(deep=False)
    for name, known in seen.items():
        X[name] = X[name].cat.set_categories(known)
    return X.replace([np.inf, -np.inf], np.nan).set_axis(range(X.shape[1]), axis=1)
