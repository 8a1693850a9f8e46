"""What a retraining changed: the old and the new model on rows that neither trained on."""

from datetime import date

import numpy as np
import pandas as pd

from tabsra.dataset import Dataset, Rows, split
from tabsra.dataset.prepare import as_inputs
from tabsra.decisions import Scorer
from tabsra.evaluation.comparison import Difference, difference
from tabsra.evaluation.metrics import skill, skill_name
from tabsra.evaluation.uncertainty import Rate, bootstrap_weights, estimate, p_above
from tabsra.explanation.effects import Point, curve
from tabsra.project import Policy
from tabsra.records import Check, Estimate, Record, Unsettled, judge, not_assessable
from tabsra.table import Sheet
from tabsra.words import listing

_FEWEST_ROWS, _MOST_ROWS, _CURVES, _REASONS = 50, 20_000, 4, 6
_ID, _TITLE = "changes.skill", "Comparison with the previous version"


class MovedCurve(Record):
    """One input's curve in both versions, and the mean move of its contribution."""

    moved: float
    old: list[Point]
    new: list[Point]


class Predecessor(Record):
    """What the record says of the version that a new one is compared with."""

    version: int
    status: str
    verdict: str
    had_leak: bool
    trained_until: date | None


class Changes(Predecessor):
    """The new version beside an older one."""

    old_cutoff: float | None
    #: The keys of the project file that differ.
    settings: list[str]
    added: list[str]
    removed: list[str]
    rows: int = 0
    old: Estimate | None = None
    new: Estimate | None = None
    difference: Difference | None = None
    now_declined: Estimate | None = None
    now_approved: Estimate | None = None
    #: Among cases that both decline, the share with the same first reason.
    same_first_reason: Estimate | None = None
    #: Per wording, the share of declines for which it is the first reason: old, then new.
    first_reasons: dict[str, tuple[float, float]] = {}
    curves: dict[str, MovedCurve] = {}
    checks: Unsettled


def compare_versions(
    new: Scorer,
    data: Dataset,
    frame: pd.DataFrame,
    old: Scorer,
    about: Predecessor,
    old_rows: pd.DataFrame | None,
) -> Changes:
    """Score both on those test rows that the old version's own split also held out.

    `old_rows` are some of the old version's, if it kept any.
    """
    before, now = old.model.project.modelling(), new.model.project.modelling()
    settings = [key for key in now if before.get(key) != now[key]]
    outline = about.model_dump() | {
        "old_cutoff": old.cutoff and old.cutoff.score,
        "settings": settings,
        "added": [name for name in new.schema if name not in old.schema],
        "removed": [name for name in old.schema if name not in new.schema],
    }

    def impossible(why: str) -> Changes:
        message = f"It cannot be compared with version {about.version}: {why}."
        return Changes(**outline, checks=[not_assessable(_ID, _TITLE, 0, message)])

    earlier = old.model.project
    keys = {earlier.time: "date", earlier.group or earlier.id: "key"}
    needed = [*old.schema, *filter(None, keys)]
    if {"target", "positive", "event"} & set(settings):
        return impossible("they predict different things")
    if missing := [name for name in needed if name not in frame]:
        return impossible(f"the data lacks {listing(missing)}")
    table = old.read(Sheet(frame[needed].iloc[data.positions]), keys).frame  # type: ignore[arg-type]
    if old_rows is not None and _is_renumbered(old, old_rows, table):
        return impossible("the same cases now have other ids, so it is unknown which it learned")
    unseen = _held_out(old, table, about.trained_until)[data.is_test]
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(unseen))[:_MOST_ROWS]
    rows = data.test.take(chosen)
    if len(rows) < _FEWEST_ROWS or np.ptp(rows.y) == 0:
        return impossible("too few rows are new to both")
    old_X = old.inputs(table[data.is_test].iloc[chosen]).reset_index(drop=True)
    then, today = old.decide(old_X), new.decide(rows.X)
    weights, is_binary = bootstrap_weights(rows), data.project.is_binary
    was, is_now = (skill(rows.y, d["score"].to_numpy(), weights, is_binary) for d in (then, today))
    return Changes(
        **outline,
        **(_decisions(then, today, rows) if is_binary else {}),
        rows=len(rows),
        old=estimate(was, most=1),
        new=estimate(is_now, most=1),
        difference=difference(is_now - was),
        curves=_moved_curves(old, new, old_X.head(1000), rows.X.head(1000)),
        checks=[_check(was, is_now, about, len(rows), is_binary, data.project.policy)],
    )


def _held_out(old: Scorer, table: pd.DataFrame, trained_until: date | None) -> np.ndarray:
    project = old.model.project
    if project.time:
        return np.asarray(table[project.time].dt.normalize() > pd.Timestamp(trained_until))
    inputs = as_inputs(table[list(old.schema)])
    return split.hashed_rows(split.row_hashes(inputs, table.get(project.group or project.id)))


def _is_renumbered(old: Scorer, before: pd.DataFrame, now: pd.DataFrame) -> bool:
    """Tell whether most earlier rows are still there, but under other ids."""
    project = old.model.project
    if project.time or not (key := project.group or project.id):
        return False
    was, is_now = (split.input_hashes(as_inputs(f[list(old.schema)])) for f in (before, now))
    return bool((np.isin(was, is_now) & ~before[key].isin(now[key])).mean() > 0.5)


def _decisions(then: pd.DataFrame, today: pd.DataFrame, rows: Rows) -> dict[str, object]:
    was, now = (np.asarray(d["decision"] == "decline") for d in (then, today))
    first = [d["reason_1"].astype(object) for d in (then, today)]
    shares = pd.concat([f.value_counts(normalize=True) for f in first], axis=1).fillna(0)
    leading = shares.loc[shares.max(axis=1).nlargest(_REASONS).index]
    same = np.asarray(first[0] == first[1])[was & now]
    return {
        "now_declined": Rate.of(now & ~was, rows.weight).estimate(),
        "now_approved": Rate.of(was & ~now, rows.weight).estimate(),
        "same_first_reason": Rate.of(same).estimate() if len(same) else None,
        "first_reasons": dict(zip(leading.index, map(tuple, leading.to_numpy()), strict=True)),
    }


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
