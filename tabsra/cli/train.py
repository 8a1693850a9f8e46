"""The commands that make a model: `init` and `run`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tabsra.cli.console import (
    FAILED_VERDICT,
    AsJson,
    By,
    Data,
    ProjectFile,
    finish,
    report,
    showing_progress,
)
from tabsra.cli.prefect import prefect_server
from tabsra.core.formatting import count, counts, listing, percent

RUN_MODULES = ("tabsra.flows.run", "tabsra.data.validation.engine")
RUN_STAGES = 30


class Event(StrEnum):
    """Whether the event is bad or good for the case."""

    adverse = "adverse"
    favourable = "favourable"


def init(
    data: Data,
    target: Annotated[str, typer.Option(help="The column to predict.")],
    out: Annotated[Path, typer.Option(help="The project file to write.")],
    positive: Annotated[list[str] | None, typer.Option(help="The value that is the event.")] = None,
    negative: Annotated[list[str] | None, typer.Option(help="A value that is a non-event.")] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(help="A value whose rows are left out.")
    ] = None,
    event: Annotated[
        Event | None, typer.Option(help="Is the event bad or good for the case?")
    ] = None,
    regression: Annotated[
        bool, typer.Option("--regression", help="The target is a quantity.")
    ] = False,
    dates: Annotated[str | None, typer.Option(help="day-first or month-first.")] = None,
    date_origin: Annotated[
        str | None, typer.Option(help="Day 0 of dates that are saved as a count of days.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The code page, such as cp1252, if not Unicode.")
    ] = None,
    header: Annotated[str, typer.Option(help="Names, as a,b,c, for a file without them.")] = "",
    as_json: AsJson = False,
) -> None:
    """Draft a project file and its expectation suite, and say what was inferred."""
    options = {"target": target, "positive": positive, "negative": negative, "ignore": ignore}
    options |= {
        "event": event and event.value,
        "dates": dates,
        "date_origin": date_origin,
        "decimal": decimal,
        "encoding": encoding,
    }
    options["header"] = [name.strip() for name in header.split(",") if header]
    with showing_progress("Read the table"):
        from tabsra.workflows.init import draft_project

        draft = draft_project(data, out, {k: v for k, v in options.items() if v}, regression)
    project, summary = draft.data.project, draft.data.summary
    aim = "a quantity, and a high value"
    if project.is_binary:
        share = percent(summary.train.mean)
        aim = f"the event is {listing(project.positive)} ({share} of training rows), which"
    held_out = f"the latest by {project.time}" if summary.split_by == "time" else "drawn by hash"
    held_out += f"; no {project.group} is on both sides" * bool(project.group)
    units = [f"{name} in {unit}" for name, unit in draft.units.items()]
    finish(
        as_json,
        {
            "project": draft.project_file.absolute(),
            "expectations": draft.suite_file.absolute(),
            "settings": project.model_dump(mode="json", exclude_unset=True),
            "inputs": list(draft.data.schema),
            "set_aside": summary.set_aside,
            "unreadable": draft.unreadable,
            "skipped": summary.skipped,
            "left_out": summary.left_out,
            "after_decision": draft.after_decision,
            "stray_dates": summary.stray_dates,
        },
        f"Read {count(summary.rows, 'row')} and {count(summary.columns, 'column')}.",
        *([f"Skipped:   {counts(summary.skipped)}"] if summary.skipped else []),
        f"Target:    {project.target}; {aim} counts as {project.event} (change `event` if not)",
        f"Inputs:    {listing(draft.data.schema, 12)}",
        f"Test rows: {summary.test.rows:,}, {held_out}",
        *(f"Set aside: {name}, as {why}" for name, why in summary.set_aside.items()),
        *([f"Codes:     special values in {listing(project.special)}"] if project.special else []),
        *([f"Units:     {listing(units, 12)}; any other unit is unreadable"] if units else []),
        *(f"Left out:  {count(n, 'row')} with {why}" for why, n in summary.left_out.items()),
        *(f"Unreadable: {count(n, 'cell')} in {name}" for name, n in draft.unreadable.items()),
        *(f"Stray date: {day} in {project.time}" for day in summary.stray_dates),
        *(
            f"Check:     {name} may be recorded after the decision, as {why}"
            for name, why in draft.after_decision.items()
        ),
        f"Review {draft.project_file} and {draft.suite_file.name}, then: tabsra run {out}",
    )


def run(
    project: ProjectFile,
    by: By = "",
    as_json: AsJson = False,
) -> None:
    """Validate, train, compare and audit; store a candidate version with its model card."""
    from tabsra.registry import system_account
    from tabsra.workflows.workspace import Workspace

    by = by.strip() or system_account()
    space = Workspace.open(project)  # a faulty project file is refused before anything starts
    with showing_progress("Start Prefect", RUN_STAGES), prefect_server(*RUN_MODULES):
        from tabsra.flows.run import governed_run
        from tabsra.flows.stage import result_of

        outcome = result_of(governed_run, project_file=str(space.path), by=by)
    made = f"version {outcome.version}" if outcome.version else "no version"
    report(
        outcome,
        f"{space.project.name}, {made}{'' if outcome.is_new else ' (inputs unchanged)'}",
        as_json,
    )
    raise typer.Exit(FAILED_VERDICT if outcome.is_failure else 0)
