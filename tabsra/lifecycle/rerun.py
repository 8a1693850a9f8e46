"""Fitting a stored version again, to show that it can be reproduced."""

import numpy as np
import pandas as pd

from tabsra.dataset import prepare
from tabsra.errors import InputError
from tabsra.lifecycle.workspace import SNAPSHOT, SUITE, Workspace
from tabsra.records import Record
from tabsra.training import Predictor
from tabsra.validation import Suite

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
    run, stored = version.run, space.scorer(version).model
    if SNAPSHOT not in run.details["files"]:
        raise InputError(f"Version {number} has no copy of its data: `storage.snapshots` was off.")
    if faults := space.registry.damage(run, [SNAPSHOT]):
        raise InputError(f"Version {number} cannot be fitted again: {faults[0]}.")
    suite = Suite.model_validate_json(space.registry.path(run, SUITE).read_bytes())
    frame = pd.read_parquet(space.registry.path(run, SNAPSHOT))
    data = prepare(frame, stored.project, suite.columns)
    before, now = (
        stored.score(data.test.X),
        Predictor.fit(data.train, stored.project).score(data.test.X),
    )
    largest = float(np.abs(now - before).max())
    return Rerun(
        version=number,
        rows=len(before),
        largest_difference=largest,
        reproduced=largest <= TOLERANCE * before.std(),
    )
