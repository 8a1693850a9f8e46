"""What the model is compared with: a GLM, plain and on bins, and boosted trees as a challenger."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.data import Bins, Dataset, Rows, is_quantity
from tabsra.data.schema import quantities
from tabsra.data.split import inner_holdout
from tabsra.scoring.protocols import Explains

_BINS = 20
#: Penalties that the binned baseline chooses from, so that it is a fair baseline at any size.
_PENALTIES = (3.0, 30.0, 300.0)
_MAX_ROWS_TO_CHOOSE = 20_000
_STOPPING_SHARE = 0.15


@dataclass(frozen=True)
class _Term:
    """One input's features: an indicator per bin, in which a z-score may stand in bin 0."""

    bins: Bins
    standardise: tuple[float, float] | None = None
    #: The values beyond which the line is flat.
    ends: tuple[float, float] = (-np.inf, np.inf)

    def features(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the position and the size of each row's one non-zero feature."""
        codes, sizes = self.bins.codes(values), np.ones(len(values))
        if self.standardise:
            mean, deviation = self.standardise
            plain = is_quantity(values, self.bins.special)
            x = values.to_numpy()[plain].clip(*self.ends)
            codes[plain], sizes[plain] = 0, (x - mean) / deviation
        return codes, sizes


@dataclass(frozen=True, repr=False)
class Baseline(Explains):
    """A fitted GLM that explains itself as the model does."""

    project: Project
    terms: dict[str, _Term]
    weights: np.ndarray
    intercept: float = 0.0

    def total(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(_design(self.terms, X) @ self.weights + self.intercept)

    def explain(self, X: pd.DataFrame) -> pd.DataFrame:
        design = _design(self.terms, X)
        parts = (design.data * self.weights[design.indices]).reshape(len(X), -1)
        return pd.DataFrame(parts, X.index, list(self.terms), copy=False)


def fit_baselines(data: Dataset) -> dict[str, Baseline]:
    """Fit `lr` and `lr_binned` on the training rows."""
    rows, project = data.train, data.project
    plain, binned = {}, {}
    for name, column in data.schema.items():
        special = column.bins.special
        x = quantities(rows.X[name], special) if column.is_number else np.empty(0)
        plain[name] = _Term(column.bins, (x.mean(), x.std() or 1.0) if len(x) else None)
        if len(x) and project.objective.is_multiplicative:  # or one outlier would decide its error
            plain[name] = replace(plain[name], ends=(x.min(), x.max()))
        binned[name] = _Term(Bins.fit(rows.X[name], special, _BINS))
    penalty = _best_penalty(binned, rows.sample(_MAX_ROWS_TO_CHOOSE), project)
    return {
        "lr": _fit(plain, rows, project, 1.0),
        "lr_binned": _fit(binned, rows, project, penalty),
    }


def _design(terms: dict[str, _Term], X: pd.DataFrame) -> sparse.csr_array:
    positions, sizes = np.empty((len(X), len(terms)), np.int32), np.empty((len(X), len(terms)))
    width = 0
    for j, (name, term) in enumerate(terms.items()):
        codes, sizes[:, j] = term.features(X[name])
        positions[:, j] = codes + width
        width += len(term.bins.names)
    starts = np.arange(0, sizes.size + 1, len(terms), dtype=np.int32)
    return sparse.csr_array((sizes.ravel(), positions.ravel(), starts), (len(X), width))


def _fit(terms: dict[str, _Term], rows: Rows, project: Project, penalty: float) -> Baseline:
    solved = project.objective.fit_glm(_design(terms, rows.X), rows.y, rows.weight, penalty)
    return Baseline(project, terms, *solved)


def _best_penalty(terms: dict[str, _Term], rows: Rows, project: Project) -> float:
    held = inner_holdout(rows, 0.25)
    fit, check = rows.take(~held), rows.take(held)
    if min(len(np.unique(fit.y)), len(np.unique(check.y))) < 2:
        return _PENALTIES[1]
    objective, known, unseen = project.objective, _design(terms, fit.X), _design(terms, check.X)
    solved = (objective.fit_glm(known, fit.y, fit.weight, penalty) for penalty in _PENALTIES)
    totals = (unseen @ weights + intercept for weights, intercept in solved)
    losses = [check.weight @ objective.losses(check.y, objective.inverse_link(t)) for t in totals]
    return _PENALTIES[np.argmin(losses)]


def challenger_scores(data: Dataset) -> np.ndarray:
    """Fit XGBoost, stopped early on part of the training rows, and score the test rows."""
    try:
        import xgboost
    except ImportError as error:
        raise InputError("`model.challenger` needs tabsra's `challenger` extra.") from error

    rows = data.train
    stops = inner_holdout(rows, _STOPPING_SHARE)
    fit, stop = rows.take(~stops), rows.take(stops)
    seen = {
        name: values.cat.remove_unused_categories().cat.categories
        for name, values in rows.X.select_dtypes("category").items()
    }
    trees = xgboost.XGBRegressor(
        **data.project.objective.xgboost_settings(),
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
    return np.asarray(trees.predict(_plain(data.test.X, seen)), dtype=float)


def _plain(X: pd.DataFrame, seen: dict[str, pd.Index]) -> pd.DataFrame:
    """Keep to the categories `seen` in training. XGBoost refuses infinities, and some names."""
    X = X.copy(deep=False)
    for name, known in seen.items():
        X[name] = X[name].cat.set_categories(known)
    return X.replace([np.inf, -np.inf], np.nan).set_axis(range(X.shape[1]), axis=1)
