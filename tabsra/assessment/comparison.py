"""The model beside its rivals, on the test rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field
from sklearn.metrics import roc_curve

from tabsra.assessment.experience import Experience
from tabsra.assessment.lift import LiftBand, double_lift, lorenz
from tabsra.config import Policy, Project
from tabsra.core.checks import Check, Status, UnadjustedChecks, judge, not_assessable
from tabsra.core.objectives import Objective
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import bootstrap_weights, estimate, gini, p_above, p_differs
from tabsra.data import Dataset, Rows

NO_INPUTS = "The table has no inputs beside the scores, so no other model could be fitted."
_IN_PRINT = 0.001
_NAMES = {
    "tabsra": "tabsra’s glass box",
    "lr": "plain {}",
    "lr_binned": "binned {}",
    "xgboost": "boosted trees (XGBoost)",
}
_VERBS = {"better": "more accurate than", "worse": "less accurate than"}


class Difference(Estimate):
    """The model's figure minus a baseline's, on the same rows."""

    p_value: float


class Evaluation(Record):
    """Accuracy on the test rows."""

    #: The model's key: `tabsra`, or `external` for one from elsewhere.
    own: str
    names: dict[str, str]
    headline: str
    metrics: dict[str, dict[str, Estimate]] = Field(exclude=True)  # at the top of the evidence
    differences: dict[str, dict[str, Difference]]
    #: Per baseline: the model is `better` or `worse` on the primary metric, or else `level`.
    standing: dict[str, str]
    has_enough_outcomes: bool
    #: Per model: the share of events caught at each 2% of non-events flagged.
    roc: dict[str, list[float]]
    #: For a count, a cost or a fraction: each model's `lorenz` curve, and the `double_lift`
    #: against the binned baseline.
    lorenz: dict[str, list[float]] = {}
    double_lift: list[LiftBand] = []
    #: The Gini of the outcomes themselves, which no model can pass.
    best_gini: float | None = None
    checks: UnadjustedChecks


def evaluate(
    scores: Mapping[str, np.ndarray],
    data: Dataset,
    dispersion: float = 0.0,
    ranks_only: bool = False,
) -> Evaluation:
    """Measure each model's test scores, and test the first against each other, in pairs."""
    rows, project, objective = data.test, data.project, data.project.objective
    weights, primary = bootstrap_weights(rows), objective.metric
    draws = {name: objective.metrics(rows.y, score, weights) for name, score in scores.items()}
    key, *rivals = scores
    own = draws[key] = of_ranks(draws[key]) if ranks_only else draws[key]
    names = {key: "this model"} | {name: _NAMES[name].format(objective.glm_name) for name in rivals}
    gaps = {name: {m: own[m] - draws[name][m] for m in own} for name in rivals}
    standing = standings({name: gap[primary] for name, gap in gaps.items()}, project.policy)
    if too_few := rows.too_few_outcomes(project):
        standing = dict.fromkeys(standing, "level")
    checks = [_accuracy_check(own[primary], data)] + [
        rival_check(
            f"performance.{name}",
            names[name],
            own[primary],
            draws[name][primary],
            standing[name],
            project,
            len(rows),
        )
        if name in rivals
        else not_assessable(
            f"performance.{name}",
            f"Comparison with {_NAMES[name].format(objective.glm_name)}",
            0,
            NO_INPUTS,
        )
        for name in ("lr", "lr_binned")
    ]
    metrics = {name: estimates(by_metric, objective) for name, by_metric in draws.items()}
    lift: dict[str, Any] = {}
    if objective.is_relative:
        seen = {name: Experience.of(rows, s, objective, dispersion) for name, s in scores.items()}
        for name, experience in seen.items():  # the bootstrap would miss losses that did not occur
            metrics[name]["balance"] = experience.ratio().estimate()
        lift["lorenz"] = {name: lorenz(rows, score) for name, score in scores.items()}
        lift["best_gini"] = gini(rows.y, rows.y, rows.weight[None])[0]
        lift["double_lift"] = double_lift(seen[key], scores["lr_binned"]) if rivals else []
    return Evaluation(
        **lift,
        own=key,
        names=names,
        headline=primary,
        metrics=metrics,
        differences={n: {m: difference(d) for m, d in gap.items()} for n, gap in gaps.items()},
        standing=standing,
        has_enough_outcomes=not too_few,
        roc={name: _roc(rows, score) for name, score in scores.items() if objective.classes},
        checks=[*rows.if_enough_outcomes(project, *checks), _perfection_check(own[primary], data)],
    )


def of_ranks(draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Keep the metrics that ask nothing of scores but their order."""
    return {name: values for name, values in draws.items() if name not in ("brier", "log_loss")}


def estimates(draws: Mapping[str, np.ndarray], objective: Objective) -> dict[str, Estimate]:
    """Summarise each metric's replicates."""
    return {name: estimate(values, *objective.bounds[name]) for name, values in draws.items()}


def difference(draws: np.ndarray) -> Difference:
    """Summarise paired replicates of a difference."""
    return Difference(**estimate(draws).model_dump(), p_value=p_differs(draws))


def standings(gaps: Mapping[str, np.ndarray], policy: Policy) -> dict[str, str]:
    """Claim a lead over one baseline only if it is wider than any that could be chance."""
    unclear = [
        name
        for name, gap in gaps.items()
        if p_differs(gap) > policy.significance or abs(gap[0]) < _IN_PRINT / 2
    ]
    doubt = max((gaps[name][0] + _IN_PRINT for name in unclear), default=0)
    return {
        name: "level"
        if name in unclear or 0 < gap[0] < doubt
        else ("better" if gap[0] > 0 else "worse")
        for name, gap in gaps.items()
    }


def _roc(rows: Rows, score: np.ndarray) -> list[float]:
    flagged, caught, _ = roc_curve(rows.y, score, sample_weight=rows.weight)
    return np.interp(np.linspace(0, 1, 51), flagged, caught).tolist()


def _accuracy_check(own: np.ndarray, data: Dataset) -> Check:
    """Test the primary metric. If it is not significantly above chance, a miss fails outright."""
    objective, policy = data.project.objective, data.project.policy
    least = getattr(policy, objective.metric_limit)
    is_guess = p_above(own, objective.chance) > policy.significance
    return judge(
        "performance.skill",
        "Accuracy",
        objective.metric_name,
        value=own[0],
        at_least=least,
        n=len(data.test),
        p_value=None if is_guess else p_above(-own, -least),
        concern="The model is not accurate enough.",
        fact=f"Its {objective.metric_name} on the test rows is {own[0]:.3f}; the policy asks for "
        f"{least:g} or more.{' It is not clearly better than guessing.' * is_guess}",
        action="Do not use the model. Look for more informative inputs, or more rows.",
    )


def _perfection_check(draws: np.ndarray, data: Dataset) -> Check:
    own, metric, policy = draws[0], data.project.objective.metric_name, data.project.policy
    return judge(
        "leak.score",
        "Plausible accuracy",
        metric,
        value=own,
        at_most=policy.leak_score,
        n=len(data.test),
        worst="warn" if data.test.count_rarer() < policy.min_leak_events else "fail",
        concern="Suspected leak: real outcomes are seldom so predictable.",
        fact=f"The {metric} on the test rows is {own:.3f}; above {policy.leak_score:g} a leak is "
        "suspected.",
        action="Check that the leading inputs are known before the outcome, and that no case is "
        "on both sides of the test. If so, raise `policy.leak_score`.",
    )


def rival_check(
    id: str, rival: str, own: np.ndarray, other: np.ndarray, standing: str, project: Project, n: int
) -> Check:
    """Hold the primary metric against that of a baseline, or of the incumbent."""
    objective, gap = project.objective, own - other
    limit = project.accuracy_limit(project.policy.max_baseline_gap, other[0])
    is_past = -gap[0] > limit
    status: Status = "pass" if standing != "worse" else "fail" if is_past else "warn"
    return Check(
        id=id,
        title=f"Comparison with {rival}",
        status="not_assessable" if is_past and status == "pass" else status,
        note=standing == "level",
        measure=f"{objective.metric_name} less the other’s",
        value=gap[0],
        threshold=-limit,
        bound="at least",
        n=n,
        message=f"The model is {_VERBS.get(standing, 'not clearly different from')} {rival} "
        f"({objective.metric_name} {own[0]:.3f} against {other[0]:.3f}).",
        action=f"Record why it is preferred, or use {rival}." * (standing == "worse"),
        p_value=p_above(-gap),
    )
