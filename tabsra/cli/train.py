"""The commands that make a model: `init`, `preview` and `run`."""

from pathlib import Path
from typing import Annotated

import typer

from tabsra.cli.console import (
    AsJson,
    By,
    Data,
    ProjectFile,
    finish,
    report,
    run_flow,
    showing_progress,
)
from tabsra.core.formatting import count, counts, listing, percent
from tabsra.registry.access import system_account
from tabsra.workflows.workspace import RunResult, Workspace

RUN_MODULES = ("tabsra.flows.run", "tabsra.workflows.train", "tabsra.data.validation.engine")
RUN_STAGES = 34
Values = list[str] | None
_OBJECTIVES = "For a quantity: squared, poisson, gamma, tweedie or fraction."


def init(
    data: Data,
    target: Annotated[str, typer.Option(help="The column to predict.")],
    out: Annotated[Path, typer.Option(help="The project file to write.")],
    positive: Annotated[Values, typer.Option(help="The value that is the event.")] = None,
    negative: Annotated[Values, typer.Option(help="A value that is a non-event.")] = None,
    ignore: Annotated[Values, typer.Option(help="A value whose rows are left out.")] = None,
    event: Annotated[str, typer.Option(help="adverse or favourable: what the event is.")] = "",
    regression: Annotated[bool, typer.Option("--regression", help="Predict a quantity.")] = False,
    objective: Annotated[str, typer.Option(help=_OBJECTIVES)] = "",
    exposure: Annotated[str, typer.Option(help="The column with the exposure, or none.")] = "",
    tweedie_power: Annotated[float | None, typer.Option(help="Between 1 and 2.")] = None,
    dates: Annotated[str, typer.Option(help="day-first or month-first.")] = "",
    date_origin: Annotated[str, typer.Option(help="Day 0 of dates saved as a count of days.")] = "",
    decimal: Annotated[str, typer.Option(help="The decimal mark: . or ,")] = "",
    encoding: Annotated[str, typer.Option(help="The code page, if not Unicode: cp1252, say.")] = "",
    header: Annotated[str, typer.Option(help="Names, as a,b,c, for a file without them.")] = "",
    incumbent: Annotated[str, typer.Option(help="The scores of the model in use today.")] = "",
    incumbent_higher: Annotated[str, typer.Option(help="better or worse, for the case.")] = "",
    incumbent_order: Annotated[str, typer.Option(help="Its grades as A,B,C, the best first.")] = "",
    as_json: AsJson = False,
) -> None:
    """Draft a project file and its expectation suite, and say what was inferred."""
    options: dict[str, object] = {
        "target": target,
        "positive": positive,
        "negative": negative,
        "ignore": ignore,
    }
    options |= {"event": event, "dates": dates, "date_origin": date_origin, "decimal": decimal}
    options |= {"encoding": encoding, "header": _names(header)}
    scale = {"column": incumbent, "higher": incumbent_higher, "order": _names(incumbent_order)}
    options |= {"incumbent": {key: value for key, value in scale.items() if value}}
    has_exposure = exposure.lower() != "none"
    options |= {"objective": objective, "exposure": exposure if has_exposure else ""}
    given: dict[str, object] = {key: value for key, value in options.items() if value}
    given |= {} if tweedie_power is None else {"tweedie_power": tweedie_power}
    with showing_progress("Read the table"):
        from tabsra.workflows.init import draft_project

        draft = draft_project(data, out, given, regression, has_exposure)
    project, summary = draft.data.project, draft.data.summary
    aim = "a quantity, and a high value"
    if project.positive:
        share = percent(summary.train.mean)
        aim = f"the event is {listing(project.positive)} ({share} of training rows), which"
    held_out = f"the latest by {project.time}" if summary.split_by == "time" else "drawn by hash"
    held_out += f"; no {project.group} is on both sides" * bool(project.group)
    units = [f"{name} in {unit}" for name, unit in draft.units.items()]
    chosen, reasons = draft.quantity.settings, draft.quantity.reasons
    aside = summary.set_aside | draft.quantity.dropped
    finish(
        as_json,
        {
            "project": draft.project_file.absolute(),
            "expectations": draft.suite_file.absolute(),
            "settings": project.model_dump(mode="json", exclude_unset=True),
            "inputs": list(draft.data.schema),
            "unreadable": draft.unreadable,
            "after_decision": draft.after_decision,
            "reasons": reasons,
            "set_aside": aside,
            **summary.model_dump(include={"skipped", "left_out", "stray_dates"}),
        },
        f"Read {count(summary.rows, 'row')} and {count(summary.columns, 'column')}.",
        *([f"Skipped:   {counts(summary.skipped)}"] if summary.skipped else []),
        f"Target:    {project.target}; {aim} counts as {project.event} (change `event` if not)",
        *(f"{key.capitalize() + ':':<10} {chosen[key]}, as {why}" for key, why in reasons.items()),
        *(
            [f"Incumbent: {today.column}, read as {today.in_words}"]
            if (today := draft.data.incumbent)
            else []
        ),
        f"Inputs:    {listing(draft.data.schema, 12)}",
        f"Test rows: {summary.test.rows:,}, {held_out}",
        *(f"Set aside: {name}, as {why}" for name, why in aside.items()),
        *([f"Codes:     special values in {listing(project.special)}"] if project.special else []),
        *([f"Units:     {listing(units, 12)}; any other unit is unreadable"] if units else []),
        *(f"Left out:  {count(n, 'row')} with {why}" for why, n in summary.left_out.items()),
        *(f"Unreadable: {count(n, 'cell')} in {name}" for name, n in draft.unreadable.items()),
        *(f"Stray date: {day} in {project.time}" for day in summary.stray_dates),
        *(
            f"Check:     {name} may be recorded after the decision, as {why}"
            for name, why in draft.after_decision.items()
        ),
        *(
            f"Check:     if {name} is the score of the model in use today, say --incumbent {name}"
            for name in draft.like_scores
        ),
        f"Review {draft.project_file} and {draft.suite_file.name}, then: tabsra run {out}",
    )


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",") if listed]


def preview(project: ProjectFile, as_json: AsJson = False) -> None:
    """Fit the model and draw its curves, without a version and without the test rows."""
    space = Workspace.open(project)
    with showing_progress("Start", 5):
        from tabsra.workflows.preview import write_preview

        found, page = write_preview(space)
    settings, since = space.project.with_objective(found.objective), found.since
    label = settings.label
    unused = [name for name, effect in found.features.items() if effect.screened_out]
    folds = f"over {len(found.folds)} folds of {count(found.rows, 'training row')}"
    inputs = count(len(found.features) - len(unused), "input")
    lines = [
        f"Form:      {found.model['form']}, with {inputs}",
        f"Accuracy:  {settings.objective.metric_name} {found.accuracy:.3f} {folds}",
        *(f"Switch {switch.number}:  {switch.sentence}" for switch in found.switches),
        *([f"Left out:  {listing(map(label, unused), 12)}"] if unused else []),
        *(f"Check:     {fault}" for fault in found.unmatched),
    ]
    if since:
        changes = [
            *([f"the form was {since.form}"] if since.form != found.model["form"] else []),
            *([f"the accuracy was {since.accuracy:.3f}"] if since.accuracy is not None else []),
            *([f"{listing(s.key for s in since.settings)} changed"] if since.settings else []),
            *([f"every total shifted by {since.shift:+.2f} log-odds"] * (abs(since.shift) > 0.005)),
            *([f"{listing(map(label, since.added))} came in"] if since.added else []),
            *([f"{listing(map(label, since.removed))} left"] if since.removed else []),
            f"the curves moved most for {listing(map(label, since.curves))}"
            if since.curves
            else "no main curve moved"
            if since.is_alike
            else "no curve can be compared",
        ]
        earlier = f"version {since.version}" if since.version else "the last preview"
        lines.append(f"Against {earlier}: {'; '.join(changes)}.")
    result = found.model_dump(mode="json", include={"accuracy", "folds", "rows", "trials", "since"})
    result |= {"form": found.model["form"], "switches": [s.sentence for s in found.switches]}
    finish(as_json, result | {"left_out": unused, "report": page}, *lines, f"Curves:    {page}")


def run(project: ProjectFile, by: By = "", as_json: AsJson = False) -> None:
    """Validate, train, compare and audit; store a candidate version with its model card."""
    space = Workspace.open(project)  # a faulty project file is refused before anything starts
    by = by.strip() or system_account()
    with showing_progress("Start", RUN_STAGES):
        result = _card_alone(space, by) or run_flow(RUN_MODULES, "governed_run", space, by=by)
    made = f"version {result.version}" if result.version else "no version"
    unchanged = "" if result.is_new else " (inputs unchanged)"
    report(result, f"{space.project.name}, {made}{unchanged}", as_json)


def _card_alone(space: Workspace, by: str) -> RunResult | None:
    """Write a new card if no more is needed. Starting Prefect would take longer than that."""
    if not space.registry.history().versions:
        return None
    from tabsra.workflows.run import needs_only_a_card, run_project

    return run_project(space, by) if needs_only_a_card(space) else None
