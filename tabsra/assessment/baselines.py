"""The rivals that a bank has today: logistic or linear regression, plain and on bins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error

from tabsra.data import Bins, Dataset, Rows, is_quantity
from tabsra.data.bins import quantities
from tabsra.data.split import inner_holdout

_BINS = 20
#: Penalties that the binned baseline chooses from, so that it is a fair rival at any size.
_PENALTIES = (3.0, 30.0, 300.0)
_MAX_ROWS_TO_CHOOSE = 20_000


@dataclass(frozen=True)
class _Term:
    """One input's features: an indicator per bin, in which a z-score may stand in bin 0."""

    bins: Bins
    standardise: tuple[float, float] | None = None

    def features(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the position and the size of each row's one non-zero feature."""
        codes, sizes = self.bins.codes(values), np.ones(len(values))
        if self.standardise:
            mean, deviation = self.standardise
            plain = is_quantity(values, self.bins.special)
            codes[plain], sizes[plain] = 0, (values.to_numpy()[plain] - mean) / deviation
        return codes, sizes


@dataclass(frozen=True, repr=False)
class Baseline:
    """A fitted regression that explains itself as the model does."""

    terms: dict[str, _Term]
    weights: np.ndarray
    intercept: float
    is_binary: bool

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        """Return one contribution per row and input."""
        design = _design(self.terms, X)
        return np.asarray(design.data * self.weights[design.indices]).reshape(len(X), -1)

    def score(self, X: pd.DataFrame) -> np.ndarray:
        """Return the event's probability, or the predicted quantity."""
        total = _design(self.terms, X) @ self.weights + self.intercept
        return np.asarray(expit(total) if self.is_binary else total)


def fit_baselines(data: Dataset) -> dict[str, Baseline]:
    """Fit `lr` and `lr_binned` on the training rows."""
    rows, is_binary = data.train, data.project.is_binary
    plain, binned = {}, {}
    for name, column in data.schema.items():
        special = column.bins.special
        x = quantities(rows.X[name], special) if column.is_number else np.empty(0)
        plain[name] = _Term(column.bins, (x.mean(), x.std() or 1.0) if len(x) else None)
        binned[name] = _Term(Bins.fit(rows.X[name], special, _BINS))
    penalty = _best_penalty(binned, rows.sample(_MAX_ROWS_TO_CHOOSE), is_binary)
    return {
        "lr": _fit(plain, rows, is_binary, 1.0),
        "lr_binned": _fit(binned, rows, is_binary, penalty),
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


def _fit(terms: dict[str, _Term], rows: Rows, is_binary: bool, penalty: float) -> Baseline:
    regression = (
        LogisticRegression(C=1 / penalty, max_iter=2000, tol=1e-4 * min(1, 5 * rows.y.var()))
        if is_binary
        else Ridge(alpha=penalty, tol=1e-6)
    ).fit(_design(terms, rows.X), rows.y, sample_weight=rows.weight)
    return Baseline(terms, regression.coef_.ravel(), np.ravel(regression.intercept_)[0], is_binary)


def _best_penalty(terms: dict[str, _Term], rows: Rows, is_binary: bool) -> float:
    held = inner_holdout(rows, 0.25)
    fit, check = rows.take(~held), rows.take(held)
    if min(len(np.unique(fit.y)), len(np.unique(check.y))) < 2:
        return _PENALTIES[1]
    loss = log_loss if is_binary else mean_squared_error
    scores = (_fit(terms, fit, is_binary, penalty).score(check.X) for penalty in _PENALTIES)
    return _PENALTIES[np.argmin([loss(check.y, s, sample_weight=check.weight) for s in scores])]
