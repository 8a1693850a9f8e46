"""Monitored batches: which are due, how each is examined, and how it is stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from pathlib import Path

import pandas as pd

from tabsra.decisions import Scorer
from tabsra.errors import InputError
from tabsra.evidence.batch import Batch, Trend
from tabsra.files import sha256_of
from tabsra.lifecycle.workspace import PAGE, SUITE, Workspace
from tabsra.monitoring.approvals import Approvals
from tabsra.monitoring.baseline import Baseline
from tabsra.monitoring.outcomes import BackTest, Forecast, Labels, find_labels, label_kinds
from tabsra.monitoring.shift import InputShift, Shift
from tabsra.records import Check
from tabsra.registry import Entry, History, Version, private_folder
from tabsra.sources.fetch import Fetched
from tabsra.table import Sheet, Table, fold, read_sheet
from tabsra.table.values import text
from tabsra.validation import Suite, Validation

_ROWS = "private/batch.parquet"
_MOST_IN_TREND, _MOST_ON_PAGE = 24, 12


@dataclass(frozen=True, repr=False)
class Arrival:
    """A batch as it arrived, and the version that it is held against."""

    name: str
    sha256: str
    sheet: Sheet
    as_of: date
    version: Version


@dataclass(frozen=True, repr=False)
class Outcomes:
    """Target values by id, and the day up to which they are known."""

    values: pd.Series
    as_of: date
    #: A person named them for one batch, so it is a fault if none belongs to it.
    expected: bool


@dataclass(frozen=True, repr=False)
class Opened:
    """A batch, read by its version's schema, with all that the version stored for monitoring."""

    arrival: Arrival
    scorer: Scorer
    baseline: Baseline
    suite: Suite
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
    return Arrival(files.name, files.sha256, files.sheet(), files.written_on, version)


def open_batch(space: Workspace, arrival: Arrival, outcomes: Outcomes | None) -> Opened:
    """Load the version, type the batch and find its outcomes."""
    scorer, folder = space.scorer(arrival.version), space.registry.path(arrival.version.run, "")
    project = scorer.model.project
    table = scorer.read(arrival.sheet, dict.fromkeys(project.protected) | label_kinds(project))
    values, as_of = (outcomes.values, outcomes.as_of) if outcomes else (None, arrival.as_of)
    non_events = space.evidence(arrival.version.run)["data"]["non_events"]
    expected = bool(outcomes and outcomes.expected)
    labels = find_labels(table.frame, values, project, non_events, as_of, expected)
    suite = Suite.model_validate_json((folder / SUITE).read_bytes())
    return Opened(arrival, scorer, Baseline.load(folder), suite, table, labels)


def new_files(history: History, files: Fetched) -> list[Fetched]:
    """Return each file that no live version was held against, whatever it was called then."""
    seen = {e.details["batch_sha256"] for e in history.of("monitoring") if e.details["was_live"]}
    return list({f.sha256: f for f in files.each() if f.sha256 not in seen}.values())


def new_rows(space: Workspace, files: Fetched, version: Version) -> Arrival | None:
    """Return those of a query's rows whose id no earlier batch had."""
    sheet, name = files.sheet(), str(space.project.id)

    def ids(cells: pd.DataFrame) -> pd.Series:
        found = [column for column in cells if fold(column) == fold(name)]
        if not found or not text(cells[found[0]]).notna().all():
            raise InputError(f"Each row of the query for batches needs a {name!r}.")
        return text(cells[found[0]])

    is_new = pd.Series(True, sheet.cells.index)
    for entry in _first_reports(space.registry.history()):
        is_new &= ~ids(sheet.cells).isin(ids(read_sheet(space.registry.path(entry, _ROWS)).cells))
    if not is_new.any():
        return None
    fresh = sheet.cells[is_new].reset_index(drop=True)
    sha256 = sha256_of(sorted(ids(fresh)))
    return Arrival(
        f"New rows of {files.written_on}", sha256, Sheet(fresh), files.written_on, version
    )


def earlier_batches(space: Workspace) -> Iterator[Arrival]:
    """Yield the stored batches again, each with the version that it was first held against."""
    history = space.registry.history()
    for entry in _first_reports(history):
        trend, sheet = entry.details["trend"], read_sheet(space.registry.path(entry, _ROWS))
        yield Arrival(
            trend["batch"],
            trend["batch_sha256"],
            sheet,
            entry.time.date(),
            history.version(entry.version),
        )


def earlier_report(space: Workspace, batch: Opened) -> Entry | None:
    """Return the intact report on this very batch, version and outcomes, if there is one."""
    entries = reversed(space.registry.history().of("monitoring"))
    return next(
        (e for e in entries if e.details["key"] == batch.key and not space.registry.damage(e)), None
    )


def gather(
    space: Workspace,
    batch: Opened,
    by: str,
    validation: Validation,
    shift: Shift | None,
    forecast: Forecast | None,
    approvals: Approvals | None,
    tested: BackTest | None,
) -> Batch:
    """Put a batch's results, and the trend up to it, into the evidence."""
    arrival, project = batch.arrival, batch.scorer.model.project
    unmeasured = {name: InputShift(label=project.label(name)) for name in batch.scorer.schema}
    features = shift.inputs if shift else unmeasured
    line = Trend(
        batch=arrival.name,
        batch_sha256=arrival.sha256,
        version=arrival.version.number,
        rows=validation.rows,
        drifted=sum(feature.drifted for feature in features.values()),
        mean_score=forecast and forecast.mean_score,
        approved=forecast and forecast.approved,
        estimated_skill=forecast and forecast.auc,
        observed_skill=tested and tested.skill and tested.skill.value,
        observed_mean=tested and tested.observed_mean,
    )
    lines = (Trend(**entry.details["trend"]) for entry in space.registry.history().batches)
    earlier = takewhile(lambda other: other.batch_sha256 != line.batch_sha256, lines)
    checks = validation.checks() if validation.rows else [_NO_DATA]
    return Batch.of(
        project,
        [*checks, *(shift.checks if shift else []), *(tested.checks if tested else [])],
        version=arrival.version.number,
        status=arrival.version.status,
        by=by,
        validation=validation,
        features=features,
        score=shift and shift.score,
        training_mean_score=batch.baseline.mean_score,
        forecast=forecast,
        approvals=approvals,
        back_test=tested,
        trend=[*earlier, line][-_MOST_IN_TREND:],
    )


def write_page(staged: Path, evidence: Batch) -> None:
    """Write Evidently's interactive page for the score and the inputs that moved most."""
    from tabsra.drift.engine import interactive_page  # takes seconds to import

    if evidence.score:
        inputs = [(f.label, f.drift) for f in evidence.features.values() if f.drift]
        shown = [("Model score", evidence.score), *inputs[:_MOST_ON_PAGE]]
        (staged / PAGE).write_text(interactive_page(shown), encoding="utf-8")


def store_batch(
    staged: Path, space: Workspace, batch: Opened, evidence: Batch
) -> tuple[Entry, list[Check]]:
    """Record the report, and an alert for those of its findings that are news. Return both."""
    with space.registry.writing() as ledger:
        same = [e for e in ledger.entries if batch.arrival.sha256 == e.details.get("batch_sha256")]
        is_live = batch.arrival.version.status == "approved"
        is_first = is_live and not any(e.details.get("was_live") for e in same)
        if space.project.monitor.needs_id and space.project.id in batch.table.frame and is_first:
            private_folder(staged)
            batch.table.frame.to_parquet(staged / _ROWS, index=False)
        number = sum(entry.kind == "monitoring" for entry in ledger.entries) + 1
        entry = ledger.append(
            "monitoring",
            evidence.version,
            evidence.by,
            key=batch.key,
            was_live=is_live,
            batch_sha256=batch.arrival.sha256,
            verdict=evidence.verdict,
            headline=evidence.headline(),
            trend=evidence.trend[-1].model_dump(),
            **space.registry.publish(staged, f"batches/{number}"),
        )
        told = {
            id
            for e in same
            if e.version == entry.version and not is_first
            for id in e.details.get("checks", ())
        }
        news = [c for c in evidence.checks if c.status in ("warn", "fail") and _key(c) not in told]
        if news:
            ids = list(map(_key, news))
            ledger.append(
                "alert", entry.version, entry.by, batch_sha256=batch.arrival.sha256, checks=ids
            )
    return entry, news


def _key(check: Check) -> str:
    return f"{check.id}: {check.status}"


def _first_reports(history: History) -> list[Entry]:
    return [entry for entry in history.of("monitoring") if _ROWS in entry.details["files"]]


_NO_DATA = Check(
    id="data.rows",
    title="No data",
    status="fail",
    value=0,
    threshold=1,
    n=0,
    message="The batch has a header and no rows, so nothing is known about drift.",
    action="Check the export that produces the batches.",
)
