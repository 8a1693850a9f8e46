"""What a data engineer sees of a run in the Prefect UI: its name, state and artifacts."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from prefect import Flow, State, get_run_logger
from prefect.artifacts import create_link_artifact, create_markdown_artifact
from prefect.blocks.abstract import NotificationBlock
from prefect.blocks.core import Block
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from tabsra.errors import InputError
from tabsra.files import sha256_of_file
from tabsra.flows.server import REPORTS_URL
from tabsra.flows.stage import ChecksFailedError
from tabsra.lifecycle.workspace import Outcome, Workspace, system_user
from tabsra.project import Project, load_project
from tabsra.records import SEVERITY
from tabsra.words import count


def run_name(verb: str) -> Callable[[], str]:
    """Name a run after what it does to which project, such as 'Approve loans v3'."""

    def name() -> str:
        parameters = flow_run.get_parameters()
        version = f" v{parameters['version']}" if parameters.get("version") else ""
        project = _project(parameters)
        what = project.name if project else Path(parameters["project_file"]).stem
        return f"{verb} {what}{version}".replace("{", "(").replace("}", ")")

    return name


def starter(by: str) -> str:
    """Name who starts a run. The server's own account says nothing of who used its form."""
    context = FlowRunContext.get()
    is_deployed = context and context.flow_run and context.flow_run.deployment_id
    return by.strip() or ("an unnamed user of Prefect" if is_deployed else system_user())


def conclude(space: Workspace, *outcomes: Outcome) -> State[Any]:
    """Publish outcomes, and turn the worst verdict into the run's state."""
    summaries = [show(space, outcome) for outcome in outcomes]
    worst = min(outcomes, key=lambda outcome: SEVERITY.index(outcome.verdict))
    message = "; ".join(summaries)
    if worst.verdict == "fail":
        return Failed(name="ChecksFailed", message=message, data=ChecksFailedError(message, worst))
    name = "Passed" if worst.verdict == "pass" else "Warnings"
    return Completed(name=name, message=message, data=worst)


def held(space: Workspace, why: str) -> State[Any]:
    """End a run that has nothing to do yet."""
    create_markdown_artifact(_text(why), f"{space.registry.slug}-waiting", why)
    return Completed(name="Waiting", message=why)


def show(space: Workspace, outcome: Outcome) -> str:
    """Attach the verdict, the findings and a link to the PDF to the run; return a summary."""
    what = f"Version {outcome.version}" if outcome.version else "No version"
    summary = f"{what}: verdict {outcome.verdict}, {count(len(outcome.findings), 'finding')}"
    summary += "" if outcome.is_new else " (inputs unchanged)"
    key = f"{space.registry.slug}-{outcome.report.stem}"
    lines = [
        f"# {_text(space.project.name)}",
        f"**{summary}**",
        _text(outcome.headline),
        link(space, outcome.report, key),
    ]
    rows = [
        f"| {'note' if c.note else c.status.replace('_', ' ')} | {_text(c.title)} "
        f"| {_text(c.message)} |"
        for c in outcome.findings + outcome.notes
    ]
    table = "\n".join(["| Result | Check | Finding |", "|---|---|---|", *rows]) if rows else ""
    create_markdown_artifact("\n\n".join([*lines, table]), f"{key}-verdict", summary)
    return summary


def link(space: Workspace, report: Path, key: str) -> str:
    """Link to a PDF where the inventory serves it; the UI blanks links to files."""
    where = f"{_text(str(report))} (SHA-256 {sha256_of_file(report)})"
    if base := os.environ.get(REPORTS_URL):
        inside = report.relative_to(space.registry.root).as_posix()
        url = f"{base.rstrip('/')}/{space.registry.slug}/{quote(inside)}"
        create_link_artifact(url, "Open the PDF", key, f"The PDF: {report.name}")
        return f"[Open the PDF]({url}): {where}"
    return where


def notify(project: Project, subject: str, body: str) -> None:
    """Send to the project's notification block. A failure to send never fails the run."""
    if not project.notify:
        return
    try:
        block = Block.load(project.notify)
        if not isinstance(block, NotificationBlock):
            raise TypeError("this is no notification block")
        block.notify(body, subject=f"{project.name}: {subject}")  # type: ignore[unused-coroutine]
    except Exception as error:  # its text may hold the webhook's secret address
        get_run_logger().error("Could not notify %s (%s).", project.notify, type(error).__name__)


def _notify_failure(flow: Flow[..., Any], run: FlowRun, state: State[Any]) -> None:
    if project := _project(run.parameters):
        notify(project, f"{run.name} ended as {state.name}", state.message or "")


def _project(parameters: dict[str, Any]) -> Project | None:
    try:
        return load_project(Path(parameters["project_file"]))
    except InputError:
        return None


def _text(text: str) -> str:
    """Keep users' text from being read as Markdown, HTML or a link."""
    return re.sub(r"[!-+/:-@\[-`{-~]|(?<=www)\.", lambda m: f"\\{m[0]}", " ".join(text.split()))


FLOW_OPTIONS: dict[str, Any] = {
    "persist_result": False,
    "on_failure": [_notify_failure],
    "on_crashed": [_notify_failure],
}
