"""Fairness: gaps between protected groups, proxies among the inputs, and the age rule."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np

from tabsra.assessment.audits.disparities import Disparities, Gap, Group
from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Policy, Project
from tabsra.core.checks import Check, Status, judge, not_assessable
from tabsra.core.formatting import count, listing, number, percent
from tabsra.core.records import MIN_REPORTED, Record
from tabsra.core.statistics import cramers_v
from tabsra.data.protected import ELDERLY, holds_age, is_in_years, protected_groups
from tabsra.data.roles import is_birth
from tabsra.data.schema import quantities
from tabsra.scoring.protocols import Predicts, Scores, lacking
from tabsra.scoring.what_if import with_values

_PROXIES_SHOWN = 3
#: Per check: its title, and what is said if it does not pass, and if it does.
_WORDS = {
    "approval": (
        "Fairness: approval rates",
        "Approval rates differ by more than the limit, which is a rule of thumb and not law.",
        "No group that could be judged trails in approvals by more than the limit.",
    ),
    "errors": (
        "Fairness: errors",
        "Mistakes fall unevenly.",
        "No group that could be judged suffers more from mistakes than the limit allows.",
    ),
    "calibration": (
        "Fairness: overstated risk",
        "Risk is overstated for a group.",
        "No group that could be judged has its risk overstated by more than the limit.",
    ),
}
_JUSTIFY = "Have compliance review the gap, and record its justification or change the inputs."
_MAX_PROXY_ROWS = 20_000
_AGE_ROWS, _OLDER_AGES = 300, (ELDERLY, 65, 70, 75, 80)


class Proxy(Record):
    """How well one input tells a protected column's groups apart: 0 is not at all, 1 fully."""

    protected: str
    input: str
    strength: float
    p_value: float


class Fairness(AuditResult):
    """Per protected column: its groups, and the inputs that come nearest to being its proxies."""

    groups: dict[str, list[Group]] = {}
    proxies: list[Proxy] = []


def audit(subject: Subject[Scores]) -> Fairness:
    """Compare approval, errors and calibration between groups, and screen for proxies."""
    n, ages = len(subject.rows), list(age_checks(subject)) if subject.cutoff else []
    if not subject.project.protected:
        return Fairness(checks=[_untested(subject.project, n), *ages])
    columns = {name: Disparities(subject, name) for name in subject.rows.protected}
    proxies, compared = find_proxies(subject), list(columns.values())
    checks = [*_gap_checks(compared, n, subject), *_small_groups(compared, subject), *ages]
    if proxies:
        checks.append(_proxy_check(proxies, subject))
    strongest = [
        proxy
        for name in subject.project.protected
        for proxy in [p for p in proxies if p.protected == name][:_PROXIES_SHOWN]
    ]
    groups = {name: column.groups for name, column in columns.items()}
    return Fairness(checks=checks, groups=groups, proxies=strongest)


def _untested(project: Project, n: int) -> Check:
    id, title, why = "fairness.groups", "Fairness", "Equal treatment was not tested."
    if reason := project.no_protected_reason.strip():
        return not_assessable(id, title, n, f"{why} The project’s reason: {reason}").as_note()
    action = "List such columns, such as sex and age, under `protected`, or give a "
    why = f"{why} No protected column is declared."
    return not_assessable(id, title, n, why, f"{action}`no_protected_reason`.")


def _gap_checks(columns: list[Disparities], n: int, subject: Subject[Scores]) -> Iterator[Check]:
    """Judge each kind of disparity. An accurate model can have those in decisions, which warn."""
    decides = subject.cutoff is not None
    kinds: dict[str, tuple[Any, Status]] = {
        "approval": (Disparities.approval_gaps, "warn"),
        "errors": (Disparities.error_gaps, "warn" if decides else "fail"),
        "calibration": (Disparities.bias_gaps, "fail"),
    }
    for key, (find, worst) in kinds.items():
        if gaps := [gap for column in columns for gap in find(column)]:
            check = _worst_gap(key, gaps, n, worst, subject.policy)
            yield from subject.if_enough_outcomes(check) if key == "calibration" else [check]
        elif decides or key != "approval":
            why = "No two groups are large enough to compare."
            yield not_assessable(f"fairness.{key}", _WORDS[key][0], n, why)


def _worst_gap(key: str, gaps: list[Gap], n: int, gravest: Status, policy: Policy) -> Check:
    """Judge the material gap that is hardest to put down to chance, or else the widest real one."""
    title, concern, all_clear = _WORDS[key]
    material = sorted((gap for gap in gaps if gap.excess > 0), key=lambda gap: gap.p_value)
    real = [gap for gap in gaps if gap.p_value * len(gaps) < policy.significance]
    worst = material[0] if material else max(real or gaps, key=lambda gap: gap.excess)
    lead = "A smaller gap is real:" if real else "The widest gap could be chance:"
    others = dict.fromkeys(g.column for g in material if g in real and g.column != worst.column)
    limit: dict[str, Any] = {"at_least" if key == "approval" else "at_most": worst.limit}
    return judge(
        f"fairness.{key}",
        title,
        worst.measure,
        value=worst.value,
        n=n,
        p_value=worst.p_value * len(gaps),
        worst=gravest if worst in real else "warn",
        concern=concern,
        fact=f"{'By' if material else f'{all_clear} {lead} by'} {worst.column}, {worst.fact}"
        + f" There are gaps by {listing(others)} too." * bool(others),
        action=_JUSTIFY,
        **limit,
    )


def _small_groups(columns: list[Disparities], subject: Subject[Scores]) -> Iterator[Check]:
    """Name the groups that were not judged, unless that would point to a few people."""
    named, unnamed, share, total = [], 0, 0.0, 0
    for column in columns:
        small = {g.name: g.n for g in column.groups if g.name not in column.members}
        units = {group: subject.rows.count_units(column.of_row == group) for group in small}
        shown = {group: n for group, n in units.items() if n >= MIN_REPORTED}
        named += [f"{column.label} “{group}” ({n})" for group, n in shown.items()]
        unnamed, total = unnamed + len(small) - len(shown), total + sum(small.values())
        share = max(share, sum(small.values()) / len(column.of_row))
    if total:
        rest = [f"{count(unnamed, 'group')} of under {MIN_REPORTED} cases"] * bool(unnamed)
        why = f"There are too few independent test cases to judge {listing(named + rest, 4)}."
        action = "Collect more cases from them, or review those cases by hand."
        id, title = "fairness.small_groups", "Fairness: small groups"
        check = not_assessable(id, title, total, why, action)
        yield check if share > subject.policy.max_untested_share else check.as_note()


def _proxy_check(proxies: list[Proxy], subject: Subject[Scores]) -> Check:
    top, label, limit = proxies[0], subject.project.label, subject.policy.max_proxy_strength
    strong = dict.fromkeys(proxy.input for proxy in proxies if proxy.strength > limit)
    return judge(
        "fairness.proxies",
        "Fairness: proxies for protected columns",
        "Cramér’s V of the closest link",
        value=top.strength,
        at_most=limit,
        n=len(subject.data.train),
        p_value=top.p_value * len(proxies),
        concern=f"{listing(map(label, strong))} may be a proxy for a protected column.",
        fact=f"The closest link is that of {label(top.input)} to {label(top.protected)}: "
        f"{top.strength:.2f} on a scale from 0 to 1.",
        action=f"Add {listing(strong)} to `drop`, or record why it is needed.",
    )


def fairness_conclusion(checks: Iterable[Check], policy: Policy) -> str:
    """Sum up the comparisons of groups if all have passed. Otherwise their findings speak."""
    compared = [check for check in checks if check.id.removeprefix("fairness.") in _WORDS]
    if not compared or any(check.status != "pass" for check in compared):
        return ""
    if any(check.p_value is not None and check.p_value < policy.significance for check in compared):
        return "the groups that are large enough to judge do differ, but within the policy’s limits"
    return "among the groups that are large enough to judge, no gap is past the policy’s limits"


def find_proxies(subject: Subject[Scores]) -> list[Proxy]:
    """Measure each input against each protected column on training rows, strongest first."""
    rows = subject.data.train.one_per_unit().sample(_MAX_PROXY_ROWS)
    inputs = {
        name: column.bins.codes(rows.X[name])
        for name, column in subject.data.schema.items()
        if name not in subject.project.protected
    }
    proxies = []
    for protected, values in rows.protected.items():
        groups = protected_groups(values, subject.data.train, subject.project).codes
        for name, codes in inputs.items():
            v, p_value = cramers_v(groups, codes)
            proxies.append(Proxy(protected=protected, input=name, strength=v, p_value=p_value))
    return sorted(proxies, key=lambda proxy: -proxy.strength)


def age_checks(subject: Subject[Scores]) -> Iterator[Check]:
    """Score the same cases at younger and at older ages, for each input that is an age.

    Regulation B (12 CFR 1002.6(b)(2) and 1002.2(v)) lets a model use age, if the elderly are
    treated no less favourably than the most favoured younger applicants.
    """
    project = subject.project
    names = [n for n in subject.data.schema if holds_age(n, project) or is_birth(n)]
    for position, name in enumerate(names):
        id, title = f"fairness.age{position or ''}", "Fairness: age 62 and over"
        check = lacking(Predicts, id, title)
        if isinstance(subject.model, Predicts):
            check = _age_check(id, title, name, cast(Subject[Predicts], subject))
        applies = "us" in project.jurisdictions or not project.jurisdictions
        yield check if applies or check.status == "pass" else check.as_note()


def _age_check(id: str, title: str, name: str, subject: Subject[Predicts]) -> Check:
    column, label = subject.data.schema[name], subject.project.label(name)
    younger, rows = [age for age in column.grid if age < ELDERLY], subject.rows.sample(_AGE_ROWS)
    if not younger or not is_in_years(quantities(subject.data.train.X[name], column.bins.special)):
        why = f"{label} is an input, but no age in years that reaches below 62"
        action = "Give the age in years, or compare the oldest cases by hand."
        return not_assessable(id, title, 0, f"{why}, so it was not tested.", action)
    older = sorted({*_OLDER_AGES, *column.grid} - {*younger})
    risks = subject.model.risk(with_values(rows.X, name, [*younger, *older]))
    young, old = np.split(risks.reshape(-1, len(rows)), [len(younger)])
    # One case's gain makes up for no other's loss.
    penalties = (old - young.min(axis=0)).clip(0)
    means = np.average(penalties, 1, rows.weight)
    harmed = rows.mean(penalties[means.argmax()] > subject.policy.max_age_penalty)
    return judge(
        id,
        title,
        "Log-odds against the most favoured younger age",
        value=means.max(),
        at_most=subject.policy.max_age_penalty,
        n=len(rows),
        concern="Being 62 or over counts against cases, which US Regulation B does not allow.",
        fact=f"With {label} set to {number(older[means.argmax()])}, cases lose {means.max():.2f} "
        f"log-odds on average against their most favoured younger age, and {percent(harmed, 0)} of "
        f"them lose more than {subject.policy.max_age_penalty:g}. No age from 62 on fares worse.",
        action=f"Keep {name} out of the model, or list it under `monotone` so that risk never "
        "rises with age. Outside the US, name the project’s `jurisdictions`.",
    )
