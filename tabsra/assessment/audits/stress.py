"""Does the score survive noisy inputs, missing inputs and a different population?"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tabsra.assessment.audits.blanks import blank_check
from tabsra.assessment.audits.lipschitz import Neighbours
from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Policy
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import percent
from tabsra.core.metrics import skill, skill_name
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import Rate, estimate, p_above
from tabsra.data import Dataset

NOISE, GAPS = 0.1, 0.05
_SHIFTED_INPUTS, _TILT = 3, 5.0
#: Below this Gini or R², a share of it is all noise.
_MIN_SKILL = 0.05


class Scenario(Record):
    """The headline measure under one stress, for the model and for the binned baseline."""

    name: str
    skill: Estimate
    baseline: float
    decisions_changed: Estimate | None = None


class Stress(AuditResult):
    """The scenarios, after the test rows as they are."""

    scenarios: list[Scenario]


def audit(model: Subject, data: Dataset, policy: Policy) -> Stress:
    """Score the test rows with noise, with gaps, and reweighted towards their extremes."""
    X, baseline = model.rows.X, model.baselines["lr_binned"]
    as_is, rival = model.skill(model.scores), baseline.score(X)
    scenarios = [
        Scenario(name="As they are", skill=estimate(as_is, most=1), baseline=model.skill(rival)[0])
    ]
    checks = []
    for key, name, changed in _damaged(X, data):
        sums = model.predictor.sum(changed)
        draws = model.skill(model.predictor.to_score(sums))
        flips = model.cutoff and Rate.of(model.declines(sums) != model.declined, model.rows)
        scenarios.append(
            Scenario(
                name=name.capitalize(),
                skill=estimate(draws, most=1),
                baseline=model.skill(baseline.score(changed))[0],
                decisions_changed=flips and flips.estimate(),
            )
        )
        checks.append(_loss_check(key, name, as_is, draws, model, policy))
    shifts = {}
    for name, tilt in _populations(model, data):
        own, other = (
            skill(model.rows.y, s, model.weights * tilt, data.project.is_binary)
            for s in (model.scores, rival)
        )
        scenarios.append(
            Scenario(name=f"More cases {name}", skill=estimate(own, most=1), baseline=other[0])
        )
        shifts[name] = other - own
    checks = model.if_enough_outcomes(*checks, _shift_check(shifts, len(X), data, policy))
    blanks = [blank_check(model, policy)] if model.cutoff else []
    return Stress(checks=checks + blanks, scenarios=scenarios)


def _damaged(X: pd.DataFrame, data: Dataset) -> Iterator[tuple[str, str, pd.DataFrame]]:
    if noisy := Neighbours.realistic(X, data, NOISE, copies=1):
        yield "noise", "small errors in every measured input", noisy.rows
    blank = np.random.default_rng(0).random(X.shape) < GAPS
    yield "gaps", f"{percent(GAPS, 0)} of all values missing", X.mask(blank)


def _populations(model: Subject, data: Dataset) -> Iterator[tuple[str, np.ndarray]]:
    """Weigh up the cases at each end of the leading inputs, or in their main categories."""
    X = model.rows.X
    spread = model.predictor.explain(model.rows.sample(1000).X).contributions.std()
    for name in spread.nlargest(_SHIFTED_INPUTS).index:
        column, label = data.schema[name], data.project.label(name)
        if column.grid:
            rank = X[name].mask(X[name].isin(column.bins.special)).rank(pct=True)
            ends = {
                f"with low {label}": rank <= max(0.2, rank.min()),
                f"with high {label}": rank >= min(0.8, rank.max()),
            }
        else:
            ends = {f"where {label} is {v}": X[name] == v for v in column.bins.common[:2]}
        for what, inside in ends.items():
            yield what, np.where(inside, _TILT, 1.0).astype(np.float32)


def _loss_check(
    key: str, name: str, before: np.ndarray, after: np.ndarray, model: Subject, policy: Policy
) -> Check:
    is_binary, n = model.cutoff is not None, len(model.rows)
    id, title, chance = f"stress.{key}", f"Stress: {key} in the inputs", 0.5 * is_binary
    if (before[0] - chance) / (1 - chance) < _MIN_SKILL:
        return not_assessable(id, title, n, "The model has too little accuracy to lose.")
    lost = (before - after) / (before[0] - chance)
    measure = skill_name(is_binary)
    return judge(
        id,
        title,
        value=lost[0],
        at_most=policy.max_stress_loss,
        n=n,
        p_value=p_above(lost, policy.max_stress_loss),  # any model loses something
        concern="The model is sensitive to flaws in its inputs.",
        fact=f"With {name}, its {measure} goes from {before[0]:.3f} to {after[0]:.3f}.",
        action="Check the inputs' quality before each decision, and set a fallback.",
    )


def _shift_check(shifts: dict[str, np.ndarray], n: int, data: Dataset, policy: Policy) -> Check:
    id, title = "stress.shift", "Stress: a different population"
    if not shifts:
        return not_assessable(id, title, n, "No leading input has values to shift towards.")
    name, gap = max(shifts.items(), key=lambda item: item[1][0])
    return judge(
        id,
        title,
        value=gap[0],
        at_most=policy.max_shifted_gap,
        n=n,
        p_value=p_above(gap) * len(shifts),
        concern="A change of population would favour the simpler model.",
        fact=f"It compares worst with more cases {name}: there the model's "
        f"{skill_name(data.project.is_binary)} is "
        f"{abs(gap[0]):.3f} {'below' if gap[0] > 0 else 'above'} that of binned regression.",
        action="Watch that input in monitoring, and retrain if it shifts.",
    )
