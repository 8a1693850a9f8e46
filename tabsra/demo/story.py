"""The demo's story: train, approve, score, a quiet month, a drifting month, retrain, compare."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tabsra.config.operations import source_at
from tabsra.demo import create, write_months
from tabsra.flows.governed import result_of
from tabsra.flows.monitor import monitor
from tabsra.flows.run import governed_run
from tabsra.registry.events import Approved
from tabsra.report.evidence import StoredEvidence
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
    """Run every step in a new folder."""
    space = Workspace.open(create(folder))
    steps: list[tuple[str, Path | None]] = []

    def step(what: str, flow: Any, by: str, **parameters: Any) -> RunResult:
        result: RunResult = result_of(flow, project_file=str(space.path), by=by, **parameters)
        steps.append((f"{what}: verdict {result.verdict}. {result.headline}.", result.report))
        return result

    first = step("Trained version 1", governed_run, "demo modeller")
    reason, override = "The findings are understood.", first.verdict == "fail"
    approved = decide(space, Approved, 1, "demo validator", reason, override)
    steps.append(("A second person approved it.", approved.sign_off))

    january = source_at(str(write_months(folder / "batches", "2025-01", "2025-01", outcomes=False)))
    scored = score_file(space, january, folder / "scores" / "2025-01.csv", "demo")
    said = f"Scored January: {scored.declined} of {scored.rows:,} declined, with reasons."
    steps.append((said, scored.out))
    declined = pd.read_csv(scored.out).query("decision == 'decline'")["loan_id"].iloc[0]
    steps.append(("Explained one decline.", write_case_sheet(space, january, declined)[1]))

    step("Monitored January", monitor, "demo")
    write_months(folder / "batches", "2025-02", "2025-02", outcomes=True)
    step("Monitored February", monitor, "demo")

    write_months(folder / "history", "2025-01", "2025-09")
    what = "Retrained as outcomes arrived; version 2 awaits approval"
    second = step(what, governed_run, "drift alert", after_drift=True)
    checks = space.evidence(space.version(2).run, StoredEvidence).checks
    changes = next(check.message for check in checks if check.id == "changes.skill")
    said = f"Compared the two, in the card's section “What changed”. {changes}"
    return Story(space.path, first, [*steps, (said, second.report)])
