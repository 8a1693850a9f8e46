"""The model beside its rivals, on the test rows."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field
from sklearn.metrics import roc_curve

from tabsra.dataset import Dataset, Rows
from tabsra.evaluation.metrics import BOUNDS, all_metrics, skill_name
from tabsra.evaluation.uncertainty import bootstrap_weights, estimate, p_above, p_differs
from tabsra.project import Policy
from tabsra.records import Check, Estimate, Record, Status, Unsettled, judge


class Difference(Estimate):
    """The model's figure minus a rival's, on the same rows."""

    p_value: float


class Evaluation(Record):
    """Accuracy on the test rows. The model's key is `tabsra`."""

    names: dict[str, str]
    headline: str
    metrics: dict[str, dict[str, Estimate]] = Field(exclude=True)  # at the top of the evidence
    differences: dict[str, dict[str, Difference]]
    #: Per rival: is the model `better`, `worse` or `level` on the headline measure?
    standing: dict[str, str]
    #: Per model: the share of events caught at each 2% of non-events flagged.
    roc: dict[str, list[float]]
    checks: Unsettled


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
    standing = {name: _standing(gap[headline], policy) for name, gap in gaps.items()}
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
        roc={name: _roc(rows, score) for name, score in scores.items() if is_binary},
        checks=[_skill_check(own[headline], len(rows), is_binary, policy), *rival_checks],
    )


def difference(draws: np.ndarray) -> Difference:
    """Summarise paired replicates of a difference."""
    return Difference(**estimate(draws).model_dump(), p_value=p_differs(draws))


def _standing(gap: np.ndarray, policy: Policy) -> str:
    if p_differs(gap) > policy.significance or abs(gap[0]) < 0.0005:  # not even in print
        return "level"
    return "better" if gap[0] > 0 else "worse"


def _roc(rows: Rows, score: np.ndarray) -> list[float]:
    flagged, caught, _ = roc_curve(rows.y, score, sample_weight=rows.weight)
    return np.interp(np.linspace(0, 1, 51), flagged, caught).tolist()


def _skill_check(own: np.ndarray, n: int, is_binary: bool, policy: Policy) -> Check:
    least = policy.min_auc if is_binary else policy.min_r2
    return judge(
        "performance.skill",
        "Accuracy",
        value=own[0],
        at_least=least,
        n=n,
        p_value=p_above(-own, -least),
        concern="The model is little better than guessing.",
        fact=f"Its {skill_name(is_binary)} on unseen rows is {own[0]:.3f}; the policy asks for "
        f"{least:g} or more.",
        action="Do not use the model. Look for more informative inputs, or more rows.",
    )


def _rival_check(
    name: str, own: np.ndarray, other: np.ndarray, standing: str, data: Dataset, policy: Policy
) -> Check:
    is_binary, gap = data.project.is_binary, own - other
    rival = model_names(is_binary)[name]
    grave = standing == "worse" and -gap[0] > policy.max_baseline_gap
    status: Status = "pass" if standing == "better" else "fail" if grave else "warn"
    verb = {"better": "more accurate than", "worse": "less accurate than"}.get(
        standing, "about as accurate as"
    )
    return Check(
        id=f"performance.{name}",
        title=f"Comparison with {rival}",
        status=status,
        value=gap[0],
        threshold=-policy.max_baseline_gap,
        bound="at least",
        n=len(data.test),
        message=f"The model is {verb} {rival} ({skill_name(is_binary)} {own[0]:.3f} against "
        f"{other[0]:.3f}).",
        action="" if status == "pass" else "Record why it is preferred, or use the simpler model.",
        p_value=p_above(-gap),
    )
