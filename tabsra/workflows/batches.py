"""Monitored batches: which are due, and how each is read and given its outcomes."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.files import sha256_of
from tabsra.data.reader import Sheet, Table, fold, read_sheet, respell_columns
from tabsra.data.reader.values import text
from tabsra.data.reading import declared_units, typed
from tabsra.data.sources import Fetched
from tabsra.data.validation import Validation
from tabsra.monitoring.labels import Labels, Outcomes, find_labels, label_kinds
from tabsra.monitoring.rules import BatchRules
from tabsra.registry import Entry, Version
from tabsra.report.evidence import EVIDENCE
from tabsra.scoring.scorer import Scorer
from tabsra.workflows.workspace import Workspace

KEPT_ROWS = "private/batch.parquet"


@dataclass(frozen=True, repr=False)
class Arrival:
    """A batch as it arrived, and the version that it is held against."""

    name: str
    sha256: str
    sheet: Sheet
    version: Version
    #: For a kept batch, what was found in its cells as they first came.
    validation: Validation | None = None


@dataclass(frozen=True, repr=False)
class Opened:
    """A batch, read by its version's schema, with all that the version stored for monitoring."""

    arrival: Arrival
    scorer: Scorer
    rules: BatchRules
    table: Table
    labels: Labels | None

    @property
    def key(self) -> str:
        """What makes a report new: the batch, the version and its standing, and the outcomes."""
        version = self.arrival.version
        known = self.labels and int(pd.util.hash_pandas_object(self.labels.y.dropna()).sum())
        outcomes = known or (self.labels and self.labels.fault) or 0
        return sha256_of(
            [self.arrival.sha256, version.number, version.status == "candidate", outcomes]
        )


def arrive(files: Fetched, version: Version) -> Arrival:
    """Read files as one batch."""
    return Arrival(files.name, files.sha256, files.sheet(), version)


def read_outcomes(space: Workspace, files: Fetched, expected: bool) -> Outcomes:
    """Read a table of outcomes. The kept batches date its cases, if it does not."""
    project, kinds = space.project, label_kinds(space.project)
    sheet = respell_columns(files.sheet(), kinds)
    sheet = replace(sheet, cells=sheet.cells.filter(list(kinds)))
    frame = typed(sheet, kinds, project, declared_units(project)).frame
    undated = project.outcome_days and project.time not in frame
    kept = (e for e in kept_batches(space) if undated and not space.registry.damage(e, [KEPT_ROWS]))
    earlier = [_kept_rows(space, entry).cells.filter([project.id, project.time]) for entry in kept]
    try:
        dated = pd.concat(earlier or [frame[[]]], ignore_index=True)
        return Outcomes.of(frame, project, dated, expected)
    except InputError as error:
        raise InputError(f"Cannot use {files.name} as outcomes: {error}") from error


def open_batch(space: Workspace, arrival: Arrival, outcomes: Outcomes | None) -> Opened:
    """Load the version, type the batch and find its outcomes."""
    scorer, folder = space.scorer(arrival.version), space.registry.path(arrival.version.run, "")
    rules, project = BatchRules.load(scorer, folder), _dated_as_now(scorer, space)
    also = rules.kinds | dict.fromkeys(project.protected) | label_kinds(project)
    table = scorer.read(arrival.sheet, also)
    non_events = space.evidence(arrival.version.run)["data"]["non_events"]
    labels = find_labels(table.frame, outcomes, project, non_events)
    return Opened(arrival, scorer, rules, table, labels)


def _dated_as_now(scorer: Scorer, space: Workspace) -> Project:
    """Today's project file says how far today's outcomes reach."""
    now = {"as_of": space.project.as_of, "monitor": space.project.monitor}
    return scorer.model.project.model_copy(update=now)


def new_files(space: Workspace, files: Fetched) -> list[Fetched]:
    """Return each file that no live version was held against, whatever it was called then."""
    reports = space.registry.history().of("monitoring")
    seen = {e.details["batch_sha256"] for e in reports if e.details["was_live"]}
    return list({f.sha256: f for f in files.each() if f.sha256 not in seen}.values())


def new_rows(space: Workspace, files: Fetched, version: Version) -> Arrival | None:
    """Return those of a query's rows whose id no earlier batch had."""
    sheet, key = files.sheet(), str(space.project.id)

    def ids(cells: pd.DataFrame) -> pd.Series:
        found = [column for column in cells if fold(column) == fold(key)]
        if not found or not text(cells[found[0]]).notna().all():
            raise InputError(f"Each row of the query for batches needs a {key!r}.")
        return text(cells[found[0]])

    is_new = pd.Series(True, sheet.cells.index)
    for entry in kept_batches(space):
        is_new &= ~ids(sheet.cells).isin(ids(_kept_rows(space, entry).cells))
    if not is_new.any():
        return None
    fresh = sheet.cells[is_new].reset_index(drop=True)
    name = f"New rows of {datetime.now(UTC).date()}"
    return Arrival(name, sha256_of(sorted(ids(fresh))), replace(sheet, cells=fresh), version)


def kept_batches(space: Workspace) -> list[Entry]:
    """Return the reports that keep their batch's rows."""
    return [e for e in space.registry.history().of("monitoring") if KEPT_ROWS in e.details["files"]]


def arrive_again(space: Workspace, first: Entry) -> Arrival:
    """Read a kept batch, with the version that it was first held against."""
    trend, sheet = first.details["trend"], _kept_rows(space, first)
    found = Validation.model_validate(space.evidence(first)["validation"])
    return Arrival(
        trend["batch"], trend["batch_sha256"], sheet, space.version(first.version), found
    )


def _kept_rows(space: Workspace, first: Entry) -> Sheet:
    if faults := space.registry.damage(first, [KEPT_ROWS, EVIDENCE]):
        raise InputError(f"A kept batch cannot be used: {faults[0]}. Restore it from a backup.")
    return read_sheet(space.registry.path(first, KEPT_ROWS))
