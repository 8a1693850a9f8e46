"""Protected groups, and the inputs that could stand in for them."""

import numpy as np
import pandas as pd
from scipy import stats

from tabsra.dataset import Bins, Dataset, is_quantity
from tabsra.dataset.roles import is_age
from tabsra.project import Project
from tabsra.records import Record
from tabsra.words import number

UNKNOWN, OTHER = "unknown", "(all other groups)"
#: Regulation B protects those aged 62 or more in particular.
_AGE_BANDS = {"under 25": 25, "25 to 39": 40, "40 to 61": 62, "62 or over": np.inf}
_MOST_GROUPS = 12
_MOST_ROWS = 20_000


class Proxy(Record):
    """How well one input tells a protected column's groups apart: 0 is not at all, 1 fully."""

    protected: str
    input: str
    strength: float
    p_value: float


def protected_groups(values: pd.Series, known: pd.Series, project: Project) -> pd.Categorical:
    """Put each row in exactly one group: a category, an age band or a quarter of the `known`."""
    name = str(values.name)
    special = project.special.get(name, ())
    if pd.api.types.is_datetime64_any_dtype(known):
        values, known = values.dt.year.astype(float), known.dt.year.astype(float)
    if not pd.api.types.is_numeric_dtype(known):
        counts = known.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        # Beyond a dozen, a rare value could be a name, or so near to one as to identify someone.
        named = counts if len(counts) <= _MOST_GROUPS else counts[counts >= 30][:_MOST_GROUPS]
        names = [*named.index, OTHER]
        groups = values.where(values.isin(names) | values.isna(), OTHER).fillna(UNKNOWN)
    else:
        if is_age(name) and known.median() >= 15:
            names = list(_AGE_BANDS)
            codes = np.searchsorted(list(_AGE_BANDS.values()), values, side="right")
        else:
            bins = Bins.fit(known, special, _MOST_GROUPS if known.nunique() <= _MOST_GROUPS else 4)
            meanings = {number(code): text for code, text in project.about(name).codes.items()}
            names, codes = [meanings.get(n, n) for n in bins.names], bins.codes(values)
        groups = np.where(is_quantity(values, special), np.take(names, codes, mode="clip"), UNKNOWN)
    ordered = list(dict.fromkeys([*names, UNKNOWN]))
    return pd.Categorical(groups, ordered).remove_unused_categories()


def find_proxies(data: Dataset) -> list[Proxy]:
    """Measure each input against each protected column on training rows, strongest first."""
    rows = data.train.sample(_MOST_ROWS)
    inputs = {
        name: column.bins.codes(rows.X[name])
        for name, column in data.schema.items()
        if name not in data.project.protected
    }
    proxies = []
    for protected, values in rows.protected.items():
        groups = protected_groups(values, data.train.protected[protected], data.project).codes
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
