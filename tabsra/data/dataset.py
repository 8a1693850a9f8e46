"""From a typed table to training and test rows."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from functools import cached_property

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.formatting import count, counts, listing
from tabsra.core.records import Record
from tabsra.data.declared import require_fitting
from tabsra.data.labelled import Labelled, label_rows
from tabsra.data.overlap import Overlap, find_overlap
from tabsra.data.protected import require_groups
from tabsra.data.reader import limits
from tabsra.data.reading import require_column
from tabsra.data.roles import set_aside
from tabsra.data.rows import Rows, input_hashes, row_hashes
from tabsra.data.scales import Scale
from tabsra.data.schema import Column, Schema
from tabsra.data.split import Split, SplitBy, hashed_rows, latest_rows

_MIN_PER_SIDE = 10
_MIN_PER_CLASS = 3
_OVERLAPPING = "a date in the test period, but a customer or a copy from before it"


class Side(Record):
    """The size, mean outcome and dates of the training or the test rows."""

    rows: int
    #: Customers, or other sets of rows that are not independent of each other.
    units: int
    mean: float
    events: int | None
    #: The rows whose outcome is 0, or 1, where that is an end of its range.
    at_ends: dict[int, int]
    #: With an exposure: its sum, and that of the outcomes.
    exposure: float | None
    total: float | None
    first_date: date | None
    last_date: date | None


class DataSummary(Overlap):
    """What became of the table's rows and columns."""

    rows: int
    columns: int
    #: The lines of the files that were no rows, by what they were instead.
    skipped: dict[str, int]
    left_out: dict[str, int]
    #: The day up to which outcomes are taken as known, where they take time to arrive.
    as_of: date | None
    #: The target's values that were read as non-events.
    non_events: list[str]
    #: A hash of the usable rows alone, which changes only when there is more to learn from.
    labelled_sha256: str
    set_aside: dict[str, str]
    #: Why the objective was inferred; empty if the project file names it.
    objective_reason: str
    split_by: SplitBy
    train: Side
    test: Side
    stray_dates: list[date]
    date_columns: list[str]


@dataclass(frozen=True, repr=False)
class Dataset:
    """The rows to learn from, the rows to test on, and a description of both."""

    train: Rows
    test: Rows
    schema: Schema
    summary: DataSummary
    #: The project file's settings, with the objective settled.
    project: Project
    #: For each usable case: its row in the table, its outcome, and whether it is a test case.
    positions: np.ndarray
    y: np.ndarray
    is_test: np.ndarray
    #: How each column of scores is read, by its name.
    scales: dict[str, Scale]

    @property
    def incumbent(self) -> Scale | None:
        """How the scores of the model in use today are read."""
        return self.scales[self.project.incumbent.column] if self.project.incumbent else None

    @cached_property
    def without_scores(self) -> "Dataset":
        """The same, for the models that tabsra fits: a column of scores is no input of theirs."""
        if not (name := self.project.model.column):
            return self
        train, test = (replace(r, X=r.X.drop(columns=name)) for r in (self.train, self.test))
        return replace(self, train=train, test=test, schema={n: self.schema[n] for n in train.X})


def prepare(
    frame: pd.DataFrame,
    project: Project,
    expected: Collection[str] = (),
    skipped: Mapping[str, int] = {},
    today: date | None = None,
    read: Collection[str] = (),
) -> Dataset:
    """Label the rows, choose the inputs unless a model's file has, and hold out the test rows."""
    require_named_columns(frame, project, expected)
    labelled = label_rows(frame, project, today or datetime.now(UTC).date())
    project, aside = labelled.project, set_aside(frame, project, expected, read)
    rows = labelled.rows(_inputs(frame, aside, project), project)
    split = labelled.split(rows)
    train, test = rows.take(split.is_train), rows.take(split.is_test)
    overlapping = len(rows) - len(train) - len(test)
    target, hashes = labelled.frame[project.target], np.sort(rows.unit ^ pd.util.hash_array(rows.y))
    summary = DataSummary(
        rows=len(frame),
        columns=frame.shape[1],
        skipped=dict(skipped),
        left_out=labelled.left_out | ({_OVERLAPPING: overlapping} if overlapping else {}),
        as_of=labelled.as_of if project.outcome_days else None,
        non_events=sorted(target[rows.y == 0].unique()) if project.positive else [],
        labelled_sha256=hashlib.sha256(hashes.tobytes()).hexdigest(),
        set_aside=aside,
        objective_reason=labelled.objective_reason,
        split_by=split.by,
        train=_side(train, "training", project),
        test=_side(test, "test", project),
        stray_dates=labelled.stray_dates,
        date_columns=[n for n in frame.select_dtypes("datetime") if n not in project.protected],
        **dict(find_overlap(labelled.frame, rows, split, project)),
    )
    schema = {
        n: Column.fit(values, project.special.get(n, ()), train.groups).worded(project.about(n))
        for n, values in train.X.items()
    }
    require_fitting(project, schema)
    if project.fairness_penalty:
        require_groups(project.fairness_penalty, train, project)
    scales = {
        str(keys.column): Scale.fit(
            keys, labelled.frame[keys.column], split.is_train, train, project
        )
        for keys in project.score_columns
    }
    cases = labelled.positions, rows.y, split.is_test
    return Dataset(train, test, schema, summary, project, *cases, scales)


def require_named_columns(frame: pd.DataFrame, project: Project, expected: Collection[str]) -> None:
    """Refuse a table that lacks a column which the project file names."""
    for key, name in project.named_columns():
        if not (key == "drop" and name in expected):  # no slip of the pen: it has left the export
            require_column(frame, key, name)


def _inputs(frame: pd.DataFrame, aside: dict[str, str], project: Project) -> list[str]:
    names = [name for name in frame if name != project.target and name not in aside]
    if not names:
        reasons = listing(f"{name!r}, as {why}" for name, why in aside.items())
        raise InputError(f"No column is left to learn from. Set aside: {reasons or 'none'}.")
    for name in frame.head(0)[names].select_dtypes(exclude="number"):
        if frame[name].nunique() > limits.CATEGORIES:
            raise InputError(
                f"{name!r} has more than the limit of {limits.CATEGORIES:,} categories. Group "
                "them, or add the column to `drop`."
            )
    return names


def _side(rows: Rows, name: str, project: Project) -> Side:
    events = int(rows.y.sum()) if project.positive else None
    if len(rows) < _MIN_PER_SIDE:
        cause = "`test_period`" if project.test_period else "The split"
        raise InputError(f"{cause} leaves {count(len(rows), name + ' row')}: too few to go on.")
    kinds = {kind: int(among.sum()) for kind, among in project.objective.kinds(rows.y).items()}
    if min(kinds.values()) < _MIN_PER_CLASS:
        raise InputError(
            f"The {name} rows have {counts(kinds)}; at least {_MIN_PER_CLASS}"
            f"{' of each' * (len(kinds) > 1)} are needed. If the latest cases have no outcome yet, "
            "leave their target blank."
        )
    return Side(
        rows=len(rows),
        units=rows.count_units(),
        mean=rows.mean(rows.y),
        events=events,
        at_ends={end: (rows.y == end).sum() for end in project.objective.ends},
        exposure=rows.volume.sum() if project.exposure else None,
        total=rows.volume @ rows.y if project.exposure else None,
        first_date=None if rows.time is None else rows.time.min().date(),
        last_date=None if rows.time is None else rows.time.max().date(),
    )


def split_as_stored(
    frame: pd.DataFrame, project: Project, inputs: list[str], format: int, day: date
) -> tuple[Labelled, Rows, Split]:
    """Split a table as a version did on its `day`. Format 1 divided copies, and dated customers."""
    labelled = label_rows(frame, project, day if format > 1 else None)
    rows = labelled.rows(inputs, project)
    if format > 1:
        return labelled, rows, labelled.split(rows)
    key = labelled.frame.get(project.group or project.id)
    rows = replace(rows, unit=row_hashes(input_hashes(rows.X), key))
    is_test = hashed_rows(rows.unit) if rows.time is None else latest_rows(rows.time)
    return labelled, rows, Split("inputs" if rows.time is None else "time", ~is_test, is_test)
