"""What the commands share: their options, how they talk, and how they run a flow."""

import gc
import json
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from tabsra.core import stages
from tabsra.workflows.workspace import RunResult, Workspace

BAD_INPUT, FAILED_VERDICT = 2, 3

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ProjectFile = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project file.")]
Data = Annotated[str, typer.Argument(help="The table: a file, a folder, a glob or a URL.")]
By = Annotated[str, typer.Option(help="Your name; by default that of the system account.")]
VersionOption = Annotated[int | None, typer.Option(help="By default the approved one.")]

# Without markup, so that brackets in a column's name stay text.
_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False, "soft_wrap": True}
_STYLES = {"pass": "green", "warn": "yellow", "fail": "red"}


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
    text = TextColumn("{task.description:<32}", markup=False)
    columns = SpinnerColumn(), text, BarColumn(), TimeElapsedColumn()
    is_log = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=is_log) as bar:
        task = bar.add_task(first, total=n_stages)

        def announce(title: str) -> None:
            done = bar.tasks[0].completed + 1
            bar.update(task, description=title, completed=min(done, (n_stages or done) - 1))
            if is_log:
                print(f"{title}...", file=sys.stderr, flush=True)

        with stages.setting(stages.listener, announce):
            yield


def report(result: RunResult, heading: str, as_json: bool) -> None:
    """Print a run's or a batch's verdict, findings and files, and exit with its status."""
    if not as_json:
        say(f"{heading}: verdict {result.verdict}", f"bold {_STYLES[result.verdict]}")
    remarked = result.findings + result.notes
    checks = (c.line() + f" {c.action}" * (c.status == "fail") for c in remarked)
    said = filter(None, [result.rejection, result.revision, result.headline, *checks])
    lines = [*(f"  {line}" for line in said), *(alert.heading() for alert in result.open_alerts)]
    lines += [f"Report:   {result.report}", f"Evidence: {result.evidence}"]
    finish(as_json, result.model_dump(mode="json"), *lines)
    raise typer.Exit(FAILED_VERDICT if result.is_failure else 0)


@contextmanager
def prefect_server(*preload: str) -> Iterator[None]:
    """Connect to Prefect. While a private server starts, import the modules that will be needed."""
    # The command reports for itself; Prefect's log still goes to its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")
    logging.raiseExceptions = False
    gc.disable()  # what the imports make lives to the end, so sweeping it is time lost
    from tabsra.flows.server import connected

    with connected() as server:
        for module in preload:
            import_module(module)
        gc.freeze()
        gc.enable()
        server.wait()
        yield


def run_flow(modules: Sequence[str], name: str, space: Workspace, **parameters: Any) -> Any:
    """Run a flow of the first of these modules."""
    with prefect_server(*modules):
        from tabsra.flows.governed import result_of

        flow = getattr(import_module(modules[0]), name)
        return result_of(flow, project_file=str(space.path), **parameters)
