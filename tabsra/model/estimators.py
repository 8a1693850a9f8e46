"""The four public estimators: two forms of network, each for two kinds of target."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from tabsra.core.errors import InputError
from tabsra.core.objectives import QUANTITIES, Binary, Objective, quantity_objective
from tabsra.model.base import Core
from tabsra.model.inputs import check_choice
from tabsra.model.layers import gentle_sparsemax
from tabsra.model.networks import FeatureAttention, FeatureAttentionMLP, LearnedSRA, PaperSRA
from tabsra.model.pair import Architecture

NORMALIZERS: dict[str, Callable] = {"softmax": torch.softmax, "sparsemax": gentle_sparsemax}
OUTPUTS = {"additive": FeatureAttention, "mlp": FeatureAttentionMLP}


class Classifier(ClassifierMixin, Core):
    """Two classes. The score is the log-odds of ``classes_[1]``."""

    @property
    def _objective(self) -> Objective:
        return Binary()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _encode_target(self, y: np.ndarray) -> np.ndarray:
        codes, classes = pd.factorize(y, sort=True)
        if len(classes) != 2:
            raise InputError(_why_not_binary(classes))
        self.classes_ = pd.Series(classes).infer_objects().to_numpy()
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


@dataclass(kw_only=True, repr=False, eq=False)
class Regressor(RegressorMixin, Core):
    """A quantity. The score is the prediction on the scale of the objective's link."""

    objective: str = "squared"
    tweedie_power: float = 1.5

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.objective != "squared"
        return tags

    @property
    def _objective(self) -> Objective:
        check_choice("objective", self.objective, QUANTITIES)
        if not (isinstance(self.tweedie_power, Real) and 1 < self.tweedie_power < 2):
            raise InputError(
                f"`tweedie_power` must be above 1 and below 2, but is {self.tweedie_power!r}."
            )
        return quantity_objective(self.objective, self.tweedie_power)

    def _encode_target(self, y: np.ndarray) -> np.ndarray:
        numbers = pd.to_numeric(y, errors="coerce").astype(np.float64)
        if unusable := (~np.isfinite(numbers)).sum():
            raise InputError(
                f"A regressor needs a numeric target, but {unusable} of its values are not "
                "numbers. Use the classifier for two classes."
            )
        self._objective.check(numbers)
        return numbers

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None
    ) -> Self:
        """Fit the model, with the arguments of a classifier's `fit` and one more.

        Parameters
        ----------
        exposure : array of shape (rows,), optional
            What each outcome accrued over, such as years insured. ``y`` is then the row's whole
            count or cost, and ``predict`` gives the rate for one unit. It needs the objective
            "poisson", "gamma" or "tweedie".
        """
        self.__dict__.update(vars(self._fit_forms(X, y, sample_weight, groups, False, exposure)[0]))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's expected outcome, for one unit of any exposure."""
        total = self._score(X)
        return np.asarray(self._objective.inverse_link(total))


class _TabSRALinear(Core):
    def _architecture(self) -> Architecture:
        return PaperSRA if self.encoding == "standard" else LearnedSRA

    def _can_be_printed(self) -> bool:
        return self.encoding == "learned"


@dataclass(kw_only=True, repr=False, eq=False)
class _FeatureAttention(Core):
    normalizer: str = "softmax"
    output: str = "additive"

    def _architecture(self) -> Architecture:
        check_choice("normalizer", self.normalizer, NORMALIZERS)
        check_choice("output", self.output, OUTPUTS)
        if self.output == "mlp" and (self.controls or {}).get("missing_never_helps"):
            raise InputError("With output='mlp', `missing_never_helps` cannot be guaranteed.")
        if self.monotone and self.output == "mlp":
            raise InputError(
                "With output='mlp' no column can be kept monotone, since the MLP may reverse any "
                "effect. Use output='additive', or drop `monotone`."
            )
        return partial(OUTPUTS[self.output], normalise=NORMALIZERS[self.normalizer])


class TabSRALinearClassifier(_TabSRALinear, Classifier):
    """A self-explaining classifier: ``logit(p) = b + Σ a_i(x) f_i(x_i)``.

    Each column has a curve ``f_i``, and the whole row decides how much it counts, through an
    attention weight ``a_i`` between 0 and 1.

    Parameters
    ----------
    form : {"attention", "switches", "scorecard", "auto"}, default="attention"
        What attention may read: the whole row, a few rules, or nothing. "auto" takes the simplest
        that is not materially worse than the best, on rows held out of those given.
    max_switches : int, default=10
        The most rules in the "switches" form.
    encoding : {"learned", "standard"}, default="learned"
        Learn a curve for each column, or use the paper's form: z-scores and one-hot columns.
    n_heads : int, optional
        Curves and weights for each column; their products add up. Two or more let context reverse
        an effect. By default 4 in the learned encoding and 1 in the standard one.
    categorical : list of columns, optional
        Numeric columns to treat as categories. Text and ``category`` columns always are.
    special : dict of column to list of numbers, optional
        Codes that are not on the column's scale, such as -9. Each gets its own effect.
    monotone : dict of column to {"increasing", "decreasing"}, optional
        Columns in which the score may move only one way, by construction.
    controls : dict, optional
        The modeller's controls, with the keys of a project file's ``controls``.
    event : {"adverse", "favourable"}, default="adverse"
        Whether a high score is bad or good for a case. Only ``missing_never_helps`` needs it.
    screening : bool, default=True
        In the learned encoding, drop those columns of a wide table that show no effect, alone or
        with another.
    learning_rate : float, optional
        By default 0.04 in the learned encoding and 0.01 in the standard one.
    weight_decay : float, default=0.0
        AdamW's decay of the attention network's weights.
    dropout : float, default=0.0
        The share of the attention network's hidden units to drop in training.
    device : str, default="cpu"
        Where to train: "cpu" or "cuda". Scoring is always on the CPU.
    random_state : int or RandomState, optional
        The same seed and data give the same model.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted classes. Scores and contributions speak for the second.
    form_ : str
        The form that was fitted, or that "auto" chose.
    trials_ : dict
        After "auto", each form's result on the held-out rows.
    scorecard_ : Scorecard or None
        The whole model, unless its form is "attention".
    switches_ : list
        One entry for each switch, with its ``input``, the condition ``where``, and its ``curve``.
    screened_out_ : list
        The columns that the model does not use.
    n_heads_, learning_rate_
        The settings that were used, also where they were left to the default.
    n_curves_ : int
        The curves of each column: its heads, in each of the networks that are averaged.
    n_parameters_ : int
        The number of trained weights.
    n_steps_ : int
        The gradient steps behind the model; 0 if attention did not improve on the additive fit.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
    """


@dataclass(kw_only=True, repr=False, eq=False)
class TabSRALinearRegressor(_TabSRALinear, Regressor):
    """A self-explaining regressor: ``g(E[y]) = b + Σ a_i(x) f_i(x_i)``.

    Beside the parameters below, it has those of :class:`TabSRALinearClassifier`, and the same
    attributes except ``classes_``.

    Parameters
    ----------
    objective : {"squared", "poisson", "gamma", "tweedie", "fraction"}, default="squared"
        The kind of target: any number, a count, a cost above 0, a cost that may be 0, or a share
        from 0 to 1. The link ``g`` is the identity for the first, the logit for the last, and
        else the logarithm.
    tweedie_power : float, default=1.5
        For "tweedie", the power of the mean that the variance follows; between 1 and 2.
    """


class FeatureAttentionClassifier(_FeatureAttention, Classifier):
    """A classifier whose columns compete for attention: ``logit(p) = b + Σ a_i(x) f_i(x_i)``.

    A row's weights ``a`` add up to 1. Beside the parameters below, it has those of
    :class:`TabSRALinearClassifier`, and the same attributes.

    Parameters
    ----------
    normalizer : {"softmax", "sparsemax"}, default="softmax"
        Sparsemax can give a column a weight of exactly 0.
    output : {"additive", "mlp"}, default="additive"
        With "mlp", a network follows the pooling. That form has weights (``attention``) but no
        additive contributions, so ``explain`` and ``monotone`` refuse it.
    """


@dataclass(kw_only=True, repr=False, eq=False)
class FeatureAttentionRegressor(_FeatureAttention, Regressor):
    """A regressor whose columns compete for attention: ``g(E[y]) = b + Σ a_i f_i(x_i)``.

    It has the parameters and attributes of :class:`FeatureAttentionClassifier`, except
    ``classes_``, and the objectives of :class:`TabSRALinearRegressor`.
    """


ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind for mixin in (Classifier, Regressor) for kind in mixin.__subclasses__()
}
