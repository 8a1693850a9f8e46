"""The scikit-learn core that all four estimators share: it checks, encodes and decodes."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from tabsra.core.errors import InputError
from tabsra.core.objectives import Objective
from tabsra.model.columns import fit_columns
from tabsra.model.curves import Slopes
from tabsra.model.encoding import Cells, Encoding, locate
from tabsra.model.ensemble import Ensemble, Form, Reading
from tabsra.model.inputs import (
    as_frame,
    as_groups,
    as_target,
    as_weights,
    check_choice,
    find_columns,
    headers,
)
from tabsra.model.preparation import batch_size, hold_out, prepare_sample
from tabsra.model.threads import serial_operations
from tabsra.model.training import Hyperparameters

# By encoding, for the settings that default to None.
HEADS = {"learned": 4, "standard": 1}
LEARNING_RATE = {"learned": 0.04, "standard": 0.01}
MAX_HELD_BATCHES = 20


@dataclass(frozen=True)
class Explanation:
    """Each row's score, taken apart.

    Attributes
    ----------
    contributions : DataFrame
        What each cell adds to its row's score: log-odds for a classifier, the target's units for
        a regressor. A column that the model does not use holds zeros.
    attention : DataFrame
        The weight that each cell was given, from 0 to 1, averaged over heads.
    intercept : float
        ``intercept + contributions.sum(axis=1)`` is the score.
    """

    contributions: pd.DataFrame
    attention: pd.DataFrame
    intercept: float


#: scikit-learn wants a constructor that only stores its keywords, which is a dataclass's.
@dataclass(kw_only=True, repr=False, eq=False)
class Core(BaseEstimator):
    """A subclass names its form of network, and a mixin its kind of target."""

    _objective: ClassVar[Objective]

    encoding: str = "learned"
    n_heads: int | None = None
    categorical: Iterable[Hashable] | None = None
    special: Mapping[Any, Iterable[float]] | None = None
    monotone: Mapping[Any, str] | None = None
    screening: bool = True
    learning_rate: float | None = None
    weight_decay: float = 0.0
    dropout: float = 0.0
    device: str = "cpu"
    random_state: int | np.random.RandomState | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def _form(self) -> Form:
        raise NotImplementedError

    def _encode_target(self, y: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float, float]:
        """Return the target as it is trained on, and the mean and deviation that were taken out."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the model. Rows for early stopping are taken from those given.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            Numbers, text, categories and missing values, as they are.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            How much each row counts, relative to the others. Zero leaves it out.
        groups : array of shape (rows,), optional
            Equal for rows that are not independent, such as one loan's months. A group is never
            divided by early stopping, and its rows count for what they add to each other.
        """
        if self.__sklearn_is_fitted__():
            del self.ensemble_  # a failed fit must not leave parts of two models
        self._check_settings()
        frame, target, weight, group = _training_rows(X, y, sample_weight, groups)
        target, self.target_mean_, self.target_deviation_ = self._encode_target(target, weight)
        standard, rng = self.encoding == "standard", _generator(self.random_state)
        declared = {name: getattr(self, name) for name in ("categorical", "special", "monotone")}
        columns = fit_columns(frame, weight, standard=standard, **declared)
        with serial_operations() as threads:
            encoding, sample = prepare_sample(
                columns, frame, target, weight, group, self._objective, standard, self.screening
            )
            size = batch_size(sample)
            holdout = hold_out(target, self._objective, group, MAX_HELD_BATCHES * size, rng)
            sample, ensemble = sample[holdout.order], self._build(encoding, rng)
            rate = self._learning_rate()
            settings = Hyperparameters(rate, self.weight_decay, size, sample.design_effect)
            self.n_steps_ = ensemble.fit(sample, holdout, settings, _device(self.device), threads)
        self._adopt(ensemble, frame.columns.tolist(), named=isinstance(X, pd.DataFrame))
        return self

    def _check_settings(self) -> None:
        check_choice("encoding", self.encoding, HEADS)
        heads, rate, decay = self.n_heads, self.learning_rate, self.weight_decay
        rules = {
            "n_heads": ("a whole number above 0", heads is None or _within(heads, 1, Integral)),
            "learning_rate": ("a number above 0", rate is None or _within(rate, 1e-12)),
            "weight_decay": ("a number of at least 0", _within(decay, 0)),
            "dropout": ("at least 0 and below 1", _within(self.dropout, 0, high=1)),
        }
        for name, (rule, holds) in rules.items():
            if not holds:
                raise InputError(f"`{name}` must be {rule}, but is {getattr(self, name)!r}.")
        _device(self.device)
        self._form()

    def _learning_rate(self) -> float:
        return self.learning_rate or LEARNING_RATE[self.encoding]

    def _build(self, encoding: Encoding, rng: np.random.Generator) -> Ensemble:
        n_heads = int(self.n_heads or HEADS[self.encoding])
        return Ensemble(encoding, self._form(), n_heads, self.dropout, rng)

    def _adopt(self, ensemble: Ensemble, labels: list[Hashable], named: bool) -> None:
        """Set the fitted attributes that follow from the ensemble and the training columns."""
        used = {column.name for column in ensemble.encoding.columns}
        self.ensemble_, self.columns_, self.named_ = ensemble, labels, named
        self.n_features_in_ = len(labels)
        self.n_heads_, self.learning_rate_ = ensemble.networks[0].n_heads, self._learning_rate()
        self.n_curves_ = self.n_heads_ * len(ensemble.networks)
        self.n_parameters_ = sum(parameter.numel() for parameter in ensemble.parameters())
        self.intercept_ = self.target_mean_ + self.target_deviation_ * ensemble.intercept
        self.screened_out_ = [label for label in labels if str(label) not in used]

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The training frame's columns. As in scikit-learn, it exists only if all are text."""
        if not all(isinstance(label, str) for label in self.columns_):
            raise AttributeError("feature_names_in_")
        return np.array(self.columns_, dtype=object)

    def explain(self, X: Any) -> Explanation:
        """Take each row's score apart, exactly, into one contribution for each column.

        Returns
        -------
        Explanation
            Frames with the columns and the index of ``X``, and the intercept.
        """
        table = self._locate(X)
        if not self.ensemble_.additive:
            raise InputError(
                "With output='mlp' the score is not a sum of contributions, so there are none to "
                "give. Call attention(X) for the weights, or fit with output='additive'."
            )
        reading = self._read(table)
        contributions = table.label(self._in_target_units(reading))
        return Explanation(contributions, table.label(reading.attention), self.intercept_)

    def attention(self, X: Any) -> pd.DataFrame:
        """Return the weight of each cell, from 0 to 1, averaged over heads."""
        table = self._locate(X)
        return table.label(self._read(table).attention)

    def reinforce(self, X: Any) -> pd.DataFrame:
        """Return the reinforced vector ``o = a ⊙ x`` (equation 1 of the TabSRA paper).

        In the standard encoding ``x`` is a z-score, or the 1 of a category's one-hot. In the
        learned encoding it is the column's curve, so ``o`` is the contribution, in standard
        deviations of the target for a regressor.
        """
        table = self._locate(X)
        reading, values = self._read(table), self.ensemble_.networks[0].values
        if isinstance(values, Slopes):
            return table.label(reading.attention * values.inputs(table.cells)[0].numpy())
        return table.label(reading.contributions)

    def _score(self, X: Any) -> np.ndarray:
        reading = self._read(self._locate(X))
        # Summed in float64 from the very numbers that `explain` gives, so that the two agree.
        start = self.intercept_ + self.target_deviation_ * reading.remainder
        return sum(self._in_target_units(reading), start)

    def _in_target_units(self, reading: Reading) -> np.ndarray:
        return np.multiply(reading.contributions, self.target_deviation_, dtype=np.float64)

    def _read(self, table: "_Table") -> Reading:
        with serial_operations() as threads:
            return self.ensemble_.read(table.cells, threads)

    def _locate(self, X: Any) -> "_Table":
        """Find the model's columns: by name if it was fitted on a frame and gets one."""
        check_is_fitted(self)
        frame, columns = as_frame(X), self.ensemble_.encoding.columns
        by_name = self.named_ and isinstance(X, pd.DataFrame)
        if not by_name and frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        names = headers(frame) if by_name else [str(label) for label in self.columns_]
        positions = find_columns([column.name for column in columns], names, "the model")
        return _Table(frame, positions, locate(columns, frame, positions))


@dataclass(frozen=True)
class _Table:
    """A frame to score, where the model's columns lie in it, and their cells."""

    frame: pd.DataFrame
    positions: list[int]
    cells: Cells

    def label(self, values: np.ndarray) -> pd.DataFrame:
        """Lay (model's columns, rows) out like the frame, with zeros in its other columns."""
        full = np.zeros(self.frame.shape[::-1])
        full[self.positions] = values
        return pd.DataFrame(full.T, self.frame.index, self.frame.columns, copy=False)


def _training_rows(
    X: Any, y: Any, sample_weight: Any, groups: Any
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray | None]:
    frame = as_frame(X)
    if frame.shape[1] == 0:
        shape = frame.shape
        raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if len(frame) < 2:
        raise InputError(f"Fitting needs at least 2 rows, but X has {len(frame)} sample(s).")
    target, weight = as_target(y, len(frame)), as_weights(sample_weight, len(frame))
    counted = weight > 0
    if counted.sum() < 2:
        raise InputError("Fitting needs at least 2 rows whose sample_weight is not zero.")
    group = None if groups is None else pd.factorize(as_groups(groups, len(frame))[counted])[0]
    return frame if counted.all() else frame[counted], target[counted], weight[counted], group


def _within(value: Any, low: float, kind: type = Real, high: float = np.inf) -> bool:
    return isinstance(value, kind) and low <= value < high  # type: ignore[operator]


def _generator(random_state: int | np.random.RandomState | None) -> np.random.Generator:
    if random_state is None:
        return np.random.default_rng()  # scikit-learn would draw from the global state
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def _device(name: str) -> torch.device:
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"`device` must be 'cpu' or 'cuda', but is {name!r}.") from error
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InputError(f"`device` is {name!r}, but torch finds no GPU. Use device='cpu'.")
    return device
