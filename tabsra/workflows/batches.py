"""Monitored batches: how each is read, kept, and given its outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self

import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.files import sha256_of
from tabsra.core.records import Stored
from tabsra.data.reader import Sheet, Table, fold, read_sheet, respell_columns
from tabsra.data.reader.values import text
from tabsra.data.reading import declared_units, typed
from tabsra.data.sources import Fetched
from tabsra.data.validation import Validation
from tabsra.monitoring.labels import Labels, Outcomes, find_labels, label_kinds
from tabsra.monitoring.outcomes import CardFigures
from tabsra.monitoring.rules import BatchRules
from tabsra.registry.events import Entry, Monitored
from tabsra.registry.history import History, Version
from tabsra.report.evidence import EVIDENCE
from tabsra.workflows.workspace import Workspace

KEPT_ROWS = "private/batch.parquet"


class _KeptReport(Stored):
    validation: Validation


@dataclass(frozen=True, repr=False)
class Watch:
    """A version, with all that it stored for monitoring."""

    version: Version
    rules: BatchRules
    tested: CardFigures
    #: Its settings, except that today's project file says how far today's outcomes reach.
    project: Project

    @classmethod
    def load(cls, space: Workspace, version: Version) -> Self:
        """Read the version's files, unless one has changed."""
        scorer = space.scorer(version)
        rules = BatchRules.load(scorer, space.registry.path(version.run))
        project = scorer.project.model_copy(update={"as_of": space.project.as_of})
        return cls(version, rules, space.evidence(version.card, CardFigures), project)

    def labels(self, sheet: Sheet, outcomes: Outcomes | None) -> Labels | None:
        """Find a batch's outcomes, without reading its inputs."""
        frame = _label_columns(sheet, self.project, self.rules.scorer.units)
        return find_labels(frame, outcomes, self.project, self.tested.non_events)

    def table(self, sheet: Sheet) -> Table:
        """Type a batch by the version's schema."""
        also = self.rules.kinds | dict.fromkeys(self.project.protected) | label_kinds(self.project)
        if scale := self.rules.scorer.incumbent:
            also[scale.column] = "category" if scale.order else "number"
        return self.rules.scorer.read(sheet, also)


@dataclass(frozen=True, repr=False)
class Arrival:
    """A batch as it arrived, and the number of the version that it is held against."""

    name: str
    sha256: str
    sheet: Sheet
    version: int
    #: For a kept batch, what was found in its cells as they first came.
    validation: Validation | None = None
    #: For a new batch from the service's log, the number of its last request.
    logged_through: int = 0

    @classmethod
    def of(cls, files: Fetched, version: int) -> Self:
        """Read files as one batch."""
        return cls(files.name, files.sha256, files.sheet(), version)

    @classmethod
    def kept(cls, space: Workspace, first: Entry[Monitored]) -> Self:
        """Read a kept batch, for the version that it was first held against."""
        trend, sheet = first.event.trend, _kept_rows(space, first)
        found = space.evidence(first, _KeptReport).validation
        return cls(trend.batch, trend.batch_sha256, sheet, trend.version, found)


def read_outcomes(space: Workspace, files: Fetched, named: bool) -> Outcomes:
    """Read a table of outcomes. The kept batches date its cases, if it does not."""
    project = space.project
    frame = _label_columns(files.sheet(), project, declared_units(project))
    undated = project.outcome_days and project.time not in frame
    kept = kept_batches(space.registry.history()) if undated else []
    intact = (entry for entry in kept if not space.registry.damage(entry, [KEPT_ROWS, EVIDENCE]))
    dates = [_kept_rows(space, e).cells.filter([project.id, project.time]) for e in intact]
    earlier = pd.concat(dates or [frame[[]]], ignore_index=True)
    try:
        return Outcomes.of(frame, project, earlier, named)
    except InputError as error:
        raise InputError(f"Cannot use {files.name} as outcomes: {error}") from error


def new_files(history: History, files: Fetched) -> list[Fetched]:
    """Return each file that no live version was held against, whatever it was called then."""
    seen = {entry.event.batch_sha256 for entry in history.of(Monitored) if entry.event.was_live}
    return list({f.sha256: f for f in files.each() if f.sha256 not in seen}.values())


def new_rows(space: Workspace, files: Fetched, version: int) -> Arrival | None:
    """Return those of a query's rows whose id no earlier batch had."""
    sheet, key = files.sheet(), str(space.project.id)

    def ids(cells: pd.DataFrame) -> pd.Series:
        found = [column for column in cells if fold(column) == fold(key)]
        if not found or not text(cells[found[0]]).notna().all():
            raise InputError(f"Each row of the query for batches needs a {key!r}.")
        return text(cells[found[0]])

    kept = [ids(_kept_rows(space, entry).cells) for entry in kept_batches(space.registry.history())]
    is_new = ~ids(sheet.cells).isin(pd.concat(kept) if kept else [])
    if not is_new.any():
        return None
    fresh = sheet.cells[is_new].reset_index(drop=True)
    name = f"New rows of {datetime.now(UTC).date()}"
    return Arrival(name, sha256_of(sorted(ids(fresh))), replace(sheet, cells=fresh), version)


def kept_batches(history: History) -> list[Entry[Monitored]]:
    """Return the reports that keep their batch's rows."""
    return [entry for entry in history.of(Monitored) if KEPT_ROWS in entry.event.files]


def _label_columns(sheet: Sheet, project: Project, units: Mapping[str, str]) -> pd.DataFrame:
    kinds = label_kinds(project)
    cells = respell_columns(sheet, kinds).cells.filter(list(kinds))
    return typed(replace(sheet, cells=cells), kinds, project, units).frame


def _kept_rows(space: Workspace, first: Entry[Monitored]) -> Sheet:
    if faults := space.registry.damage(first, [KEPT_ROWS, EVIDENCE]):
        raise InputError(f"A kept batch cannot be used: {faults[0]}. Restore it from a backup.")
    return read_sheet(space.registry.path(first, KEPT_ROWS))
