"""The swap set: the cases that one model approves and another declines.

An approval is 1 or 0 or, where a tie is split, the share of the case that is approved.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabsra.assessment.audits.subject import Scored
from tabsra.config import Project
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import Rate, estimate, mean
from tabsra.data import Rows, Schema
from tabsra.data.protected import large_groups, protected_groups
from tabsra.data.schema import code_name
from tabsra.scoring.protocols import Scores

_TRAITS = 5
#: Standard errors by which the two sets must differ in a trait, allowing for the many that are
#: tried.
_CLEARLY = 3.5


class GroupChange(Record):
    """A protected group's approval rate under both models, on the same rows."""

    column: str
    name: str
    n: int
    old: float
    new: float
    change: Estimate


class Cases(Record):
    """One of the four cells. Its size is weighted, and its bad rate needs outcomes."""

    n: float
    share: float
    bad: float | None
    bad_rate: Estimate | None


class Trait(Record):
    """A bin of one input, and its share of the newly approved and of the newly declined."""

    input: str
    value: str
    newly_approved: float
    newly_declined: float


class SwapSet(Record):
    """Both models' decisions, where both approve the same share."""

    approved: float
    #: The cases that the old model ties at that edge, and the share of each that it approves.
    tied: int
    tied_approved: float
    both_approve: Cases
    newly_approved: Cases
    newly_declined: Cases
    both_decline: Cases
    #: The bad rate of all that each model approves.
    old_bad_rate: float | None
    new_bad_rate: float | None
    #: The bad cases among the newly declined, less those among the newly approved.
    events_avoided: Estimate | None
    groups: list[GroupChange]
    traits: list[Trait]


def swap_set(scored: Scored[Scores], was: np.ndarray, known: Rows, schema: Schema) -> SwapSet:
    """Cross the model's decisions with the old approvals. The groups are those of `known`."""
    rows, now, project = scored.rows, 1.0 - scored.declined, scored.project
    bad, is_tied = project.adverse(rows.y), (was > 0) & (was < 1)
    ins, outs = now * (1 - was), (1 - now) * was
    cells = now * was, ins, outs, (1 - now) * (1 - was)
    both, came, left, neither = (_cases(cell, bad, rows) for cell in cells)
    avoided = None
    if came.bad_rate and left.bad_rate:
        of_ins, of_outs = (mean(bad, scored.weights * cell) for cell in (ins, outs))
        avoided = estimate(came.n * (of_outs - of_ins))
    old, new = (_cases(approved, bad, rows).bad_rate for approved in (was, now))
    return SwapSet(
        approved=rows.mean(now),
        tied=is_tied.sum(),
        tied_approved=was[is_tied].max(initial=0),
        both_approve=both,
        newly_approved=came,
        newly_declined=left,
        both_decline=neither,
        old_bad_rate=old and old.value,
        new_bad_rate=new and new.value,
        events_avoided=avoided,
        groups=list(group_changes(was, now, rows, scored.weights, known, project)),
        traits=_traits(ins, outs, rows, schema) if min(came.n, left.n) >= MIN_REPORTED else [],
    )


def group_changes(
    was: np.ndarray, now: np.ndarray, rows: Rows, weights: np.ndarray, known: Rows, project: Project
) -> Iterator[GroupChange]:
    """Give the approval rates of each protected group that is large enough."""
    for column, values in rows.protected.items():
        groups = protected_groups(values, known, project)
        for name, inside in large_groups(groups, rows, project).items():
            old, new = (rows.mean(approved, inside) for approved in (was, now))
            change = estimate(mean(1.0 * now[inside] - was[inside], weights[:, inside]), -1, 1)
            yield GroupChange(
                column=column, name=name, n=inside.sum(), old=old, new=new, change=change
            )


def _cases(part: np.ndarray, bad: np.ndarray, rows: Rows) -> Cases:
    share, rate = rows.mean(part), None
    if part.sum() >= MIN_REPORTED and not np.isnan(bad).any():
        rate = Rate.of(bad, replace(rows, weight=rows.weight * part), part > 0).estimate()
    n = share * len(rows)
    return Cases(n=n, share=share, bad=rate and rate.value * n, bad_rate=rate)


def _traits(ins: np.ndarray, outs: np.ndarray, rows: Rows, schema: Schema) -> list[Trait]:
    """Find the inputs in which the two sets differ most, each by its most telling bin."""
    found, n = [], min(ins.sum(), outs.sum(), rows.count_units(ins + outs > 0) / 2)
    for name, column in schema.items():
        meanings = {code_name(code): text for code, text in column.meanings.items()}
        codes, names = (
            column.bins.codes(rows.X[name]),
            [meanings.get(n, n) for n in column.bins.names],
        )
        a, b = (np.bincount(codes, rows.weight * part, len(names)) for part in (ins, outs))
        a, b = a / a.sum(), b / b.sum()
        is_clear = abs(a - b) > _CLEARLY * np.sqrt((a + b) * (1 - (a + b) / 2) / n)
        if (gaps := abs(a - b) * (is_clear & (np.maximum(a, b) * n >= MIN_REPORTED))).any():
            i = gaps.argmax()
            found.append(
                Trait(input=name, value=names[i], newly_approved=a[i], newly_declined=b[i])
            )
    return sorted(found, key=lambda t: -abs(t.newly_approved - t.newly_declined))[:_TRAITS]
