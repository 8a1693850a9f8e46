"""Two samples' counts per bin, compared."""

import numpy as np
from scipy import stats

_FEWEST_EXPECTED = 5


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
    thin = max(
        (expected < _FEWEST_EXPECTED).sum(), (expected.cumsum() < _FEWEST_EXPECTED).sum() + 1
    )
    pooled = np.vstack([counts[:thin].sum(axis=0), counts[thin:]])
    return float(stats.chi2_contingency(pooled).pvalue) if len(pooled) > 1 else 1.0
