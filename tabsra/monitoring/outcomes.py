"""A batch's approvals and accuracy: estimated from its scores, and back-tested on outcomes."""

from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import scipy
from pydantic import AliasChoices, AliasPath, Field

from tabsra.assessment.audits.calibration import Calibration, Grade, assess_calibration, level_check
from tabsra.assessment.audits.cutoff import OperatingPoint
from tabsra.assessment.audits.disparities import Group
from tabsra.assessment.audits.experience import ActualAgainstExpected, assess_experience
from tabsra.assessment.audits.subject import Scored
from tabsra.config import Project
from tabsra.core.checks import Check, UnadjustedChecks, judge, not_assessable, note
from tabsra.core.formatting import count, counts
from tabsra.core.records import Estimate, Record, Stored, found_at
from tabsra.core.statistics import Rate, Z, estimate
from tabsra.data import Rows, Schema
from tabsra.data.labelled import case_counts, units_of
from tabsra.data.protected import large_groups, protected_groups
from tabsra.data.reader import fold
from tabsra.monitoring.labels import Labels
from tabsra.scoring.protocols import Scores
from tabsra.scoring.scorer import Scorer

_ID, _TITLE = "outcomes.skill", "Accuracy on the outcomes"
_IF_KNOWN_LATER = "If the outcomes were drawn up later, say when with `monitor.as_of`."


class CardFigures(Stored):
    """What monitoring reads in a version's evidence."""

    non_events: list[str] = found_at("data.non_events")
    metrics: dict[str, Estimate] = Field(
        validation_alias=AliasChoices(*(AliasPath("metrics", k) for k in ("external", "tabsra")))
    )
    test_rows: int = found_at("data.test.rows")
    incumbent_unscored: int = found_at("incumbent.unscored", 0)
    grades: list[Grade] = found_at("audits.calibration.grades", [])
    cutoffs: list[OperatingPoint] = found_at("audits.cutoff.outcomes", [])
    groups: dict[str, list[Group]] = found_at("audits.fairness.groups", {})
    dispersion: float = found_at("audits.experience.dispersion", 0.0)


class Forecast(Record):
    """Performance as estimated from the scores, assuming that they are still calibrated."""

    mean_score: float
    approved: float | None = None
    adverse_among_approved: float | None = None
    auc: float | None = None


class GroupApprovals(Record):
    """One group's approval rate in a batch and, if the card gives it, in the test rows."""

    column: str
    name: str
    n: int
    approved: Estimate
    tested: float | None


class Approvals(Record):
    """The approval rate of the test rows, and the groups that are large enough to be shown."""

    tested: float
    groups: list[GroupApprovals]


class BackTest(Record):
    """What happened to the cases whose outcome is known."""

    known: int
    too_young: int
    unknown: int
    #: The day up to which outcomes were taken as known, where they take time to be final.
    as_of: date | None
    events: int | None
    observed_mean: float | None = None
    adverse_among_approved: Estimate | None = None
    skill: Estimate | None = None
    tested_skill: Estimate
    calibration: Calibration | None = None
    experience: ActualAgainstExpected | None = None
    #: For a count, a cost or a fraction: what the scores foretold of `observed_mean`.
    expected_mean: float | None = None
    checks: UnadjustedChecks


def batch_rows(scorer: Scorer, frame: pd.DataFrame, labels: Labels | None) -> Rows:
    """Return a batch's cases, with their counts and weights if it has any. Outcomes may be NaN."""
    project = scorer.project
    cases = np.repeat(np.arange(len(frame)), case_counts(frame, project))
    frame = frame.iloc[cases].reset_index(drop=True) if project.count in frame else frame
    X, weight = scorer.inputs(frame), np.asarray(frame.get(project.weight, np.ones(len(frame))))
    weight, exposure = np.where(np.isfinite(weight) & (weight > 0), weight, 1.0), None
    if labels and labels.exposure is not None:
        exposure = labels.exposure.fillna(1).to_numpy()[cases]  # such a case has no outcome
    return Rows(
        X=X,
        y=labels.y.to_numpy()[cases] if labels else np.full(len(X), np.nan),
        weight=weight if exposure is None else weight * exposure,
        exposure=exposure,
        unit=units_of(frame, X, project),
        protected=frame.filter(project.protected),
        incumbent=project.incumbent and frame.get(project.incumbent.column),
    )


def forecast(batch: Scored[Scores], among: np.ndarray) -> Forecast:
    """Estimate performance, counting a case with score p as p events and 1 - p non-events."""
    scores, approved = batch.scores[among], ~batch.declined[among]
    if batch.cutoff is None:
        return Forecast(mean_score=scores.mean())
    both, weight = np.repeat([1.0, 0.0], len(scores)), np.concatenate([scores, 1 - scores])
    adverse = batch.project.adverse(scores[approved])
    return Forecast(
        mean_score=scores.mean(),
        approved=approved.mean(),
        adverse_among_approved=adverse.mean() if approved.any() else None,
        auc=batch.objective.primary(both, np.tile(scores, 2), weight[None] + 1e-12)[0],
    )


def approvals(batch: Scored[Scores], tested: CardFigures) -> Approvals | None:
    """Count approvals by each protected column that the batch has, if there are decisions."""
    if batch.cutoff is None:
        return None
    rows, own = batch.rows, []
    for column, values in rows.protected.items():
        groups = protected_groups(values, rows, batch.project)
        before = {fold(g.name): g.approved.value for g in tested.groups[column] if g.approved}
        own += [
            GroupApprovals(
                column=column,
                name=name,
                n=inside.sum(),
                approved=Rate.of(~batch.declined, rows, inside).estimate(),
                tested=before.get(fold(name)),
            )
            for name, inside in large_groups(groups, rows, batch.project).items()
        ]
    return Approvals(tested=next(c.approved.value for c in tested.cutoffs if c.chosen), groups=own)


def back_test(
    batch: Scored[Scores], found: Labels, tested: CardFigures, schema: Schema
) -> BackTest:
    """Compare accuracy with that on the version's test rows, and test calibration."""
    project, rows = batch.project, batch.rows.take(~np.isnan(batch.rows.y))
    events = int(rows.y.sum()) if project.positive else None
    objective = project.objective
    before = tested.metrics[objective.metric]
    unknown = int(found.y.isna().sum()) - found.too_young
    facts: dict[str, Any] = {"known": len(rows), "too_young": found.too_young, "unknown": unknown}
    facts |= {"as_of": found.as_of, "events": events, "tested_skill": before}
    scored = replace(batch, rows=rows.sample(objective.audit_rows), dispersion=tested.dispersion)
    if len(rows) < project.policy.min_batch_rows or rows.too_few_outcomes(project):
        cases = count(len(rows), "case")
        cases += "" if events is None else f", with {count(events, 'event')}"
        if objective.ends:
            cases += f", with {counts({k: v.sum() for k, v in objective.kinds(rows.y).items()})}"
        why = f"Outcomes are final for {cases}: too few to test accuracy."
        why, mend = f"{why} {found.fault}".strip(), _IF_KNOWN_LATER * (found.too_young > unknown)
        untested = not_assessable(_ID, _TITLE, len(rows), why, mend)
        return BackTest(**facts, checks=[untested, *_shortfall(scored)])
    now = estimate(scored.metric(scored.scores), most=1)
    calibration = assess_calibration(scored, [g.high for g in tested.grades[:-1]])
    checks = [_accuracy_check(now, before, len(rows), project), *calibration.checks]
    if objective.is_relative:
        facts["experience"] = experience = assess_experience(scored, schema)
        facts["expected_mean"] = rows.mean(batch.expected[~np.isnan(batch.rows.y)])
        # How outcomes grow with the exposure is for the card to judge, and no news in each batch.
        checks += [c.as_note() if c.id == "experience.exposure" else c for c in experience.checks]
        checks += [note("outcomes.unusable", "Outcomes left out", unknown, found.fault)] * bool(
            found.fault
        )
    return BackTest(
        **facts,
        observed_mean=rows.mean(rows.y),
        adverse_among_approved=scored.cutoff and scored.bad_rate(~scored.declined),
        skill=now,
        calibration=calibration,
        checks=checks,
    )


def _shortfall(batch: Scored[Scores]) -> list[Check]:
    """Test the level alone where enough claims were due: too few of them is then the finding."""
    policy = batch.project.policy
    if len(batch.rows) < policy.min_batch_rows or not batch.objective.is_multiplicative:
        return []
    if (ratio := batch.experience.ratio()).n < policy.min_events:
        return []
    shift = {key: batch.objective.link(value) for key, value in ratio.estimate()}
    return [level_check(Estimate(**shift), batch)]


def _accuracy_check(now: Estimate, before: Estimate, n: int, project: Project) -> Check:
    drop = before.value - now.value
    error = max(np.hypot(now.value - now.low, before.value - before.low) / Z, 1e-12)
    p_value = scipy.stats.norm.sf(drop / error)
    return judge(
        _ID,
        _TITLE,
        f"{project.objective.metric_name} lost since the test",
        value=drop,
        at_most=project.accuracy_limit(project.policy.max_performance_drop, before.value),
        n=n,
        p_value=p_value,
        worst=project.status_past_limit(p_value),
        concern="The model has lost accuracy.",
        fact=f"Its {project.objective.metric_name} is {now.value:.3f} on this batch, against "
        f"{before.value:.3f} when it was tested.",
        action="Retrain, and consider sending more cases to a person until then.",
    )
