"""The modeller's controls: what a project file lays down, where the data would otherwise decide."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tabsra.config.base import Section, Text, Texts, as_list

MISSING = "missing"


def _distinct(labels: list[str]) -> list[str]:
    uses = Counter(label.strip().casefold() for label in labels)
    if repeated := [label for label in labels if uses[label.strip().casefold()] > 1]:
        raise ValueError(f"{repeated[0]!r} is listed twice")
    return labels


def _disjoint(groups: list[list[str]]) -> list[list[str]]:
    _distinct([label for group in groups for label in group])
    return groups


def _as_groups(given: object) -> object:
    """Take a plain list of categories for one group."""
    is_plain = isinstance(given, list) and not any(isinstance(item, list) for item in given)
    return [given] if is_plain else given


def _rising(edges: list[float]) -> list[float]:
    if edges != sorted(set(edges)):
        raise ValueError("the edges must rise")
    return edges


def _stated(reason: str) -> str:
    if not reason.strip():
        raise ValueError("an edit needs a reason")
    return reason.strip()


Several = Annotated[list[Text], Field(min_length=2)]
Order = Annotated[Several, AfterValidator(_distinct)]
Groups = Annotated[list[Several], BeforeValidator(_as_groups), AfterValidator(_disjoint)]
Edges = Annotated[
    list[float],
    BeforeValidator(as_list),
    Field(min_length=1, max_length=100),
    AfterValidator(_rising),
]


class Selection(Section):
    """Some of a column's values: a range of numbers, or else those that are listed."""

    at_least: float | None = None
    """The lowest number of the range."""
    below: float | None = None
    """The number at which the range ends, and which is not in it."""
    values: Texts = []
    """Categories, special codes, or `missing`."""

    @property
    def is_range(self) -> bool:
        return self.at_least is not None or self.below is not None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.is_range and self.values:
            raise ValueError("give `values`, or a range with `at_least` and `below`, but not both")
        if self.at_least is not None and self.below is not None and self.at_least >= self.below:
            raise ValueError("`at_least` must be less than `below`")
        return self


class Edit(Selection):
    """A change to the fitted curves of one input."""

    input: Text
    """The column."""
    like: Text | None = None
    """The number or category whose contribution the selected values get."""
    set: float | None = None
    """The contribution that they get. 0 is that of the average training case."""
    add: float | None = None
    """What is added to their contribution."""
    multiplier: Annotated[float, Field(gt=0)] | None = None
    """For counts and costs: the multiplier that they get. 1 is that of the average case."""
    times: Annotated[float, Field(gt=0)] | None = None
    """For counts and costs: the factor by which their multiplier is changed."""
    in_points: bool = False
    """`set` and `add` are in the project's `points`, and not on the scale of the totals."""
    reason: Annotated[Text, AfterValidator(_stated)]
    """Why. It is printed on the card."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.is_range or self.values):
            raise ValueError("say which values to edit, with `values`, `at_least` or `below`")
        if [self.like, self.set, self.add, self.multiplier, self.times].count(None) != 4:
            raise ValueError("give exactly one of `like`, `set` and `add`, `multiplier` or `times`")
        return self

    @property
    def multiplies(self) -> bool:
        return bool(self.multiplier or self.times)

    def in_units(self, factor: float) -> Self:
        """Put multipliers, or points at this `factor`, on the scale of the totals."""
        given = {"set": self.multiplier, "add": self.times}
        amounts = {key: math.log(value) for key, value in given.items() if value}
        if self.in_points:
            amounts = {k: v / factor for k in given if (v := getattr(self, k)) is not None}
        plain = {"in_points": False, "multiplier": None, "times": None}
        return self.model_copy(update=amounts | plain)


class RequiredSwitch(Selection):
    """A switch that the model must have. Without values or a range, the best condition is found."""

    input: Text
    """The column that gets a second curve."""
    by: Text
    """The column that decides which curve applies."""

    @model_validator(mode="after")
    def _two_columns(self) -> Self:
        if self.input == self.by:
            raise ValueError("an input cannot switch itself")
        return self


class ForbiddenSwitch(Section):
    """Switches that the model must not have. A key that is left out stands for any column."""

    input: Text | None = None
    """The column that would get a second curve."""
    by: Text | None = None
    """The column that would decide."""

    def covers(self, input: str, by: str) -> bool:
        return self.input in (None, input) and self.by in (None, by)


class Controls(Section):
    """What the modeller lays down about the model."""

    order: dict[Text, Order] = {}
    """Per column, its categories from lowest to highest. `monotone` can then be set for it."""
    merge: dict[Text, Groups] = {}
    """Per column, lists of categories that count as one."""
    bins: dict[Text, Edges] = {}
    """Per numeric column, the edges of its bins. An edge belongs to the bin above it."""
    missing_never_helps: Texts = []
    """Columns in which a missing value scores no better than the worst answer."""
    edits: Annotated[list[Edit], BeforeValidator(as_list)] = []
    """Changes to the fitted curves, made in this order."""
    max_inputs: Annotated[int, Field(ge=1)] | None = None
    """The most inputs that the model may use."""
    require_switches: Annotated[list[RequiredSwitch], BeforeValidator(as_list)] = []
    """Switches that the model must have."""
    forbid_switches: Annotated[list[ForbiddenSwitch], BeforeValidator(as_list)] = []
    """Switches that it must not have."""
    event_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The long-run event rate, which the intercept makes the training rows' mean score."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if both := set(self.bins) & {*self.order, *self.merge}:
            raise ValueError(f"{min(both)!r} cannot have `bins` and also `order` or `merge`")
        for rule in self.require_switches:
            if any(ban.covers(rule.input, rule.by) for ban in self.forbid_switches):
                raise ValueError(f"the switch of {rule.input!r} is both required and forbidden")
            if rule.by in self.missing_never_helps:
                raise ValueError(f"{rule.by!r} is in `missing_never_helps`, so it cannot switch")
        for edit in self.edits:
            if edit.input in self.missing_never_helps and MISSING in map(str.lower, edit.values):
                raise ValueError(
                    f"`missing_never_helps` would undo the edit of a missing {edit.input!r}"
                )
        if self.max_inputs and len(self.needed) > self.max_inputs:
            raise ValueError("`edits` and `require_switches` name more than `max_inputs` inputs")
        return self

    @property
    def needed(self) -> set[str]:
        """The columns that must be in the model."""
        switched = (name for rule in self.require_switches for name in (rule.input, rule.by))
        return {*switched, *(edit.input for edit in self.edits)}

    def forms(self) -> dict[str, str]:
        """Return each form that cannot obey these controls, with the key that rules it out."""
        keys = [k for k in ("edits", "forbid_switches", "require_switches") if getattr(self, k)]
        barred = {"scorecard": "require_switches"} if self.require_switches else {}
        return barred | ({"attention": keys[0]} if keys else {})

    def conflict(
        self, form: str, max_switches: int, can_print: bool, standard: bool, has_classes: bool
    ) -> str:
        """Say why a model with these settings cannot be fitted under the controls, if it cannot."""
        keys = ("order", "bins", "missing_never_helps", "max_inputs")
        if form in ("scorecard", "switches") and not can_print:
            return f"`form: {form}` needs TabSRALinear with the learned encoding"
        if key := self.forms().get(form := form if can_print else "attention"):
            return f"`controls.{key}` cannot be obeyed in the {form} form"
        if standard and (key := next((k for k in keys if getattr(self, k)), None)):
            return f"`controls.{key}` needs the learned encoding"
        if len(self.require_switches) > max_switches:
            return "`controls.require_switches` lists more than `max_switches`"
        return "`controls.event_rate` needs an event" * bool(self.event_rate and not has_classes)

    def named_columns(self) -> Iterator[tuple[str, str]]:
        """Yield each column that is named, after the key that names it."""
        for key in ("order", "merge", "bins", "missing_never_helps"):
            yield from ((key, name) for name in getattr(self, key))
        yield from (("edits", edit.input) for edit in self.edits)
        for key in ("require_switches", "forbid_switches"):
            yield from ((key, n) for rule in getattr(self, key) for n in (rule.input, rule.by) if n)

    def named_values(self, name: str) -> list[str]:
        """Return the values of a column that any control names."""
        merged = (label for group in self.merge.get(name, []) for label in group)
        edits = [edit for edit in self.edits if edit.input == name]
        rules = [*edits, *(rule for rule in self.require_switches if rule.by == name)]
        named = [*(v for rule in rules for v in rule.values), *(e.like for e in edits if e.like)]
        return list(dict.fromkeys([*self.order.get(name, []), *merged, *named]))

    def in_units(self, factor: float) -> Self:
        """Return the controls with each edit on the scale of the totals."""
        return self.model_copy(update={"edits": [edit.in_units(factor) for edit in self.edits]})

    def only(self, columns: set[str]) -> Self:
        """Return the controls that name no other columns than these."""

        def stays(item: Any) -> bool:
            names = {item} if isinstance(item, str) else {item.input, getattr(item, "by", None)}
            return names - {None} <= columns

        kept: dict[str, Any] = {}
        for key, value in self:
            if isinstance(value, dict | list):
                items = list(filter(stays, value))
                kept[key] = {n: value[n] for n in items} if isinstance(value, dict) else items
        return self.model_copy(update=kept)
