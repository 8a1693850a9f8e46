"""Fitting a stored version again, to show that it can be reproduced."""

import numpy as np

from tabsra.core.errors import InputError
from tabsra.core.records import Record
from tabsra.data.dataset import split_as_stored
from tabsra.model.adapter import Predictor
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
    run, scorer = version.run, space.scorer(version)
    if SNAPSHOT not in run.details["files"]:
        raise InputError(f"Version {number} has no copy of its data: `storage.snapshots` was off.")
    if faults := space.registry.damage(run, [SNAPSHOT]):
        raise InputError(f"Version {number} cannot be fitted again: {faults[0]}.")
    project, inputs = scorer.model.project, list(scorer.schema)
    frame, day = snapshot(space, run), run.time.date()
    _, rows, split = split_as_stored(frame, project, inputs, scorer.format, day)
    again = Predictor.fit(rows.take(split.is_train), project, by_unit=scorer.format > 1)
    before, now = (model.score(rows.take(split.is_test).X) for model in (scorer.model, again))
    largest = float(np.abs(now - before).max())
    return Rerun(
        version=number,
        rows=len(before),
        largest_difference=largest,
        reproduced=largest <= TOLERANCE * before.std(),
    )
