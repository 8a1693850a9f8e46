"""How commands talk: progress and messages on standard error, results on standard output."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from tabsra.core import stages

if TYPE_CHECKING:
    from tabsra.workflows.workspace import RunResult

BAD_INPUT, FAILED_VERDICT = 2, 3

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ProjectFile = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project file.")]
Data = Annotated[str, typer.Argument(help="The table: a file, a folder, a glob or a URL.")]
By = Annotated[str, typer.Option(help="Your name; by default that of the system account.")]
VersionOption = Annotated[
    int | None, typer.Option("--version", help="By default the approved one.")
]

# Without markup, so that brackets in a column's name stay text.
_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False, "soft_wrap": True}
_STYLES = {"pass": "green", "warn": "yellow", "fail": "red", "not_assessable": "yellow"}


def say(text: str, style: str | None = None, error: bool = False) -> None:
    """Print a line, without any line break or terminal code that users' text holds."""
    safe = "".join(c if c.isprintable() else " " for c in text)
    Console(stderr=error, **_PLAIN).print(safe, style=style)


def finish(as_json: bool, result: dict[str, Any], *lines: str) -> None:
    """Print a command's result, for a program or for a person."""
    if as_json:
        print(json.dumps(result, default=str, allow_nan=False))
    else:
        for line in lines:
            say(line)


@contextmanager
def showing_progress(first: str, n_stages: int | None = None) -> Iterator[None]:
    """Show a bar on a terminal, and one line per stage in a log."""
    console = Console(stderr=True, **_PLAIN)
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description:<32}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(first, total=n_stages)

        def announce(title: str) -> None:
            done = bar.tasks[0].completed + 1
            bar.update(task, description=title, completed=min(done, (n_stages or done) - 1))
            if not console.is_terminal:
                print(f"{title}...", file=sys.stderr, flush=True)

        token = stages.listener.set(announce)
        try:
            yield
        finally:
            stages.listener.reset(token)


def report(outcome: "RunResult", heading: str, as_json: bool) -> None:
    """Print a run's or a batch's verdict, findings and files."""
    if as_json:
        finish(True, outcome.model_dump(mode="json"))
        return
    say(f"{heading}: verdict {outcome.verdict}", f"bold {_STYLES[outcome.verdict]}")
    if outcome.rejection:
        say(f"  {outcome.rejection}", "red")
    if outcome.headline:
        say(f"  {outcome.headline}")
    for check in outcome.findings + outcome.notes:
        say(f"  {check.line()}" + f" {check.action}" * (check.status == "fail"))
    for alert in outcome.open_alerts:
        say(alert.heading())
    say(f"Report:   {outcome.report}")
    say(f"Evidence: {outcome.evidence}")
