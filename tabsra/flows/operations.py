"""Scoring and decisions as flows, so that they can be started from the Prefect UI."""

from pathlib import Path
from typing import Literal

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from tabsra.flows import publish
from tabsra.flows.stage import stage
from tabsra.lifecycle import approval
from tabsra.lifecycle.approval import Decided
from tabsra.lifecycle.workspace import Workspace
from tabsra.project.operations import source_at
from tabsra.registry import Decision

_DECISIONS: dict[str, Decision] = {
    "approve": "approval",
    "reject": "rejection",
    "roll back": "rollback",
}


@flow(name="score", flow_run_name=publish.run_name("Score"), **publish.FLOW_OPTIONS)
def score(
    project_file: str,
    data: str,
    out: str,
    version: int | None = None,
    contributions: bool = False,
    by: str = "",
) -> None:
    """Score a batch, with a decision and reasons for each row.

    Args:
        project_file: The path of the project file.
        data: The batch: a file, folder, glob or URL. Paths are relative to the project file.
        out: The .csv or .parquet file to write.
        version: The version to use. Leave it empty for the approved one.
        contributions: Also write every input's contribution.
        by: Who starts the run.
    """
    from tabsra.lifecycle.scoring import score_file  # imports torch, which a decision can spare

    space = Workspace.open(project_file)
    source = source_at(data if "://" in data else str(space.folder / data))
    done = stage("Score the batch", score_file, retry=True)(
        space, source, space.folder / Path(out), publish.starter(by), version, contributions
    )
    counts = done.model_dump(
        include={"version", "status", "rows", "declined", "referred", "unusual"}
    )
    create_table_artifact([counts], f"{space.registry.slug}-scoring", "What was scored")
    for finding in done.findings:
        get_run_logger().warning("%s", finding)


@flow(name="decide", flow_run_name=publish.run_name("Decide on"), **publish.FLOW_OPTIONS)
def decide(
    project_file: str,
    action: Literal["approve", "reject", "roll back"],
    version: int,
    by: str,
    reason: str,
    override: bool = False,
) -> Decided:
    """Approve or reject a candidate, or make an earlier live version live again.

    Args:
        project_file: The path of the project file.
        action: What to do with the version.
        version: The version's number.
        by: Your name. It must differ from that of the person who started the version's run.
        reason: Why. It is recorded for good, and printed on the sign-off page.
        override: Approve although the verdict is fail.
    """
    space = Workspace.open(project_file)
    done = stage("Record the decision", approval.decide, retry=True)(
        space, _DECISIONS[action], version, by, reason, override
    )
    key, summary = f"{space.registry.slug}-sign-off", f"Version {version} is {done.status}."
    page = publish.link(space, done.sign_off, key) if done.sign_off else ""
    create_markdown_artifact(f"**{summary}**\n\n{page}", f"{key}-decision", summary)
    return done
