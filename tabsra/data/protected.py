"""The groups of a protected column."""

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.config.columns import distinct_labels
from tabsra.config.model import FairnessPenalty
from tabsra.core.errors import InputError
from tabsra.core.formatting import listing, number
from tabsra.core.records import MIN_REPORTED
from tabsra.core.statistics import once_per_unit
from tabsra.data.reader import fold
from tabsra.data.roles import is_age
from tabsra.data.rows import Rows
from tabsra.data.schema import Bins, is_quantity

UNKNOWN, OTHER = "unknown", "(all other groups)"
#: Regulation B protects those aged 62 or more in particular.
ELDERLY = 62
_AGE_BANDS = {"under 25": 25, "25 to 39": 40, "40 to 61": ELDERLY, "62 or over": np.inf}
_MAX_GROUPS = 12


def holds_age(name: str, project: Project) -> bool:
    """Say whether a column's name or label is that of a person's age."""
    return is_age(name) or is_age(project.about(name).label)


def is_in_years(ages: pd.Series | np.ndarray) -> bool:
    """Tell adults' ages in years from the codes of age bands."""
    return bool(np.nanmedian(ages) >= 15)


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
        if holds_age(name, project) and is_in_years(known):
            names = list(_AGE_BANDS)
            codes = np.searchsorted(list(_AGE_BANDS.values()), values, side="right")
        else:
            bins = Bins.fit(known, special, _MAX_GROUPS if known.nunique() <= _MAX_GROUPS else 4)
            texts = {number(code): text for code, text in project.about(name).codes.items()}
            meanings = distinct_labels(texts)  # so that two codes with one text stay two groups
            names, codes = [meanings.get(n, n) for n in bins.names], bins.codes(values)
        groups = np.where(is_quantity(values, special), np.take(names, codes, mode="clip"), UNKNOWN)
    ordered = list(dict.fromkeys([*names, UNKNOWN]))
    return pd.Categorical(groups, ordered).remove_unused_categories()


def large_groups(groups: pd.Categorical, rows: Rows, project: Project) -> dict[str, np.ndarray]:
    """Mark the rows of each group that has enough independent cases to be judged."""
    members = {name: np.asarray(groups == name) for name in groups.categories}
    least = project.policy.min_group_cases
    return {name: inside for name, inside in members.items() if rows.count_units(inside) >= least}


def require_groups(penalty: FairnessPenalty, train: Rows, project: Project) -> None:
    """Refuse a penalty that does not name two of its column's groups."""
    names = protected_groups(train.protected[penalty.column], train, project).categories
    if len({fold(penalty.group), fold(penalty.against)} & set(map(fold, names))) < 2:
        raise InputError(
            f"`fairness_penalty` must name two groups of {penalty.column!r}, which has "
            f"{listing(map(repr, names), _MAX_GROUPS + 2)}."
        )


def penalised_weights(
    rows: Rows, penalty: FairnessPenalty, train: Rows, project: Project
) -> np.ndarray:
    """Weigh up the good cases of the group that trails, and the bad ones of that which leads.

    This is reweighing (Kamiran and Calders) with a chosen strength. Each outcome keeps its total
    weight, so the level of the scores hardly moves. The groups are those of `train`.
    """
    groups = protected_groups(rows.protected[penalty.column], train, project)
    names = np.array(list(map(fold, groups.categories)))[groups.codes]
    bad = project.adverse(rows.y).astype(int)
    counts_more = names == np.where(bad, fold(penalty.against), fold(penalty.group))
    weight = rows.weight * np.where(counts_more, penalty.strength, 1)
    return np.asarray(weight * np.bincount(bad, rows.weight)[bad] / np.bincount(bad, weight)[bad])
