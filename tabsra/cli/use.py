"""The commands that use a stored version: `score`, `explain`, `monitor` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from tabsra.cli.console import (
    FAILED_VERDICT,
    AsJson,
    By,
    Data,
    ProjectFile,
    VersionOption,
    finish,
    report,
    run_flow,
    showing_progress,
)
from tabsra.config.operations import source_at
from tabsra.registry.access import system_account
from tabsra.workflows.workspace import Workspace

MONITOR_MODULES = ("tabsra.flows.monitor", "tabsra.model.adapter", "tabsra.report.interactive")


def score(
    project: ProjectFile,
    data: Data,
    out: Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")],
    version: VersionOption = None,
    contributions: Annotated[bool, typer.Option("--contributions", help="Add these too.")] = False,
    by: By = "",
    force: Annotated[bool, typer.Option("--force", help="Score a broken batch too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Write each row's score, decision and reasons, unless the batch is broken."""
    space = Workspace.open(project)
    space.version(version)  # refuses a missing version before the slow imports
    with showing_progress("Load the model"):
        from tabsra.workflows.score import score_file

        by, out = by.strip() or system_account(), out.expanduser()
        done = score_file(space, source_at(data), out, by, version, contributions, force)
    finish(as_json, done.model_dump(mode="json"), done.headline(), *done.remarks())
    raise typer.Exit(0 if done.out else FAILED_VERDICT)


def explain(
    project: ProjectFile,
    data: Data,
    id: Annotated[str, typer.Option(help="The case's id; without an id column, its row number.")],
    version: VersionOption = None,
    out: Annotated[Path | None, typer.Option(help="The PDF; by default in the store.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a case's decision, reasons and what would reverse it, with a page for the applicant."""
    space = Workspace.open(project)
    space.version(version)
    with showing_progress("Explain the case"):
        from tabsra.workflows.explain import write_case_sheet

        out = out and out.expanduser()
        sheet, path = write_case_sheet(space, source_at(data), id, version, out)
    result = {"version": sheet.version, "status": sheet.status, "report": path}
    finish(as_json, result, f"Case sheet: {path}")


def monitor(
    project: ProjectFile,
    data: Data,
    outcomes: Annotated[str, typer.Option(help="A table with the id and the target.")] = "",
    version: VersionOption = None,
    by: By = "",
    as_json: AsJson = False,
) -> None:
    """Report a batch's data faults, drift and, where they are known, its outcomes."""
    space = Workspace.open(project)
    number = space.version(version).number
    paths = {"data": _absolute(data), "outcomes": outcomes and _absolute(outcomes)}
    with showing_progress("Start Prefect", 12):
        result = run_flow(MONITOR_MODULES, "monitor", space, version=number, by=by, **paths)
    report(result, f"{space.project.name}, version {number} on {Path(data).name}", as_json)


def export(
    project: ProjectFile,
    out: Annotated[Path, typer.Option(help="The .xlsx file to write.")],
    version: VersionOption = None,
    by: By = "",
    as_json: AsJson = False,
) -> None:
    """Write the whole model as a workbook, from which every score can be worked out."""
    space = Workspace.open(project)
    space.version(version)
    with showing_progress("Load the model"):
        from tabsra.workflows.export import export_model

        out = out.expanduser().absolute()
        done = export_model(space, out, by.strip() or system_account(), version)
    result = {"version": done.number, "status": done.status, "out": out}
    finish(as_json, result, f"Version {done.number} ({done.status}): {out}")


def _absolute(address: str) -> str:
    """Make a path absolute for a flow, and refuse a password, which the UI would show."""
    source_at(address)
    return address if "://" in address else str(Path(address).expanduser().absolute())
