"""The settings that all four estimators share, and their `fit`."""

from collections.abc import Hashable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.utils import Tags, check_random_state

from tabsra.config.controls import Controls
from tabsra.config.file import parse_section
from tabsra.core.errors import InputError
from tabsra.core.scorecard import FORMS, Form, FormTrial
from tabsra.model.declarations import Declarations
from tabsra.model.encoding import Encoding
from tabsra.model.ensemble import Ensemble
from tabsra.model.fitted import Fitted
from tabsra.model.forms import try_forms
from tabsra.model.freezing import freeze
from tabsra.model.inputs import (
    as_exposure,
    as_groups,
    as_target,
    as_training_frame,
    as_weights,
    check_choice,
)
from tabsra.model.likelihood import Likelihood
from tabsra.model.pair import Architecture
from tabsra.model.preparation import Prepared, batch_size, hold_out
from tabsra.model.printed import Printed
from tabsra.model.threads import serial_operations
from tabsra.model.training import Hyperparameters
from tabsra.model.weights import Weights

# By encoding, for the settings that default to None.
HEADS = {"learned": 4, "standard": 1}
LEARNING_RATE = {"learned": 0.04, "standard": 0.01}
MAX_HELD_BATCHES = 20
SIGNS = {"adverse": 1, "favourable": -1}


#: scikit-learn wants a constructor that only stores its keywords, which is a dataclass's.
@dataclass(kw_only=True, repr=False, eq=False)
class Core(Fitted):
    """A subclass names its form of network, and a mixin its kind of target."""

    form: str = "attention"
    max_switches: int = 10
    encoding: str = "learned"
    n_heads: int | None = None
    categorical: Iterable[Hashable] | None = None
    special: Mapping[Any, Iterable[float]] | None = None
    monotone: Mapping[Any, str] | None = None
    controls: Mapping[str, Any] | None = None
    event: str = "adverse"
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

    def _architecture(self) -> Architecture:
        raise NotImplementedError

    def _encode_target(self, y: np.ndarray) -> np.ndarray:
        """Return the target as numbers."""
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
        self.__dict__.update(vars(self._fit_forms(X, y, sample_weight, groups, every=False)[0]))
        return self

    def _fit_forms(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, every: bool, exposure: Any = None
    ) -> list[Self]:
        """Return a fitted copy of the chosen form and then, for `auto`, of `every` other."""
        if self.__sklearn_is_fitted__():
            del self.model_  # a failed fit must not leave parts of two models
        controls = self._check_settings()
        frame, y, weight, group = self._training_rows(X, y, sample_weight, groups, exposure)
        likelihood, y, *units = Likelihood.standardise(self._objective, y, weight)
        self.target_mean_, self.target_deviation_ = units
        per_column = self.categorical, self.special, self.monotone
        declared = Declarations.of(frame, *per_column, controls, SIGNS[self.event])
        with serial_operations() as threads:
            standard = self.encoding == "standard"
            rows = Prepared.of(frame, y, weight, group, likelihood, declared, standard)
            models, trials = self._fit_models(
                rows.screened() if self.screening else rows, every, threads
            )
        fitted = []
        for form in models:
            fitted.append(twin := copy(self))
            twin.trials_, twin.shift_ = trials, 0.0
            twin._adopt(form, models[form], frame.columns.tolist(), isinstance(X, pd.DataFrame))
            if controls.event_rate:
                twin._meet_event_rate(controls.event_rate, frame, weight)
        return fitted

    def _meet_event_rate(self, rate: float, frame: pd.DataFrame, weight: np.ndarray) -> None:
        """Shift every total, so that these rows' scores average the rate."""
        self.shift_ += self._objective.shift_to(rate, self._score(frame), weight)

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, exposure: Any
    ) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray | None]:
        """Return the rows that count, with their rates, weights and groups."""
        frame = as_training_frame(X)
        target, weight = as_target(y, len(frame)), as_weights(sample_weight, len(frame))
        counted = weight > 0
        if counted.sum() < 2:
            raise InputError("Fitting needs at least 2 rows whose sample_weight is not zero.")
        target, weight = self._encode_target(target[counted]), weight[counted]
        group = None if groups is None else pd.factorize(as_groups(groups, len(frame))[counted])[0]
        if exposure is not None:
            if not self._objective.is_multiplicative:
                raise InputError(
                    "`exposure` needs the objective 'poisson', 'gamma' or 'tweedie'. To let rows "
                    "count by their size, pass `sample_weight`."
                )
            exposure = as_exposure(exposure, counted)
            target, weight = target / exposure, weight * exposure
            # With groups, what a weight is worth is measured, and not assumed.
            group = np.arange(len(target)) if group is None else group
        return frame if counted.all() else frame[counted], target, weight, group

    def _fit_models(
        self, rows: Prepared, every: bool, threads: int
    ) -> tuple[dict[Form, Weights | Printed], dict[Form, FormTrial]]:
        """Fit the form that is asked for; for `auto`, try all three, and put the winner first."""
        posed = self.max_switches, (self.target_mean_, self.target_deviation_)
        if len(rows.encoding.columns) > (rows.declared.controls.max_inputs or np.inf):
            *_, widest = rows.problem(*posed).fit()
            rows = rows.only(list(widest.scorecard.terms) or [rows.encoding.columns[0].name])
        if self.form in ("scorecard", "switches"):
            return dict(rows.problem(*posed).fit_only([self.form])), {}
        sample, rng, size = rows.sample, _generator(self.random_state), batch_size(rows.sample)
        holdout = hold_out(sample.y, rows.group, MAX_HELD_BATCHES * size, rng)
        ensemble, device = self._build(rows.encoding, rng), _device(self.device)
        settings = Hyperparameters(
            self._learning_rate(), self.weight_decay, size, sample.design_effect, device, threads
        )
        unseen = ensemble.fit(sample[holdout.order], holdout, settings)
        if self.form == "attention" or not self._can_be_printed():
            return {"attention": ensemble.weights()}, {}
        problem = rows.problem(*posed)
        trials = try_forms(problem, holdout, unseen, rows.group, threads) if unseen else {}
        barred = {*problem.controls.forms(), *(f for f, trial in trials.items() if trial.is_worse)}
        wanted = sorted(FORMS, key=barred.__contains__)[: None if every else 1]
        printed = problem.fit_only(wanted)
        return {form: printed.get(form) or ensemble.weights() for form in wanted}, trials

    def _can_be_printed(self) -> bool:
        return False

    def _check_settings(self) -> Controls:
        check_choice("form", self.form, ["auto", *FORMS])
        check_choice("event", self.event, SIGNS)
        check_choice("encoding", self.encoding, HEADS)
        heads, rate, decay = self.n_heads, self.learning_rate, self.weight_decay
        rules = {
            "n_heads": ("a whole number above 0", heads is None or _within(heads, 1, Integral)),
            "max_switches": (
                "a whole number of at least 0",
                _within(self.max_switches, 0, Integral),
            ),
            "learning_rate": ("a number above 0", rate is None or _within(rate, 1e-12)),
            "weight_decay": ("a number of at least 0", _within(decay, 0)),
            "dropout": ("at least 0 and below 1", _within(self.dropout, 0, high=1)),
        }
        for name, (rule, holds) in rules.items():
            if not holds:
                raise InputError(f"`{name}` must be {rule}, but is {getattr(self, name)!r}.")
        _device(self.device)
        self._architecture()
        controls = parse_section(Controls, self.controls or {}, "`controls`")
        standard, has_classes = self.encoding == "standard", bool(self._objective.classes)
        model = self.form, self.max_switches, self._can_be_printed()
        if fault := controls.conflict(*model, standard, has_classes):
            raise InputError(f"{fault}.")
        if any(edit.in_points for edit in controls.edits):
            raise InputError(
                "An estimator has no scale of points, so an edit cannot be `in_points`."
            )
        return controls

    def _learning_rate(self) -> float:
        return self.learning_rate or LEARNING_RATE[self.encoding]

    def _build(self, encoding: Encoding, rng: np.random.Generator) -> Ensemble:
        n_heads = int(self.n_heads or HEADS[self.encoding])
        normalizer = self.get_params().get("normalizer")
        return Ensemble(encoding, self._architecture(), n_heads, self.dropout, normalizer, rng)

    def _adopt(
        self, form: Form, model: Weights | Printed, labels: list[Hashable], named: bool
    ) -> None:
        """Set the fitted attributes that follow from the model and the training columns."""
        used = {column.name for column in model.columns}
        self.form_, self.model_, self.columns_, self.named_ = form, model, labels, named
        self.n_features_in_, self.n_steps_ = len(labels), model.steps
        self.n_heads_, self.n_curves_, self.n_parameters_ = model.size
        self.learning_rate_, self._unscaled = self._learning_rate(), freeze(model)
        self.screened_out_ = [label for label in labels if str(label) not in used]
        if isinstance(model, Printed):  # which is on the link's own scale
            self.target_mean_, self.target_deviation_ = 0.0, 1.0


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
