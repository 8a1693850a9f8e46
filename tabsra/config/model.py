"""The keys that name a model: tabsra's own, one from elsewhere, and the one in use today."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tabsra.config.base import AnyCase, Section, Text, Texts
from tabsra.config.controls import Order

EXTERNAL = ("scores", "onnx")
#: The keys of `model` that only one kind has. It needs the first.
_OWN_KEYS = {
    "scores": ("column", "scale", "higher", "order"),
    "onnx": ("file", "inputs", "positive"),
}


class ScaleKeys(Section):
    """How a column of scores is read. What is left open is told from the training rows."""

    column: Text | None = None
    """The column that holds the scores."""
    scale: Annotated[Literal["probability", "percent", "points"], AnyCase] | None = None
    """What its numbers are. By default probabilities if they lie from 0 to 1, and else points."""
    higher: Annotated[Literal["better", "worse"], AnyCase] | None = None
    """Whether a higher number is better or worse for the case."""
    order: Order | None = None
    """For grades: all of them, from the best to the worst. Any other value is no score."""

    @model_validator(mode="after")
    def _numbers_or_grades(self) -> Self:
        if self.order and (self.scale or self.higher):
            raise ValueError("`order` is for grades, and `scale` and `higher` are for numbers")
        return self


class Incumbent(ScaleKeys):
    """The scores of the model in use today. A plain name stands for `column`."""

    column: Text

    @model_validator(mode="before")
    @classmethod
    def _plain_name(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Incumbent) else {"column": given}


class MarkedRows(Section):
    """Rows that a column marks."""

    column: Text
    """The column that marks them."""
    values: Annotated[Texts, Field(min_length=1)]
    """Its value, or values, in those rows."""


def _unseen(given: Any) -> Any:
    if isinstance(given, dict | MarkedRows):
        return MarkedRows.model_validate(given)
    if (word := str(given).strip().lower()) not in ("all", "test_period", "unknown"):
        raise ValueError("give `all`, `test_period`, `unknown`, or a `column` and its `values`")
    return None if word == "unknown" else word


Unseen = Annotated[Literal["all", "test_period"] | MarkedRows | None, BeforeValidator(_unseen)]


class FairnessPenalty(Section):
    """A penalty in training on the mistakes that widen a gap between two protected groups."""

    column: Text
    """The protected column. It weighs the training rows, and is never an input."""
    group: Text
    """The group that trails, as the card names it."""
    against: Text
    """The group that leads."""
    strength: Annotated[float, Field(gt=1, le=20)]
    """How many times as much the good cases of `group`, and the bad ones of `against`, count."""


class ModelSettings(ScaleKeys):
    """Which model is governed, and how it, or the glass box beside it, is trained."""

    kind: Annotated[Literal["tabsra", "feature-attention", "scores", "onnx"], AnyCase] = "tabsra"
    """TabSRALinear, feature attention in its additive form, or a model from elsewhere."""
    file: Text | None = None
    """The ONNX file."""
    inputs: Texts | None = None
    """The columns that the file takes, in its order, where it does not name them."""
    positive: Text | None = None
    """The file's class that is the event, where its classes are not the target's values."""
    unseen: Unseen = None
    """The rows that it was not trained on: `all`, `test_period`, or those that a column marks."""
    form: Annotated[Literal["auto", "scorecard", "switches", "attention"], AnyCase] = "auto"
    """How much inputs may act together. `auto` takes the simplest form that is good enough."""
    max_switches: Annotated[int, Field(ge=0, le=30)] = 10
    """The most rules in the `switches` form."""
    encoding: Annotated[Literal["learned", "standard"], AnyCase] = "learned"
    """A learned curve per input, or the paper's z-scores and one-hot columns."""
    normalizer: Annotated[Literal["softmax", "sparsemax"], AnyCase] | None = None
    """For feature attention only: how scores become weights."""
    n_heads: Annotated[int, Field(ge=1, le=64)] | None = None
    """Number of attention heads."""
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    """Step size of the optimiser."""
    weight_decay: Annotated[float, Field(ge=0)] | None = None
    """Shrinkage of the weights."""
    device: Text | None = None
    """`cuda` trains on a GPU."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The same seed gives the same model."""
    trials: Annotated[int, Field(ge=0, le=1000)] = 0
    """Settings for Optuna to try, inside the training rows."""
    folds: Annotated[int, Field(ge=2, le=20)] | None = None
    """Folds of a cross-validation inside the training rows. A search uses 3 unless told."""
    challenger: bool = False
    """Add XGBoost to the comparison, so that the card states what transparency costs."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for kind, keys in _OWN_KEYS.items():
            given = [key for key in keys if getattr(self, key)]
            if kind == self.kind and keys[0] not in given:
                raise ValueError(f"`kind: {kind}` needs `{keys[0]}`")
            if kind != self.kind and given:
                raise ValueError(f"`{given[0]}` needs `kind: {kind}`")
        if self.unseen and not (self.is_external or self.marker):
            raise ValueError(f"`unseen: {self.unseen}` is for a model from elsewhere")
        if self.is_external and (self.trials or self.folds):
            raise ValueError("`trials` and `folds` are for a model that tabsra trains")
        if self.normalizer and self.kind != "feature-attention":
            raise ValueError("`normalizer` needs `kind: feature-attention`")
        if self.trials and self.form in ("scorecard", "switches"):
            raise ValueError(
                f"`trials` tunes the attention network, which `form: {self.form}` lacks"
            )
        return self

    @property
    def is_external(self) -> bool:
        """Whether the model was trained elsewhere."""
        return self.kind in EXTERNAL

    @property
    def marker(self) -> MarkedRows | None:
        """What marks the unseen rows, if a column does."""
        return self.unseen if isinstance(self.unseen, MarkedRows) else None

    @property
    def has_forms(self) -> bool:
        """Whether the model comes in all three forms. The others have only attention."""
        return self.kind != "feature-attention" and self.encoding == "learned"
