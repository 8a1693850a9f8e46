"""Monitoring: a batch's data, drift and outcomes, held against a stored version."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.events import emit_event

from tabsra.dataset.rows import unweighted
from tabsra.errors import InputError
from tabsra.files import sha256_of
from tabsra.flows import publish
from tabsra.flows.stage import read_block, stage
from tabsra.lifecycle import batches
from tabsra.lifecycle.batches import Arrival, Outcomes
from tabsra.lifecycle.retraining import is_held
from tabsra.lifecycle.workspace import REPORT, Outcome, Workspace
from tabsra.monitoring.approvals import approvals
from tabsra.monitoring.outcomes import back_test, batch_rows, forecast, read_outcomes
from tabsra.monitoring.shift import measure_shift
from tabsra.monitoring.tolerance import validate_batch
from tabsra.progress import timing
from tabsra.project.operations import Source, source_at
from tabsra.records import Check
from tabsra.registry import Version
from tabsra.report import Look, write_with_evidence
from tabsra.sources.fetch import Fetched, fetch

DRIFT_EVENT = "tabsra.drift"
_CALLS_FOR_RETRAINING = ("drift.", "outcomes.", "calibration.")


@flow(name="monitor", flow_run_name=publish.run_name("Monitor"), **publish.FLOW_OPTIONS)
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
    space, by = Workspace.open(project_file), publish.starter(by)
    if not data and version is None and space.registry.history().live is None:
        return publish.held(space, "No version is approved yet, so batches wait.")
    live, reports, faults = space.version(version), [], list[str]()
    with space.registry.exclusive("monitoring"), space.registry.staging() as scratch:
        known = _outcomes(space, outcomes, bool(data), scratch)
        if data:
            files = _fetch("Fetch the batch", space, source_at(data), scratch)
            arrival = stage("Read the batch", batches.arrive)(files, live)
            return publish.conclude(space, examine(space, arrival, known, by))
        for arrival in _due(space, live, known, scratch, faults):
            with _noting(faults):
                reports.append(examine(space, arrival, known, by))
    if is_held(space.registry.history()):
        _ask_for_retraining(space)
    fresh = [report for report in reports if report.is_new]
    state = (
        publish.conclude(space, *fresh)
        if fresh
        else publish.held(space, "No new batch has arrived.")
    )
    if faults:
        raise InputError(" ".join(faults))
    return state


def examine(space: Workspace, arrival: Arrival, outcomes: Outcomes | None, by: str) -> Outcome:
    """Take one batch from its cells to its stored report, unless that report exists."""
    with timing() as timings, space.registry.staging() as staged:
        batch = stage("Type the batch", batches.open_batch, retry=True)(space, arrival, outcomes)
        if earlier := batches.earlier_report(space, batch):
            return space.outcome(earlier, is_new=False)
        scorer, frame = batch.scorer, batch.table.frame
        validation = stage("Validate the batch", validate_batch)(
            batch.table, batch.suite, scorer.schema, scorer.model.project
        )
        shift = estimated = approved = tested = None
        if len(frame) and all(name in frame for name in scorer.schema):
            rows = batch_rows(scorer, frame, batch.labels)
            population = rows.take(unweighted(rows.weight))
            shift = stage("Measure drift", measure_shift)(scorer, batch.baseline, population)
            estimated = stage("Estimate performance", forecast)(scorer, population.X)
            card = space.evidence(arrival.version.run)
            approved = stage("Count the approvals", approvals)(scorer, rows, card)
            if batch.labels:
                tested = stage("Back-test", back_test)(scorer, rows, batch.labels, card)
        evidence = batches.gather(space, batch, by, validation, shift, estimated, approved, tested)
        stage("Write the report", write_with_evidence)(
            staged / REPORT, evidence, Look.of(space.project, space.folder)
        )
        stage("Write Evidently's page", batches.write_page)(staged, evidence)
        entry, news = stage("Store the result", batches.store_batch)(staged, space, batch, evidence)
    _alert(space, arrival, news, data_is_sound=validation.passed)
    return space.outcome(entry, is_new=True).model_copy(update={"timings": timings})


def _fetch(title: str, space: Workspace, source: Source, scratch: Path) -> Fetched:
    (folder := scratch / title).mkdir()
    return stage(title, fetch, retry=True)(source, space.folder, folder, space.project, read_block)


def _outcomes(space: Workspace, named: str, one_batch: bool, scratch: Path) -> Outcomes | None:
    source = source_at(named) if named else space.project.monitor.outcomes
    files = source and _fetch("Fetch the outcomes", space, source, scratch)
    if not files or not files.files:
        return None
    values = stage("Read the outcomes", read_outcomes)(files.sheet(), space.project)
    return Outcomes(values, files.written_on, expected=bool(named) and one_batch)


def _due(
    space: Workspace, live: Version, outcomes: Outcomes | None, scratch: Path, faults: list[str]
) -> Iterator[Arrival]:
    """Yield earlier batches that outcomes may have reached, then the new ones."""
    source = space.project.monitor.batches
    if source is None:
        raise InputError("Name a batch, or say where batches arrive under `monitor.batches`.")
    yield from batches.earlier_batches(space) if outcomes else ()
    files = _fetch("Fetch the batches", space, source, scratch)
    if source.query:
        yield from filter(None, [stage("Find new rows", batches.new_rows)(space, files, live)])
        return
    for file in batches.new_files(space.registry.history(), files):
        with _noting(faults):
            yield stage("Read the batch", batches.arrive)(file, live)


@contextmanager
def _noting(faults: list[str]) -> Iterator[None]:
    """Keep one faulty batch from holding up the others. The run fails once they are done."""
    try:
        yield
    except InputError as error:
        faults.append(str(error))


def _alert(space: Workspace, arrival: Arrival, news: list[Check], data_is_sound: bool) -> None:
    if news:
        lines = (f"{check.title}: {check.message}" for check in news)
        publish.notify(space.project, f"alert on {arrival.name}", "\n".join(lines))
    failed = [check.id for check in news if check.status == "fail"]
    is_live = arrival.version.status == "approved"
    if is_live and data_is_sound and any(id.startswith(_CALLS_FOR_RETRAINING) for id in failed):
        _ask_for_retraining(space)


def _ask_for_retraining(space: Workspace) -> None:
    emit_event(DRIFT_EVENT, {"prefect.resource.id": resource_id(space)})


def resource_id(space: Workspace) -> str:
    """Name a project in Prefect's events, apart from any other of the same name."""
    return f"tabsra.project.{space.registry.slug}.{sha256_of(str(space.registry.root))[:8]}"
