"""The one place that runs Evidently, which draws the interactive page.

Its own tests drop missing values, ignore sample size and treat the reference's shares as exact,
so it is given the verdicts that were already reached.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.legacy.calculations.stattests.registry import (
    StatTest,
    register_stattest,
)
from evidently.legacy.core import ColumnType
from evidently.metrics import ValueDrift

if TYPE_CHECKING:
    from tabsra.data.drift import ColumnDrift

#: The page's counts are per this many rows on each side.
_PAGE_ROWS = 1000


def interactive_page(columns: Sequence[tuple[str, "ColumnDrift"]]) -> str:
    """Draw Evidently's page from shares per bin, with the verdicts that were already reached."""
    shown = {f"{i}. {_inert(name)}": drift for i, (name, drift) in enumerate(columns, 1)}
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
