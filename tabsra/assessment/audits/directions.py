"""Does the score move the expected way as an input rises? Part of the audit of explanations."""

from collections.abc import Iterator

import numpy as np

from tabsra.assessment.audits.subject import Subject
from tabsra.core.checks import Check, judge
from tabsra.core.formatting import percent
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import Rate
from tabsra.data import Column, Rows, is_quantity
from tabsra.scoring.protocols import Predicts
from tabsra.scoring.what_if import with_column

_SIGNS = {"increasing": 1, "decreasing": -1}
#: Standard errors by which the outcomes must trend one way, for that to be expected.
_CLEARLY = 3.0


class DirectionTest(Record):
    """How often raising an input moves the score against the way that is expected."""

    input: str
    declared: str
    enforced: bool
    #: No one declared it: the training rows and the challenger agree on it.
    from_data: bool
    against: Estimate
    n: int


def audit_directions(
    subject: Subject[Predicts], rows: Rows
) -> tuple[list[DirectionTest], list[Check]]:
    """Raise each input past a fifth of all cases, and see which way the score goes."""
    project, found = subject.project, []
    moves, others = (
        _Moves(subject.model, rows),
        subject.challenger and _Moves(subject.challenger, rows),
    )
    for name, column in subject.data.schema.items():
        declared = project.monotone.get(name) or project.about(name).expect
        plain = is_quantity(rows.X[name], column.bins.special) if column.grid else np.array([])
        if not plain.any():
            continue
        if way := declared or (others and _evident(name, plain, others, subject)):
            rate = Rate.of(moves.of(name, column, plain) == -_SIGNS[way], rows, plain)
            test = DirectionTest(
                input=name,
                declared=way,
                enforced=name in project.monotone and not project.model.is_external,
                from_data=not declared,
                against=rate.estimate(),
                n=plain.sum(),
            )
            found.append((test, rate))
    return [test for test, _ in found], list(_checks(found, subject))


class _Moves:
    """Per case, whether a model's total rises (1) or falls (-1) noticeably with an input."""

    def __init__(self, model: Predicts, rows: Rows) -> None:
        self.model, self.X, self.before = model, rows.X, model.total(rows.X)
        self.least = model.project.policy.min_direction_move * self.before.std()

    def of(self, name: str, column: Column, plain: np.ndarray) -> np.ndarray:
        x, grid = self.X[name].to_numpy(), np.array(column.grid)
        target = np.searchsorted(column.ranks, np.interp(x, grid, column.ranks) + 0.2)
        raised = np.where(plain, np.fmax(x, grid.take(target, mode="clip")), x)
        change = self.model.total(with_column(self.X, name, raised)) - self.before
        return np.asarray(np.sign(change) * (np.abs(change) > self.least))


def _evident(name: str, plain: np.ndarray, challenger: _Moves, subject: Subject[Predicts]) -> str:
    """Name the way in which the outcomes trend, if the challenger goes that way and no other."""
    column, train, policy = subject.data.schema[name], subject.data.train, subject.policy
    values = train.X[name]
    trend = train.trend(values.to_numpy(), train.y, is_quantity(values, column.bins.special))
    moves = np.sign(trend) * challenger.of(name, column, plain)[plain]
    is_one_way = (moves > 0).mean() > policy.max_reversed_direction and (
        moves < 0
    ).mean() < policy.max_wrong_direction
    return ("increasing" if trend > 0 else "decreasing") * bool(
        is_one_way and abs(trend) > _CLEARLY
    )


def _checks(found: list[tuple[DirectionTest, Rate]], subject: Subject[Predicts]) -> Iterator[Check]:
    policy, project = subject.policy, subject.project
    for from_data in (False, True):
        if not (rates := [pair for pair in found if pair[0].from_data == from_data]):
            continue
        worst, rate = max(rates, key=lambda pair: pair[1].value)
        is_reversed = rate.value > policy.max_reversed_direction
        limit = (
            policy.max_reversed_direction
            if is_reversed or from_data
            else policy.max_wrong_direction
        )
        way = "against the trend of the outcomes" if from_data else "the unexpected way"
        yield judge(
            "explanations.trends" if from_data else "explanations.directions",
            "Directions that the data shows" if from_data else "Expected directions",
            "Share of cases",
            value=rate.value,
            at_most=limit,
            worst="fail" if is_reversed else "warn",
            n=worst.n,
            p_value=rate.p_above(limit) * len(rates),
            concern="An input works against expectation.",
            fact=f"Raising {project.label(worst.input)} moves the score noticeably {way} in "
            f"{percent(rate.value)} of cases."
            if rate.value
            else f"In the cases tried, no input moves the score noticeably {way}.",
            action=project.remedy(
                f"List {worst.input} under `monotone` to enforce the direction, or revise `expect`."
            ),
        )
