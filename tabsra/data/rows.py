"""Labelled rows, and the units that they form.

A *unit* is a set of rows that are not independent: one customer's, or copies of one row. It stays
on one side of every split, and counts once in every variance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from tabsra.config import Project
from tabsra.core.checks import Check, not_assessable
from tabsra.core.formatting import count
from tabsra.core.statistics import variance_of_mean

#: So many rows with the same inputs, and not one outcome, are different people with one profile.
PROFILE_ROWS = 30
#: Ties between customers can chain. Where that would join more of the rows, they are ignored.
_LARGEST_CHAIN = 0.05
#: Copies have under this share of the outcome's variance, where by chance so many would differ.
_ALIKE, _MIN_TO_TELL = 0.1, 10


def input_hashes(inputs: pd.DataFrame) -> np.ndarray:
    """Hash each row's values, whatever the order of the columns."""
    ordered = inputs[sorted(inputs.columns, key=str.casefold)]
    return pd.util.hash_pandas_object(ordered, index=False).to_numpy()


def row_hashes(same: np.ndarray, key: pd.Series | None) -> np.ndarray:
    """Hash each row's key or, where it has none, its `input_hashes` and their occurrence number."""
    occurrence = pd.Series(same).groupby(same).cumcount()
    numbered = pd.DataFrame({"inputs": same, "occurrence": occurrence})
    hashes = pd.util.hash_pandas_object(numbered, index=False).to_numpy()
    if key is None:
        return hashes
    return np.where(key.notna(), pd.util.hash_pandas_object(key, index=False), hashes)


def is_profile(same: np.ndarray, y: np.ndarray | None) -> np.ndarray:
    """Mark the rows whose inputs many different people share, such as "no bureau record"."""
    alike = pd.Series(np.arange(len(same)) if y is None else y).groupby(same)
    varied = alike.transform("min") < alike.transform("max")
    return np.asarray(varied & (alike.transform("size") >= PROFILE_ROWS))


def are_copies(same: np.ndarray, y: np.ndarray) -> bool:
    """Tell whether rows with the same inputs agree in outcome as they would not by coincidence."""
    if pd.Index(same).is_unique:
        return False
    chosen, y = ~is_profile(same, y), pd.Series(y).rank().to_numpy()  # or outliers would decide
    within = (y - pd.Series(y).groupby(same).transform("mean").to_numpy())[chosen]
    repeats = pd.Index(same[chosen]).duplicated().sum()
    differing = repeats * (1 - pd.Series(y).value_counts(normalize=True).pow(2).sum())
    return bool(differing >= _MIN_TO_TELL and within @ within < _ALIKE * y.var() * repeats)


def find_units(same: np.ndarray, key: pd.Series | None, y: np.ndarray | None = None) -> np.ndarray:
    """Give rows one hash if they have the same `key`, or the same inputs and are no profile.

    It is the hash of the unit's first copy or least key, so it seldom changes as a table grows.
    """
    own = row_hashes(same, key)
    twins = pd.factorize(np.where(is_profile(same, y), own, same))[0]
    if key is None:
        return np.asarray(pd.Series(own).groupby(twins).transform("first"))
    keys, n = pd.factorize(own)[0], len(own)
    links = scipy.sparse.coo_array((np.ones(n, bool), (keys, n + twins)), (2 * n, 2 * n))
    joined = scipy.sparse.csgraph.connected_components(links, directed=False)[1][keys]
    largest = max(np.bincount(keys).max(initial=0), np.bincount(twins).max(initial=0))
    if np.bincount(joined).max(initial=0) > max(_LARGEST_CHAIN * n, 2 * largest):
        return own
    return np.asarray(pd.Series(own).groupby(joined).transform("min"))


def design_effect(codes: np.ndarray, unit: np.ndarray | None) -> float:
    """Return how many rows are worth one independent case, for the shares of these codes.

    This is the first-order correction of Rao and Scott.
    """
    if unit is None:
        return 1.0
    units = pd.factorize(unit)[0]
    cells = scipy.sparse.coo_array((np.ones(len(codes)), (units, pd.factorize(codes)[0]))).tocsr()
    sizes, share = cells.sum(axis=1), cells.sum(axis=0) / len(codes)
    if len(share) == 1:
        return float(sizes @ sizes / len(codes))
    squares = (cells * cells).sum(axis=0) - 2 * share * (sizes @ cells) + share**2 * (sizes @ sizes)
    return max(1.0, float((squares / share).sum() / len(codes) / (len(share) - 1)))


def unweighted(weight: np.ndarray) -> np.ndarray:
    """Draw an unweighted sample from weighted rows, by rejection sampling."""
    draws = np.random.default_rng(0).random(len(weight))
    return np.asarray(draws * np.quantile(weight, 0.99) <= weight)


@dataclass(frozen=True, repr=False)
class Rows:
    """Inputs and outcomes, with what is known of each row but is no input."""

    X: pd.DataFrame
    #: Per unit of exposure, if there is one.
    y: np.ndarray
    #: The sampling weight times the exposure. Averages 1; a table with neither has 1 throughout.
    weight: np.ndarray
    #: Equal for rows that are not independent of each other.
    unit: np.ndarray
    protected: pd.DataFrame
    time: pd.Series | None = None
    exposure: np.ndarray | None = None
    #: The scores of the model in use today, as the table has them.
    incumbent: pd.Series | None = None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def groups(self) -> np.ndarray | None:
        """The `unit` of each row, or None if no two rows share one."""
        return None if pd.Index(self.unit).is_unique else self.unit

    @cached_property
    def per_case(self) -> "Rows":
        """The same rows, weighted for shares of cases: whatever their exposure."""
        if self.exposure is None:
            return self
        weight = self.weight / self.exposure
        return replace(self, weight=weight / weight.mean(), exposure=None)

    @cached_property
    def volume(self) -> np.ndarray:
        """What turns rates into totals: the exposure, times a sampling weight that averages 1."""
        return np.asarray(self.per_case.weight / self.per_case.weight.mean() * self.exposed)

    @property
    def exposed(self) -> np.ndarray:
        """Each row's exposure; 1 in a table that has none."""
        return np.ones(len(self)) if self.exposure is None else self.exposure

    def mean(self, values: np.ndarray, among: np.ndarray | slice = slice(None)) -> float:
        """Return the weighted mean of one value per row, over all rows or those `among` them."""
        return float(np.average(values[among], weights=self.weight[among]))

    def trend(self, x: np.ndarray, y: np.ndarray, among: np.ndarray) -> float:
        """Return the covariance of `y` with the rank of `x` in some rows, in standard errors."""
        weight, rank = self.weight[among], pd.Series(x[among]).rank().to_numpy()
        a, b = (v - np.average(v, weights=weight) for v in (rank, y[among]))
        error = variance_of_mean(a * b, weight, self.unit[among]) ** 0.5
        return float(np.average(a * b, weights=weight) / (error or 1))

    def count_units(self, among: np.ndarray | slice = slice(None)) -> int:
        """Count the independent cases in all rows, or in those `among` them."""
        return len(pd.unique(self.unit[among]))

    def count_rarer(self) -> int:
        """Count the independent cases that do not have the commonest outcome."""
        y = self.one_per_unit().y
        return int(len(y) - np.unique(y, return_counts=True)[1].max())

    def too_few_outcomes(self, project: Project) -> str:
        """Say why these outcomes cannot carry a test, if they cannot."""
        least = project.policy.min_events
        for kind, among in project.objective.kinds(self.y).items():
            if (n := self.count_units(among)) < least:
                found = count(n, f"{'' if self.groups is None else 'independent '}{kind}")
                verb = "is" if n == 1 else "are"
                return f"There {verb} {found} to test on, and it takes {least}."
        return "" if np.ptp(self.y) else "All outcomes are the same."

    def if_enough_outcomes(self, project: Project, *checks: Check) -> list[Check]:
        """Withdraw checks that rest on too few outcomes, for which the p-values would be wrong."""
        why = self.too_few_outcomes(project)
        return [not_assessable(c.id, c.title, c.n, why) if why else c for c in checks]

    def one_per_unit(self) -> "Rows":
        """Keep each unit's first row."""
        return self.take(~pd.Index(self.unit).duplicated())

    def take(self, which: np.ndarray) -> "Rows":
        """Select rows by mask or by position."""
        parts = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return Rows(**{name: _part(values, which) for name, values in parts.items()})

    def sample(self, most: int, seed: int = 0) -> "Rows":
        """Draw at most `most` rows, in their own order."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), most, False)))


def _part(values: Any, which: np.ndarray) -> Any:
    if isinstance(values, pd.DataFrame | pd.Series):
        return values.iloc[which].reset_index(drop=True)
    return None if values is None else values[which]
