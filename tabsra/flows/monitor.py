"""Monitoring: a batch's data, drift and outcomes, held against a stored version."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from prefect import State
from prefect.events import emit_event

from tabsra.config.operations import Source, source_at
from tabsra.core.errors import InputError
from tabsra.core.stages import timing
from tabsra.data.rows import unweighted
from tabsra.data.sources import Fetched, fetch
from tabsra.flows import publish
from tabsra.flows.governed import governed, starter
from tabsra.flows.stage import read_block, stage
from tabsra.monitoring.drift import measure_shift
from tabsra.monitoring.labels import Outcomes
from tabsra.monitoring.outcomes import approvals, back_test, batch_rows, forecast
from tabsra.monitoring.retraining import pending
from tabsra.registry import Version, open_alerts
from tabsra.report.branding import Branding
from tabsra.report.pdf import write_with_evidence
from tabsra.workflows import batches
from tabsra.workflows import monitor as batch_reports
from tabsra.workflows.batches import Arrival
from tabsra.workflows.workspace import REPORT, RunResult, Workspace

DRIFT_EVENT = "tabsra.drift"


@governed("monitor", "Monitor")
def monitor(
    project_file: str, data: str = "", outcomes: str = "", version: int | None = None, by: str = ""
) -> State[Any]:
    """Report on a batch or, without one, on every new batch and every newly known outcome.

    Args:
        project_file: The path of the project file.
        data: One batch: a file, folder, glob or URL. Leave it empty for the project's new batches.
        outcomes: A table with the id and the target. Leave it empty for the project's own.
        version: The version to compare with. Leave it empty for the approved one.
        by: Who starts the run.
    """
    space, by = Workspace.open(project_file), starter(by)
    if not data and version is None and space.registry.history().live is None:
        return publish.held(space, "No version is approved yet, so batches wait.")
    live, faults = space.version(version), list[str]()
    stage("Check the model", space.checked, retry=True)(live)
    with space.registry.exclusive("monitoring"), space.registry.staging() as scratch:
        if data:
            known = _outcomes(space, outcomes, scratch, expected=bool(outcomes))
            files = _fetch("Fetch the batch", space, source_at(data), scratch)
            with space.alerting(live, by, files.name):
                arrival = stage("Read the batch", batches.arrive)(files, live)
                reports = [examine(space, arrival, known, by)]
        else:
            reports = [r for r in _all_due(space, live, outcomes, by, scratch, faults) if r.is_new]
    history = space.registry.history()
    if pending(history):
        emit_event(DRIFT_EVENT, {"prefect.resource.id": resource_id(space)})
    alerts = open_alerts(history)
    reports = [report.model_copy(update={"open_alerts": alerts}) for report in reports]
    if faults:
        for report in reports:
            publish.show(space, report)
        raise InputError(" ".join(faults))
    if not reports:
        return publish.held(space, "No new batch has arrived.", alerts)
    return publish.conclude(space, *reports)


def examine(space: Workspace, arrival: Arrival, outcomes: Outcomes | None, by: str) -> RunResult:
    """Take one batch from its cells to its stored report, unless that report exists."""
    with timing() as timings, space.registry.staging() as staged:
        batch = stage("Type the batch", batches.open_batch, retry=True)(space, arrival, outcomes)
        if earlier := batch_reports.earlier_report(space, batch):
            return space.outcome(earlier, is_new=False)
        scorer, frame = batch.scorer, batch.table.frame
        validate = stage("Validate the batch", batch.rules.validate)
        validation = arrival.validation or validate(batch.table)
        shift = estimated = approved = tested = None
        if len(frame) and all(name in frame for name in scorer.schema):
            rows = batch_rows(scorer, frame, batch.labels)
            population = rows.take(unweighted(rows.weight))
            shift = stage("Measure drift", measure_shift)(scorer, batch.rules.profile, population)
            estimated = stage("Estimate performance", forecast)(scorer, population.X)
            card = space.evidence(arrival.version.run)
            approved = stage("Count the approvals", approvals)(scorer, rows, card)
            if batch.labels:
                tested = stage("Back-test", back_test)(scorer, rows, batch.labels, card)
        evidence = batch_reports.gather(
            space, batch, by, validation, shift, estimated, approved, tested
        )
        stage("Write the report", write_with_evidence)(
            staged / REPORT, evidence, Branding.of(space.project, space.folder)
        )
        stage("Write Evidently's page", batch_reports.write_page)(staged, evidence)
        entry = stage("Store the result", batch_reports.store_batch)(staged, space, batch, evidence)
    return space.outcome(entry, is_new=True).model_copy(update={"timings": timings})


def _fetch(title: str, space: Workspace, source: Source, scratch: Path) -> Fetched:
    (folder := scratch / title).mkdir()
    return stage(title, fetch, retry=True)(source, space.folder, folder, space.project, read_block)


def _outcomes(space: Workspace, named: str, scratch: Path, expected: bool) -> Outcomes | None:
    source = source_at(named) if named else space.project.monitor.outcomes
    files = source and _fetch("Fetch the outcomes", space, source, scratch)
    if not files or not files.files:
        return None
    return stage("Read the outcomes", batches.read_outcomes)(space, files, expected)


def _all_due(
    space: Workspace, live: Version, outcomes: str, by: str, scratch: Path, faults: list[str]
) -> list[RunResult]:
    """Examine earlier batches that outcomes may have reached, then the new ones."""
    source = space.project.monitor.batches
    if source is None:
        raise InputError("Name a batch, or say where batches arrive under `monitor.batches`.")

    @contextmanager
    def noting(subject: str) -> Iterator[None]:
        """Keep one fault from holding up the other batches. The run fails once they are done."""
        try:
            with space.alerting(live, by, subject):
                yield
        except InputError as error:
            faults.append(str(error))

    known, reports = None, []
    due: list[tuple[str, Callable[[], Arrival | None]]] = []
    with noting("the outcomes"):
        known = _outcomes(space, outcomes, scratch, expected=False)
    for first in batches.kept_batches(space) if known else ():
        due.append((first.details["trend"]["batch"], partial(batches.arrive_again, space, first)))
    with noting("the source of batches"):
        files = _fetch("Fetch the batches", space, source, scratch)
        if source.query:
            find = stage("Find new rows", batches.new_rows)
            due.append((files.name, partial(find, space, files, live)))
        else:
            read, new = stage("Read the batch", batches.arrive), batches.new_files(space, files)
            due += [(file.name, partial(read, file, live)) for file in new]
    for name, arrive in due:
        with noting(name):
            if arrival := arrive():
                reports.append(examine(space, arrival, known, by))
    return reports


def resource_id(space: Workspace) -> str:
    """Name a project in Prefect's events, apart from any other of the same name."""
    return f"tabsra.project.{space.registry.slug}.{publish.store_id(space)}"
