"""What a data engineer sees of a run in the Prefect UI: its state and its artifacts."""

import logging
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
from tabsra.core.errors import EXPECTED, cause_of
from tabsra.core.files import sha256_of, sha256_of_file
from tabsra.core.formatting import count
from tabsra.flows.server import REPORTS_URL
from tabsra.registry.alerts import Alert
from tabsra.workflows.workspace import RunResult, Workspace

#: Advice for the command line, and the same for the UI's forms.
_FOR_THE_UI = {
    r" \(for `init`,[^)]*\)": "",
    r"`tabsra run`": "the `retrain` deployment",
    r"`tabsra (?:approve|rollback)`": "the `decide` deployment",
    r"(?<![\w/-])--(by|reason|override|version|force|card)\b": r"`\1`",
}


def store_id(space: Workspace) -> str:
    """Tell a project apart from any other of the same name."""
    return sha256_of(str(space.registry.root))[:8]


def key(space: Workspace, what: str) -> str:
    """Name an artifact. The UI shows the newest of those that share a key."""
    return f"{space.registry.slug}-{what}-{store_id(space)}"


def conclude(space: Workspace, *results: RunResult) -> State[Any]:
    """Publish results, and turn the worst into the run's state."""
    message = "; ".join(show(space, result) for result in results)
    worst = min(results, key=lambda result: SEVERITY.index(result.verdict))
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


def show(space: Workspace, result: RunResult) -> str:
    """Attach the verdict, the findings and a link to the PDF to the run; return a summary."""
    what = f"Version {result.version}" if result.version else "No version"
    summary = f"{what}: verdict {result.verdict}, {count(len(result.findings), 'finding')}"
    summary += "" if result.is_new else " (inputs unchanged)"
    said = map(_text, [result.rejection or result.revision, result.headline])
    lines = [f"# {_text(space.project.name)}", f"**{summary}**", *said, link(space, result.report)]
    rows = [
        f"| {c.result} | {_text(c.title)} | {_text(c.message)} |"
        for c in result.findings + result.notes
    ]
    table = "\n".join(["| Result | Check | Finding |", "|---|---|---|", *rows]) if rows else ""
    text = "\n\n".join([*lines, table, *(_text(alert.heading()) for alert in result.open_alerts)])
    create_markdown_artifact(text, key(space, f"{result.report.stem}-verdict"), summary)
    return f"{summary}. {result.rejection}" if result.rejection else summary


def link(space: Workspace, report: Path) -> str:
    """Link to a PDF where the inventory serves it; the UI blanks links to files.

    The inventory knows projects by name, so the link carries the hash of the PDF that is meant.
    """
    sha256 = sha256_of_file(report)
    where = f"{_text(str(report))} (SHA-256 {sha256})"
    if base := os.environ.get(REPORTS_URL):
        inside = report.relative_to(space.registry.root).as_posix()
        url = f"{base.rstrip('/')}/{space.registry.slug}/{quote(inside)}?sha256={sha256}"
        create_link_artifact(url, "Open the PDF", key(space, report.stem), f"PDF: {report.name}")
        return f"[Open the PDF]({url}): {where}"
    return where


def _text(text: str) -> str:
    """Keep users' text from being read as Markdown, HTML or a link."""
    line = " ".join(for_the_ui(text).split())
    return re.sub(r"[!-+/:-@\[-`{-~]|(?<=www)\.", lambda m: f"\\{m[0]}", line)


class ChecksFailedError(Exception):
    """A failed verdict. Prefect wants the result of a failed run to be an exception."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def refusal(error: Exception) -> State[Any]:
    """Return a failed state whose message is the cause alone. The caller still gets the error."""
    return Failed(message=for_the_ui(cause_of(error)), data=error)


def for_the_ui(message: str) -> str:
    """Name the forms' fields and the deployments in place of options and commands."""
    for pattern, words in _FOR_THE_UI.items():
        message = re.sub(pattern, words, message)
    return message


def _is_news(record: logging.LogRecord) -> bool:
    """Filter out Prefect's second log of a failed state, which has a traceback."""
    error = record.exc_info and record.exc_info[1]
    is_repeat = str(record.msg).startswith("Task run failed with state")
    return not (is_repeat or isinstance(error, (*EXPECTED, ChecksFailedError)))


for name in ("engine", "flow_runs", "task_runs"):
    logging.getLogger(f"prefect.{name}").addFilter(_is_news)
