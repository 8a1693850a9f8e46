"""What a retraining changed: the old and the new model on rows that neither trained on."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from tabsra.assessment.comparison import Difference, difference
from tabsra.assessment.effects import Point, curve
from tabsra.assessment.leaks import suspects_leak
from tabsra.assessment.swaps import GroupChange, group_changes
from tabsra.config import Project
from tabsra.config.stored import Setting, StoredSettings
from tabsra.core.checks import Check, UnadjustedChecks, Verdict, judge, not_assessable
from tabsra.core.formatting import listing
from tabsra.core.records import Estimate, Record, Stored, found_at
from tabsra.core.statistics import Rate, bootstrap_weights, estimate, p_above
from tabsra.data import Dataset, Rows
from tabsra.data.dataset import split_as_stored
from tabsra.data.labelled import as_inputs, unit_key, units_of
from tabsra.data.reader import Sheet
from tabsra.data.rows import input_hashes, is_profile, row_hashes
from tabsra.data.split import hashed_rows
from tabsra.scoring.protocols import Explains
from tabsra.scoring.scorer import APPROVE, DECLINE, Scorer

_MAX_COMPARED_ROWS, _CURVES, _REASONS = 20_000, 4, 6
_SQUARED = {"objective_name": "squared"}
_ID, _TITLE = "changes.skill", "Comparison with the previous version"


class MovedCurve(Record):
    """One input's curve in both versions, and the mean move of its contribution."""

    moved: float
    unshown: int
    old: list[Point]
    new: list[Point]


class OlderCard(Stored):
    """What the comparison reads in the evidence of the older version."""

    verdict: Verdict
    checks: list[Check]
    split_by: str = found_at("data.split_by")
    last_date: date | None = found_at("data.train.last_date")
    train_rows: int = found_at("data.train.rows")
    test_rows: int = found_at("data.test.rows")
    file_sha256: str | None = found_at("model.sha256", None)


@dataclass(frozen=True, repr=False)
class Predecessor:
    """The version that a new one is compared with."""

    version: int
    status: str
    made_on: date
    scorer: Scorer
    card: OlderCard
    #: Its copy of its data, if it kept one.
    snapshot: pd.DataFrame | None


class Changes(Record):
    """The new version beside an older one."""

    version: int
    status: str
    verdict: str
    had_leak: bool
    train_rows: int
    test_rows: int
    #: The status of each of the older version's fairness checks, by its title.
    fairness: dict[str, str]
    old_cutoff: float | None
    #: The keys of the project file that differ.
    settings: list[str]
    values: list[Setting]
    added: list[str]
    removed: list[str]
    rows: int = 0
    which_rows: str = ""
    #: The name of the metric. It is R² where the two versions' totals are on different scales.
    measure: str = ""
    old: Estimate | None = None
    new: Estimate | None = None
    difference: Difference | None = None
    #: The share of decisions that differ, referrals included.
    changed: Estimate | None = None
    now_declined: Estimate | None = None
    now_approved: Estimate | None = None
    #: Among cases that both decline, the share with the same first reason.
    same_first_reason: Estimate | None = None
    groups: list[GroupChange] = []
    #: Per input, the share of declines for which it is the first reason: old, then new.
    first_reasons: dict[str, tuple[float, float]] = {}
    curves: dict[str, MovedCurve] = {}
    checks: UnadjustedChecks


def compare_versions(
    new: Scorer,
    data: Dataset,
    frame: pd.DataFrame,
    older: Predecessor,
    file_sha256: str | None = None,
) -> Changes:
    """Score both on those test rows that the older version did not train on either."""
    old, card = older.scorer, older.card
    values = StoredSettings.of(old.project).changes_to(StoredSettings.of(new.project))
    if file_sha256 and card.file_sha256 and file_sha256 != card.file_sha256:
        values.insert(0, Setting(key="model.file (SHA-256)", old=card.file_sha256, new=file_sha256))
    settings = list(dict.fromkeys(setting.key.partition(".")[0] for setting in values))
    fairness = (check for check in card.checks if check.id.startswith("fairness."))
    outline: dict[str, Any] = card.model_dump(include={"verdict", "train_rows", "test_rows"}) | {
        "version": older.version,
        "status": older.status,
        "had_leak": suspects_leak(card.checks),
        "fairness": {c.title: "note" if c.note else c.status for c in fairness},
        "old_cutoff": old.cutoff and old.cutoff.score,
        "settings": settings,
        "values": values,
        "added": [name for name in new.schema if name not in old.schema],
        "removed": [name for name in old.schema if name not in new.schema],
    }

    def impossible(why: str) -> Changes:
        message = f"It cannot be compared with version {older.version}: {why}."
        return Changes(**outline, checks=[not_assessable(_ID, _TITLE, 0, message)])

    if {"target", "positive", "event", "exposure"} & set(settings):
        return impossible("they predict different things")
    if (column := old.project.model.column) and column == new.project.model.column:
        return impossible(
            f"both are the scores in {column}, and today’s table has only one set of them"
        )
    try:
        table, unseen = unseen_by(older, frame, data)
    except IncomparableError as error:
        return impossible(str(error))
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(unseen))[:_MAX_COMPARED_ROWS]
    chosen = chosen[~np.isnan(old.model.total(old.inputs(table.iloc[chosen])))]
    rows = data.test.take(chosen)
    if len(rows) < data.project.policy.min_batch_rows or np.ptp(rows.y) == 0:
        return impossible("too few rows are new to both")
    old_X = old.inputs(table.iloc[chosen]).reset_index(drop=True)
    then, today = old.decide(old_X), new.decide(rows.X)
    is_alike, weights = (
        old.project.objective.unit == new.project.objective.unit,
        bootstrap_weights(rows),
    )
    # An older prediction may lie outside the range in which there is a deviance.
    judged = data.project if is_alike else data.project.model_copy(update=_SQUARED)
    was, is_now = (
        judged.objective.primary(rows.y, d["score"].to_numpy(), weights) for d in (then, today)
    )
    are_new = all(m.unseen or not m.is_external for m in (old.project.model, new.project.model))
    which = "that neither trained on" if are_new else "that a model from elsewhere may have seen"
    check = _check(was, is_now, older, len(rows), which, judged)
    return Changes(
        **outline,
        **(_decisions(then, today, rows, weights, data) if new.cutoff else {}),
        rows=len(rows),
        which_rows=which,
        measure=judged.objective.metric_name,
        old=estimate(was, most=1),
        new=estimate(is_now, most=1),
        difference=difference(is_now - was),
        curves=_moved_curves(old, new, old_X.head(1000), rows.X.head(1000)) if is_alike else {},
        checks=rows.if_enough_outcomes(data.project, check),
    )


def _decisions(
    then: pd.DataFrame, today: pd.DataFrame, rows: Rows, weights: np.ndarray, data: Dataset
) -> dict:
    (was_approved, was_declined), (approved, declined) = (
        [np.asarray(d["decision"] == kind) for kind in (APPROVE, DECLINE)] for d in (then, today)
    )
    first = [d["reason_input_1"].astype(object) for d in (then, today)]
    sums = [pd.Series(rows.weight).groupby(inputs).sum() for inputs in first]
    shares = pd.concat([w / w.sum() for w in sums], axis=1).fillna(0)
    have_reasons = all(map(len, sums))
    leading = shares.loc[shares.max(axis=1).nlargest(_REASONS * have_reasons).index]
    same, both = np.asarray(first[0] == first[1]), was_declined & declined & have_reasons
    return {
        "changed": Rate.of(np.asarray(then["decision"] != today["decision"]), rows).estimate(),
        "now_declined": Rate.of(declined & was_approved, rows).estimate(),
        "now_approved": Rate.of(approved & was_declined, rows).estimate(),
        "same_first_reason": Rate.of(same, rows, both).estimate() if both.any() else None,
        "first_reasons": dict(zip(leading.index, map(tuple, leading.to_numpy()), strict=True)),
        "groups": list(
            group_changes(was_approved, approved, rows, weights, data.train, data.project)
        ),
    }


def _moved_curves(
    old: Scorer, new: Scorer, old_X: pd.DataFrame, new_X: pd.DataFrame
) -> dict[str, MovedCurve]:
    if not (isinstance(old.model, Explains) and isinstance(new.model, Explains)):
        return {}
    shared = [
        n
        for n, c in new.schema.items()
        if n in old.schema and c.values and c.is_number == old.schema[n].is_number
    ]
    change = new.model.explain(new_X)[shared] - old.model.explain(old_X)[shared]
    moved = (change - change.mean()).abs().mean().nlargest(_CURVES)
    curves = {}
    for name, size in moved.items():
        column, context = new.schema[name], old_X.head(200).astype({name: new_X[name].dtype})
        was = curve(old.model, context, name, column)
        now = curve(new.model, new_X.head(200), name, column)
        curves[name] = MovedCurve(moved=size, unshown=column.unshown, old=was, new=now)
    return curves


def _check(
    was: np.ndarray, now: np.ndarray, old: Predecessor, n: int, which: str, project: Project
) -> Check:
    metric, had_leak = project.objective.metric_name, suspects_leak(old.card.checks)
    return judge(
        _ID,
        _TITLE,
        f"{metric} less the older version’s",
        value=now[0] - was[0],
        at_least=-project.accuracy_limit(project.policy.max_baseline_gap, was[0]),
        n=n,
        p_value=p_above(was - now),
        worst="pass" if had_leak else "warn",
        concern=f"The model is less accurate than version {old.version}.",
        fact=f"On rows {which}, its {metric} is {now[0]:.3f}, "
        f"against {was[0]:.3f} for version {old.version}."
        + " That version had a suspected leak, so its figure is no standard."
        * had_leak,
        action="Keep the older version, unless it had a fault that this one mends.",
    )


class IncomparableError(Exception):
    """It cannot be told which rows the older version learned. The message says why."""


def unseen_by(
    older: Predecessor, frame: pd.DataFrame, data: Dataset
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return today's test rows as the older version reads them, and mark those new to it.

    A row is not new if the version trained on its customer, its id, or a copy of it. Without a
    `snapshot`, the version's rule is applied to today's table to tell what it trained on.
    """
    old, made_on, snapshot = older.scorer, older.made_on, older.snapshot
    trained_until = older.card.last_date if older.card.split_by == "time" else None
    project, inputs, key = old.project, list(old.schema), unit_key(old.project)
    kinds = {name: kind for name, kind in ((project.time, "date"), (key, "key")) if name}
    if missing := [name for name in (*inputs, *kinds) if name not in frame]:
        raise IncomparableError(f"the data lacks {listing(missing)}")
    cells = frame[[*inputs, *kinds]].iloc[data.positions].reset_index(drop=True)
    now = old.read(Sheet(cells), kinds).frame  # type: ignore[arg-type]
    X = as_inputs(now[inputs])
    same = input_hashes(X)
    own = row_hashes(same, now.get(key))
    if snapshot is not None:
        labelled, rows, split = split_as_stored(snapshot, project, inputs, old.format, made_on)
        then, learned = labelled.frame, split.is_train
        was = input_hashes(rows.X)
    elif project.model.marker:
        raise IncomparableError(
            "it kept no copy of its data, so it is unknown which rows it has seen"
        )
    else:
        then, was = now, same
        unit = own if old.format == 1 else units_of(now, X, project, data.y)
        learned = _until(now, project.time, trained_until) if trained_until else ~hashed_rows(unit)
    had = row_hashes(was, then.get(key))
    if key and not trained_until and (np.isin(was, same) & ~np.isin(had, own)).mean() > 0.5:
        raise IncomparableError("the same cases have other ids, so it is unknown which it learned")
    seen = np.isin(own, had[learned]) | np.isin(same, was[learned]) & ~is_profile(same, data.y)
    if trained_until:
        seen |= _until(now, project.time, trained_until)
    return now[data.is_test], ~seen[data.is_test]


def _until(frame: pd.DataFrame, time: str | None, last: date) -> np.ndarray:
    return np.asarray(~(frame[time].dt.normalize() > pd.Timestamp(last)))
