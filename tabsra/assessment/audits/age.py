"""Where age is an input: does being 62 or over count against a case?

Regulation B (12 CFR 1002.6(b)(2) and 1002.2(v)) lets a model use age, if the elderly are treated
no less favourably than the most favoured younger applicants.
"""

from collections.abc import Iterator

import numpy as np

from tabsra.assessment.audits.subject import Subject
from tabsra.config import Policy
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import number, percent
from tabsra.data import Dataset
from tabsra.data.bins import quantities
from tabsra.data.protected import ELDERLY, holds_age
from tabsra.data.roles import is_birth
from tabsra.model.adapter import with_values

_ROWS, _OLDER_AGES = 300, (ELDERLY, 65, 70, 75, 80)


def age_checks(model: Subject, data: Dataset, policy: Policy) -> Iterator[Check]:
    """Score the same cases at younger and at older ages, for each input that is an age."""
    project = data.project
    names = [n for n in data.schema if holds_age(n, project) or is_birth(n)]
    for position, name in enumerate(names):
        id, title = f"fairness.age{position or ''}", "Fairness: age 62 and over"
        check = _check(id, title, name, model, policy)
        applies = "us" in project.jurisdictions or not project.jurisdictions
        yield check if applies or check.status == "pass" else check.as_note()


def _check(id: str, title: str, name: str, model: Subject, policy: Policy) -> Check:
    column, label = model.data.schema[name], model.data.project.label(name)
    younger, rows = [age for age in column.grid if age < ELDERLY], model.rows.sample(_ROWS)
    if not younger or np.median(quantities(model.data.train.X[name], column.bins.special)) < 15:
        why = (
            f"{label} is an input, but no age in years that reaches below 62, so it was not tested."
        )
        return not_assessable(
            id, title, 0, why, "Give the age in years, or compare the oldest cases by hand."
        )
    older = sorted({*_OLDER_AGES, *column.grid} - {*younger})
    risks = model.predictor.risk(with_values(rows.X, name, [*younger, *older]))
    young, old = np.split(risks.reshape(-1, len(rows)), [len(younger)])
    # One case's gain makes up for no other's loss.
    penalties = (old - young.min(axis=0)).clip(0)
    means = np.average(penalties, 1, rows.weight)
    harmed = np.average(penalties[means.argmax()] > policy.max_age_penalty, weights=rows.weight)
    return judge(
        id,
        title,
        value=means.max(),
        at_most=policy.max_age_penalty,
        n=len(rows),
        concern="Being 62 or over counts against cases, which US Regulation B does not allow.",
        fact=f"With {label} set to {number(older[means.argmax()])}, cases lose {means.max():.2f} "
        f"points on average against their most favoured younger age, and {percent(harmed, 0)} of "
        f"them lose more than {policy.max_age_penalty:g}. No age from 62 on fares worse.",
        action=f"Keep {name} out of the model, or list it under `monotone` so that risk never "
        "rises with age. Outside the US, name the project’s `jurisdictions`.",
    )
