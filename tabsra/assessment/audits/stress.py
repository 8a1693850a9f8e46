"""Does the score survive noisy inputs, missing inputs and a different population?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import count, listing, percent
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import Rate, estimate, p_above
from tabsra.data import Rows
from tabsra.scoring.protocols import Predicts, Scores
from tabsra.scoring.scorer import APPROVE, REFER, Scorer
from tabsra.scoring.what_if import Neighbours, with_cells

_SHIFTED_INPUTS = 3
_TITLES = {"noise": "Stress: noise in the inputs", "gaps": "Stress: missing values"}
_SEARCH_ROWS, _CANDIDATES, _CELLS_AT_ONCE = 300, 12, 1_000_000
_FALLBACK = "Check the inputs' quality before each decision, and set a fallback."
_BLANKS, _BLANKS_TITLE = "stress.blanks", "Stress: fields left empty"


class Scenario(Record):
    """The primary metric under one stress, for the model and for the binned baseline."""

    name: str
    skill: Estimate
    baseline: float
    decisions_changed: Estimate | None = None


class Stress(AuditResult):
    """The scenarios, after the test rows as they are."""

    scenarios: list[Scenario]


def audit(subject: Subject[Predicts]) -> Stress:
    """Score the test rows with noise, with missing values, and reweighted to their extremes."""
    X, baseline = subject.rows.X, subject.baselines["lr_binned"]
    as_is, binned = subject.metric(subject.scores), baseline.score(X)
    scenarios, checks, shifts = [_scenario("As they are", as_is, subject.metric(binned))], [], {}
    for key, name, changed in _damaged(X, subject):
        totals, other = subject.model.total(changed), subject.metric(baseline.score(changed))
        if lost := np.isnan(totals).mean():
            why = f"With {name}, the model gives no score for {percent(lost, 0)} of the cases."
            checks.append(not_assessable(f"stress.{key}", _TITLES[key], len(X), why, _FALLBACK))
            continue
        own = subject.metric(subject.objective.inverse_link(totals))
        flipped = subject.declines(totals) != subject.declined
        flips = subject.cutoff and Rate.of(flipped, subject.rows).estimate()
        scenarios.append(_scenario(name.capitalize(), own, other, decisions_changed=flips))
        checks.append(_with_cause(_loss_check(key, name, as_is, own, subject), changed, subject))
    for name, tilt in _populations(subject):
        y, weights = subject.rows.y, subject.weights * tilt
        own, other = (subject.objective.primary(y, s, weights) for s in (subject.scores, binned))
        scenarios.append(_scenario(f"More cases {name}", own, other))
        shifts[name] = other - own
    checks = subject.if_enough_outcomes(*checks, _shift_check(shifts, as_is[0], subject))
    blanks = [blank_check(subject)] if subject.cutoff else []
    return Stress(checks=checks + blanks, scenarios=scenarios)


def _scenario(name: str, own: np.ndarray, other: np.ndarray, **more: Any) -> Scenario:
    return Scenario(name=name, skill=estimate(own, most=1), baseline=other[0], **more)


def _damaged(X: pd.DataFrame, subject: Subject[Scores]) -> Iterator[tuple[str, str, pd.DataFrame]]:
    if noisy := Neighbours.realistic(X, subject.data, subject.policy.stress_noise, copies=1):
        yield "noise", "small errors in every measured input", noisy.rows
    share = subject.policy.stress_missing_share
    blank = np.random.default_rng(0).random(X.shape) < share
    yield "gaps", f"{percent(share, 0)} of all values missing", X.mask(blank)


def _populations(subject: Subject[Predicts]) -> Iterator[tuple[str, np.ndarray]]:
    """Weigh up the cases at each end of the leading inputs, or in their main categories."""
    X, weight = subject.rows.X, subject.policy.stress_shift_weight
    for name in subject.importance.nlargest(_SHIFTED_INPUTS).index:
        column, label = subject.data.schema[name], subject.project.label(name)
        if column.grid:
            rank = X[name].mask(X[name].isin(column.bins.special)).rank(pct=True)
            ends = {
                f"with low {label}": rank <= max(0.2, rank.min()),
                f"with high {label}": rank >= min(0.8, rank.max()),
            }
        else:
            ends = {f"where {label} is {v}": X[name] == v for v in column.bins.common[:2]}
        for what, inside in ends.items():
            yield what, np.where(inside, weight, 1.0).astype(np.float32)


def _loss_check(
    key: str, name: str, before: np.ndarray, after: np.ndarray, subject: Subject[Predicts]
) -> Check:
    measure, chance, n = subject.objective.metric_name, subject.objective.chance, len(subject.rows)
    id, title = f"stress.{key}", _TITLES[key]
    least = subject.project.accuracy_limit(subject.policy.min_stressed_metric, before[0])
    if (before[0] - chance) / (1 - chance) < least:
        return not_assessable(id, title, n, "The model has too little accuracy to lose.")
    lost = (before - after) / (before[0] - chance)
    p_value = p_above(lost, subject.policy.max_stress_loss)  # any model loses something
    return judge(
        id,
        title,
        f"Share lost of the {measure}’s lead over guessing",
        value=lost[0],
        at_most=subject.policy.max_stress_loss,
        n=n,
        p_value=p_value,
        worst=subject.project.status_past_limit(p_value),
        concern="The model is sensitive to flaws in its inputs.",
        fact=f"With {name}, its {measure} goes from {before[0]:.3f} to {after[0]:.3f}.",
        action=_FALLBACK,
    )


def _with_cause(check: Check, damaged: pd.DataFrame, subject: Subject[Predicts]) -> Check:
    """Add to a finding the leading inputs whose damage alone costs most."""
    if check.status not in ("warn", "fail"):
        return check
    rows, objective, left = subject.rows, subject.objective, {}
    for name in subject.importance.nlargest(_CANDIDATES).index:
        totals = subject.model.total(rows.X.assign(**{name: damaged[name].array}))
        left[name] = objective.primary(rows.y, objective.inverse_link(totals), rows.weight[None])[0]
    worst = sorted(left, key=left.__getitem__)[:2]
    alone = listing(f"{left[name]:.3f} for {subject.project.label(name)}" for name in worst)
    more = f" With one leading input affected at a time, the lowest are {alone}."
    return check.model_copy(update={"message": check.message + more})


def _shift_check(
    shifts: dict[str, np.ndarray], accuracy: float, subject: Subject[Predicts]
) -> Check:
    id, title, n = "stress.shift", "Stress: a different population", len(subject.rows)
    if not shifts:
        return not_assessable(id, title, n, "No leading input has values to shift towards.")
    name, gap = max(shifts.items(), key=lambda item: item[1][0])
    p_value = p_above(gap) * len(shifts)
    return judge(
        id,
        title,
        f"The baseline’s {subject.objective.metric_name} less the model’s",
        value=gap[0],
        at_most=subject.project.accuracy_limit(subject.policy.max_shifted_gap, accuracy),
        n=n,
        p_value=p_value,
        worst=subject.project.status_past_limit(p_value),
        concern="A change of population would favour the simpler model.",
        fact=f"It compares worst with more cases {name}: there the model's "
        f"{subject.objective.metric_name} is "
        f"{abs(gap[0]):.3f} {'below' if gap[0] > 0 else 'above'} that of binned regression.",
        action="Watch that input in monitoring, and retrain if it shifts.",
    )


def blank_check(subject: Subject[Predicts]) -> Check:
    """Find the one or two inputs whose absence turns most declines into approvals."""
    rows, scorer = subject.rows.take(subject.declined), subject.scorer
    if not len(rows):
        return not_assessable(_BLANKS, _BLANKS_TITLE, 0, "No test case is declined.")
    sample = rows.sample(_SEARCH_ROWS)
    used = rows.X.columns.drop(subject.model.unused)
    alone = dict(zip(used, _gains(scorer, sample, [[name] for name in used]), strict=True))
    first, *others = sorted(alone, key=alone.__getitem__, reverse=True)[:_CANDIDATES]
    options = [[first], *([first, other] for other in others)]
    gains = list(_gains(scorer, sample, options))
    blanked = options[gains.index(max(gains))]
    (decisions,) = _decide(scorer, rows.X, [blanked])
    approved, referred = (np.asarray(decisions == kind) for kind in (APPROVE, REFER))
    rate = Rate.of(approved, rows)
    return judge(
        _BLANKS,
        _BLANKS_TITLE,
        "Share of declines approved",
        value=rate.value,
        at_most=subject.policy.max_blank_approvals,
        n=len(rows),
        p_value=rate.p_above(subject.policy.max_blank_approvals),
        worst="warn",
        concern="Leaving fields empty pays.",
        fact=f"With {listing(map(subject.project.label, blanked))} empty, {approved.sum():,} of "
        f"{count(len(rows), 'declined test case')} would be approved ({percent(rate.value, 0)}"
        f"{', weighted' if subject.project.weight else ''}), and {referred.sum():,} referred "
        "to a person. The search found no two inputs that gain more.",
        action="If an applicant can withhold such an input, set `required: true` for it under "
        "`columns`.",
    )


def _gains(scorer: Scorer, rows: Rows, options: list[list[str]]) -> Iterator[tuple[float, ...]]:
    """Yield the weight that is approved, and that is referred, with each set of inputs empty."""
    step = max(1, _CELLS_AT_ONCE // rows.X.size)
    for start in range(0, len(options), step):
        for decisions in _decide(scorer, rows.X, options[start : start + step]):
            yield tuple(rows.weight[decisions == kind].sum() for kind in (APPROVE, REFER))


def _decide(scorer: Scorer, X: pd.DataFrame, options: list[list[str]]) -> np.ndarray:
    cells = np.repeat([X.columns.isin(names) for names in options], len(X), axis=0)
    blank = with_cells(X.iloc[np.tile(np.arange(len(X)), len(options))], cells, dict.fromkeys(X))
    return np.asarray(scorer.decisions(blank, scorer.model.total(blank))).reshape(len(options), -1)
