"""Has a column changed, both beyond chance and enough to matter?"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tabsra.dataset import Bins, Column
from tabsra.evaluation.uncertainty import Rate
from tabsra.project import Policy
from tabsra.records import Check, Record, Status, not_assessable
from tabsra.words import count, listing, percent

FEWEST_ROWS = 50
#: Larger samples are scaled down to this, at which any change that matters is long significant.
_MOST_ROWS = 50_000


class Distribution(Record):
    """A column's frozen bins and the reference rows' count in each. It holds nobody's row."""

    bins: Bins
    counts: list[int]

    @classmethod
    def fit(cls, values: pd.Series, special: Sequence[float] = ()) -> "Distribution":
        """Freeze bins on reference values."""
        bins = Bins.fit(values, special)
        return cls(bins=bins, counts=bins.counts(values).tolist())


class ColumnDrift(Record):
    """One column's values, gaps and new categories, against the reference."""

    drifted: bool
    psi: float
    p_value: float
    #: What changed, for a reader; empty if nothing did.
    change: str
    bins: list[str]
    reference: list[float]
    current: list[float]


def measure_drift(
    reference: Mapping[str, Distribution | Column],
    batch: pd.DataFrame,
    policy: Policy,
    budget: float = 1.0,
) -> dict[str, ColumnDrift]:
    """Compare each reference column with the batch, correcting for the number of columns.

    These tests may use the share `budget` of the policy's chance of a false alarm.
    """
    if len(batch) < FEWEST_ROWS or not reference:
        return {}
    level = budget * policy.significance / len(reference)
    return {
        name: _column_drift(known, known.bins.counts(batch[name]), level, policy)
        for name, known in reference.items()
    }


def drift_check(
    drift: Mapping[str, ColumnDrift], n: int, where: str, action: str, worst: Status = "warn"
) -> Check:
    """Report the columns, given by their labels, that have drifted `where`."""
    id, title = "drift.inputs", "Drift in the inputs"
    if not drift:
        why = f"With {count(n, 'row')}, there is no telling whether the inputs changed."
        return not_assessable(id, title, n, why)
    drifted = [name for name, column in drift.items() if column.drifted]
    return Check(
        id=id,
        title=title,
        status=worst if drifted else "pass",
        value=len(drifted),
        threshold=0,
        n=n,
        message=f"{len(drifted):,} of {count(len(drift), 'input')} changed {where}: "
        f"{listing(drifted, 5)}."
        if drifted
        else f"No input changed markedly {where}.",
        action=action if drifted else "",
    )


def _column_drift(
    known: Distribution | Column, counts: np.ndarray, level: float, policy: Policy
) -> ColumnDrift:
    from tabsra.drift.engine import compare_bins  # takes seconds to import

    before, after = _bounded(_expected(known)), _bounded(counts)
    psi, p_value = compare_bins(before, after)
    changes = []
    # Gaps and new categories are faults at shares far too small to move the index.
    for position, noun in ((-1, "missing values"), (-2, "new categories")):
        was, now = (Rate(c[position] / c.sum(), c.sum()) for c in (before, after))
        moved = now.value - was.value
        material = policy.min_drift_gap_share + min(was.value, 1 - was.value) / 4
        if (abs(moved) if position == -1 else moved) >= material and now.p_differs(was) < level / 4:
            changes.append(f"{noun} went from {percent(was.value)} to {percent(now.value)}")
    if not changes and psi >= policy.min_drift_psi and p_value < level / 2:
        changes.append(_largest_move(known.bins.names, before, after))
    shown = (before + after) > 0
    return ColumnDrift(
        drifted=bool(changes),
        psi=psi,
        p_value=p_value,
        change=listing(changes),
        bins=np.array(known.bins.names, dtype=object)[shown].tolist(),
        reference=(before / before.sum())[shown].tolist(),
        current=(after / after.sum())[shown].tolist(),
    )


def _expected(known: Distribution | Column) -> np.ndarray:
    """Allow for the new categories that a column of many rare ones always brings."""
    counts = np.array(known.counts)
    counts[-3:-1] += [-known.bins.once_seen, known.bins.once_seen]
    return counts


def _bounded(counts: np.ndarray) -> np.ndarray:
    return np.asarray(np.ceil(counts * min(1.0, _MOST_ROWS / counts.sum())), dtype=int)


def _largest_move(names: list[str], before: np.ndarray, after: np.ndarray) -> str:
    was, now = before / before.sum(), after / after.sum()
    most = (now - was).argmax()
    return f"“{names[most]}” went from {percent(was[most], 0)} to {percent(now[most], 0)} of rows"
