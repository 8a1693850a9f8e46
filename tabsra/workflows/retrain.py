"""When a drift alert may start a retraining."""

from datetime import UTC, datetime, timedelta

from tabsra.core.secrets import BlockReader
from tabsra.data import prepare
from tabsra.data.sources import fetch
from tabsra.data.validation import load_suite
from tabsra.monitoring.retraining import STARTED, pending
from tabsra.registry import History
from tabsra.workflows import assess as training
from tabsra.workflows.workspace import Workspace


def hold_back(space: Workspace, by: str, read_block: BlockReader | None = None) -> str | None:
    """Say why a retraining after drift must wait, if it must, and record the decision."""
    with space.registry.exclusive("retraining"):
        history = space.registry.history()
        hold = _cooling_down(space, history) or _nothing_new(space, history, read_block)
        if not hold or hold != pending(history):
            space.registry.record("retraining", None, by, state=hold or STARTED)
    return hold


def _cooling_down(space: Workspace, history: History) -> str | None:
    starts = [entry for entry in history.of("retraining") if entry.details["state"] == STARTED]
    hours = space.project.schedule.cooldown_hours
    if starts and (end := starts[-1].time + timedelta(hours=hours)) > datetime.now(UTC):
        return f"Retraining is cooling down until {end:%Y-%m-%d %H:%M} UTC."
    return None


def _nothing_new(space: Workspace, history: History, read_block: BlockReader | None) -> str | None:
    project, newest = space.project, history.versions[-1:]
    suite = load_suite(project, space.folder)
    with space.registry.staging() as scratch:
        files = fetch(project.data, space.folder, scratch, project, read_block)
        data = prepare(training.read(files, project, suite).frame, project, suite.columns)
    if newest and newest[0].run.details["labelled_sha256"] == data.summary.labelled_sha256:
        return (
            "Retraining waits for outcomes: no new labelled rows have arrived since version "
            f"{newest[0].number}."
        )
    return None
