"""The governed run: from a table to a candidate version and its model card."""

from typing import Annotated, Any

from prefect import State
from pydantic import Field

from tabsra.core.stages import stage
from tabsra.flows import publish
from tabsra.flows.governed import governed, read_block, starter
from tabsra.workflows.run import run_project
from tabsra.workflows.train import hold_back
from tabsra.workflows.workspace import Workspace


@governed("retrain", "Train")
def governed_run(
    project_file: str, by: Annotated[str, Field(min_length=1)], after_drift: bool = False
) -> State[Any]:
    """Validate the data, train, compare, audit, and store a candidate with its model card.

    Args:
        project_file: The path of the project file.
        by: Your name. Someone else must approve the version.
        after_drift: Keep to the cool-down, and train only if new labelled rows have arrived.
    """
    space, by = Workspace.open(project_file), starter(by)
    if after_drift and (
        hold := stage("Decide whether to retrain", hold_back, retry=True)(space, by, read_block)
    ):
        return publish.held(space, hold)
    return publish.conclude(space, run_project(space, by, read_block))
