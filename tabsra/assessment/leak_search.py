"""The search for inputs that give the target away.

Each rule is learned on half of the units and scored on the other half.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from tabsra.config import Policy
from tabsra.core.formatting import percent
from tabsra.core.records import Record
from tabsra.data import Rows, is_quantity
from tabsra.data.bins import quantile_edges
from tabsra.data.split import inner_holdout

MAX_LEAK_ROWS, _PAIR_ROWS = 20_000, 4000
_BINS, _SHORTLIST = 32, 8
#: A value proves an outcome at this purity. Honest inputs can prove one that is more common.
_SURE, _MAX_COMMON = 0.995, 0.7
#: Pairs are formed among this many of the strongest inputs, and from the most correlated.
_STRONGEST, _CORRELATED = 12, 100


class Leak(Record):
    """Inputs that, alone or together, all but equal the target."""

    columns: list[str]
    strength: float
    limit: float
    how: str


def find_leaks(rows: Rows, is_binary: bool, policy: Policy) -> tuple[list[Leak], float]:
    """Return all suspected leaks, and the AUC or R² of the strongest single input.

    With the named inputs dropped, a second search finds nothing.
    """
    search = _Search(_sampled(rows, MAX_LEAK_ROWS, is_binary), is_binary, policy)
    quick = _Search(_sampled(rows, _PAIR_ROWS, is_binary), is_binary, policy)
    leaks = [leak for name in rows.X if (leak := search.alone([name], search.views[name], ""))]
    while True:
        rest = [name for name in rows.X if not any(name in leak.columns for leak in leaks)]
        if not (found := list(quick.pairs(rest)) or search.sums(rest)):
            return leaks, max(search.strengths.values())
        leaks += found


def _sampled(rows: Rows, most: int, is_binary: bool) -> Rows:
    """Bound the work by sampling each outcome by itself, so that rare events stay."""
    if not is_binary or len(rows) <= most:
        return rows.sample(most)
    y = rows.y
    keep = np.maximum(most / len(y), most / 20 / np.where(y == 1, y.sum(), len(y) - y.sum()))
    return rows.take(np.random.default_rng(0).random(len(y)) < keep)


class _Search:
    """Simple rules on a column as it is, and on the mean outcome of its bin."""

    def __init__(self, rows: Rows, is_binary: bool, policy: Policy) -> None:
        self.X, self.y, self.is_binary, self.policy = rows.X, rows.y, is_binary, policy
        self.fit = inner_holdout(rows, 0.5)
        self.views = {name: self._views(values) for name, values in rows.X.items()}
        self.strengths = {name: self._strength(views) for name, views in self.views.items()}

    def alone(self, names: list[str], views: np.ndarray, through: str) -> Leak | None:
        """Test one column: does it give the outcome, or prove many of one kind?"""
        limit, strength = self.policy.leak_single, self._strength(views)
        if strength >= limit:
            return Leak(columns=names, strength=strength, limit=limit, how=through or "on its own")
        for outcome in (1, 0) if self.is_binary else ():
            has_it = (self.y == outcome)[~self.fit]
            sure = np.abs(views[~self.fit, 0] - outcome) < 1 - _SURE
            proven = (sure & has_it).sum()
            is_many = has_it.mean() <= _MAX_COMMON and proven >= max(30, has_it.sum() / 3)
            if is_many and (purity := has_it[sure].mean()) >= _SURE:
                kind = "events" if outcome else "non-events"
                how = f"{through} for {percent(proven / has_it.sum(), 0)} of the {kind}".strip()
                return Leak(columns=names, strength=purity, limit=_SURE, how=how)
        return None

    def pairs(self, names: list[str]) -> Iterator[Leak]:
        """Try the difference, ratio and product of numbers that are strong, or alike."""
        numbers = self.X[names].select_dtypes("number")
        strongest = sorted(numbers, key=lambda name: -self.strengths[name])[:_STRONGEST]
        likeness = np.triu(numbers.head(2000).rank().fillna(0).corr().abs().fillna(0), 1)
        alike = np.unravel_index(np.argsort(-likeness, None)[:_CORRELATED], likeness.shape)
        chosen = {*combinations(sorted(numbers.columns.get_indexer(strongest)), 2)}
        for i, j in sorted(chosen | {(i, j) for i, j in zip(*alike, strict=True) if i < j}):
            if leak := next(self._derived(*numbers.columns[[i, j]]), None):
                yield leak

    def sums(self, names: list[str]) -> list[Leak]:
        """Try weighted sums of two, or else three, of the heaviest inputs of a regression."""
        if len(names) < 2:
            return []
        limit, owners = self.policy.leak_combined, [n for n in names for _ in self.views[n].T]
        weights = pd.Series(np.abs(self._regress(self._joined(names))[1][:-1]), owners)
        heaviest = weights.groupby(level=0).sum().nlargest(_SHORTLIST).index
        shortlist, leaks = [name for name in names if name in heaviest], list[Leak]()
        for size in (2, 3) if self._strength(self._joined(shortlist)) >= limit - 0.01 else ():
            leaks = leaks or [
                Leak(columns=columns, strength=strength, limit=limit, how="together")
                for columns in map(list, combinations(shortlist, size))
                if (strength := self._strength(self._joined(columns))) >= limit
            ]
        return leaks

    def _derived(self, a: str, b: str) -> Iterator[Leak]:
        one, other = self.X[a].to_numpy(), self.X[b].to_numpy()
        with np.errstate(all="ignore"):
            trials = [("difference", one - other), ("ratio", one / other), ("product", one * other)]
            trials += [] if self.is_binary else [("ratio", other / one)]
        for name, values in trials:
            if leak := self.alone([a, b], self._views(pd.Series(values)), f"through their {name}"):
                yield leak

    def _views(self, values: pd.Series) -> np.ndarray:
        """Return the mean outcome of each value's bin and, for numbers, the value itself."""
        if not pd.api.types.is_numeric_dtype(values):
            return self._bin_means(pd.factorize(values)[0] + 1)[:, None]
        x, known = values.to_numpy(dtype=float), is_quantity(values)
        edges = quantile_edges(np.sort(x[known & self.fit]), _BINS)
        codes = np.where(known, np.searchsorted(edges, x, side="right") + 1, 0)
        return np.column_stack([self._bin_means(codes), np.where(known, x, 0.0)])

    def _bin_means(self, codes: np.ndarray) -> np.ndarray:
        size, prior = codes.max() + 1, 0.01
        totals = np.bincount(codes[self.fit], self.y[self.fit], size) + prior * self.y.mean()
        return np.asarray(totals / (np.bincount(codes[self.fit], minlength=size) + prior))[codes]

    def _joined(self, names: list[str]) -> np.ndarray:
        return np.hstack([self.views[name] for name in names])

    def _regress(self, views: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centred = views - views.mean(axis=0)
        design = np.column_stack([centred / centred.std(axis=0).clip(1e-12), np.ones(len(views))])
        known = design[self.fit]
        gram = known.T @ known + 1e-6 * np.eye(design.shape[1])
        return design, np.linalg.solve(gram, known.T @ self.y[self.fit])

    def _strength(self, views: np.ndarray) -> float:
        """Return the AUC or R² of a weighted sum, on the rows that did not choose the weights."""
        design, weights = self._regress(views)
        y, predicted = self.y[~self.fit], design[~self.fit] @ weights
        if not len(y) or not np.ptp(y):
            return 0.0
        if not self.is_binary:
            return float(1 - np.mean((y - predicted) ** 2) / y.var())
        return float((rankdata(predicted)[y == 1].mean() - (y.sum() + 1) / 2) / (1 - y).sum())
