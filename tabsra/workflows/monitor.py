"""The report on a monitored batch: its evidence, its entry and its alert."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from tabsra.core.checks import Check, findings, note
from tabsra.core.formatting import count, counts, listing
from tabsra.data.validation import Validation
from tabsra.monitoring.drift import InputShift, Shift
from tabsra.monitoring.outcomes import Approvals, BackTest, Forecast
from tabsra.registry import Entry, History, open_alerts, private_folder
from tabsra.registry.alerts import append_alert
from tabsra.report.batch import Batch, Trend
from tabsra.workflows.batches import KEPT_ROWS, Arrival, Opened
from tabsra.workflows.workspace import PAGE, Workspace

_CALLS_FOR_RETRAINING = ("drift.", "outcomes.", "calibration.")
_MAX_IN_TREND, _MAX_ON_PAGE = 24, 12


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
        training_mean_score=batch.rules.profile.mean_score,
        forecast=forecast,
        approvals=approvals,
        back_test=tested,
        trend=[*earlier, line][-_MAX_IN_TREND:],
    )


def _remarks(arrival: Arrival, history: History) -> Iterator[Check]:
    """Say what the checks of this report alone would leave unsaid."""
    if skipped := arrival.sheet.skipped:
        message = f"These are no cases: {counts(skipped)}."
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
    from tabsra.report.interactive import interactive_page  # takes seconds to import

    if evidence.score:
        (staged / PAGE).write_text(interactive_page(evidence), encoding="utf-8")


def store_batch(staged: Path, space: Workspace, batch: Opened, evidence: Batch) -> Entry:
    """Record the report, and an alert for those of its findings that are news."""
    with space.registry.writing() as ledger:
        same = [e for e in ledger.entries if batch.arrival.sha256 == e.details.get("batch_sha256")]
        is_live = batch.arrival.version.status == "approved"
        is_first = is_live and not any(e.details.get("was_live") for e in same)
        if space.project.monitor.needs_id and space.project.id in batch.table.frame and is_first:
            private_folder(staged)
            batch.table.frame.to_parquet(staged / KEPT_ROWS, index=False)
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
