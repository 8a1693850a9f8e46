"""Copies of cases with some of their values replaced or perturbed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tabsra.data import Dataset, Value, is_quantity


def with_values(X: pd.DataFrame, name: str, values: Sequence[Value]) -> pd.DataFrame:
    """Stack one copy of `X` per value, with that value throughout the column `name`."""
    copies = X.iloc[np.tile(np.arange(len(X)), len(values))].reset_index(drop=True)
    copies[name] = pd.array(values, dtype=X[name].dtype).repeat(len(X))
    return copies


def with_column(X: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    """Return `X` with one column replaced, row for row."""
    changed = X.copy(deep=False)
    changed[name] = getattr(values, "array", values)
    return changed


def with_cells(X: pd.DataFrame, cells: np.ndarray, values: Mapping[str, Value]) -> pd.DataFrame:
    """Return `X` with each marked cell set to its column's entry in `values`."""
    changed = {}
    for (name, column), marked in zip(X.items(), cells.T, strict=True):
        changed[name] = column.array
        if name in values and marked.any():
            changed[name] = column.array.copy()
            changed[name][marked] = values[name]
    return pd.DataFrame(changed, copy=False)


@dataclass(frozen=True)
class Neighbours:
    """Slightly changed copies of some rows: those of the first row, then of the second, ..."""

    rows: pd.DataFrame
    #: How far each copy lies from its row, in standard deviations; shape (rows, copies).
    distances: np.ndarray

    @classmethod
    def around(
        cls,
        rows: pd.DataFrame,
        scales: pd.Series,
        epsilon: float,
        copies: int,
        seed: int = 0,
        special: Mapping[str, Sequence[float]] | None = None,
    ) -> Self:
        """Add Gaussian noise of `epsilon` standard deviations, except to NaN and special codes."""
        repeated = rows.iloc[np.repeat(np.arange(len(rows)), copies)].reset_index(drop=True)
        noise = np.random.default_rng(seed).normal(0, epsilon, (len(scales), len(repeated)))
        moved = {}
        for steps, (name, scale) in zip(noise, scales.items(), strict=True):
            steps *= is_quantity(values := repeated[name], (special or {}).get(name, ()))
            moved[name] = values.to_numpy() + steps * scale
        changed = pd.DataFrame({n: moved.get(n, v.array) for n, v in repeated.items()}, copy=False)
        return cls(changed, np.linalg.norm(noise, axis=0).reshape(len(rows), copies))

    @classmethod
    def realistic(cls, X: pd.DataFrame, data: Dataset, epsilon: float, copies: int) -> Self | None:
        """Follow each input's usual spread, which outliers do not widen; spare counts and flags."""
        spreads = pd.Series({name: c.spread for name, c in data.schema.items() if c.spread})
        special = data.project.special
        return cls.around(X, spreads, epsilon, copies, special=special) if len(spreads) else None

    def lipschitz(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Give the local Lipschitz estimate (Amekoe et al., equation 9) of each movable row."""
        moves = after.reshape(*self.distances.shape, -1) - before[:, None]
        movable = self.distances[:, 0] > 0
        return (np.linalg.norm(moves[movable], axis=2) / self.distances[movable]).max(axis=1)
