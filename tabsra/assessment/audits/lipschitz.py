"""The local Lipschitz estimate of an explanation (Amekoe et al., equation 9)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabsra.data import Dataset, is_quantity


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
    ) -> "Neighbours":
        """Add Gaussian noise of `epsilon` standard deviations. Gaps and codes stay as they are."""
        repeated = rows.iloc[np.repeat(np.arange(len(rows)), copies)].reset_index(drop=True)
        noise = np.random.default_rng(seed).normal(0, epsilon, (len(scales), len(repeated)))
        moved = {}
        for steps, (name, scale) in zip(noise, scales.items(), strict=True):
            steps *= is_quantity(repeated[name], (special or {}).get(name, ()))
            moved[name] = repeated[name] + steps * scale
        changed = pd.DataFrame({name: moved.get(name, repeated[name]) for name in rows})
        return cls(changed, np.linalg.norm(noise, axis=0).reshape(len(rows), copies))

    @classmethod
    def realistic(
        cls, rows: pd.DataFrame, data: Dataset, epsilon: float, copies: int
    ) -> "Neighbours | None":
        """Follow each input's usual spread, which outliers do not widen; spare counts and flags."""
        spreads = pd.Series({name: c.spread for name, c in data.schema.items() if c.spread})
        return (
            cls.around(rows, spreads, epsilon, copies, special=data.project.special)
            if len(spreads)
            else None
        )

    def lipschitz(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Give each row's steepest change of explanation, leaving out rows that cannot move."""
        moves = after.reshape(*self.distances.shape, -1) - before[:, None]
        movable = self.distances[:, 0] > 0
        return (np.linalg.norm(moves[movable], axis=2) / self.distances[movable]).max(axis=1)
