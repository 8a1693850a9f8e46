"""From a typed table to training and test rows."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from tabsra.dataset import split
from tabsra.dataset.roles import set_aside
from tabsra.dataset.rows import Rows
from tabsra.dataset.schema import Column, Schema
from tabsra.dataset.target import is_ignored, is_too_young, outcomes, require_variation
from tabsra.errors import InputError, did_you_mean
from tabsra.project import Project
from tabsra.records import Record
from tabsra.table import Kind, Sheet, Table, limits, respell_columns, type_columns
from tabsra.words import count, listing

_FEWEST_PER_SIDE = 10
_FEWEST_PER_CLASS = 3


class Side(Record):
    """The size, mean outcome and dates of the training or the test rows."""

    rows: int
    mean: float
    events: int | None
    first_date: date | None
    last_date: date | None


class DataSummary(Record):
    """What became of the table's rows and columns."""

    rows: int
    columns: int
    left_out: dict[str, int]
    #: The day up to which outcomes are taken as known, where they take time to arrive.
    as_of: date | None
    #: The target's values that were read as non-events.
    non_events: list[str]
    #: A hash of the usable rows alone, which changes only when there is more to learn from.
    labelled_sha256: str
    set_aside: dict[str, str]
    split_by: split.SplitBy
    train: Side
    test: Side
    #: Test rows whose `id`, `group` or `inputs` also occur among the training rows.
    shared: dict[str, int]


@dataclass(frozen=True, repr=False)
class Dataset:
    """The rows to learn from, the rows to test on, and a description of both."""

    train: Rows
    test: Rows
    schema: Schema
    summary: DataSummary
    project: Project
    #: The positions in the table of the usable rows, and which of those are test rows.
    positions: np.ndarray
    is_test: np.ndarray


def declared_kinds(project: Project) -> dict[str, Kind]:
    """Return the kind of each column that the project file settles."""
    named: list[tuple[Kind, Collection[str | None]]] = [
        ("key", [project.id, project.group]),
        ("category", [*project.categorical, project.target if project.is_binary else None]),
        ("number", [*project.special, *project.monotone, project.weight]),
        ("date", [project.time]),
    ]
    return {name: kind for kind, names in named for name in names if name}


def project_table(sheet: Sheet, project: Project, expected: Collection[str] = ()) -> Table:
    """Type a sheet as the project says, with the project's spelling of the columns' names."""
    sheet = respell_columns(sheet, [*expected, *(name for _, name in project.named_columns())])
    _require(sheet.cells, "target", project.target)
    return type_columns(sheet, declared_kinds(project), project.decimal, project.dates)


def prepare(frame: pd.DataFrame, project: Project, expected: Collection[str] = ()) -> Dataset:
    """Label the rows, choose the inputs, and hold out the test rows."""
    for key, name in project.named_columns():
        if not (key == "drop" and name in expected):  # no slip of the pen: it has left the export
            _require(frame, key, name)
    as_of = _as_of(frame, project)
    y = outcomes(frame[project.target], project)
    usable, left_out = _usable_rows(frame, y, project, as_of)
    if not usable.any():
        faults = listing(f"{n:,} have {why}" for why, n in left_out.items())
        raise InputError(f"No row can be learned from: {faults or 'the table has none'}.")
    require_variation(y[usable], frame[project.target], project)
    aside = set_aside(frame, project, expected)
    kept = (frame if usable.all() else frame[usable]).reset_index(drop=True)
    rows = _rows(kept, y[usable].to_numpy(), aside, project)
    is_test = split.hashed_rows(rows.unit) if rows.time is None else split.latest_rows(rows.time)
    train, test = rows.take(~is_test), rows.take(is_test)
    summary = DataSummary(
        rows=len(frame),
        columns=frame.shape[1],
        left_out=left_out,
        as_of=as_of if project.outcome_days else None,
        non_events=sorted(frame[project.target][y == 0].unique()) if project.is_binary else [],
        labelled_sha256=hashlib.sha256(
            np.sort(rows.unit ^ pd.util.hash_array(rows.y)).tobytes()
        ).hexdigest(),
        set_aside=aside,
        split_by=next((k for k in ("time", "group", "id") if getattr(project, k)), "inputs"),
        train=_side(train, "training", project),
        test=_side(test, "test", project),
        shared=_shared(kept, rows.X, is_test, project),
    )
    schema = {name: _column(values, project) for name, values in train.X.items()}
    return Dataset(train, test, schema, summary, project, np.flatnonzero(usable), is_test)


def as_inputs(frame: pd.DataFrame) -> pd.DataFrame:
    """Store text columns as categories, which are small and quick to encode."""
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))


def _column(values: pd.Series, project: Project) -> Column:
    column = Column.fit(values, project.special.get(values.name, ()))
    return column.model_copy(update={"meanings": project.about(values.name).codes})


def _require(frame: pd.DataFrame, key: str, name: str) -> None:
    if name not in frame:
        hint = did_you_mean(name, frame.columns) or f" It has {listing(map(repr, frame), 12)}."
        raise InputError(f"`{key}` names the column {name!r}, which the data does not have.{hint}")


def _usable_rows(
    frame: pd.DataFrame, y: pd.Series, project: Project, as_of: date
) -> tuple[pd.Series, dict[str, int]]:
    """Mark the rows that can be learned from, and count the others by their fault."""
    faults = {
        "an outcome that the project file ignores": is_ignored(frame[project.target], project),
        "no known outcome": y.isna(),
    }
    if project.time:
        faults["no date"] = frame[project.time].isna()
        faults["an outcome that is not yet final"] = is_too_young(
            frame[project.time], project, as_of
        )
    if project.weight:
        weight = frame[project.weight]
        if bad := int((~np.isfinite(weight) | (weight < 0)).sum()):
            raise InputError(f"{project.weight!r} has {count(bad, 'missing or negative weight')}.")
        faults["a weight of zero"] = weight == 0
    usable, left_out = pd.Series(True, frame.index), {}
    for reason, fault in faults.items():
        if n := int((usable & fault).sum()):
            left_out[reason] = n
        usable &= ~fault
    return usable, left_out


def _as_of(frame: pd.DataFrame, project: Project) -> date:
    """A table was drawn up no earlier than its latest case. When it was copied says nothing."""
    latest = frame[project.time].max() if project.time else pd.NaT
    return project.as_of or (date.max if pd.isna(latest) else latest.date())


def _rows(frame: pd.DataFrame, y: np.ndarray, aside: dict[str, str], project: Project) -> Rows:
    X = frame.drop(columns=[project.target, *aside])
    if X.columns.empty:
        reasons = listing(f"{name!r}, as {why}" for name, why in aside.items())
        raise InputError(f"No column is left to learn from. Set aside: {reasons or 'none'}.")
    X = as_inputs(X)
    for name, values in X.select_dtypes("category").items():
        if len(values.cat.categories) > limits.CATEGORIES:
            raise InputError(
                f"{name!r} has more than the limit of {limits.CATEGORIES:,} categories. Group "
                "them, or add the column to `drop`."
            )
    weight = frame[project.weight].to_numpy() if project.weight else np.ones(len(y))
    return Rows(
        X=X,
        y=y,
        weight=weight / weight.mean(),
        unit=split.row_hashes(X, frame.get(project.group or project.id)),
        protected=frame[project.protected],
        time=frame.get(project.time),
    )


def _side(rows: Rows, name: str, project: Project) -> Side:
    events = int(rows.y.sum()) if project.is_binary else None
    if len(rows) < _FEWEST_PER_SIDE:
        raise InputError(f"The split leaves {count(len(rows), name + ' row')}: too few to go on.")
    if events is not None and min(events, len(rows) - events) < _FEWEST_PER_CLASS:
        raise InputError(
            f"The {name} rows have {count(events, 'event')} and "
            f"{count(len(rows) - events, 'non-event')}; at least {_FEWEST_PER_CLASS} of each are "
            "needed. If the latest cases have no outcome yet, leave their target blank."
        )
    return Side(
        rows=len(rows),
        mean=np.average(rows.y, weights=rows.weight),
        events=events,
        first_date=None if rows.time is None else rows.time.min().date(),
        last_date=None if rows.time is None else rows.time.max().date(),
    )


def _shared(
    frame: pd.DataFrame, X: pd.DataFrame, is_test: np.ndarray, project: Project
) -> dict[str, int]:
    keys = {key: frame[name] for key in ("id", "group") if (name := getattr(project, key))}
    keys["inputs"] = pd.Series(split.input_hashes(X))
    codes = {key: pd.factorize(values)[0] for key, values in keys.items()}
    return {
        k: int((np.isin(c[is_test], c[~is_test]) & (c[is_test] >= 0)).sum())
        for k, c in codes.items()
    }
