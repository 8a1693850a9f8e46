"""Which rows are not independent of each other: one customer's, and copies of one row.

Such rows form a *unit*. A unit stays on one side of every split, and counts once in every variance.
"""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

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
    chosen = ~is_profile(same, y)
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
    links = coo_array((np.ones(n, bool), (keys, n + twins)), (2 * n, 2 * n))
    joined = connected_components(links, directed=False)[1][keys]
    largest = max(np.bincount(keys).max(initial=0), np.bincount(twins).max(initial=0))
    if np.bincount(joined).max(initial=0) > max(_LARGEST_CHAIN * n, 2 * largest):
        return own
    return np.asarray(pd.Series(own).groupby(joined).transform("min"))


def once_per_unit(values: pd.Series, unit: np.ndarray | None) -> pd.Series:
    """Keep each value once per unit, so that a count of values is a count of people."""
    if unit is None:
        return values
    return values[~pd.DataFrame({"value": values.array, "unit": unit}).duplicated().to_numpy()]


def design_effect(codes: np.ndarray, unit: np.ndarray | None) -> float:
    """Return how many rows are worth one independent case, for the shares of these codes.

    This is the first-order correction of Rao and Scott.
    """
    if unit is None:
        return 1.0
    units = pd.factorize(unit)[0]
    cells = coo_array((np.ones(len(codes)), (units, pd.factorize(codes)[0]))).tocsr()
    sizes, share = cells.sum(axis=1), cells.sum(axis=0) / len(codes)
    if len(share) == 1:
        return float(sizes @ sizes / len(codes))
    squares = (cells * cells).sum(axis=0) - 2 * share * (sizes @ cells) + share**2 * (sizes @ sizes)
    return max(1.0, float((squares / share).sum() / len(codes) / (len(share) - 1)))
