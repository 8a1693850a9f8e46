"""A batch's performance: estimated from its scores, and tested once outcomes arrive."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from tabsra.audits.calibration import Calibration, assess
from tabsra.audits.subject import MOST_TEST_ROWS, Scored
from tabsra.dataset import Rows
from tabsra.dataset.labelled import case_counts, units_of
from tabsra.dataset.target import is_ignored, is_too_young, known_outcomes
from tabsra.decisions import Scorer
from tabsra.errors import InputError
from tabsra.evaluation.metrics import skill, skill_name
from tabsra.evaluation.uncertainty import Rate, Z, estimate, too_few_outcomes
from tabsra.project import Project
from tabsra.records import SMALLEST_GROUP, Check, Estimate, Record, Unsettled, judge, not_assessable
from tabsra.table import Kind, Sheet, labels, respell_columns, type_columns
from tabsra.words import count

_FEWEST_ROWS = 50
_ID, _TITLE = "outcomes.skill", "Accuracy on the outcomes"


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
    events: int | None
    observed_mean: float | None = None
    adverse_among_approved: Estimate | None = None
    skill: Estimate | None = None
    tested_skill: Estimate
    calibration: Calibration | None = None
    checks: Unsettled


@dataclass(frozen=True, repr=False)
class Labels:
    """Each case's outcome, or a gap where it is unknown or not yet final."""

    y: pd.Series
    too_young: int
    #: Why outcomes that were given could not be used.
    fault: str = ""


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


def label_kinds(project: Project) -> dict[str, Kind]:
    """Return the kinds of the columns that tie a case to its outcome, and weigh it."""
    kinds: dict[str | None, Kind] = {
        project.id: "key",
        project.group: "key",
        project.weight: "number",
        project.count: "number",
    }
    kinds |= {project.time: "date"} if project.outcome_days else {}
    kinds[project.target] = "category" if project.is_binary else "number"
    return {name: kind for name, kind in kinds.items() if name}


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


def read_outcomes(sheet: Sheet, project: Project) -> pd.Series:
    """Return a table of outcomes as target values by id."""
    if not project.id:
        raise InputError("Outcomes are joined by id, so the project file needs `id`.")
    kinds = {name: label_kinds(project)[name] for name in (project.id, project.target)}
    sheet = respell_columns(sheet, kinds)
    if missing := [name for name in kinds if name not in sheet.cells]:
        raise InputError(f"The outcomes lack the column {missing[0]!r}.")
    frame = type_columns(
        Sheet(sheet.cells[list(kinds)], sheet.decimal), kinds, project.decimal
    ).frame
    known = frame.dropna().drop_duplicates()
    if twice := int(known[project.id].duplicated().sum()):
        raise InputError(f"The outcomes disagree with each other on {count(twice, 'case')}.")
    return known.set_index(project.id)[project.target]


def find_labels(
    frame: pd.DataFrame,
    arrived: pd.Series | None,
    project: Project,
    non_events: list[str],
    as_of: date,
    expected: bool = False,
) -> Labels | None:
    """Join outcomes by id, or else take the batch's own target. None if it has no outcome yet.

    A value that training saw neither as an event nor as a non-event, such as "open", is unknown.
    Outcomes are `expected` where a person named them for this very batch.
    """
    needed = [project.id] * (arrived is not None) + [project.time] * bool(project.outcome_days)
    if (arrived is not None or project.target in frame) and (
        lacks := [n for n in needed if n not in frame]
    ):
        return Labels(pd.Series(np.nan, frame.index), 0, f"The batch lacks {lacks[0]}.")
    target = frame.get(project.target) if arrived is None else _joined(frame[project.id], arrived)
    if target is None or not target.count():
        fault = "None of the outcomes that were given has an id of this batch."
        return Labels(pd.Series(np.nan, frame.index), 0, fault) if expected else None
    if project.is_binary:
        target = labels(target, [*project.positive, *non_events, *project.ignore])
    y = known_outcomes(target, project, non_events)
    strange = int((y.isna() & target.notna() & ~is_ignored(target, project)).sum())
    fault = f"{count(strange, 'case')} had an outcome that training never saw." * bool(strange)
    young = is_too_young(frame.get(project.time, y), project, as_of)
    return Labels(y.mask(young), int(young.sum()), fault)


def _joined(ids: pd.Series, arrived: pd.Series) -> pd.Series:
    """Look outcomes up by id, also where a spreadsheet has taken the leading zeros off one side."""
    bare = arrived.set_axis(arrived.index.str.lstrip("0"))
    stripped = ids.str.lstrip("0")
    is_safe = bare.index.is_unique and stripped.nunique() == ids.nunique()
    return stripped.map(bare) if is_safe else ids.map(arrived)


def back_test(scorer: Scorer, batch: Rows, found: Labels, tested: dict[str, Any]) -> BackTest:
    """Compare accuracy with that in the version's evidence, `tested`, and test calibration."""
    project, rows = scorer.model.project, batch.take(~np.isnan(batch.y))
    events = int(rows.y.sum()) if project.is_binary else None
    before = Estimate(**tested["metrics"]["tabsra"][tested["evaluation"]["headline"]])
    counts = {
        "known": len(rows),
        "too_young": found.too_young,
        "unknown": int(found.y.isna().sum()) - found.too_young,
        "events": events,
        "tested_skill": before,
    }
    if len(rows) < _FEWEST_ROWS or too_few_outcomes(rows, project):
        of_them = "" if events is None else f", with {count(events, 'event')}"
        why = (
            f"Outcomes are final for {count(len(rows), 'case')}{of_them}: too few to test accuracy."
        )
        why = f"{why} {found.fault}".strip()
        return BackTest(**counts, checks=[not_assessable(_ID, _TITLE, len(rows), why)])
    scored = Scored(scorer.model, scorer.cutoff, rows.sample(MOST_TEST_ROWS))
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
    if model.cutoff is None or len(approved) < SMALLEST_GROUP:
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
