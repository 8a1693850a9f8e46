"""Which of today's test rows an older version did not train on."""

from datetime import date

import numpy as np
import pandas as pd

from tabsra.core.formatting import listing
from tabsra.data import Dataset
from tabsra.data.dataset import split_as_stored
from tabsra.data.labelled import as_inputs, units_of
from tabsra.data.reader import Sheet
from tabsra.data.split import hashed_rows
from tabsra.data.units import input_hashes, is_profile, row_hashes
from tabsra.scoring.scorer import Scorer


class IncomparableError(Exception):
    """It cannot be told which rows the older version learned. The message says why."""


def unseen_by(
    old: Scorer,
    made_on: date,
    trained_until: date | None,
    snapshot: pd.DataFrame | None,
    frame: pd.DataFrame,
    data: Dataset,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return today's test rows as the older version reads them, and mark those new to it.

    A row is not new if the version trained on its customer, its id, or a copy of it. Without a
    `snapshot`, the version's rule is applied to today's table to tell what it trained on.
    """
    project, inputs = old.model.project, list(old.schema)
    key = project.group or (None if project.count else project.id)
    kinds = {name: kind for name, kind in ((project.time, "date"), (key, "key")) if name}
    if missing := [name for name in (*inputs, *kinds) if name not in frame]:
        raise IncomparableError(f"the data lacks {listing(missing)}")
    cells = frame[[*inputs, *kinds]].iloc[data.positions].reset_index(drop=True)
    now = old.read(Sheet(cells), kinds).frame  # type: ignore[arg-type]
    X = as_inputs(now[inputs])
    same = input_hashes(X)
    own = row_hashes(same, now.get(key))
    if snapshot is not None:
        labelled, rows, split = split_as_stored(snapshot, project, inputs, old.format, made_on)
        then, learned = labelled.frame, split.is_train
        was = input_hashes(rows.X)
    else:
        then, was = now, same
        unit = own if old.format == 1 else units_of(now, X, project, data.y)
        learned = _until(now, project.time, trained_until) if trained_until else ~hashed_rows(unit)
    had = row_hashes(was, then.get(key))
    if key and not trained_until and (np.isin(was, same) & ~np.isin(had, own)).mean() > 0.5:
        raise IncomparableError(
            "the same cases now have other ids, so it is unknown which it learned"
        )
    seen = np.isin(own, had[learned]) | np.isin(same, was[learned]) & ~is_profile(same, data.y)
    if trained_until:
        seen |= _until(now, project.time, trained_until)
    return now[data.is_test], ~seen[data.is_test]


def _until(frame: pd.DataFrame, time: str | None, last: date) -> np.ndarray:
    return np.asarray(~(frame[time].dt.normalize() > pd.Timestamp(last)))
