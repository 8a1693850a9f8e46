"""The rows of a table that can be learned from, and why the others cannot."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.formatting import count, listing
from tabsra.data.quantity import exposure_faults, require_in_range, settle_objective
from tabsra.data.reader import categories, limits
from tabsra.data.rows import Rows, are_copies, find_units, input_hashes, row_hashes
from tabsra.data.scales import score_numbers
from tabsra.data.split import Split, split_rows
from tabsra.data.target import (
    is_ignored,
    is_stray,
    is_too_young,
    is_undeclared,
    outcomes,
    require_variation,
)


@dataclass(frozen=True, repr=False)
class Labelled:
    """The usable cases of a table. A row that stands for several is written out."""

    frame: pd.DataFrame
    #: The outcomes, per unit of exposure if there is one.
    y: np.ndarray
    #: Each case's row in the table.
    positions: np.ndarray
    left_out: dict[str, int]
    as_of: date
    stray_dates: list[date]
    #: The settings with their objective, and why it was inferred if the file does not name it.
    project: Project
    objective_reason: str

    def rows(self, inputs: list[str], project: Project) -> Rows:
        """Take these inputs, with each case's weight and unit."""
        frame, X = self.frame, as_inputs(self.frame[inputs])
        weight = frame[project.weight].to_numpy() if project.weight else np.ones(len(frame))
        exposure = frame[project.exposure].to_numpy() if project.exposure else None
        weight = weight if exposure is None else weight * exposure
        return Rows(
            X=X,
            y=self.y,
            weight=weight / weight.mean(),
            unit=units_of(frame, X, project, self.y),
            protected=frame[project.protected],
            time=frame.get(project.time),
            exposure=exposure,
            incumbent=project.incumbent and frame.get(project.incumbent.column),
        )

    def split(self, rows: Rows) -> Split:
        """Hold out the rows that are marked as unseen, or else as for any project."""
        if not (marker := self.project.model.marker):
            return split_rows(rows, self.project)
        marks = categories(self.frame[marker.column], marker.values)
        is_test = np.asarray(marks.isin(marker.values))
        if is_test.all() or not is_test.any():
            raise InputError(
                f"`model.unseen` marks {'every' if is_test.all() else 'no'} usable row by "
                f"{marker.column!r}. If the model has seen none of them, set `model.unseen: all`."
            )
        return Split("column", ~is_test, is_test)


def label_rows(frame: pd.DataFrame, project: Project, today: date | None) -> Labelled:
    """Keep the rows whose outcome is known and final, and count the others by their fault.

    Without `today`, no date is doubted, as in format 1.
    """
    target, time = frame[project.target], frame.get(project.time)
    y = outcomes(target, project)
    faults = {
        "an outcome that the project file ignores": is_ignored(target, project),
        "an outcome that is neither event nor non-event": is_undeclared(target, project),
        "no known outcome": y.isna(),
    }
    as_of, stray = project.as_of or date.max, list[date]()
    if time is not None:
        faults["no date"] = time.isna()
        faults["a stray date"] = is_stray(time, today) if today else pd.Series(False, frame.index)
        stray = sorted(set(time[faults["a stray date"]].dt.date))
        as_of = project.as_of or _latest(time[~faults["a stray date"]])
        faults["an outcome that is not yet final"] = is_too_young(time, project, as_of)
        if last := project.test_period and project.test_period.last:
            faults["a date after the test period"] = time.dt.normalize() > pd.Timestamp(last)
    if project.weight:
        weight = frame[project.weight]
        if bad := int((~np.isfinite(weight) | (weight < 0)).sum()):
            raise InputError(f"{project.weight!r} has {count(bad, 'missing or negative weight')}.")
        faults["a weight of zero"] = weight == 0
    if project.count:
        faults["a count of zero"] = frame[project.count] == 0
    if project.exposure:
        faults |= exposure_faults(frame[project.exposure], y)
    if name := project.model.column:
        scores = score_numbers(frame[name], project.model.order, project)
        faults["no score"] = pd.Series(np.isnan(scores), frame.index)
    usable, left_out = pd.Series(True, frame.index), {}
    for reason, fault in faults.items():
        if n := int((usable & fault).sum()):
            left_out[reason] = n
        usable &= ~fault
    if not usable.any():
        why = listing(f"{n:,} have {fault}" for fault, n in left_out.items())
        raise InputError(f"No row can be learned from: {why or 'the table has none'}.")
    require_variation(y[usable], target, project)
    project, why = settle_objective(y[usable].to_numpy(), project)
    require_in_range(y[usable].to_numpy(), project)
    y = y / frame[project.exposure] if project.exposure else y
    positions = np.repeat(np.arange(len(frame)), case_counts(frame, project) * usable.to_numpy())
    is_whole = usable.all() and not project.count
    kept = (frame if is_whole else frame.iloc[positions]).reset_index(drop=True)
    return Labelled(kept, y.to_numpy()[positions], positions, left_out, as_of, stray, project, why)


def case_counts(frame: pd.DataFrame, project: Project) -> np.ndarray:
    """Return the number of cases that each row stands for: 1, unless it has a `count`."""
    if project.count not in frame:
        return np.ones(len(frame), dtype=int)
    counts = frame[project.count]
    if bad := int((~((counts >= 0) & (counts % 1 == 0))).sum()):
        raise InputError(
            f"`count` names {project.count!r}, but that is no whole number of cases in "
            f"{count(bad, 'row')}. For sampling weights, use `weight`."
        )
    most = min(limits.COUNTED_CASES, limits.CELLS // frame.shape[1])
    if counts.sum() > most:
        raise InputError(
            f"{project.count!r} adds up to more than the limit of {most:,} cases. Give a sample."
        )
    return np.asarray(counts, dtype=int)


def units_of(
    frame: pd.DataFrame, X: pd.DataFrame, project: Project, y: np.ndarray | None = None
) -> np.ndarray:
    """Tie together the rows of one customer or case, and copies of one row."""
    return find_units(identities(frame, X, project, y), frame.get(unit_key(project)), y)


def unit_key(project: Project) -> str | None:
    """Name the column whose equal values tie rows together. With `count`, an id names no case."""
    return project.group or (None if project.count else project.id)


def identities(
    frame: pd.DataFrame, X: pd.DataFrame, project: Project, y: np.ndarray | None
) -> np.ndarray:
    """Hash what identical rows share: their inputs and, unless copies differ in it, their date."""
    same = input_hashes(X)
    if list(X) == [project.model.column]:  # cases that share only a score are no copies
        return row_hashes(same, None)
    is_dated = project.time in frame and frame[project.time].dtype.kind == "M"
    if is_dated and (y is None or not are_copies(same, y)):
        return same ^ input_hashes(frame[[project.time]])
    return same


def as_inputs(frame: pd.DataFrame) -> pd.DataFrame:
    """Store text columns as categories, which are small and quick to encode."""
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def _latest(time: pd.Series) -> date:
    """Return the latest case's date, the earliest day on which the table can have been made."""
    return time.max().date() if time.count() else date.max
