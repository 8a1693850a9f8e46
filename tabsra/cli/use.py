"""The commands that use a version: `score`, `explain`, `monitor`, `export` and `shadow`."""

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
from tabsra.registry.events import Output
from tabsra.workflows.workspace import Workspace

MONITOR_MODULES = ("tabsra.flows.monitor", "tabsra.report.interactive")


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
    id: Annotated[str, typer.Option(help="The case's id, or else its row or its decision_id.")],
    data: Annotated[str, typer.Argument(help="The table; by default the service's log.")] = "",
    version: VersionOption = None,
    out: Annotated[Path | None, typer.Option(help="The PDF; by default in the store.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write a case's decision, reasons and what would reverse it, with a page for the applicant."""
    space = Workspace.open(project)
    space.version(version)
    with showing_progress("Explain the case"):
        from tabsra.workflows.explain import write_case_sheet, write_logged_sheet

        out, remarks = out and out.expanduser(), list[str]()
        if data:
            sheet, path = write_case_sheet(space, source_at(data), id, version, out)
        else:
            sheet, path, *remarks = write_logged_sheet(space, id, version, out)
    result = {"version": sheet.version, "status": sheet.status, "report": path}
    finish(as_json, result, *remarks, f"Case sheet: {path}")


def monitor(
    project: ProjectFile,
    data: Annotated[str, typer.Argument(help="The batch; by default all that is new.")] = "",
    outcomes: Annotated[str, typer.Option(help="A table with the id and the target.")] = "",
    version: VersionOption = None,
    by: By = "",
    as_json: AsJson = False,
) -> None:
    """Report a batch's data faults, drift and, where they are known, its outcomes."""
    space = Workspace.open(project)
    number = space.version(version).number
    paths = {"data": data and _absolute(data), "outcomes": outcomes and _absolute(outcomes)}
    with showing_progress("Start Prefect", 12):
        result = run_flow(MONITOR_MODULES, "monitor", space, version=number, by=by, **paths)
    if result is None:
        return finish(as_json, {"verdict": None}, "No new batch has arrived.")
    batch = Path(data).name if data else "the new batch with the worst verdict"
    return report(result, f"{space.project.name}, version {result.version} on {batch}", as_json)


def export(
    project: ProjectFile,
    out: Annotated[Path, typer.Option(help="The .onnx, .sql or .xlsx file to write.")],
    version: VersionOption = None,
    dialect: Annotated[
        str, typer.Option(help="For SQL: duckdb (default), postgres, sqlite...")
    ] = "",
    table: Annotated[str, typer.Option(help="The table that SQL reads; by default `cases`.")] = "",
    check_on: Annotated[
        str, typer.Option(help="env:VARIABLE with the URL of a server to try SQL on.")
    ] = "",
    by: By = "",
    as_json: AsJson = False,
) -> None:
    """Write the whole model as ONNX, SQL or a workbook. ONNX and SQL are first run on probes."""
    space = Workspace.open(project)
    space.version(version)
    with showing_progress("Load the model"):
        from tabsra.workflows.export import SqlOptions, export_model

        given = {
            k: v for k, v in {"dialect": dialect, "table": table, "check_on": check_on}.items() if v
        }
        out, sql = out.expanduser().absolute(), SqlOptions(**given) if given else None
        done, event = export_model(space, out, by.strip() or system_account(), version, sql)
    result = {"version": done.number, "status": done.status, "out": out}
    result |= event.model_dump(include={"target", "run_on", "probes", "largest_difference"})
    lines = [f"Version {done.number} ({done.status}): {out}"]
    if event.probes:
        lines.append(
            f"Run on {event.run_on}, it agrees with tabsra on {event.probes:,} probe cases. The "
            f"largest difference in a number is {event.largest_difference:.1e}."
        )
    finish(as_json, result, *lines)


def shadow(
    project: ProjectFile,
    version: Annotated[int | None, typer.Option(help="By default the newest candidate.")] = None,
    out: Annotated[Path | None, typer.Option(help="A .csv or .parquet for the cases.")] = None,
    by: By = "",
    as_json: AsJson = False,
) -> None:
    """Let a candidate decide the cases in the service's log, and say which decisions differ."""
    space = Workspace.open(project)
    with showing_progress("Decide the cases again"):
        from tabsra.workflows.shadow import shadow as run_in_shadow

        out = out and out.expanduser().absolute()
        number, event, lines = run_in_shadow(space, by.strip() or system_account(), version, out)
    result = event.model_dump(exclude={*Output.model_fields}) | {"version": number, "out": out}
    finish(as_json, result, *lines, *[f"Cases: {out}"] * bool(out))


def _absolute(address: str) -> str:
    """Make a path absolute for a flow, and refuse a password, which the UI would show."""
    source_at(address)
    return address if "://" in address else str(Path(address).expanduser().absolute())
