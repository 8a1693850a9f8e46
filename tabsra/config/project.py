"""The keys of a project file."""

import codecs
from collections.abc import Iterator
from datetime import date
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tabsra.config.base import AnyCase, Section, Text, Texts, as_list
from tabsra.config.card import CardText
from tabsra.config.columns import Code, ColumnText, Direction, distinct_labels
from tabsra.config.controls import Controls
from tabsra.config.model import FairnessPenalty, Incumbent, ModelSettings, ScaleKeys
from tabsra.config.operations import Monitor, Schedule, Source, Storage
from tabsra.config.points import Points
from tabsra.config.policy import Policy
from tabsra.config.scenarios import Shock

Jurisdiction = Annotated[Literal["eu", "uk", "us"], AnyCase]
ObjectiveName = Annotated[Literal["squared", "poisson", "gamma", "tweedie", "fraction"], AnyCase]
#: The objectives whose effects multiply, so that a prediction can be a rate.
_LOG_LINK, _TWEEDIE_POWER = ("poisson", "gamma", "tweedie"), 1.5

if TYPE_CHECKING:
    from tabsra.core.objectives import Objective


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError as error:
        raise ValueError(f"{name!r} is no encoding, such as cp1250") from error


class CutoffSettings(Section):
    """Where approval ends. By default the decline rate equals the training rows' bad rate."""

    probability: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The event's probability at which the decision changes."""
    approval_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The share of training rows to approve."""
    cost_ratio: Annotated[float, Field(gt=0)] | None = None
    """The cost of approving a bad case, over that of declining a good one."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(self.model_dump(exclude_none=True)) > 1:
            raise ValueError("give only one of `probability`, `approval_rate` and `cost_ratio`")
        return self


class HeldOutPeriod(Section):
    """The dates of the test rows. Earlier rows are for training, and later ones are left out."""

    first: date
    """Its first day."""
    last: date | None = None
    """Its last day."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.last and self.last < self.first:
            raise ValueError("`last` is before `first`")
        return self


class Project(Section):
    """A project file. Paths are relative to it."""

    name: Annotated[Text, Field(min_length=1, max_length=100)]
    """The model's name."""
    data: Source
    """The table to learn from."""
    target: Text
    """The column to predict."""
    positive: Texts = []
    """The target's value, or values, that mark the event. Absent for regression."""
    negative: Texts = []
    """The values that mark a non-event, where the target has more than two. Others are left out."""
    ignore: Texts = []
    """Target values whose rows are left out."""
    event: Annotated[Literal["adverse", "favourable"], AnyCase] = "adverse"
    """Whether the event, or for regression a high value, is bad or good for the case."""
    objective_name: ObjectiveName | None = Field(None, alias="objective")
    """The kind of quantity: `squared`, `poisson`, `gamma`, `tweedie` or `fraction`."""
    tweedie_power: Annotated[float, Field(gt=1, lt=2)] = _TWEEDIE_POWER
    """For `tweedie`: the power of the mean with which the variance grows."""
    exposure: Text | None = None
    """The column with each row's exposure, such as years insured. Scores are per unit of it."""
    id: Text | None = None
    """The column that names a case."""
    group: Text | None = None
    """The column that names the customer, who may have several cases."""
    time: Text | None = None
    """The column with the case's date. The latest rows are then the test rows."""
    test_period: HeldOutPeriod | None = None
    outcome_days: Annotated[int, Field(ge=0, le=36_500)] = 0
    """Days from `time` until an outcome is final. Younger cases count as having none."""
    as_of: date | None = None
    """The day up to which the training table knows outcomes; by default its latest `time`."""
    weight: Text | None = None
    """The column with each row's weight, for a table that is a weighted sample."""
    count: Text | None = None
    """The column with the number of cases that each row stands for."""
    dates: Annotated[Literal["day-first", "month-first"], AnyCase] | None = None
    """How to read a date such as 01/02/2024."""
    date_origin: date | None = None
    """Day 0 of dates that are saved as a count of days, such as 1960-01-01 from SAS."""
    decimal: Literal[".", ","] | None = None
    """How to read a number such as 1.234: the decimal mark."""
    encoding: Annotated[Text, AfterValidator(_known_encoding)] | None = None
    """The code page of text files that are not Unicode; by default `cp1252`."""
    header: Texts = []
    """The columns' names, for files that have no header row."""
    drop: Texts = []
    """Columns that are not inputs."""
    categorical: Texts = []
    """Columns to read as categories, although they hold numbers or very many values."""
    protected: Texts = []
    """Columns that are audited and kept out of the model."""
    allow_protected: Texts = []
    """Protected columns that may be inputs all the same."""
    no_protected_reason: Text = ""
    """Why no protected column is declared, such as that all borrowers are companies."""
    jurisdictions: Annotated[list[Jurisdiction], BeforeValidator(as_list)] = []
    """Any of `eu`, `uk` and `us`: whose regulations the card indexes."""
    special: dict[Text, Annotated[list[Code], BeforeValidator(as_list)]] = {}
    """Per column, the codes that are no quantities, such as -9 or `N` for "no record"."""
    monotone: dict[Text, Direction] = {}
    """Per column, the only way that the score may move as the column rises."""
    expectations: Text | None = None
    """The Great Expectations suite, a JSON file."""
    reasons: Annotated[Literal["near-cutoff", "all-applicants"], AnyCase] = "all-applicants"
    """The reference group against which a declined case's shortfalls are measured."""
    grades: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], Field(max_length=30)] = []
    """Probabilities of the adverse outcome that separate the rating grades."""
    scenarios: dict[Text, Annotated[dict[Text, Shock], Field(min_length=1)]] = {}
    """The project's stress scenarios: by name, what happens to each input."""
    incumbent: Incumbent | None = None
    """The column with the scores of the model in use today. It is never an input."""
    fairness_penalty: FairnessPenalty | None = None
    points: Points | None = None
    cutoff: CutoffSettings = CutoffSettings()
    controls: Controls = Controls()
    columns: dict[Text, ColumnText] = {}
    model: ModelSettings = ModelSettings()
    policy: Policy = Policy()
    card: CardText = CardText()
    schedule: Schedule = Schedule()
    monitor: Monitor = Monitor()
    storage: Storage = Storage()
    dask: Text | None = None
    """A Dask scheduler's address, or `local`, for searches, folds and partitioned scoring."""
    notify: Text | None = None
    """The Prefect notification block for alerts and failures, such as `slack-webhook/risk`."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.negative and not self.positive:
            raise ValueError("`negative` needs `positive`")
        if not self.positive and (self.cutoff != CutoffSettings() or self.grades):
            raise ValueError("`cutoff` and `grades` need `positive`: regression makes no decisions")
        if self.monitor.needs_id and not self.id:
            raise ValueError("`monitor.outcomes`, and batches from a query, need the `id` column")
        if self.outcome_days and not self.time:
            raise ValueError("`outcome_days` needs the `time` column")
        if stray := set(self.allow_protected) - set(self.protected):
            raise ValueError(f"`allow_protected` names {min(stray)!r}, but `protected` does not")
        if self.test_period and not self.time:
            raise ValueError("`test_period` needs the `time` column")
        if stray := set(self.categories) & {*self.special, *self.quantities}:
            raise ValueError(
                f"{min(stray)!r} is categorical, so it cannot be special or binned, or monotone "
                "without an order under `controls.order`"
            )
        if self.count and self.count == self.weight:
            raise ValueError(f"{self.count!r} cannot be both `count` and `weight`")
        roles = {self.id, self.group, self.time, self.weight, self.count, *self.protected}
        if self.target in {*roles, self.exposure}:
            raise ValueError(f"the target {self.target!r} cannot have a second role")
        if self.exposure and self.exposure in {*roles, *self.categories, *self.special}:
            raise ValueError(f"the exposure {self.exposure!r} cannot have a second role")
        return self

    @model_validator(mode="after")
    def _objective_fits(self) -> Self:
        name = self.objective_name
        if self.positive and (name or self.exposure):
            key = "objective" if name else "exposure"
            raise ValueError(f"`{key}` is for a quantity, but `positive` names an event")
        if self.exposure and name not in (None, *_LOG_LINK):
            raise ValueError(
                f"`exposure` needs the objective poisson, gamma or tweedie, not {name}"
            )
        if self.tweedie_power != _TWEEDIE_POWER and name != "tweedie":
            raise ValueError("`tweedie_power` needs `objective: tweedie`")
        if name not in _LOG_LINK and any(edit.multiplies for edit in self.controls.edits):
            raise ValueError(
                "an edit with `multiplier` or `times` needs `objective` to be poisson, gamma or "
                "tweedie"
            )
        return self

    @model_validator(mode="after")
    def _controls_can_be_obeyed(self) -> Self:
        model, has_classes = self.model, bool(self.positive)
        settings = model.form, model.max_switches, model.has_forms, model.encoding == "standard"
        if fault := self.controls.conflict(*settings, has_classes):
            raise ValueError(fault)
        if self.points and not has_classes:
            raise ValueError("`points` needs `positive`: regression has no odds")
        if not self.points and any(edit.in_points for edit in self.controls.edits):
            raise ValueError("an edit that is `in_points` needs a scale under `points`")
        return self

    @model_validator(mode="after")
    def _other_models_fit(self) -> Self:
        model, penalty = self.model, self.fairness_penalty
        taken = [self.target, self.id, self.group, self.time, self.weight, self.count]
        taken += [self.exposure, *self.protected]
        for key, name in self._of_other_models():
            if name in taken:
                raise ValueError(
                    f"{name!r} is named under `{key}`, so it cannot have a second role"
                )
            taken.append(name)
        if model.unseen == "test_period" and not self.test_period:
            raise ValueError("`model.unseen: test_period` needs `test_period`")
        if model.marker and self.test_period:
            raise ValueError("give `test_period` or a column under `model.unseen`, but not both")
        if penalty and (model.is_external or not self.positive):
            raise ValueError("`fairness_penalty` needs `positive`, and a model that tabsra trains")
        if penalty and (penalty.column not in self.protected or self.allow_protected):
            raise ValueError(
                "`fairness_penalty` needs a column under `protected`, and no `allow_protected`"
            )
        return self

    def _of_other_models(self) -> Iterator[tuple[str, str]]:
        sections = {"incumbent": self.incumbent, "model": self.model}
        for key, section in (sections | {"model.unseen": self.model.marker}).items():
            if section and section.column:
                yield key, section.column

    @property
    def score_columns(self) -> list[ScaleKeys]:
        """The columns that hold a model's scores."""
        return [keys for keys in (self.model, self.incumbent) if keys and keys.column]

    def remedy(self, advice: str) -> str:
        """Return advice to change the model, unless no project file can do that."""
        return "Take this up with the model’s maker." if self.model.is_external else advice

    @property
    def categories(self) -> list[str]:
        """The columns that are read as categories, whatever they hold."""
        return [*self.categorical, *self.controls.order, *self.controls.merge]

    @property
    def quantities(self) -> list[str]:
        """The columns whose direction or bins make them numbers."""
        return [
            *(name for name in self.monotone if name not in self.controls.order),
            *self.controls.bins,
        ]

    @property
    def scale(self) -> tuple[float, float]:
        """The offset and the factor that turn a total into what readers see: its points, if any."""
        return (
            (self.points.of(0.0), self.sign * self.points.per_risk) if self.points else (0.0, 1.0)
        )

    @property
    def objective(self) -> "Objective":
        """The kind of target. Where the file leaves it open, `prepare` settles it from the data."""
        from tabsra.core.objectives import Binary, quantity_objective  # imports pandas and SciPy

        if self.positive:
            return Binary()
        return quantity_objective(self.objective_name or "squared", self.tweedie_power)

    def with_objective(self, name: str) -> Self:
        """Fill in the objective of a quantity, if the file leaves it open."""
        is_open = not (self.positive or self.objective_name)
        return self.model_copy(update={"objective_name": name}) if is_open else self

    def accuracy_limit(self, limit: float, accuracy: float) -> float:
        """Scale a limit on the primary metric down for a small D², which it would dwarf."""
        if not self.objective.is_relative:
            return limit
        policy = self.policy
        return limit * min(1.0, max(accuracy, policy.min_d2) / policy.min_d2_for_full_limits)

    def status_past_limit(self, p_value: float) -> Literal["warn", "fail"]:
        """Chance alone often takes counts and costs past a limit. Such a warning ends as a note."""
        is_chance = self.objective.is_relative and p_value > self.policy.significance
        return "warn" if is_chance else "fail"

    @property
    def sign(self) -> int:
        """1 if a higher score is worse for the case, else -1. *Risk* is a total times this."""
        return 1 if self.event == "adverse" else -1

    def adverse(self, y: np.ndarray) -> np.ndarray:
        """Turn outcomes or scores around, where needed, so that more is worse."""
        return y if self.sign == 1 else bool(self.positive) - y

    def named_columns(self) -> Iterator[tuple[str, str]]:
        """Yield each column that the file names, after the key that names it."""
        for key in ("target", "id", "group", "time", "weight", "count", "exposure"):
            if name := getattr(self, key):
                yield key, name
        yield from self._of_other_models()
        yield from (("model.inputs", name) for name in self.model.inputs or ())
        for key in ("drop", "categorical", "protected", "special", "monotone", "columns"):
            yield from ((key, name) for name in getattr(self, key))
        yield from ((f"controls.{key}", name) for key, name in self.controls.named_columns())
        yield from (("scenarios", name) for shocks in self.scenarios.values() for name in shocks)

    def about(self, name: str) -> ColumnText:
        """Return what the file says about a column, if anything."""
        return self.columns.get(name) or ColumnText()

    def label(self, name: str) -> str:
        """Return the name under which readers see a column."""
        label = self.about(name).label
        return distinct_labels(self.labels()).get(name, name) if label else name

    def labels(self) -> dict[str, str]:
        """Return the labels as the file gives them."""
        return {name: column.label for name, column in self.columns.items() if column.label}
