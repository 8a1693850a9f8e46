"""The one place that runs Evidently.

Evidently's defaults drop gaps, ignore sample size and treat the reference's shares as
exact. It is given bin numbers instead of values, and a test that has none of those faults.
"""

import numpy as np
import pandas as pd
from evidently.legacy.calculations.stattests.registry import (
    StatTest,
    get_registered_stattest,
    register_stattest,
)
from evidently.legacy.core import ColumnType
from scipy import stats

_FEWEST_EXPECTED = 5


def _two_sample_chi_square(
    reference: pd.Series, current: pd.Series, kind: ColumnType, threshold: float
) -> tuple[float, bool]:
    """Test whether two samples share one distribution, pooling bins too thin for the test."""
    table = pd.concat([reference.value_counts(), current.value_counts()], axis=1).fillna(0)
    counts = table.to_numpy()[np.argsort(table.sum(axis=1).to_numpy(), kind="stable")]
    expected = counts.sum(axis=1) * counts.sum(axis=0).min() / counts.sum()
    thin = max(
        (expected < _FEWEST_EXPECTED).sum(), (expected.cumsum() < _FEWEST_EXPECTED).sum() + 1
    )
    pooled = np.vstack([counts[:thin].sum(axis=0), counts[thin:]])
    p_value = float(stats.chi2_contingency(pooled).pvalue) if len(pooled) > 1 else 1.0
    return p_value, p_value < threshold


_TEST = StatTest("tabsra_chi_square", "two-sample chi-square", [ColumnType.Categorical])
register_stattest(_TEST, _two_sample_chi_square)


def compare_bins(reference: np.ndarray, current: np.ndarray) -> tuple[float, float]:
    """Return the population stability index and the p-value, from two sets of bin counts."""
    samples = [pd.Series(np.repeat(np.arange(len(c)), c)) for c in (reference, current)]
    psi, test = (
        get_registered_stattest(name, ColumnType.Categorical)(
            *samples, ColumnType.Categorical, None
        )
        for name in ("psi", _TEST.name)
    )
    return float(psi.drift_score), float(test.drift_score)
