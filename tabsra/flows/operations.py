"""Scoring and decisions as flows, so that they can be started from the Prefect UI."""

from pathlib import Path
from typing import Any, Literal

from prefect import State
from prefect.artifacts import create_markdown_artifact
from prefect.states import Completed

from tabsra.config.operations import source_at
from tabsra.core.stages import stage
from tabsra.flows import publish
from tabsra.flows.governed import governed, starter
from tabsra.registry.events import Approved, Rejected, RolledBack
from tabsra.workflows import approve as approval
from tabsra.workflows.approve import Decided
from tabsra.workflows.workspace import Workspace

_DECISIONS = {"approve": Approved, "reject": Rejected, "roll back": RolledBack}


@governed("score", "Score")
def score(
    project_file: str,
    data: str,
    out: str,
    version: int | None = None,
    contributions: bool = False,
    by: str = "",
    force: bool = False,
) -> State[Any]:
    """Score a batch, with a decision and reasons for each row.

    Args:
        project_file: The path of the project file.
        data: The batch: a file, folder, glob or URL. Paths are relative to the project file.
        out: The .csv or .parquet file to write.
        version: The version to use. Leave it empty for the approved one.
        contributions: Also write every input's contribution.
        by: Who starts the run.
        force: Score the batch although it is broken. The ledger records that.
    """
    from tabsra.workflows.score import score_file  # imports torch, which a decision can spare

    space = Workspace.open(project_file)
    source = source_at(data if "://" in data else str(space.folder / Path(data).expanduser()))
    file, task = space.folder / Path(out).expanduser(), stage("Score the batch", score_file, True)
    done = task(space, source, file, starter(by), version, contributions, force)
    publish.paragraphs(space, "scoring", done.headline(), done.remarks())
    if done.out is None:
        return publish.failed(" ".join([done.headline(), *done.findings]), done)
    return Completed(message=done.headline(), data=done)


@governed("decide", "Decide on")
def decide(
    project_file: str,
    action: Literal["approve", "reject", "roll back"],
    version: int,
    by: str,
    reason: str,
    override: bool = False,
    card: int | None = None,
) -> Decided:
    """Approve or reject a candidate, or make an earlier live version live again.

    Args:
        project_file: The path of the project file.
        action: What to do with the version.
        version: The version's number.
        by: Your name. It must differ from that of the person who started the version's run.
        reason: Why. It is recorded for good, and printed on the sign-off page.
        override: Approve a failed verdict, an older or once rejected model, or an unnamed run.
        card: The number of the card that you read. The decision is refused if there is a newer one.
    """
    space = Workspace.open(project_file)
    task = stage("Record the decision", approval.decide, retry=True)
    done = task(space, _DECISIONS[action], version, by, reason, override, card)
    summary = f"Recorded for card {done.card}: {action}. Version {version} is {done.status}."
    page = publish.link(space, done.sign_off) if done.sign_off else ""
    create_markdown_artifact(f"**{summary}**\n\n{page}", publish.key(space, "decision"), summary)
    return done
