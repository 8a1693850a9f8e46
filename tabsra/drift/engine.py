"""The one place that runs Evidently.

Evidently's defaults drop gaps, ignore sample size and treat the reference's shares as
exact. It is given bin numbers instead of values, and a test that has none of those faults.
"""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.legacy.calculations.stattests.registry import (
    StatTest,
    get_registered_stattest,
    register_stattest,
)
from evidently.legacy.core import ColumnType
from evidently.metrics import ValueDrift
from scipy import stats

if TYPE_CHECKING:
    from tabsra.drift.measure import ColumnDrift

_FEWEST_EXPECTED = 5
#: The page's counts are per this many rows on each side.
_PAGE_ROWS = 1000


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


def interactive_page(columns: Mapping[str, "ColumnDrift"]) -> str:
    """Draw Evidently's page from shares per bin, with the verdicts that were already reached."""
    shown = {f"{i}. {_inert(name)}": drift for i, (name, drift) in enumerate(columns.items(), 1)}
    verdicts = StatTest("tabsra_verdict", "PSI, tested for chance", [ColumnType.Categorical], 0.1)
    register_stattest(
        verdicts, lambda column, *_: (shown[column.name].psi, shown[column.name].drifted)
    )

    def dataset(side: str) -> Dataset:
        steps = (np.arange(_PAGE_ROWS) + 0.5) / _PAGE_ROWS
        frame = {
            name: np.array(
                [f"bin {i}: {_inert(b)}" for i, b in enumerate(drift.bins, 1)], dtype=object
            )[np.searchsorted(np.cumsum(getattr(drift, side)), steps)]
            for name, drift in shown.items()
        }
        definition = DataDefinition(categorical_columns=list(shown))
        return Dataset.from_pandas(pd.DataFrame(frame, dtype=object), data_definition=definition)

    report = Report([ValueDrift(column=name, method=verdicts.name) for name in shown])
    page = report.run(current_data=dataset("current"), reference_data=dataset("reference"))
    return str(page.get_html_str(as_iframe=False))


def _inert(text: str) -> str:
    """Evidently writes names into a script and into Markdown without escaping them."""
    return re.sub(r"[^\w .,%+-]", "_", text)[:80]
