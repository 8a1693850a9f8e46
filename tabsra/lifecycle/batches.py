"""Monitored batches: which are due, how each is examined, and how it is stored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

import pandas as pd

from tabsra.dataset.reading import declared_units, typed
from tabsra.decisions import Scorer
from tabsra.errors import InputError
from tabsra.evidence.base import EVIDENCE
from tabsra.evidence.batch import Batch, Trend
from tabsra.files import sha256_of
from tabsra.lifecycle.workspace import PAGE, Workspace
from tabsra.monitoring.approvals import Approvals
from tabsra.monitoring.baseline import Baseline
from tabsra.monitoring.labels import Labels, Outcomes, find_labels, label_kinds
from tabsra.monitoring.outcomes import BackTest, Forecast
from tabsra.monitoring.rules import BatchRules
from tabsra.monitoring.shift import InputShift, Shift
from tabsra.project import Project
from tabsra.records import Check, findings, note
from tabsra.registry import Entry, History, Version, open_alerts, private_folder
from tabsra.registry.alerts import append_alert
from tabsra.sources.fetch import Fetched
from tabsra.table import Sheet, Table, fold, read_sheet, respell_columns
from tabsra.table.values import text
from tabsra.validation import Validation
from tabsra.words import count, listing

_CALLS_FOR_RETRAINING = ("drift.", "outcomes.", "calibration.")
_ROWS = "private/batch.parquet"
_MOST_IN_TREND, _MOST_ON_PAGE = 24, 12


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
    baseline: Baseline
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
    kept = (e for e in kept_batches(space) if undated and not space.registry.damage(e, [_ROWS]))
    earlier = [_kept_rows(space, entry).cells.filter([project.id, project.time]) for entry in kept]
    return Outcomes.of(
        frame, project, pd.concat(earlier or [frame[[]]], ignore_index=True), expected
    )


def open_batch(space: Workspace, arrival: Arrival, outcomes: Outcomes | None) -> Opened:
    """Load the version, type the batch and find its outcomes."""
    scorer, folder = space.scorer(arrival.version), space.registry.path(arrival.version.run, "")
    rules, project = BatchRules.load(scorer, folder), _dated_as_now(scorer, space)
    also = rules.kinds | dict.fromkeys(project.protected) | label_kinds(project)
    table = scorer.read(arrival.sheet, also)
    non_events = space.evidence(arrival.version.run)["data"]["non_events"]
    labels = find_labels(table.frame, outcomes, project, non_events)
    return Opened(arrival, scorer, Baseline.load(folder), rules, table, labels)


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
    return [e for e in space.registry.history().of("monitoring") if _ROWS in e.details["files"]]


def arrive_again(space: Workspace, first: Entry) -> Arrival:
    """Read a kept batch, with the version that it was first held against."""
    trend, sheet = first.details["trend"], _kept_rows(space, first)
    found = Validation.model_validate(space.evidence(first)["validation"])
    return Arrival(
        trend["batch"], trend["batch_sha256"], sheet, space.version(first.version), found
    )


def _kept_rows(space: Workspace, first: Entry) -> Sheet:
    if faults := space.registry.damage(first, [_ROWS, EVIDENCE]):
        raise InputError(f"A kept batch cannot be used: {faults[0]}. Restore it from a backup.")
    return read_sheet(space.registry.path(first, _ROWS))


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
    history = space.registry.history()
    reports = (e for e in history.batches if e.details["was_live"] or e.version == line.version)
    lines = (Trend(**entry.details["trend"]) for entry in reports)
    earlier = takewhile(lambda other: other.batch_sha256 != line.batch_sha256, lines)
    checks = validation.checks() if validation.rows else [_NO_DATA]
    checks += _remarks(arrival, history)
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


def _remarks(arrival: Arrival, history: History) -> Iterator[Check]:
    """Say what the checks of this report alone would leave unsaid."""
    if skipped := arrival.sheet.skipped:
        message = f"These are no cases: {listing(count(n, what) for what, n in skipped.items())}."
        yield note("data.skipped", "Skipped lines", sum(skipped.values()), message)
    if alerts := [a for a in open_alerts(history) if a.version == arrival.version.number]:
        subjects = listing(dict.fromkeys(alert.subject for alert in alerts), 3)
        message = (
            f"Before this report the version had {count(len(alerts), 'open alert')}, on "
            f"{subjects}. This report closes none."
        )
        yield note("alerts.open", "Open alerts", len(alerts), message)


def write_page(staged: Path, evidence: Batch) -> None:
    """Write Evidently's interactive page for the score and the inputs that moved most."""
    from tabsra.drift.engine import interactive_page  # takes seconds to import

    if evidence.score:
        inputs = [(f.label, f.drift) for f in evidence.features.values() if f.drift]
        shown = [("Model score", evidence.score), *inputs[:_MOST_ON_PAGE]]
        (staged / PAGE).write_text(interactive_page(shown), encoding="utf-8")


def store_batch(staged: Path, space: Workspace, batch: Opened, evidence: Batch) -> Entry:
    """Record the report, and an alert for those of its findings that are news."""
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
            outcomes=evidence.back_test.known if evidence.back_test else 0,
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
        news = [c for c in findings(evidence.checks) if c.status != "not_assessable"]
        if news := [check for check in news if _key(check) not in told]:
            calls = any(c.status == "fail" and c.id.startswith(_CALLS_FOR_RETRAINING) for c in news)
            append_alert(
                ledger,
                entry.version,
                entry.by,
                batch.arrival.name,
                [check.line() for check in news],
                status=news[0].status,
                batch_sha256=batch.arrival.sha256,
                checks=list(map(_key, news)),
                notify=bool(space.project.notify),
                retrain=calls and is_live and evidence.validation.passed,
            )
    return entry


def _key(check: Check) -> str:
    return f"{check.id}: {check.status}"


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
