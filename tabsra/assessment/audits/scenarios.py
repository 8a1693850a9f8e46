"""What do the project's own stress scenarios do to approvals and to expected events?"""

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Project
from tabsra.config.scenarios import Shock
from tabsra.core.checks import Check, note
from tabsra.core.errors import InputError
from tabsra.core.formatting import exact, listing, percent
from tabsra.core.records import Record
from tabsra.data import Column, is_quantity
from tabsra.data.declared import value_of
from tabsra.scoring.protocols import Predicts
from tabsra.scoring.scorer import APPROVE, REFER
from tabsra.scoring.what_if import with_column


class Outlook(Record):
    """The test cases, scored as they are or under one scenario. All figures are expectations."""

    name: str
    changes: list[str]
    mean_score: float
    #: The share that is approved, and the events that are expected among those cases.
    approved: float | None = None
    events_if_decided_anew: float | None = None
    referred: float | None = None
    #: The events that are expected among the cases that are approved as they are.
    events_among_approved: float | None = None


class Scenarios(AuditResult):
    """The test cases as they are, and then under each scenario."""

    rows: int
    outlooks: list[Outlook]


def applies(project: Project) -> bool:
    """Only where the project has some."""
    return bool(project.scenarios)


def audit(subject: Subject[Predicts]) -> Scenarios:
    """Change every test case's inputs as each scenario says, and score it again."""
    project, rows, scorer = subject.project, subject.rows, subject.scorer
    book, outlooks = np.asarray(scorer.decisions(rows.X, subject.totals) == APPROVE), []
    for name, shocks in [("As they are", {}), *project.scenarios.items()]:
        X = rows.X
        for column, shock in shocks.items():
            X = with_column(X, column, _shocked(X[column], shock, subject.data.schema[column]))
        if np.isnan(totals := subject.model.total(X)).any():
            raise InputError(f"The model gives no score for some cases in the scenario {name!r}.")
        scores, figures = subject.objective.inverse_link(totals), {}
        if scorer.cutoff:
            decisions, events = scorer.decisions(X, totals), scores * len(rows)
            approved = np.asarray(decisions == APPROVE)
            figures = {
                "approved": rows.mean(approved),
                "referred": rows.mean(np.asarray(decisions == REFER)),
                "events_if_decided_anew": rows.mean(events * approved),
                "events_among_approved": rows.mean(events * book),
            }
        changes = [_text(project.label(column), shock) for column, shock in shocks.items()]
        outlooks.append(
            Outlook(name=name, changes=changes, mean_score=rows.mean(scores), **figures)
        )
    return Scenarios(checks=[_summary(outlooks, subject)], rows=len(rows), outlooks=outlooks)


def _shocked(values: pd.Series, shock: Shock, column: Column) -> pd.Series:
    """Set every cell, or else move the numbers. Missing values and special codes do not move."""
    if shock.set is not None:
        value = value_of(shock.set, str(values.name), column)
        return pd.Series(value, values.index, float if column.is_number else "category")
    moved = values + shock.add if shock.times is None else values * shock.times
    return moved.where(is_quantity(values, column.bins.special), values)


def _text(label: str, shock: Shock) -> str:
    if shock.set is not None:
        return f"{label} is {shock.set}"
    by = shock.add or 0 if shock.times is None else 100 * (shock.times - 1)
    return f"{label} {'down' if by < 0 else 'up'} {exact(abs(by))}{'%' * (shock.times is not None)}"


def _summary(outlooks: list[Outlook], subject: Subject[Predicts]) -> Check:
    project, write, (now, *others) = subject.project, subject.objective.write, outlooks
    worst = max(others, key=lambda outlook: project.sign * outlook.mean_score)
    which = (
        f"the most adverse scenario, “{worst.name}”"
        if others[1:]
        else f"the scenario “{worst.name}”"
    )
    message = (
        f"Under {which}, the mean score goes from {write(now.mean_score)} to "
        f"{write(worst.mean_score)}"
    )
    if now.approved is not None and worst.approved is not None:
        message += f", and approvals from {percent(now.approved)} to {percent(worst.approved)}"
        message += (
            f", with {percent(worst.referred)} referred to a person" if worst.referred else ""
        )
    shocked = dict.fromkeys(name for shocks in project.scenarios.values() for name in shocks)
    if idle := [project.label(name) for name in shocked if name in subject.model.unused]:
        message += (
            f". The model does not use {listing(idle, last='or')}, so a change there has no effect"
        )
    return note("scenarios.worst", "The project’s scenarios", len(subject.rows), f"{message}.")
