"""What a data engineer sees of a run in the Prefect UI: its state and its artifacts."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from prefect import State
from prefect.artifacts import create_link_artifact, create_markdown_artifact
from prefect.states import Completed, Failed

from tabsra.core.checks import SEVERITY
from tabsra.core.files import sha256_of, sha256_of_file
from tabsra.core.formatting import count
from tabsra.flows.refusals import ChecksFailedError, for_the_ui, refusal
from tabsra.flows.server import REPORTS_URL
from tabsra.registry import Alert
from tabsra.workflows.workspace import RunResult, Workspace


def store_id(space: Workspace) -> str:
    """Tell a project apart from any other of the same name."""
    return sha256_of(str(space.registry.root))[:8]


def key(space: Workspace, what: str) -> str:
    """Name an artifact. The UI shows the newest of those that share a key."""
    return f"{space.registry.slug}-{what}-{store_id(space)}"


def conclude(space: Workspace, *outcomes: RunResult) -> State[Any]:
    """Publish outcomes, and turn the worst into the run's state."""
    message = "; ".join(show(space, outcome) for outcome in outcomes)
    worst = min(outcomes, key=lambda outcome: SEVERITY.index(outcome.verdict))
    if worst.is_failure:
        return failed(message, worst, "Rejected" if worst.rejection else "ChecksFailed")
    name = "Passed" if worst.verdict == "pass" else "Warnings"
    return Completed(name=name, message=message, data=worst)


def failed(message: str, result: object, name: str = "ChecksFailed") -> State[Any]:
    """End a run whose work is done, and whose result must not pass for a success."""
    return Failed(name=name, message=message, data=ChecksFailedError(message, result))


def held(space: Workspace, why: str, alerts: Iterable[Alert] = ()) -> State[Any]:
    """End a run that has nothing to do yet."""
    paragraphs(space, "waiting", why, [alert.heading() for alert in alerts])
    return Completed(name="Waiting", message=why)


def refused(space: Workspace | None, error: Exception) -> State[Any]:
    """End a run on bad input, with its cause."""
    state, name = refusal(error), key(space, "refusal") if space else None
    create_markdown_artifact(f"**Refused**\n\n{_text(str(state.message))}", name, "Refused")
    return state


def paragraphs(space: Workspace, what: str, summary: str, lines: Iterable[str]) -> None:
    """Attach a summary and some plain sentences to the run."""
    text = "\n\n".join([f"**{_text(summary)}**", *map(_text, lines)])
    create_markdown_artifact(text, key(space, what), _text(summary))


def show(space: Workspace, outcome: RunResult) -> str:
    """Attach the verdict, the findings and a link to the PDF to the run; return a summary."""
    what = f"Version {outcome.version}" if outcome.version else "No version"
    summary = f"{what}: verdict {outcome.verdict}, {count(len(outcome.findings), 'finding')}"
    summary += "" if outcome.is_new else " (inputs unchanged)"
    lines = [
        f"# {_text(space.project.name)}",
        f"**{summary}**",
        _text(outcome.rejection),
        _text(outcome.headline),
        link(space, outcome.report),
    ]
    rows = [
        f"| {c.result} | {_text(c.title)} | {_text(c.message)} |"
        for c in outcome.findings + outcome.notes
    ]
    table = "\n".join(["| Result | Check | Finding |", "|---|---|---|", *rows]) if rows else ""
    text = "\n\n".join([*lines, table, *(_text(alert.heading()) for alert in outcome.open_alerts)])
    create_markdown_artifact(text, key(space, f"{outcome.report.stem}-verdict"), summary)
    return f"{summary}. {outcome.rejection}" if outcome.rejection else summary


def link(space: Workspace, report: Path) -> str:
    """Link to a PDF where the inventory serves it; the UI blanks links to files.

    The inventory knows projects by name, so the link carries the hash of the PDF that is meant.
    """
    sha256 = sha256_of_file(report)
    where = f"{_text(str(report))} (SHA-256 {sha256})"
    if base := os.environ.get(REPORTS_URL):
        inside = report.relative_to(space.registry.root).as_posix()
        url = f"{base.rstrip('/')}/{space.registry.slug}/{quote(inside)}?sha256={sha256}"
        create_link_artifact(
            url, "Open the PDF", key(space, report.stem), f"The PDF: {report.name}"
        )
        return f"[Open the PDF]({url}): {where}"
    return where


def _text(text: str) -> str:
    """Keep users' text from being read as Markdown, HTML or a link."""
    line = " ".join(for_the_ui(text).split())
    return re.sub(r"[!-+/:-@\[-`{-~]|(?<=www)\.", lambda m: f"\\{m[0]}", line)
