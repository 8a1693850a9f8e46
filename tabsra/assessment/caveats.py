"""What limits the worth of the figures, and must be said beside them."""

from collections.abc import Iterator, Mapping
from typing import Any

from tabsra.config import Project
from tabsra.core.checks import Check, not_assessable, note
from tabsra.core.formatting import listing

BEFORE_SHIFT = " Predictions are taken before the shift to the long-run event rate."
FITTED_CURVE = (
    " The scores state no probability: these come from a curve that tabsra fitted to them."
)
_OF_LEVEL = ("calibration.", "segments.", "fairness.")


def with_caveat(checks: list[Check], caveat: str) -> list[Check]:
    """Add a caveat to each test of the scores' level."""
    return [
        c.model_copy(update={"message": c.message + caveat})
        if "predict" in c.message and c.id.startswith(_OF_LEVEL)
        else c
        for c in checks
    ]


def external_checks(facts: Mapping[str, Any], project: Project, n: int) -> Iterator[Check]:
    """Say what tabsra does not know of a model from elsewhere."""
    id, title = "external.unseen", "Rows that the model has not seen"
    if project.model.unseen:
        yield note(
            id,
            title,
            n,
            "The project file says that the test rows are new to the model. tabsra cannot "
            "check that.",
        )
    else:
        yield not_assessable(
            id,
            title,
            n,
            "No one has said which rows the model was trained on. If test rows are among "
            "them, every figure of its accuracy is too good.",
            "Ask its maker, and say under `model.unseen` which rows are new to it.",
        )
    if assumptions := facts["assumptions"]:
        message = (
            "Neither the file nor the project says so, but it was assumed that "
            f"{listing(assumptions)}."
        )
        yield note(
            "external.reading",
            "How the file was read",
            n,
            message,
            "Confirm that with `model.inputs` and `model.positive`.",
        )
