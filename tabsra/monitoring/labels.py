"""A batch's outcomes: found in it or joined by id, and used only where they are final."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.formatting import count
from tabsra.data.quantity import usable_exposure
from tabsra.data.reader import Kind, labels
from tabsra.data.target import is_ignored, is_stray, is_too_young, known_outcomes

#: To doubt a date only makes fewer outcomes final, so more are doubted here than in training.
_MAX_STRAY = 0.1


@dataclass(frozen=True, repr=False)
class Outcomes:
    """A table of outcomes, by id."""

    table: pd.DataFrame
    #: The dates of those of its cases whose date is known.
    dates: pd.Series
    #: A person named them for one batch, so it is a fault if none belongs to it.
    named: bool

    @classmethod
    def of(cls, frame: pd.DataFrame, project: Project, earlier: pd.DataFrame, named: bool) -> Self:
        """Keep each case's latest outcome. `earlier` has the kept batches' ids and dates."""
        if not project.id:
            raise InputError("outcomes are joined by id, so the project file needs `id`.")
        day = [project.monitor.as_of] if isinstance(project.monitor.as_of, str) else []
        needed = [project.id, project.target, *day]
        if missing := [name for name in needed if name not in frame]:
            raise InputError(f"it lacks the column {missing[0]!r}.")
        known = (
            frame.filter([*needed, project.exposure]).dropna(subset=needed[:2]).drop_duplicates()
        )
        if twice := int(known.duplicated([project.id, *day]).sum()):
            raise InputError(
                f"{count(twice, 'outcome')} in it would give a case a second, different one. Keep "
                "one row per case, or name the column that dates the rows with `monitor.as_of`."
            )
        known = known.sort_values(day, na_position="first").drop_duplicates(project.id, keep="last")
        found = cls(known.set_index(project.id), _NO_DATES, named)
        if project.time not in frame and project.time in earlier:
            frame = earlier[found.of_cases(earlier[project.id])[project.target].notna()]
        return replace(found, dates=frame.get(project.time, _NO_DATES))

    def of_cases(self, ids: pd.Series) -> pd.DataFrame:
        """Look outcomes up by id, also where a spreadsheet took the leading zeros off one side."""
        stripped = ids.str.lstrip("0")
        is_safe = self._bare.index.is_unique and stripped.nunique() == ids.nunique()
        found = self._bare.reindex(stripped) if is_safe else self.table.reindex(ids)
        return found.set_axis(ids.index)

    def latest(self, own: pd.Series) -> pd.Timestamp:
        """Return the latest sound date among these outcomes' cases and a batch's `own`."""
        if own.empty or own.max() <= self._latest:
            return self._latest
        return _latest(pd.concat([self.dates, own], ignore_index=True))

    @cached_property
    def _bare(self) -> pd.DataFrame:
        return self.table.set_axis(self.table.index.str.lstrip("0"))

    @cached_property
    def _latest(self) -> pd.Timestamp:
        return _latest(self.dates)


@dataclass(frozen=True, repr=False)
class Labels:
    """Each case's outcome, or a missing value where it is unknown or not yet final."""

    #: Per unit of `exposure`, if the project has one.
    y: pd.Series
    too_young: int = 0
    as_of: date | None = None
    #: Why outcomes that were given could not be used.
    fault: str = ""
    exposure: pd.Series | None = None

    def digest(self) -> int | str:
        """Return a value that changes whenever more is known."""
        known = self.y if self.exposure is None else pd.concat([self.y, self.exposure], axis=1)
        return int(pd.util.hash_pandas_object(known.dropna()).sum()) or self.fault


_NO_DATES = pd.Series(dtype="datetime64[us]")


def label_kinds(project: Project) -> dict[str, Kind]:
    """Return the kinds of the columns that tie a case to its outcome, date it and weigh it."""
    kinds: dict[object, Kind] = {project.id: "key", project.group: "key"}
    kinds |= dict.fromkeys([project.weight, project.count, project.exposure], "number")
    kinds |= {project.time: "date"} if project.outcome_days else {}
    kinds[project.monitor.as_of] = "date"
    kinds[project.target] = "category" if project.positive else "number"
    return {name: kind for name, kind in kinds.items() if isinstance(name, str)}


def find_labels(
    frame: pd.DataFrame, arrived: Outcomes | None, project: Project, non_events: list[str]
) -> Labels | None:
    """Join outcomes by id, or else take the batch's own target. None if it has no outcome yet.

    A value that training saw neither as an event nor as a non-event, such as "open", is unknown.
    """
    if arrived is None and not (project.target in frame and frame[project.target].count()):
        return None
    unknown, stated = pd.Series(np.nan, frame.index), project.monitor.as_of
    needed = [project.id] if arrived else [stated] * isinstance(stated, str)
    needed += [project.time] * bool(project.outcome_days)
    if lacks := [name for name in needed if name not in frame]:
        return Labels(unknown, fault=f"The batch lacks {lacks[0]}.")
    found = arrived.of_cases(frame[project.id]) if arrived else frame
    target = found[project.target]
    if arrived and not target.count():
        fault = "None of the outcomes that were given has an id of this batch."
        return Labels(unknown, fault=fault) if arrived.named else None
    if project.positive:
        target = labels(target, [*project.positive, *non_events, *project.ignore])
    y = known_outcomes(target, project, non_events)
    y = y.where(project.objective.admits(y))
    is_strange = y.isna() & target.notna() & ~is_ignored(target, project)
    strange = int(is_strange.sum())
    why = (
        f"is not {project.objective.domain}"
        if project.objective.is_relative
        else "training never saw"
    )
    fault = f"{count(strange, 'case')} had an outcome that {why}." * bool(strange)
    exposure = _exposure(found, frame, project.exposure) if project.exposure else None
    if exposure is not None:
        if lost := int((y.notna() & exposure.isna()).sum()):
            fault += f" {count(lost, 'case')} had an outcome, but no {project.exposure} above 0."
        y, fault = y / exposure, fault.strip()
    if not project.outcome_days:
        return Labels(y, fault=fault, exposure=exposure)
    time = frame[project.time]
    latest = arrived.latest(time[target.notna()]) if arrived else _latest(time)
    days = _known_until(found, latest, project)
    young = is_too_young(time, project, days) & (days.notna() | target.notna()) & ~is_strange
    as_of = days.max().date() if days.count() else None
    return Labels(y.mask(young), int(young.sum()), as_of, fault, exposure)


def _exposure(found: pd.DataFrame, batch: pd.DataFrame, name: str) -> pd.Series:
    """Take the exposure that came with an outcome, which is the earned one, or the batch's."""
    earned, planned = (table.reindex(columns=[name])[name] for table in (found, batch))
    exposure = usable_exposure(earned.fillna(planned))
    return exposure.where(exposure > 0)


def _known_until(found: pd.DataFrame, latest: pd.Timestamp, project: Project) -> pd.Series:
    """Return, per case, the day up to which its outcome is known.

    A table was drawn up no earlier than its latest case. When its file was written says nothing.
    """
    stated, today = project.monitor.as_of, datetime.now(UTC).date()
    if isinstance(stated, str):
        return found[stated].mask(found[stated] > pd.Timestamp(today) + pd.Timedelta(days=1))
    day = stated or pd.Series([latest, project.as_of], dtype=_NO_DATES.dtype).max()
    return pd.Series(pd.Timestamp(day), found.index, _NO_DATES.dtype)


def _latest(dates: pd.Series) -> pd.Timestamp:
    return dates[~is_stray(dates, datetime.now(UTC).date(), _MAX_STRAY)].max()
