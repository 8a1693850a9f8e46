"""What does the cut-off approve, and what does that cost?"""

from collections.abc import Iterator

import numpy as np

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.core.checks import Check, judge
from tabsra.core.formatting import count, percent
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import Rate, estimate, mean, p_above
from tabsra.data import is_quantity
from tabsra.scoring.cutoff import Cutoff
from tabsra.scoring.protocols import Scores


class OperatingPoint(Record):
    """What one cut-off does on the test rows. A cost of 1 is that of declining a good case."""

    chosen: bool
    score: float
    approved: Estimate
    adverse_among_approved: Estimate | None
    good_declined: float
    adverse_declined: float
    cost_per_100: Estimate


class CutoffAudit(AuditResult):
    """The chosen cut-off beside others, and the cost of using no model."""

    counts: dict[str, int]
    outcomes: list[OperatingPoint]
    #: How many times a bad case counts in the costs, to stand for a long-run event rate.
    bad_case_weight: float
    approve_all_cost: float
    decline_all_cost: float


def audit(subject: Subject[Scores]) -> CutoffAudit | None:
    """Count the four kinds of decision, and price them at the cut-off's cost ratio."""
    if subject.cutoff is None:
        return None
    bad_case_weight = np.exp(subject.project.sign * subject.shift)
    ratio, risk = subject.cutoff.cost_ratio * bad_case_weight, subject.project.sign * subject.totals
    bad, declined = subject.project.adverse(subject.rows.y) == 1, subject.declined

    def cost(declines: np.ndarray) -> np.ndarray:
        return 100 * mean(ratio * (bad & ~declines) + (~bad & declines), subject.weights)

    def outcome(at: float, chosen: bool) -> OperatingPoint:
        passed = risk <= at
        return OperatingPoint(
            chosen=chosen,
            score=subject.objective.inverse_link(subject.project.sign * at),
            approved=Rate.of(passed, subject.rows).estimate(),
            adverse_among_approved=subject.bad_rate(passed),
            good_declined=subject.rows.mean(~passed, ~bad),
            adverse_declined=subject.rows.mean(~passed, bad),
            cost_per_100=estimate(cost(~passed), least=0),
        )

    outcomes = [outcome(subject.cutoff.risk + shift, not shift) for shift in (-1, -0.5, 0, 0.5, 1)]
    approve_all, decline_all = cost(np.zeros_like(bad)), cost(np.ones_like(bad))
    blanket = min(approve_all, decline_all, key=lambda draws: draws[0])
    return CutoffAudit(
        checks=[
            *subject.if_enough_outcomes(_cost_check(cost(declined), blanket, subject)),
            _approval_check(subject, subject.cutoff),
            *_blank_cases(subject),
        ],
        counts={
            f"{decision}_{kind}": int((made & was).sum())
            for decision, made in (("approved", ~declined), ("declined", declined))
            for kind, was in (("good", ~bad), ("adverse", bad))
        },
        outcomes=outcomes,
        bad_case_weight=bad_case_weight,
        approve_all_cost=approve_all[0],
        decline_all_cost=decline_all[0],
    )


def _cost_check(own: np.ndarray, blanket: np.ndarray, subject: Subject[Scores]) -> Check:
    excess, is_stated = own[0] / blanket[0] - 1, subject.project.cutoff.cost_ratio is not None
    more = "more" if excess > 0 else "less"
    doubt = "" if is_stated else " No real costs were given, so this is a weak test."
    return judge(
        "cutoff.cost",
        "Cost of the cut-off",
        "Cost over the blanket rule’s, less 1",
        value=excess,
        at_most=subject.policy.max_excess_cost,
        n=len(subject.rows),
        p_value=p_above(own - blanket),
        concern="The cut-off does worse than using no model.",
        fact=f"Its wrong decisions cost {percent(abs(excess), 0)} {more} than those of the better "
        f"blanket rule: approve all, or decline all.{doubt}",
        action="Review `cutoff` in the project file, and the calibration.",
    )


def _approval_check(subject: Subject[Scores], cutoff: Cutoff) -> Check:
    rate, planned = Rate.of(~subject.declined, subject.rows), cutoff.training_approval_rate
    now, n = rate.value, len(subject.rows)
    return judge(
        "cutoff.approval_rate",
        "Approval rate",
        "Change in the share approved",
        value=abs(now - planned),
        at_most=subject.policy.max_approval_shift,
        n=n,
        p_value=rate.p_differs(Rate(planned, rate.n * len(subject.data.train) / n)),
        worst="warn",
        concern="The approval rate has moved since training.",
        fact=f"The cut-off approves {percent(now)} of test cases and {percent(planned)} of "
        "training cases.",
        action="Plan for the rate on the test cases, or move `cutoff`.",
    )


def _blank_cases(subject: Subject[Scores]) -> Iterator[Check]:
    """Warn of cases about which nothing is known, such as those without a bureau record."""
    blank = np.ones(len(subject.rows), dtype=bool)
    for name, values in subject.rows.X.items():
        column = subject.data.schema[name]
        blank &= ~is_quantity(values, column.bins.special) if column.is_number else values.isna()
    if (n := int(blank.sum())) >= MIN_REPORTED:
        yield Check(
            id="cutoff.blank_cases",
            title="Cases without any usable input",
            measure="Share of test cases",
            status="warn",
            value=blank.mean(),
            n=n,
            message=f"In {count(n, 'test case')} ({percent(blank.mean())}) every input is missing "
            f"or a special code. The model declines {percent(subject.declined[blank].mean(), 0)} "
            "of them, on those codes and missing values alone.",
            action="Decide such cases by a rule of their own, and give the lack of a record as "
            "the reason.",
        )
