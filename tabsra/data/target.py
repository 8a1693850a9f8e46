"""The target column, turned into 0 and 1 or into a quantity."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError, did_you_mean
from tabsra.core.formatting import listing
from tabsra.data.reader import fold

_MAX_VALUES_NAMED = 12
#: A table with more of its dates in the future is taken to have a calendar of its own.
_MAX_FUTURE = 0.25
#: Other stray dates are at most this share of the rows. They follow a jump of over a week, and of
#: several times the longest among the last dates before them.
_MAX_STRAY, _MIN_JUMP, _STRAY_JUMP, _RECENT_DATES = 0.01, 7, 3, 50


def is_ignored(target: pd.Series, project: Project) -> pd.Series:
    """Mark the rows that the project leaves out."""
    return _is_among(target, project.ignore)


def is_undeclared(target: pd.Series, project: Project) -> pd.Series:
    """Mark the values that a project with `negative` names neither as events nor as non-events."""
    named = _is_among(target, project.positive + project.negative)
    return target.notna() & ~named & bool(project.negative)


def outcomes(target: pd.Series, project: Project) -> pd.Series:
    """Return 1 for an event and 0 for a non-event, or the quantity. Unknown is missing."""
    target = target.mask(is_ignored(target, project))
    if not project.positive and not pd.api.types.is_numeric_dtype(target):
        raise _neither_kind(target)
    if not project.positive:
        return known_outcomes(target, project, [])
    event = _is_among(target, project.positive)
    others = project.negative or target[~event].dropna().unique().tolist()
    if len(others) > 1 and not project.negative:
        raise _neither_kind(target) if event.any() else _no_events(target, project)
    return known_outcomes(target, project, others)


def known_outcomes(target: pd.Series, project: Project, non_events: list[str]) -> pd.Series:
    """Return the outcomes, and NaN for any value that is not known to be one."""
    if not project.positive:
        return target.where(np.isfinite(target) & ~is_ignored(target, project))
    event = _is_among(target, project.positive)
    return event.astype(float).where(event | _is_among(target, non_events))


def is_too_young(time: pd.Series, project: Project, as_of: date | pd.Series) -> pd.Series:
    """Mark cases that were still open. Early events go too, or they would be overcounted."""
    if not project.outcome_days:
        return pd.Series(False, time.index)
    return ~(time.dt.normalize() <= pd.to_datetime(as_of - timedelta(project.outcome_days)))


def is_stray(time: pd.Series, today: date, most: float = _MAX_STRAY) -> pd.Series:
    """Mark a few dates that lie in the future, or far beyond all others, as mistyped ones do."""
    days = time.dt.normalize()
    is_future = days > pd.Timestamp(today)
    is_future &= is_future.mean() <= _MAX_FUTURE
    counts = days[~is_future].value_counts().sort_index()
    steps = counts.index.to_series().diff().dt.days
    is_tail = counts[::-1].cumsum()[::-1] <= max(1, most * counts.sum())
    usual = steps[~is_tail].tail(_RECENT_DATES).max()
    beyond = counts.index[is_tail & (steps > np.fmax(_MIN_JUMP, _STRAY_JUMP * usual))]
    return is_future | days.isin(counts.index[counts.index >= beyond.min()])


def require_variation(y: pd.Series, target: pd.Series, project: Project) -> None:
    """Refuse a target that leaves nothing to learn, or a two-valued one taken as a quantity."""
    if project.positive and not y.any():
        raise _no_events(target, project)
    if y.nunique() < 2:
        raise InputError(f"The target {project.target!r} has one value only: nothing to learn.")
    if not (project.positive or project.objective_name or project.exposure) and y.nunique() == 2:
        raise _neither_kind(target)


def describe_values(target: pd.Series) -> str:
    """List a target's values with their counts, unless it has so many that they may be names."""
    counts = target.value_counts()
    if len(counts) > _MAX_VALUES_NAMED:
        return f"{len(counts):,} different values"
    named = (f"{value!r} ({n:,})" for value, n in counts.items())
    return f"the values {listing(named, _MAX_VALUES_NAMED)}" if len(counts) else "no values"


def _is_among(target: pd.Series, values: list[str]) -> pd.Series:
    wanted = set(map(fold, values))
    return target.isin([v for v in target.dropna().unique() if fold(v) in wanted] if wanted else [])


def _no_events(target: pd.Series, project: Project) -> InputError:
    hint = did_you_mean(project.positive[0], target.dropna().unique()[:_MAX_VALUES_NAMED])
    return InputError(
        f"`positive` is {listing(map(repr, project.positive))}, but the target {project.target!r} "
        f"has {describe_values(target)}.{hint}"
    )


def _neither_kind(target: pd.Series) -> InputError:
    return InputError(
        f"The target {target.name!r} has {describe_values(target)}. tabsra predicts a number, or "
        "one event against its opposite. Say which values are the event (`positive`) and, if more "
        "than one remains, which are not (`negative`) or which rows to leave out (`ignore`)."
    )
