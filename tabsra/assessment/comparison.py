"""The model beside its rivals, on the test rows."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field
from sklearn.metrics import roc_curve

from tabsra.config import Policy
from tabsra.core.checks import Check, Status, UnadjustedChecks, judge
from tabsra.core.metrics import BOUNDS, all_metrics, skill_name
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import (
    bootstrap_weights,
    estimate,
    if_enough_outcomes,
    p_above,
    p_differs,
    too_few_outcomes,
)
from tabsra.data import Dataset, Rows

_IN_PRINT = 0.001
#: Fewer events than this can all be ranked first by luck.
_LUCKY = 5


class Difference(Estimate):
    """The model's figure minus a rival's, on the same rows."""

    p_value: float


class Evaluation(Record):
    """Accuracy on the test rows. The model's key is `tabsra`."""

    names: dict[str, str]
    headline: str
    metrics: dict[str, dict[str, Estimate]] = Field(exclude=True)  # at the top of the evidence
    differences: dict[str, dict[str, Difference]]
    #: Per rival: the model is `better` or `worse` on the headline measure, or else `level`.
    standing: dict[str, str]
    has_enough_outcomes: bool
    #: Per model: the share of events caught at each 2% of non-events flagged.
    roc: dict[str, list[float]]
    checks: UnadjustedChecks


def model_names(is_binary: bool) -> dict[str, str]:
    """Name each model as the card does."""
    regression = "logistic regression" if is_binary else "linear regression"
    return {
        "tabsra": "this model",
        "lr": f"plain {regression}",
        "lr_binned": f"binned {regression}",
        "xgboost": "boosted trees (XGBoost)",
    }


def evaluate(scores: Mapping[str, np.ndarray], data: Dataset, policy: Policy) -> Evaluation:
    """Measure each model's test scores, and test each difference on paired replicates."""
    rows, is_binary = data.test, data.project.is_binary
    weights, headline = bootstrap_weights(rows), "auc" if is_binary else "r2"
    draws = {name: all_metrics(rows.y, s, weights, is_binary) for name, s in scores.items()}
    own = draws["tabsra"]
    gaps = {name: {m: own[m] - d[m] for m in own} for name, d in draws.items() if name != "tabsra"}
    standing = _standings({name: gap[headline] for name, gap in gaps.items()}, policy)
    if too_few := too_few_outcomes(rows, data.project):
        standing = dict.fromkeys(standing, "level")
    accuracy = _skill_check(own[headline], len(rows), is_binary, policy)
    rival_checks = [
        _rival_check(name, own[headline], draws[name][headline], standing[name], data, policy)
        for name in ("lr", "lr_binned")
    ]
    return Evaluation(
        names={name: model_names(is_binary)[name] for name in scores},
        headline=headline,
        metrics={
            name: {m: estimate(d, *BOUNDS[m]) for m, d in by_metric.items()}
            for name, by_metric in draws.items()
        },
        differences={
            name: {m: difference(d) for m, d in gap.items()} for name, gap in gaps.items()
        },
        standing=standing,
        has_enough_outcomes=not too_few,
        roc={name: _roc(rows, score) for name, score in scores.items() if is_binary},
        checks=[
            *if_enough_outcomes([accuracy, *rival_checks], rows, data.project),
            _perfection_check(own[headline][0], data, policy),
        ],
    )


def difference(draws: np.ndarray) -> Difference:
    """Summarise paired replicates of a difference."""
    return Difference(**estimate(draws).model_dump(), p_value=p_differs(draws))


def _standings(gaps: Mapping[str, np.ndarray], policy: Policy) -> dict[str, str]:
    """Claim a lead over one rival only if it is wider than any that could be chance."""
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


def _skill_check(own: np.ndarray, n: int, is_binary: bool, policy: Policy) -> Check:
    """A model that has not shown any skill gets no benefit of the doubt."""
    least = policy.min_auc if is_binary else policy.min_r2
    is_guess = p_above(own, 0.5 * is_binary) > policy.significance
    return judge(
        "performance.skill",
        "Accuracy",
        value=own[0],
        at_least=least,
        n=n,
        p_value=None if is_guess else p_above(-own, -least),
        concern="The model is not accurate enough.",
        fact=f"Its {skill_name(is_binary)} on unseen rows is {own[0]:.3f}; the policy asks for "
        f"{least:g} or more.{' It is not clearly better than guessing.' * is_guess}",
        action="Do not use the model. Look for more informative inputs, or more rows.",
    )


def _perfection_check(skill: float, data: Dataset, policy: Policy) -> Check:
    y = data.test.one_per_unit().y
    could_be_luck = len(y) - np.unique(y, return_counts=True)[1].max() < _LUCKY
    return judge(
        "leak.score",
        "Plausible accuracy",
        value=skill,
        at_most=policy.leak_score,
        n=len(data.test),
        worst="warn" if could_be_luck else "fail",
        concern="Suspected leak: real outcomes are seldom so predictable.",
        fact=f"The {skill_name(data.project.is_binary)} on the test rows is {skill:.3f}; above "
        f"{policy.leak_score:g} a leak is suspected.",
        action="Check that the leading inputs are known before the outcome, and that no case is "
        "on both sides of the test. If so, raise `policy.leak_score`.",
    )


def _rival_check(
    name: str, own: np.ndarray, other: np.ndarray, standing: str, data: Dataset, policy: Policy
) -> Check:
    is_binary, gap = data.project.is_binary, own - other
    rival, is_past = model_names(is_binary)[name], -gap[0] > policy.max_baseline_gap
    status: Status = "pass" if standing != "worse" else "fail" if is_past else "warn"
    verb = {"better": "more accurate than", "worse": "less accurate than"}.get(
        standing, "not clearly different from"
    )
    return Check(
        id=f"performance.{name}",
        title=f"Comparison with {rival}",
        status="not_assessable" if is_past and status == "pass" else status,
        note=standing == "level",
        value=gap[0],
        threshold=-policy.max_baseline_gap,
        bound="at least",
        n=len(data.test),
        message=f"The model is {verb} {rival} ({skill_name(is_binary)} {own[0]:.3f} against "
        f"{other[0]:.3f}).",
        action="Record why it is preferred, or use the simpler model." * (standing == "worse"),
        p_value=p_above(-gap),
    )
