"""The scikit-learn core that all four estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d
from threadpoolctl import ThreadpoolController

from tabsra.errors import InputError
from tabsra.model import additive, networks
from tabsra.model.columns import (
    CategoricalColumn,
    NumericColumn,
    StandardColumn,
    mean_and_deviation,
)
from tabsra.model.encoding import Cells, Encoding, locate
from tabsra.model.inputs import as_frame, as_weights, find_columns, headers, holds_numbers
from tabsra.model.training import Rows, train

HELD = 0.15
REFIT = 1


@dataclass(frozen=True)
class Explanation:
    contributions: pd.DataFrame
    attention: pd.DataFrame
    intercept: float


_pools = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


class Core(BaseEstimator):
    binary: bool

    def __init__(
        self,
        *,
        encoding="learned",
        n_heads=2,
        categorical=None,
        special=None,
        monotone=None,
        learning_rate=0.01,
        weight_decay=0.1,
        dropout=0.0,
        device="cpu",
        random_state=None,
    ):
        self.encoding = encoding
        self.n_heads = n_heads
        self.categorical = categorical
        self.special = special
        self.monotone = monotone
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.device = device
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        frame = as_frame(X)
        weight = as_weights(sample_weight, len(frame))
        weight = weight / weight.mean()
        target = self._fit_target(column_or_1d(y), weight)
        self.names_ = headers(frame)
        self.n_features_in_ = len(self.names_)
        rng = np.random.default_rng(self.random_state)
        standard = self.encoding == "standard"
        series = [values for _, values in frame.items()]
        special = {str(k): v for k, v in (self.special or {}).items()}
        monotone = {
            str(k): {"increasing": 1, "decreasing": -1}[v] for k, v in (self.monotone or {}).items()
        }
        columns = [
            (StandardColumn if standard else NumericColumn).fit(
                v, weight, special.get(n, []), monotone.get(n, 0)
            )
            if holds_numbers(v) and n not in map(str, self.categorical or [])
            else CategoricalColumn.fit(v, 2, 100 if standard else None)
            for n, v in zip(self.names_, series)
        ]
        with one_thread():
            cells = locate(columns, series, len(frame))
            order = rng.permutation(len(frame))
            cells = Cells(cells.slot[:, order], cells.amount[:, order])
            target, weight = target[order], weight[order]
            self.encoding_ = encoding = Encoding.fit(columns, cells, weight, standard)
            self.network_ = net = self._network(rng)
            k = int(HELD * len(frame))
            if not standard:
                start = additive.fit_additive(
                    encoding, cells.rows(slice(k, None)), target[k:], weight[k:], self.binary
                )
                net.values.start.copy_(torch.tensor(start.curves * 2 / self.n_heads))
                net.intercept.data.fill_(start.score.mean())
            rows = Rows(
                cells,
                net.context(cells),
                torch.tensor(target).float(),
                torch.tensor(weight).float(),
            )
            self.n_steps_ = train(
                net, rows, k, self.binary, self.learning_rate, self.weight_decay, rng
            )
        self.screened_out_ = []
        self.n_parameters_ = sum(p.numel() for p in net.parameters())
        return self

    @torch.inference_mode()
    def _run(self, X):
        check_is_fitted(self)
        frame = as_frame(X)
        columns, net = self.encoding_.columns, self.network_
        named = isinstance(X, pd.DataFrame)
        where = find_columns(
            [c.name for c in columns], headers(frame) if named else self.names_, "the model"
        )
        cells = locate(columns, [frame.iloc[:, j] for j in where], len(frame))
        out = np.zeros((2, frame.shape[1], len(frame)))
        score = np.zeros(len(frame))
        with one_thread():
            for start in range(0, len(frame), 1024):
                rows = slice(start, start + 1024)
                part = cells.rows(rows)
                terms = net(part, net.context(part))
                out[0, where, rows] = terms.contributions().mean(0).numpy()
                out[1, where, rows] = terms.attention.mean((0, 1)).numpy()
                score[rows] = net.score(terms).mean(0).numpy()
        wrap = lambda a: pd.DataFrame(a.T, frame.index, frame.columns, copy=False)
        e = Explanation(
            wrap(out[0] * self.y_scale_),
            wrap(out[1]),
            net.intercept.item() * self.y_scale_ + self.y_mean_,
        )
        if getattr(self, "output", "") == "mlp":
            return e, score * self.y_scale_ + self.y_mean_
        return e, e.contributions.to_numpy().sum(1) + e.intercept

    def explain(self, X: Any) -> Explanation:
        return self._run(X)[0]

    def reinforce(self, X: Any) -> pd.DataFrame:
        return self._run(X)[0].contributions


class Classifier(ClassifierMixin, Core):
    binary = True

    def _fit_target(self, y, weight):
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError("Only binary classification is supported.")
        self.y_mean_, self.y_scale_ = 0.0, 1.0
        return codes.astype(float)

    def decision_function(self, X):
        return self._run(X)[1]

    def predict_proba(self, X):
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


class Regressor(RegressorMixin, Core):
    binary = False

    def _fit_target(self, y, weight):
        y = y.astype(float)
        self.y_mean_, self.y_scale_ = mean_and_deviation(y, weight)
        return (y - self.y_mean_) / self.y_scale_

    def predict(self, X):
        return self._run(X)[1]
