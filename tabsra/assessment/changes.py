"""What a retraining changed: the old and the new model on rows that neither trained on."""

import json
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from tabsra.assessment.comparison import Difference, difference
from tabsra.assessment.effects import Point, curve
from tabsra.assessment.unseen import IncomparableError, unseen_by
from tabsra.config import Policy
from tabsra.config.columns import ColumnText
from tabsra.core.checks import Check, UnadjustedChecks, judge, not_assessable
from tabsra.core.metrics import skill, skill_name
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import Rate, bootstrap_weights, estimate, if_enough_outcomes, p_above
from tabsra.data import Dataset, Rows
from tabsra.data.protected import MIN_PER_GROUP, protected_groups
from tabsra.scoring.scorer import APPROVE, DECLINE, Scorer

_MIN_ROWS, _MAX_COMPARED_ROWS, _CURVES, _REASONS = 50, 20_000, 4, 6
_ID, _TITLE = "changes.skill", "Comparison with the previous version"


class MovedCurve(Record):
    """One input's curve in both versions, and the mean move of its contribution."""

    moved: float
    unshown: int
    old: list[Point]
    new: list[Point]


class Predecessor(Record):
    """What the record says of the version that a new one is compared with."""

    version: int
    status: str
    verdict: str
    had_leak: bool
    made_on: date
    #: The last training date, if the test rows were the later ones.
    trained_until: date | None
    train_rows: int
    test_rows: int
    #: The status of each fairness check, by its title.
    fairness: dict[str, str]


class Setting(Record):
    """One key of the project file, with its old and its new value as JSON."""

    key: str
    old: str
    new: str


class GroupChange(Record):
    """A protected group's approval rate under both versions, on the same rows."""

    column: str
    name: str
    n: int
    old: float
    new: float


class Changes(Predecessor):
    """The new version beside an older one."""

    old_cutoff: float | None
    #: The keys of the project file that differ.
    settings: list[str]
    values: list[Setting]
    added: list[str]
    removed: list[str]
    rows: int = 0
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
    old: Scorer,
    about: Predecessor,
    old_rows: pd.DataFrame | None,
) -> Changes:
    """Score both on those test rows that the old version did not train on either.

    `old_rows` are the old version's copy of its data, if it kept one.
    """
    before, now = old.model.project.modelling(), new.model.project.modelling()
    settings = [key for key in now if before.get(key) != now[key]]
    outline = about.model_dump() | {
        "old_cutoff": old.cutoff and old.cutoff.score,
        "settings": settings,
        "values": list(_differences(before, now)),
        "added": [name for name in new.schema if name not in old.schema],
        "removed": [name for name in old.schema if name not in new.schema],
    }

    def impossible(why: str) -> Changes:
        message = f"It cannot be compared with version {about.version}: {why}."
        return Changes(**outline, checks=[not_assessable(_ID, _TITLE, 0, message)])

    if {"target", "positive", "event"} & set(settings):
        return impossible("they predict different things")
    try:
        table, unseen = unseen_by(old, about.made_on, about.trained_until, old_rows, frame, data)
    except IncomparableError as error:
        return impossible(str(error))
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(unseen))[:_MAX_COMPARED_ROWS]
    rows = data.test.take(chosen)
    if len(rows) < _MIN_ROWS or np.ptp(rows.y) == 0:
        return impossible("too few rows are new to both")
    old_X = old.inputs(table.iloc[chosen]).reset_index(drop=True)
    then, today = old.decide(old_X), new.decide(rows.X)
    weights, is_binary = bootstrap_weights(rows), data.project.is_binary
    was, is_now = (skill(rows.y, d["score"].to_numpy(), weights, is_binary) for d in (then, today))
    check = _check(was, is_now, about, len(rows), is_binary, data.project.policy)
    return Changes(
        **outline,
        **(_decisions(then, today, rows, data) if is_binary else {}),
        rows=len(rows),
        old=estimate(was, most=1),
        new=estimate(is_now, most=1),
        difference=difference(is_now - was),
        curves=_moved_curves(old, new, old_X.head(1000), rows.X.head(1000)),
        checks=if_enough_outcomes([check], rows, data.project),
    )


def _differences(old: Any, new: Any, key: str = "") -> Iterator[Setting]:
    """Descend into sections. A column that only one version describes has defaults in the other."""
    if key.startswith("columns.") and None in (old, new) and isinstance(old or new, dict):
        old, new = (side or ColumnText().model_dump(mode="json") for side in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        was, now = (json.dumps(side, ensure_ascii=False) for side in (old, new))
        yield Setting(key=key, old=was, new=now)


def _decisions(
    then: pd.DataFrame, today: pd.DataFrame, rows: Rows, data: Dataset
) -> dict[str, object]:
    (was_approved, was_declined), (approved, declined) = (
        [np.asarray(d["decision"] == kind) for kind in (APPROVE, DECLINE)] for d in (then, today)
    )
    first = [d["reason_input_1"].astype(object) for d in (then, today)]
    weights = (pd.Series(rows.weight).groupby(inputs).sum() for inputs in first)
    shares = pd.concat([w / w.sum() for w in weights], axis=1).fillna(0)
    leading = shares.loc[shares.max(axis=1).nlargest(_REASONS).index]
    same, both = np.asarray(first[0] == first[1]), was_declined & declined
    return {
        "changed": Rate.of(np.asarray(then["decision"] != today["decision"]), rows).estimate(),
        "now_declined": Rate.of(declined & was_approved, rows).estimate(),
        "now_approved": Rate.of(approved & was_declined, rows).estimate(),
        "same_first_reason": Rate.of(same, rows, both).estimate() if both.any() else None,
        "first_reasons": dict(zip(leading.index, map(tuple, leading.to_numpy()), strict=True)),
        "groups": list(_by_group(was_approved, approved, rows, data)),
    }


def _by_group(was: np.ndarray, now: np.ndarray, rows: Rows, data: Dataset) -> Iterator[GroupChange]:
    for column, values in rows.protected.items():
        groups = protected_groups(values, data.train, data.project)
        for name in groups.categories:
            if rows.count_units(inside := groups == name) >= MIN_PER_GROUP:
                old, new = (Rate.of(approved, rows, inside).value for approved in (was, now))
                yield GroupChange(column=column, name=name, n=inside.sum(), old=old, new=new)


def _moved_curves(
    old: Scorer, new: Scorer, old_X: pd.DataFrame, new_X: pd.DataFrame
) -> dict[str, MovedCurve]:
    shared = [
        n
        for n, c in new.schema.items()
        if n in old.schema and c.values and c.is_number == old.schema[n].is_number
    ]
    change = (
        new.model.explain(new_X).contributions[shared]
        - old.model.explain(old_X).contributions[shared]
    )
    moved = (change - change.mean()).abs().mean().nlargest(_CURVES)
    return {
        name: MovedCurve(
            moved=size,
            unshown=new.schema[name].unshown,
            old=curve(
                old.model, old_X.head(200).astype({name: new_X[name].dtype}), name, new.schema[name]
            ),
            new=curve(new.model, new_X.head(200), name, new.schema[name]),
        )
        for name, size in moved.items()
    }


def _check(
    was: np.ndarray, now: np.ndarray, old: Predecessor, n: int, is_binary: bool, policy: Policy
) -> Check:
    return judge(
        _ID,
        _TITLE,
        value=now[0] - was[0],
        at_least=-policy.max_baseline_gap,
        n=n,
        p_value=p_above(was - now),
        worst="pass" if old.had_leak else "warn",
        concern=f"The model is less accurate than version {old.version}.",
        fact=f"On rows that neither trained on, its {skill_name(is_binary)} is {now[0]:.3f}, "
        f"against {was[0]:.3f} for version {old.version}."
        + " That version had a suspected leak, so its figure is no standard."
        * old.had_leak,
        action="Keep the older version, unless it had a fault that this one mends.",
    )
