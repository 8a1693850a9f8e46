"""Inputs that are, or stand in for, a protected trait or a place. Part of the fairness audit."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from tabsra.assessment.audits.subject import Subject
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import listing, number, percent
from tabsra.core.records import Record
from tabsra.core.statistics import cramers_v
from tabsra.data.places import is_place
from tabsra.data.protected import ELDERLY, holds_age, is_in_years, protected_groups
from tabsra.data.roles import is_birth
from tabsra.data.schema import quantities
from tabsra.scoring.protocols import Predicts, Scores, lacking
from tabsra.scoring.what_if import with_values

_MAX_PROXY_ROWS = 20_000
_AGE_ROWS, _OLDER_AGES = 300, (ELDERLY, 65, 70, 75, 80)
_UNKNOWN = " It is not known whether the model reads that."


class Proxy(Record):
    """How well one input tells a protected column's groups apart: 0 is not at all, 1 fully."""

    protected: str
    input: str
    strength: float
    p_value: float


def input_checks(subject: Subject[Scores]) -> Iterator[Check]:
    """Name the protected columns that a model from elsewhere takes, and inputs that are places."""
    project, schema, n = (
        subject.project,
        subject.data.without_scores.schema,
        len(subject.data.train),
    )
    if taken := [c for c in project.protected if c in schema and c not in project.allow_protected]:
        yield judge(
            "fairness.inputs",
            "Fairness: protected columns as inputs",
            "Protected inputs",
            value=len(taken),
            at_most=0,
            n=n,
            fact=f"The model takes {listing(map(project.label, taken))}, which the project "
            "protects.",
            action="Do not use it, unless the law allows that. If it does, list them under "
            "`allow_protected`.",
        )
    is_known = isinstance(subject.model, Predicts)
    used = [name for name in schema if not (is_known and name in subject.model.unused)]
    if places := [name for name in used if is_place(name, project.label(name), schema[name])]:
        yield judge(
            "fairness.places",
            "Fairness: inputs that stand in for a place",
            "Such inputs",
            value=len(places),
            at_most=0,
            n=n,
            worst="warn",
            fact=f"{listing(map(project.label, places))} seem{'s' * (not places[1:])} to say "
            "where a case is. A place can stand in for race or origin, which the table may not "
            "record." + _UNKNOWN * (not is_known),
            action="Record why it is needed. Otherwise: "
            + project.remedy(f"Add {listing(places)} to `drop`."),
        )


def proxy_check(proxies: list[Proxy], subject: Subject[Scores]) -> Check:
    top, label, limit = proxies[0], subject.project.label, subject.policy.max_proxy_strength
    strong = dict.fromkeys(proxy.input for proxy in proxies if proxy.strength > limit)
    is_known = isinstance(subject.model, Predicts)
    return judge(
        "fairness.proxies",
        "Fairness: proxies for protected columns",
        "Cramér’s V of the closest link",
        value=top.strength,
        at_most=limit,
        n=len(subject.data.train),
        p_value=top.p_value * len(proxies),
        worst="fail" if is_known else "warn",
        concern=f"{listing(map(label, strong))} may be a proxy for a protected column.",
        fact=f"The closest link is that of {label(top.input)} to {label(top.protected)}: "
        f"{top.strength:.2f} on a scale from 0 to 1." + _UNKNOWN * (not is_known),
        action=subject.project.remedy(
            f"Add {listing(strong)} to `drop`, or record why it is needed."
        ),
    )


def find_proxies(subject: Subject[Scores]) -> list[Proxy]:
    """Measure each input against each protected column on training rows, strongest first."""
    rows = subject.data.train.one_per_unit().sample(_MAX_PROXY_ROWS)
    inputs = {
        name: column.bins.codes(rows.X[name])
        for name, column in subject.data.without_scores.schema.items()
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
        action=subject.project.remedy(
            f"Keep {name} out of the model, or list it under `monotone` so that risk never "
            "rises with age."
        )
        + " Outside the US, name the project’s `jurisdictions`."
        * (not subject.project.jurisdictions),
    )
