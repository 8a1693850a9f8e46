"""Which rows are held out for testing."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.data.rows import Rows, are_copies, input_hashes

TEST_SHARE = 0.2
SplitBy = Literal["time", "group", "id", "inputs", "column"]
#: A split by time that keeps customers whole must keep this share of the rows, and test on so many.
_MIN_KEPT, _MIN_TESTED = 0.6, 0.1


@dataclass(frozen=True, repr=False)
class Split:
    """The training and the test rows. Later rows of a training customer are neither."""

    by: SplitBy
    is_train: np.ndarray
    is_test: np.ndarray


def split_rows(rows: Rows, project: Project) -> Split:
    """Hold out the latest rows where that divides no customer, or else draw units by hash."""
    start = project.test_period and pd.Timestamp(project.test_period.first)
    if rows.time is not None and not (project.group or are_copies(input_hashes(rows.X), rows.y)):
        is_test = np.asarray(rows.time >= start) if start else latest_rows(rows.time)
        return Split("time", ~is_test, is_test)
    if rows.time is not None and start:
        first = rows.time.groupby(rows.unit).transform("min")
        return Split("time", np.asarray(rows.time < start), np.asarray(first >= start))
    if rows.time is not None and (by_time := _latest_customers(rows.time, rows.unit)):
        return by_time
    is_test = hashed_rows(rows.unit)
    return Split("group" if project.group else "id" if project.id else "inputs", ~is_test, is_test)


def latest_rows(time: pd.Series) -> np.ndarray:
    """Mark the latest fifth of the rows, or as near to it as whole dates allow."""
    counts = time.value_counts().sort_index()
    if len(counts) < 2:
        raise InputError(
            f"The time column {time.name!r} has a single date, so no later rows can be held out. "
            "Move it from `time` to `drop`."
        )
    share_from = counts[::-1].cumsum()[::-1].iloc[1:] / len(time)
    boundary = (share_from - TEST_SHARE).abs().idxmin()
    return np.asarray(time >= boundary)


def hashed_rows(hashes: np.ndarray) -> np.ndarray:
    """Mark about a fifth of the rows, each by its own hash alone."""
    return hashes % np.uint64(10_000) < TEST_SHARE * 10_000


def inner_holdout(rows: Rows, share: float) -> np.ndarray:
    """Mark a share of the units, at even steps through their outcomes."""
    units = pd.factorize(rows.unit)[0]
    outcome = np.bincount(units, rows.y) / np.bincount(units)
    place = np.argsort(np.lexsort((np.random.default_rng(0).random(len(outcome)), outcome)))
    return np.asarray(((place + 0.5) * share % 1 < share)[units])


def _latest_customers(time: pd.Series, unit: np.ndarray) -> Split | None:
    """Train on the rows before a date, and test on the customers who first appear from then on."""
    dates, first = time.to_numpy(), time.groupby(unit).transform("min").to_numpy()
    boundaries = np.unique(first)
    trained = np.sort(dates).searchsorted(boundaries)
    tested = len(time) - np.sort(first).searchsorted(boundaries)
    kept = trained + tested
    share = tested / kept
    best = np.abs(share - TEST_SHARE).argmin()
    if kept[best] < _MIN_KEPT * len(time) or not _MIN_TESTED <= share[best] <= 0.5:
        return None
    return Split("time", dates < boundaries[best], first >= boundaries[best])
