"""Labelled rows, as the later stages use them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd


def unweighted(weight: np.ndarray) -> np.ndarray:
    """Mark a share of weighted rows that stands for the same population without weights."""
    return np.asarray(
        np.random.default_rng(0).random(len(weight)) * np.quantile(weight, 0.99) <= weight
    )


@dataclass(frozen=True, repr=False)
class Rows:
    """Inputs and outcomes, with what is known of each row but is no input."""

    X: pd.DataFrame
    y: np.ndarray
    #: Averages 1. Rows of an unweighted table all weigh 1.
    weight: np.ndarray
    #: Equal for rows that are not independent of each other; see `units`.
    unit: np.ndarray
    protected: pd.DataFrame
    time: pd.Series | None = None

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def groups(self) -> np.ndarray | None:
        """The `unit` of each row, or None if no two rows share one."""
        return None if pd.Index(self.unit).is_unique else self.unit

    @property
    def deviation(self) -> float:
        """The outcome's weighted standard deviation; 1 if it never varies."""
        return float(np.sqrt(np.cov(self.y, aweights=self.weight, ddof=0))) or 1.0

    def count_units(self, among: np.ndarray | slice = slice(None)) -> int:
        """Count the independent cases in all rows, or in those `among` them."""
        return len(pd.unique(self.unit[among]))

    def one_per_unit(self) -> "Rows":
        """Keep each unit's first row."""
        return self.take(~pd.Index(self.unit).duplicated())

    def take(self, which: np.ndarray) -> "Rows":
        """Select rows by mask or by position."""

        def part(values: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
            return values.iloc[which].reset_index(drop=True)

        time = None if self.time is None else part(self.time)
        weight, unit = self.weight[which], self.unit[which]
        return Rows(part(self.X), self.y[which], weight, unit, part(self.protected), time)

    def sample(self, most: int, seed: int = 0) -> "Rows":
        """Draw at most `most` rows, in their own order."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), most, False)))
