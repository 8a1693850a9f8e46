"""What did the modeller lay down, and what does each control cost?"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.assessment.comparison import Difference, difference
from tabsra.config import Project
from tabsra.config.controls import Edit, Selection
from tabsra.core.checks import Check, judge, note
from tabsra.core.errors import InputError
from tabsra.core.formatting import count, exact, listing, number_range, percent
from tabsra.core.records import Record
from tabsra.core.statistics import p_above
from tabsra.data.declared import outside_order, unmatched
from tabsra.data.reader import fold
from tabsra.scoring.cutoff import choose_cutoff
from tabsra.scoring.protocols import Refits

#: Beyond so many controls, those under one key are left out together.
_MAX_REFITS = 12
_TOP_LEVEL = ("monotone", "fairness_penalty")


class ControlCost(Record):
    """One or several controls, beside a model that was fitted without them."""

    key: str
    texts: list[str]
    #: The primary metric without them, less that with them. None if that model cannot be fitted.
    cost: Difference | None
    decisions_changed: float | None


class ControlsAudit(AuditResult):
    """Every control, with its cost on the test rows."""

    costs: list[ControlCost]
    #: The training rows of each refit.
    rows: int


@dataclass(frozen=True)
class _Control:
    key: str
    #: Its column, or its position in a list; None where the key holds one control.
    item: str | int | None
    text: str


def applies(project: Project) -> bool:
    """A project file lays nothing down for a model from elsewhere."""
    return not project.model.is_external


def audit(subject: Subject[Refits]) -> ControlsAudit | None:
    """Fit the same form without each control in turn. The test rows only report the cost."""
    project, controls = subject.project, list(_controls(subject))
    if not controls:
        return None
    is_many = len(controls) > _MAX_REFITS
    sets = [
        list(g)
        for _, g in groupby(controls, lambda c: c.key if is_many or c.key == "monotone" else c)
    ]
    rows, seed = subject.data.train.sample(subject.objective.audit_rows), project.model.seed
    model = (
        subject.model if len(rows) == len(subject.data.train) else subject.model.refit(rows, seed)
    )

    def outcome(model: Refits) -> tuple[np.ndarray, np.ndarray | None]:
        cutoff = choose_cutoff(model, rows)
        declines = cutoff.declines(model.risk(subject.rows.X)) if cutoff else None
        return subject.metric(model.score(subject.rows.X)), declines

    (own, declined), costs, gaps = outcome(model), [], []
    for some in sets:
        cost, changed = None, None
        try:
            other, other_declined = outcome(model.refit(rows, seed, _without(project, some)))
            gaps.append((other - own, some))
            cost = difference(other - own)
            changed = None if declined is None else subject.rows.mean(declined != other_declined)
        except InputError:  # another control depends on it
            pass
        costs.append(
            ControlCost(
                key=some[0].key, texts=[c.text for c in some], cost=cost, decisions_changed=changed
            )
        )
    checks = subject.if_enough_outcomes(_cost_check(gaps, own[0], subject)) if gaps else []
    return ControlsAudit(checks=[*checks, *_remarks(subject)], costs=costs, rows=len(rows))


def _controls(subject: Subject[Refits]) -> Iterator[_Control]:
    project, controls, label = subject.project, subject.project.controls, subject.project.label
    for name, trend in project.monotone.items():
        if name in subject.data.schema:
            way = "falls" if trend == "increasing" else "rises"
            yield _Control("monotone", name, f"The score never {way} as {label(name)} rises.")
    if p := project.fairness_penalty:
        text = (
            f"In training, good cases of “{p.group}” and bad ones of “{p.against}” "
            f"({label(p.column)}) count {exact(p.strength)} times as much."
        )
        yield _Control("fairness_penalty", None, text)
    for name, order in controls.order.items():
        text = f"{label(name)} is in the order {_quoted(order, 'and')}."
        if outside := outside_order(project, name, subject.data.schema[name]):
            text += f" No direction binds {_quoted(outside, 'or')}."
        yield _Control("order", name, text)
    for name, groups in controls.merge.items():
        merged = "; so do ".join(
            _quoted(g, "and") + " count as one" * (g is groups[0]) for g in groups
        )
        yield _Control("merge", name, f"In {label(name)}, {merged}.")
    for name, edges in controls.bins.items():
        at = "; ".join(map(exact, edges))
        yield _Control("bins", name, f"{label(name)} counts in bins, which change at {at}.")
    for i, name in enumerate(controls.missing_never_helps):
        text = f"A missing {label(name)} scores no better than its worst answer."
        yield _Control("missing_never_helps", i, text)
    for i, edit in enumerate(controls.edits):
        yield _Control("edits", i, _edit_text(edit, project))
    if controls.max_inputs:
        yield _Control(
            "max_inputs", None, f"At most {count(controls.max_inputs, 'input')} may be used."
        )
    for i, rule in enumerate(controls.require_switches):
        when = (
            f"where {label(rule.by)} is {_selected(rule)}"
            if rule.is_range or rule.values
            else f"by {label(rule.by)}"
        )
        yield _Control("require_switches", i, f"{label(rule.input)} must be switched {when}.")
    for i, ban in enumerate(controls.forbid_switches):
        what = f"{label(ban.input)} may not" if ban.input else "No input may"
        yield _Control(
            "forbid_switches", i, f"{what} be switched{f' by {label(ban.by)}' if ban.by else ''}."
        )
    if controls.event_rate:
        text = (
            "The training rows’ scores average the long-run event rate of "
            f"{exact(100 * controls.event_rate)}%."
        )
        yield _Control("event_rate", None, text)


def _quoted(values: list[str], last: str) -> str:
    return listing((f"“{value}”" for value in values), len(values), last)


def _selected(selection: Selection) -> str:
    return (
        number_range(selection.at_least, selection.below)
        if selection.is_range
        else _quoted(selection.values, "or")
    )


def _edit_text(edit: Edit, project: Project) -> str:
    unit = " points" if edit.in_points else project.objective.suffix
    groups = (set(map(fold, group)) for group in project.controls.merge.get(edit.input, []))
    is_merged = any(group & set(map(fold, edit.values)) for group in groups)
    selected = _selected(edit) + ", or a category that is merged with that" * is_merged
    if edit.like is not None:
        change = f"counts as “{edit.like}” does"
    elif edit.multiplier:
        change = f"has the multiplier {exact(edit.multiplier)}"
    elif edit.times:
        change = f"has {exact(edit.times)} times the multiplier that was fitted"
    elif edit.set is not None:
        change = f"adds {exact(edit.set)}{unit}"
    else:
        change = (
            f"adds {exact(abs(edit.add or 0))}{unit} {'less' if (edit.add or 0) < 0 else 'more'} "
            "than was fitted"
        )
    return f"Where {project.label(edit.input)} is {selected}, it {change}. Reason: {edit.reason}"


def _without(project: Project, some: list[_Control]) -> Project:
    """Take controls of one key out of the settings. Without an order, nothing is monotone in it."""
    key, items = some[0].key, {control.item for control in some}
    if key in _TOP_LEVEL:
        return project.model_copy(update={key: Project.model_fields[key].default})
    held, left = getattr(project.controls, key), dict[str, Any]()
    if isinstance(held, dict):
        left[key] = {name: value for name, value in held.items() if name not in items}
    else:
        left[key] = (
            [v for i, v in enumerate(held) if i not in items] if isinstance(held, list) else None
        )
    monotone = {
        n: trend for n, trend in project.monotone.items() if key != "order" or n not in items
    }
    return project.model_copy(
        update={"controls": project.controls.model_copy(update=left), "monotone": monotone}
    )


def _cost_check(
    gaps: list[tuple[np.ndarray, list[_Control]]], accuracy: float, subject: Subject[Refits]
) -> Check:
    (gap, some), metric = max(gaps, key=lambda found: found[0][0]), subject.objective.metric_name
    key = "controls." * (some[0].key not in _TOP_LEVEL) + some[0].key
    return judge(
        "controls.cost",
        "Cost of the modeller’s controls",
        f"{metric} lost to the costliest",
        value=gap[0],
        at_most=subject.project.accuracy_limit(subject.policy.max_baseline_gap, accuracy),
        n=len(subject.rows),
        p_value=p_above(gap) * len(gaps),
        worst="warn",
        concern="A control costs accuracy.",
        fact=f"The costliest is under `{key}`: without it, the {metric} on the test rows is "
        f"{gap[0]:.3f} higher."
        if gap[0] >= 0.001
        else f"Leaving one out never raises the {metric} on the test rows by as much as 0.001.",
        action="Confirm that what it guarantees is worth that.",
    )


def _remarks(subject: Subject[Refits]) -> Iterator[Check]:
    project, controls, train = subject.project, subject.project.controls, subject.data.train
    if controls.edits:
        edited = listing(map(project.label, dict.fromkeys(edit.input for edit in controls.edits)))
        message = (
            f"The modeller made {count(len(controls.edits), 'edit')} to what was fitted, for "
            f"{edited}."
        )
        yield note(
            "controls.edits",
            "Edited curves",
            len(train),
            message,
            "Review the reasons that are given for them.",
        )
    if controls.event_rate:
        was, risk = train.mean(train.y), project.sign * subject.model.shift
        yield judge(
            "controls.event_rate",
            "Long-run event rate",
            "Log-odds taken off every risk",
            value=-risk,
            at_most=subject.policy.max_intercept_error,
            n=len(train),
            worst="warn",
            concern="The scores claim much less risk than the training rows show.",
            fact=f"Every total is moved by {subject.model.shift:+.2f} log-odds, so that the "
            f"training rows’ scores average {percent(controls.event_rate)}, where {percent(was)} "
            "occurred.",
            action="Confirm the source of `controls.event_rate`.",
        ).model_copy(update={"note": -risk <= subject.policy.max_intercept_error})
    if faults := list(unmatched(project, subject.data.schema)):
        yield Check(
            id="controls.categories",
            title="Categories that the data lacks",
            status="warn",
            n=len(train),
            message=" ".join(faults[:4]) + f" And {len(faults) - 4} more." * (len(faults) > 4),
            action="Check their spelling under `controls`, and put a code such as 01 in quotes.",
        )
