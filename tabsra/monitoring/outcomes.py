"""A batch's approvals and accuracy: estimated from its scores, and back-tested on outcomes."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from tabsra.assessment.audits.calibration import Calibration, assess
from tabsra.assessment.audits.subject import MAX_TEST_ROWS, Scored
from tabsra.config import Project
from tabsra.core.checks import Check, UnadjustedChecks, judge, not_assessable
from tabsra.core.formatting import count
from tabsra.core.metrics import skill, skill_name
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import Rate, Z, estimate, too_few_outcomes
from tabsra.data import Rows
from tabsra.data.labelled import case_counts, units_of
from tabsra.data.protected import MIN_PER_GROUP, protected_groups
from tabsra.data.reader import fold
from tabsra.monitoring.labels import Labels
from tabsra.scoring.scorer import Scorer

_MIN_ROWS = 50
_ID, _TITLE = "outcomes.skill", "Accuracy on the outcomes"
_IF_KNOWN_LATER = "If the outcomes were drawn up later, say when with `monitor.as_of`."


class Forecast(Record):
    """What the scores promise, if they are still calibrated. These are estimates."""

    mean_score: float
    approved: float | None = None
    adverse_among_approved: float | None = None
    auc: float | None = None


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
    checks: UnadjustedChecks


def forecast(scorer: Scorer, X: pd.DataFrame) -> Forecast:
    """Count each case as its score's worth of an event, and the rest of a non-event."""
    sums = scorer.model.sum(X)
    scores = scorer.model.to_score(sums)
    if scorer.cutoff is None:
        return Forecast(mean_score=scores.mean())
    approved = ~scorer.cutoff.declines(scorer.model.sign * sums)
    both, weight = np.repeat([1.0, 0.0], len(X)), np.concatenate([scores, 1 - scores])
    return Forecast(
        mean_score=scores.mean(),
        approved=approved.mean(),
        adverse_among_approved=scorer.model.adverse(scores)[approved].mean()
        if approved.any()
        else None,
        auc=skill(both, np.tile(scores, 2), weight[None] + 1e-12, True)[0],
    )


def batch_rows(scorer: Scorer, frame: pd.DataFrame, labels: Labels | None) -> Rows:
    """Return a batch's cases, with their counts and weights if it has any. Outcomes may be NaN."""
    project = scorer.model.project
    cases = np.repeat(np.arange(len(frame)), case_counts(frame, project))
    frame = frame.iloc[cases].reset_index(drop=True) if project.count in frame else frame
    X, weight = scorer.inputs(frame), np.asarray(frame.get(project.weight, np.ones(len(frame))))
    return Rows(
        X=X,
        y=labels.y.to_numpy()[cases] if labels else np.full(len(X), np.nan),
        weight=np.where(np.isfinite(weight) & (weight > 0), weight, 1.0),
        unit=units_of(frame, X, project),
        protected=frame.filter(project.protected),
    )


def back_test(scorer: Scorer, batch: Rows, found: Labels, tested: dict[str, Any]) -> BackTest:
    """Compare accuracy with that in the version's evidence, `tested`, and test calibration."""
    project, rows = scorer.model.project, batch.take(~np.isnan(batch.y))
    events = int(rows.y.sum()) if project.is_binary else None
    before = Estimate(**tested["metrics"]["tabsra"][tested["evaluation"]["headline"]])
    unknown = int(found.y.isna().sum()) - found.too_young
    counts = {
        "known": len(rows),
        "too_young": found.too_young,
        "unknown": unknown,
        "as_of": found.as_of,
        "events": events,
        "tested_skill": before,
    }
    if len(rows) < _MIN_ROWS or too_few_outcomes(rows, project):
        of_them = "" if events is None else f", with {count(events, 'event')}"
        why = (
            f"Outcomes are final for {count(len(rows), 'case')}{of_them}: too few to test accuracy."
        )
        why, mend = f"{why} {found.fault}".strip(), _IF_KNOWN_LATER * (found.too_young > unknown)
        return BackTest(**counts, checks=[not_assessable(_ID, _TITLE, len(rows), why, mend)])
    scored = Scored(scorer.model, scorer.cutoff, rows.sample(MAX_TEST_ROWS))
    now = estimate(scored.skill(scored.scores), most=1)
    bounds = [grade["high"] for grade in tested["audits"]["calibration"]["grades"][:-1]]
    calibration = assess(scored, bounds, project.policy)
    checks = [_skill_check(now, before, len(rows), project), *calibration.checks]
    return BackTest(
        **counts,
        observed_mean=np.average(rows.y, weights=rows.weight),
        adverse_among_approved=_adverse_among_approved(scored),
        skill=now,
        calibration=calibration,
        checks=checks,
    )


def _adverse_among_approved(model: Scored) -> Estimate | None:
    approved = model.rows.take(~model.declined)
    if model.cutoff is None or len(approved) < MIN_REPORTED:
        return None
    return Rate.of(model.predictor.adverse(approved.y), approved).estimate()


def _skill_check(now: Estimate, before: Estimate, n: int, project: Project) -> Check:
    drop = before.value - now.value
    error = max(np.hypot(now.value - now.low, before.value - before.low) / Z, 1e-12)
    return judge(
        _ID,
        _TITLE,
        value=drop,
        at_most=project.policy.max_performance_drop,
        n=n,
        p_value=stats.norm.sf(drop / error),
        concern="The model has lost accuracy.",
        fact=f"Its {skill_name(project.is_binary)} is {now.value:.3f} on this batch, against "
        f"{before.value:.3f} when it was tested.",
        action="Retrain, and consider sending more cases to a person until then.",
    )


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


def approvals(scorer: Scorer, rows: Rows, card: dict[str, Any]) -> Approvals | None:
    """Count approvals by each protected column that the batch has. Regression has none."""
    if scorer.cutoff is None:
        return None
    project, audits, found = scorer.model.project, card["audits"], []
    columns, X = list(rows.protected), rows.X
    approved = ~scorer.cutoff.declines(scorer.model.risk(X if columns else X.head(0)))
    for column in columns:
        groups = protected_groups(rows.protected[column], rows, project)
        before = {fold(g["name"]): g["approved"] for g in audits["fairness"]["groups"][column]}
        found += [
            GroupApprovals(
                column=column,
                name=name,
                n=n,
                approved=Rate.of(approved, rows, groups == name).estimate(),
                tested=(before.get(fold(name)) or {}).get("value"),
            )
            for name, n in groups.value_counts().items()
            if n >= MIN_PER_GROUP
        ]
    chosen = next(outcome for outcome in audits["cutoff"]["outcomes"] if outcome["chosen"])
    return Approvals(tested=chosen["approved"]["value"], groups=found)
