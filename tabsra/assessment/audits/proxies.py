"""Inputs that could stand in for a protected column."""

import numpy as np
from scipy import stats

from tabsra.core.records import Record
from tabsra.data import Dataset
from tabsra.data.protected import protected_groups

_MAX_PROXY_ROWS = 20_000


class Proxy(Record):
    """How well one input tells a protected column's groups apart: 0 is not at all, 1 fully."""

    protected: str
    input: str
    strength: float
    p_value: float


def find_proxies(data: Dataset) -> list[Proxy]:
    """Measure each input against each protected column on training rows, strongest first."""
    rows = data.train.one_per_unit().sample(_MAX_PROXY_ROWS)
    inputs = {
        name: column.bins.codes(rows.X[name])
        for name, column in data.schema.items()
        if name not in data.project.protected
    }
    proxies = []
    for protected, values in rows.protected.items():
        groups = protected_groups(values, data.train, data.project).codes
        for name, codes in inputs.items():
            strength, p_value = cramers_v(groups, codes)
            proxies.append(
                Proxy(protected=protected, input=name, strength=strength, p_value=p_value)
            )
    return sorted(proxies, key=lambda proxy: -proxy.strength)


def cramers_v(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """Return Cramér's V, less what chance alone would give, and its p-value."""
    table = stats.contingency.crosstab(a, b).count
    if min(table.shape) < 2:
        return 0.0, 1.0
    test = stats.chi2_contingency(table, correction=False)
    beyond_chance = max(0.0, test.statistic - test.dof) / len(a)
    return float(np.sqrt(beyond_chance / (min(table.shape) - 1))), float(test.pvalue)
