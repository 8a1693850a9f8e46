"""The demo's story: train, approve, score, a quiet month, a drifting month, retrain, compare."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tabsra.config.operations import source_at
from tabsra.demo import create, write_months
from tabsra.flows.monitor import monitor
from tabsra.flows.run import governed_run
from tabsra.flows.stage import result_of
from tabsra.workflows.approve import decide
from tabsra.workflows.explain import write_case_sheet
from tabsra.workflows.score import score_file
from tabsra.workflows.workspace import RunResult, Workspace


@dataclass(frozen=True)
class Story:
    """What happened at each step, and the file that shows it."""

    project_file: Path
    first: RunResult
    steps: list[tuple[str, Path | None]]


def tell(folder: Path) -> Story:
    """Live through it in a new folder."""
    space = Workspace.open(create(folder))
    project, steps = str(space.path), list[tuple[str, Path | None]]()

    def note(what: str, outcome: RunResult) -> RunResult:
        steps.append((f"{what}: verdict {outcome.verdict}. {outcome.headline}.", outcome.report))
        return outcome

    first = note(
        "Trained version 1", result_of(governed_run, project_file=project, by="demo modeller")
    )
    approved = decide(
        space,
        "approval",
        1,
        "demo validator",
        "The findings are understood.",
        first.verdict == "fail",
    )
    steps.append(("A second person approved it.", approved.sign_off))

    january = write_months(folder / "batches", "2025-01", "2025-01", outcomes=False)
    scored = score_file(space, source_at(str(january)), folder / "scores" / january.name, "demo")
    steps.append(
        (
            f"Scored January: {scored.declined} of {scored.rows:,} declined, with reasons.",
            scored.out,
        )
    )
    declined = pd.read_csv(scored.out).query("decision == 'decline'")["loan_id"].iloc[0]
    steps.append(
        ("Explained one decline.", write_case_sheet(space, source_at(str(january)), declined)[1])
    )

    note("Monitored January", result_of(monitor, project_file=project, by="demo"))
    write_months(folder / "batches", "2025-02", "2025-02", outcomes=True)
    note("Monitored February", result_of(monitor, project_file=project, by="demo"))

    write_months(folder / "history", "2025-01", "2025-09")
    second = result_of(governed_run, project_file=project, by="drift alert", after_drift=True)
    note("Retrained as outcomes arrived; version 2 awaits approval", second)
    changes = next(
        c for c in space.evidence(space.version(2).run)["checks"] if c["id"] == "changes.skill"
    )
    steps.append(
        (
            f"Compared the two, in the card's section “What changed”. {changes['message']}",
            second.report,
        )
    )
    return Story(space.path, first, steps)
