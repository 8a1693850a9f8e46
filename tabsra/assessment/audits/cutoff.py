"""What does the cut-off approve, and what does that cost?"""

from collections.abc import Iterator

import numpy as np

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Policy
from tabsra.core.checks import Check, judge
from tabsra.core.formatting import count, percent
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import Rate, estimate, mean, p_above
from tabsra.data import Dataset, is_quantity
from tabsra.scoring.cutoff import Cutoff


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
    approve_all_cost: float
    decline_all_cost: float


def audit(model: Subject, data: Dataset, policy: Policy) -> CutoffAudit | None:
    """Count the four kinds of decision, and price them at the cut-off's cost ratio."""
    if model.cutoff is None:
        return None
    ratio, risk = model.cutoff.cost_ratio, model.predictor.sign * model.sums
    bad, declined = model.predictor.adverse(model.rows.y) == 1, model.declined

    def cost(declines: np.ndarray) -> np.ndarray:
        return 100 * mean(ratio * (bad & ~declines) + (~bad & declines), model.weights)

    def outcome(at: float, chosen: bool) -> OperatingPoint:
        weight, passed = model.rows.weight, risk <= at
        shown = passed.sum() >= MIN_REPORTED
        return OperatingPoint(
            chosen=chosen,
            score=model.predictor.to_score(model.predictor.sign * at),
            approved=Rate.of(passed, model.rows).estimate(),
            adverse_among_approved=Rate.of(bad, model.rows, passed).estimate() if shown else None,
            good_declined=np.average(~passed[~bad], weights=weight[~bad]),
            adverse_declined=np.average(~passed[bad], weights=weight[bad]),
            cost_per_100=estimate(cost(~passed), least=0),
        )

    outcomes = [outcome(model.cutoff.risk + shift, not shift) for shift in (-1, -0.5, 0, 0.5, 1)]
    approve_all, decline_all = cost(np.zeros_like(bad)), cost(np.ones_like(bad))
    blanket = min(approve_all, decline_all, key=lambda draws: draws[0])
    return CutoffAudit(
        checks=[
            *model.if_enough_outcomes(_cost_check(cost(declined), blanket, model, policy)),
            _approval_check(model, model.cutoff, policy),
            *_blank_cases(model, data),
        ],
        counts={
            f"{decision}_{kind}": int((made & was).sum())
            for decision, made in (("approved", ~declined), ("declined", declined))
            for kind, was in (("good", ~bad), ("adverse", bad))
        },
        outcomes=outcomes,
        approve_all_cost=approve_all[0],
        decline_all_cost=decline_all[0],
    )


def _cost_check(own: np.ndarray, blanket: np.ndarray, model: Subject, policy: Policy) -> Check:
    excess, is_stated = own[0] / blanket[0] - 1, model.data.project.cutoff.cost_ratio is not None
    return judge(
        "cutoff.cost",
        "Cost of the cut-off",
        value=excess,
        at_most=policy.max_excess_cost,
        n=len(model.rows),
        p_value=p_above(own - blanket),
        concern="The cut-off does worse than using no model.",
        fact=f"Its wrong decisions cost {percent(abs(excess), 0)} "
        f"{'more' if excess > 0 else 'less'} "
        "than those of the better blanket rule: approve all, or decline all."
        + " No real costs were given, so this is a weak test."
        * (not is_stated),
        action="Review `cutoff` in the project file, and the calibration.",
    )


def _approval_check(model: Subject, cutoff: Cutoff, policy: Policy) -> Check:
    rate, planned = Rate.of(~model.declined, model.rows), cutoff.training_approval_rate
    now, n = rate.value, len(model.rows)
    return judge(
        "cutoff.approval_rate",
        "Approval rate",
        value=abs(now - planned),
        at_most=policy.max_approval_shift,
        n=n,
        p_value=rate.p_differs(Rate(planned, rate.n * len(model.data.train) / n)),
        worst="warn",
        concern="The approval rate has moved since training.",
        fact=f"The cut-off approves {percent(now)} of test cases and {percent(planned)} of "
        "training cases.",
        action="Plan for the rate on the test cases, or move `cutoff`.",
    )


def _blank_cases(model: Subject, data: Dataset) -> Iterator[Check]:
    """Warn of cases about which nothing is known, such as those without a bureau record."""
    blank = np.ones(len(model.rows), dtype=bool)
    for name, values in model.rows.X.items():
        column = data.schema[name]
        blank &= ~is_quantity(values, column.bins.special) if column.is_number else values.isna()
    if (n := int(blank.sum())) >= MIN_REPORTED:
        yield Check(
            id="cutoff.blank_cases",
            title="Cases without any usable input",
            status="warn",
            value=blank.mean(),
            n=n,
            message=f"In {count(n, 'test case')} ({percent(blank.mean())}) every input is missing "
            f"or a special code. The model declines {percent(model.declined[blank].mean(), 0)} of "
            "them, on those codes and missing values alone.",
            action="Decide such cases by a rule of their own, and give the lack of a record as "
            "the reason.",
        )
