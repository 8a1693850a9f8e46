"""The training rows behind each curve: outcomes per bin, and the inputs that go together."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.formatting import exact, listing, number_range
from tabsra.core.records import MIN_REPORTED, Record
from tabsra.core.statistics import cramers_v, once_per_unit
from tabsra.data import Column, Dataset, Rows, is_quantity
from tabsra.data.reader import fold
from tabsra.data.schema import MISSING, quantities

STRONG = 0.7
_MAX_CORRELATED_ROWS, _MAX_CATEGORIES = 50_000, 20
_REST = "(all others)"


class Bin(Record):
    """The training rows with some values of one input."""

    label: str
    #: The values that it is made of, as curves label them; none for a range of several.
    members: list[str] = []
    #: A range's ends, and its rows' median, rounded. It stops short of `high`.
    low: float | None = None
    high: float | None = None
    x: float | None = None
    rows: int
    exposure: float | None
    #: The event rate, or the mean outcome per unit of any exposure.
    observed: float
    #: The log of the bin's share of all good cases over its share of all bad ones.
    weight_of_evidence: float | None


class Binning(Record):
    """One input's bins. Those of too few cases are pooled and, if still too few, left out."""

    bins: list[Bin] = []
    information_value: float | None = None


class Correlation(Record):
    """Two inputs that say much the same."""

    inputs: tuple[str, str]
    measure: str
    value: float


def bin_outcomes(name: str, data: Dataset) -> Binning:
    """Cut an input at the modeller's edges or at about its deciles, and count the outcomes."""
    rows, project, column = data.train, data.project, data.schema[name]
    cut = _ranges if column.is_number else _categories
    codes, described = cut(rows.X[name], column, project)
    people = once_per_unit(pd.Series(codes), rows.groups)
    is_small = np.bincount(people, minlength=len(described) + 1) < MIN_REPORTED
    codes = np.where(is_small[codes], len(described), codes)
    is_small[-1] = rows.count_units(codes == len(described)) < MIN_REPORTED
    summed = None, rows.volume, rows.weight, rows.weight * rows.y
    n, volume, weight, total = (np.bincount(codes, w, len(is_small)) for w in summed)
    evidence, value = [None] * len(n), None
    if project.objective.classes:
        bad = total if project.sign == 1 else weight - total
        # Half a case keeps the weight finite in a bin that has only one outcome.
        half = 0.5 * (np.minimum(bad, weight - bad) < 1e-9)
        goods, bads = ((part + half) / part.sum() for part in (weight - bad, bad))
        evidence = np.log(goods / bads).tolist()
        value = ((goods - bads) * evidence)[~is_small].sum()
    bins = [
        Bin(
            **about,
            rows=n[i],
            exposure=volume[i] if project.exposure else None,
            observed=total[i] / weight[i],
            weight_of_evidence=evidence[i],
        )
        for i, about in enumerate([*described, {"label": _REST}])
        if not is_small[i]
    ]
    return Binning(bins=bins, information_value=value)


def _ranges(values: pd.Series, column: Column, project: Project) -> tuple[np.ndarray, list[dict]]:
    special, ordered = column.bins.special, np.sort(quantities(values, column.bins.special))
    rounded = np.unique(np.round(column.bins.edges, column.decimals) + 0.0).tolist()
    edges, described = project.controls.bins.get(str(values.name), rounded), []
    parts = np.split(ordered, ordered.searchsorted(edges))
    for (low, high), inside in zip(pairwise([None, *edges, None]), parts, strict=True):
        is_one = len(inside) and inside[0] == inside[-1]
        x = round(float(np.median(inside)), column.decimals) if len(inside) else None
        label = exact(inside[0]) if is_one else number_range(low, high)
        described.append(
            {
                "label": label,
                "members": [column.show(inside[0])] if is_one else [],
                "low": low,
                "high": high,
                "x": x,
            }
        )
    bins = column.bins.model_copy(
        update={"edges": edges, "names": [""] * (len(edges) + len(special) + 3)}
    )
    return bins.codes(values), described + [
        _level([column.show(v)]) for v in (*special, None, None)
    ]


def _categories(
    values: pd.Series, column: Column, project: Project
) -> tuple[np.ndarray, list[dict]]:
    """Follow the project's order and its merged categories, and else put the commonest first."""
    name, known = str(values.name), column.bins.known
    first = {
        fold(c): fold(group[0]) for group in project.controls.merge.get(name, []) for c in group
    }
    groups: dict[str, list[str]] = {}
    for category in in_order(known, name, project):
        groups.setdefault(first.get(fold(category), category), []).append(category)
    shown = list(groups.values())[:_MAX_CATEGORIES]
    position = {category: i for i, group in enumerate(shown) for category in group}
    found = pd.Categorical(values)
    codes = np.array([*(position.get(c, len(shown) + 1) for c in found.categories), len(shown)])
    return codes[found.codes], [_level(group) for group in (*shown, [MISSING])]


def _level(members: list[str]) -> dict:
    return {"label": listing(members, last="or"), "members": members}


def in_order(values: list, name: str, project: Project) -> list:
    """Put first, in the project's order, those of an input's values that it lists."""
    rank = {fold(label): i for i, label in enumerate(project.controls.order.get(name, []))}
    return sorted(values, key=lambda v: rank.get(fold(v), len(rank))) if rank else values


def correlated(names: list[str], data: Dataset) -> list[Correlation]:
    """Find the strong pairs: by Spearman's correlation for numbers, and else by Cramér's V."""
    rows: Rows = data.train.sample(_MAX_CORRELATED_ROWS)
    numbers = {
        n: rows.X[n].where(is_quantity(rows.X[n], data.schema[n].bins.special))
        for n in names
        if data.schema[n].is_number
    }
    # Ranks over each input's own rows are quick, and near enough to pick the pairs to measure.
    rough = pd.DataFrame(numbers).rank().corr(min_periods=3 * MIN_REPORTED).abs()
    codes, found = {n: data.schema[n].bins.codes(rows.X[n]) for n in names}, []
    for a, b in combinations(names, 2):
        if a not in numbers or b not in numbers:
            found.append(
                Correlation(
                    inputs=(a, b), measure="Cramér’s V", value=cramers_v(codes[a], codes[b])[0]
                )
            )
        elif rough.at[a, b] > STRONG - 0.1:
            value = np.nan_to_num(numbers[a].corr(numbers[b], "spearman"))
            found.append(Correlation(inputs=(a, b), measure="Spearman", value=value))
    return sorted((c for c in found if abs(c.value) >= STRONG), key=lambda c: -abs(c.value))
