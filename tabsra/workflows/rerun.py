"""Fitting a stored version again, to show that it can be reproduced."""

from importlib import metadata

import numpy as np

from tabsra.core.errors import InputError
from tabsra.core.records import Record
from tabsra.data.dataset import split_as_stored
from tabsra.model.adapter import GlassBox
from tabsra.scoring.scorer import Scorer
from tabsra.workflows.train import snapshot
from tabsra.workflows.workspace import SNAPSHOT, Workspace

#: Scores count as the same within this share of their standard deviation.
TOLERANCE = 1e-4


class Rerun(Record):
    """How a fresh fit compares with the stored model, on the test rows."""

    version: int
    rows: int
    largest_difference: float
    reproduced: bool


def rerun(space: Workspace, number: int) -> Rerun:
    """Split the version's own copy of the data again, and fit with its settings and seed."""
    version = space.version(number)
    project, folder = space.settings(version.run), space.checked(version)
    if project.model.is_external:
        raise InputError(
            f"Version {number} is a model from elsewhere, which tabsra cannot fit again."
        )
    if (release := version.run.event.libraries["tabsra"]) != metadata.version("tabsra"):
        raise InputError(
            f"Version {number} was trained by tabsra {release}, and training differs between "
            f"releases. To fit it again, use {release} on a copy of the store as it was then."
        )
    if SNAPSHOT not in version.run.event.files:
        raise InputError(f"Version {number} has no copy of its data: `storage.snapshots` was off.")
    if faults := space.registry.damage(version.run, [SNAPSHOT]):
        raise InputError(f"Version {number} cannot be fitted again: {faults[0]}.")
    stored = GlassBox.load(folder, project)
    scorer, day = Scorer.load(folder, stored, space.project), version.run.time.date()
    frame = snapshot(space, version)
    _, rows, split = split_as_stored(frame, project, list(scorer.schema), scorer.format, day)
    again = stored.refit(rows.take(split.is_train), project.model.seed)
    before, now = (model.score(rows.take(split.is_test).X) for model in (stored, again))
    largest = float(np.abs(now - before).max())
    is_same = largest <= TOLERANCE * before.std()
    return Rerun(version=number, rows=len(before), largest_difference=largest, reproduced=is_same)
