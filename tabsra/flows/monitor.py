"""Monitoring: a batch's data, drift and outcomes, held against a stored version."""

from typing import Any

from prefect import State
from prefect.events import emit_event

from tabsra.core.errors import InputError
from tabsra.flows import publish
from tabsra.flows.governed import governed, read_block, starter
from tabsra.monitoring.retraining import pending
from tabsra.registry.alerts import open_alerts
from tabsra.workflows.monitor import MonitoringRound
from tabsra.workflows.workspace import Workspace

DRIFT_EVENT = "tabsra.drift"


@governed("monitor", "Monitor")
def monitor(
    project_file: str, data: str = "", outcomes: str = "", version: int | None = None, by: str = ""
) -> State[Any]:
    """Report on a batch or, without one, on every new batch and every newly known outcome.

    Args:
        project_file: The path of the project file.
        data: One batch: a file, folder, glob or URL. Leave it empty for the project's new batches,
            and the decisions that the service has logged.
        outcomes: A table with the id and the target. Leave it empty for the project's own.
        version: The version to compare with. Leave it empty for the approved one.
        by: Who starts the run.
    """
    space, by = Workspace.open(project_file), starter(by)
    if not data and version is None and space.registry.history().live is None:
        return publish.held(space, "No version is approved yet, so batches wait.")
    done = MonitoringRound(space, by, read_block)
    done.run(data, outcomes, version)
    history = space.registry.history()
    if pending(history):
        emit_event(DRIFT_EVENT, {"prefect.resource.id": resource_id(space)})
    alerts = open_alerts(history)
    reports = [report.model_copy(update={"open_alerts": alerts}) for report in done.reports]
    if done.faults:
        for report in reports:
            publish.show(space, report)
        raise InputError(" ".join(done.faults))
    if not reports:
        return publish.held(space, "No new batch has arrived.", alerts)
    return publish.conclude(space, *reports)


def resource_id(space: Workspace) -> str:
    """Name a project in Prefect's events, apart from any other of the same name."""
    return f"tabsra.project.{space.registry.slug}.{publish.store_id(space)}"
