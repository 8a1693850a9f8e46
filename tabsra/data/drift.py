"""Two-sample drift tests on a column's frozen bins: PSI, chi-square and Fisher's exact test."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy

from tabsra.config import Policy, Project
from tabsra.core.checks import Check, Status, judge, not_assessable
from tabsra.core.formatting import count, listing, percent
from tabsra.core.records import Record
from tabsra.core.statistics import Rate
from tabsra.data.rows import design_effect
from tabsra.data.schema import Distribution

#: Larger samples are scaled down to this, at which any change that matters is long significant.
_MAX_TESTED_ROWS = 50_000
_MIN_EXPECTED = 5


class ColumnDrift(Record):
    """One column's values, missing values and new categories, against the reference."""

    drifted: bool
    psi: float
    p_value: float
    #: What changed, for a reader; empty if nothing did.
    change: str
    bins: list[str]
    reference: list[float]
    current: list[float]


def measure_drift(
    reference: Mapping[str, Distribution],
    batch: pd.DataFrame,
    policy: Policy,
    budget: float = 1.0,
    unit: np.ndarray | None = None,
) -> dict[str, ColumnDrift]:
    """Compare each reference column with the batch, correcting for the number of columns.

    These tests may use the share `budget` of the policy's chance of a false alarm. Rows with
    the same `unit` count for what they add to each other.
    """
    if len(batch) < policy.min_batch_rows or not reference:
        return {}
    level = budget * policy.significance / len(reference)
    return {
        name: _column_drift(known, known.bins.codes(batch[name]), unit, level, policy)
        for name, known in reference.items()
    }


def drift_check(
    drift: Mapping[str, ColumnDrift],
    project: Project,
    n: int,
    where: str,
    action: str,
    worst: Status = "warn",
) -> Check:
    """Report the columns that have drifted `where`."""
    id, title = "drift.inputs", "Drift in the inputs"
    if not drift:
        why = f"With {count(n, 'row')}, there is no telling whether the inputs changed."
        return not_assessable(id, title, n, why)
    drifted = [project.label(name) for name, column in drift.items() if column.drifted]
    changed = f"{len(drifted):,} of {count(len(drift), 'input')} changed {where}"
    return judge(
        id,
        title,
        "Inputs that drifted",
        value=len(drifted),
        at_most=0,
        n=n,
        worst=worst,
        fact=f"{changed}: {listing(drifted, 5)}."
        if drifted
        else f"No input changed both markedly and beyond chance {where}.",
        action=action,
    )


def _column_drift(
    known: Distribution, codes: np.ndarray, unit: np.ndarray | None, level: float, policy: Policy
) -> ColumnDrift:
    expected, counts = _expected(known), np.bincount(codes, minlength=len(known.counts))
    effect = design_effect(codes, unit)
    before, after = _worth(expected, known.design_effect or effect), _worth(counts, effect)
    psi, p_value = stability_index(expected, counts), chi_square(before, after)
    changes = []
    # Missing values and new categories are faults at shares far too small to move the index.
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


def _expected(known: Distribution) -> np.ndarray:
    """Allow for the new categories that a column of many rare ones always brings."""
    counts = np.array(known.counts)
    counts[-3:-1] += [-known.bins.once_seen, known.bins.once_seen]
    return counts


def _worth(counts: np.ndarray, effect: float) -> np.ndarray:
    """Scale counts down to the effective sample size."""
    return np.asarray(counts * min(1 / effect, _MAX_TESTED_ROWS / counts.sum()))


def _largest_move(names: list[str], before: np.ndarray, after: np.ndarray) -> str:
    was, now = before / before.sum(), after / after.sum()
    most = (now - was).argmax()
    return f"“{names[most]}” went from {percent(was[most], 0)} to {percent(now[most], 0)} of rows"


def stability_index(reference: np.ndarray, current: np.ndarray) -> float:
    """Return the PSI. A share counts as no less than half a row of the smaller sample.

    So the index moves little when an empty bin gets its first row.
    """
    floor = 0.5 / min(reference.sum(), current.sum())
    was, now = (np.maximum(counts / counts.sum(), floor) for counts in (reference, current))
    return float((now - was) @ np.log(now / was))


def chi_square(reference: np.ndarray, current: np.ndarray) -> float:
    """Test whether two samples share one distribution, pooling bins too thin for the test."""
    counts = np.column_stack([reference, current])
    counts = counts[np.argsort(counts.sum(axis=1), kind="stable")]
    expected = counts.sum(axis=1) * counts.sum(axis=0).min() / counts.sum()
    thin = max((expected < _MIN_EXPECTED).sum(), (expected.cumsum() < _MIN_EXPECTED).sum() + 1)
    pooled = np.vstack([counts[:thin].sum(axis=0), counts[thin:]])
    return float(scipy.stats.chi2_contingency(pooled).pvalue) if len(pooled) > 1 else 1.0
