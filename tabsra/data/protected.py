"""The groups of a protected column."""

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.formatting import number
from tabsra.core.records import MIN_REPORTED
from tabsra.data.bins import Bins, is_quantity
from tabsra.data.roles import is_age
from tabsra.data.rows import Rows
from tabsra.data.units import once_per_unit

#: A group with fewer independent cases is not judged.
MIN_PER_GROUP = 30
UNKNOWN, OTHER = "unknown", "(all other groups)"
#: Regulation B protects those aged 62 or more in particular.
ELDERLY = 62
_AGE_BANDS = {"under 25": 25, "25 to 39": 40, "40 to 61": ELDERLY, "62 or over": np.inf}
_MAX_GROUPS = 12


def holds_age(name: str, project: Project) -> bool:
    """Say whether a column's name or label is that of a person's age."""
    return is_age(name) or is_age(project.about(name).label)


def protected_groups(values: pd.Series, rows: Rows, project: Project) -> pd.Categorical:
    """Put each value in exactly one group: a category, an age band or a quarter of the `rows`."""
    name = str(values.name)
    known = once_per_unit(rows.protected[name], rows.groups)
    special = project.special.get(name, ())
    if pd.api.types.is_datetime64_any_dtype(known):
        values, known = values.dt.year.astype(float), known.dt.year.astype(float)
    if not pd.api.types.is_numeric_dtype(known):
        counts = known.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        # A rare value could be a name, or so near to one as to identify someone.
        names = [*counts[counts >= MIN_REPORTED].index[:_MAX_GROUPS], OTHER]
        groups = values.where(values.isin(names) | values.isna(), OTHER).fillna(UNKNOWN)
    else:
        if holds_age(name, project) and known.median() >= 15:
            names = list(_AGE_BANDS)
            codes = np.searchsorted(list(_AGE_BANDS.values()), values, side="right")
        else:
            bins = Bins.fit(known, special, _MAX_GROUPS if known.nunique() <= _MAX_GROUPS else 4)
            meanings = {number(code): text for code, text in project.about(name).codes.items()}
            names, codes = [meanings.get(n, n) for n in bins.names], bins.codes(values)
        groups = np.where(is_quantity(values, special), np.take(names, codes, mode="clip"), UNKNOWN)
    ordered = list(dict.fromkeys([*names, UNKNOWN]))
    return pd.Categorical(groups, ordered).remove_unused_categories()
