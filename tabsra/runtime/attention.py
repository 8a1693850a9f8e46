"""A frozen model of the attention form: a table of channels by slot, and networks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from tabsra.runtime.columns import NumericColumn, locate, spans
from tabsra.runtime.frozen import Frozen
from tabsra.runtime.networks import Networks, Tokens

_ALIGNMENT = 16  # rows


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class FrozenAttention(Frozen):
    """A cell's channels are `value + amount * rise` at its slot."""

    value: np.ndarray  # (channels, slots)
    rise: np.ndarray
    groups: list[Networks]

    dtype, chunk = np.float32, 512

    @property
    def additive(self) -> bool:
        return not any(isinstance(group, Tokens) and group.output for group in self.groups)

    def bends(self, column: NumericColumn) -> list[float]:
        return column.bends

    def channels_of(self, name: str, values: pd.Series) -> np.ndarray:
        position = self.names.index(name)
        slot, amount = self.columns[position].locate(values)
        located = slot[None] + spans(self.columns)[position].start, amount[None].astype(float)
        return self.look_up(located, slice(None))[:, 0]

    def locate(self, values: Mapping[str, pd.Series]) -> tuple[np.ndarray, np.ndarray]:
        return locate(self.columns, values)

    def look_up(self, located: tuple[np.ndarray, np.ndarray], rows: slice) -> np.ndarray:
        slot, amount = np.ascontiguousarray(located[0][:, rows]), located[1][:, rows]
        channels = self.rise.take(slot, 1, mode="clip").astype(amount.dtype, copy=False)
        channels *= amount
        channels += self.value.take(slot, 1, mode="clip")
        return channels

    def contributions(self, channels: np.ndarray) -> np.ndarray:
        return self._by_column([np.multiply(*group.terms(channels)) for group in self.groups])

    def combine(self, channels: np.ndarray) -> tuple[Any, Any, Any]:
        # Padded, so that every row takes the same vector instructions whatever its batch.
        n_rows = channels.shape[-1]
        if spare := -n_rows % _ALIGNMENT:
            channels = channels.take(np.arange(n_rows + spare), -1, mode="clip")
        products, shares, remainder = [], [], np.zeros(channels.shape[-1])
        for group in self.groups:
            weights, curves = group.terms(channels)
            shares.append(group.shares @ weights.reshape(len(group.shares), -1))
            products.append(np.multiply(weights, curves, out=weights))
            remainder += self.scale * group.remainder(products[-1])
        attention = reduce(add, shares).reshape(channels.shape[1:]).clip(0, 1)
        return self._by_column(products)[:, :n_rows], attention[:, :n_rows], remainder[:n_rows]

    def _by_column(self, products: list[np.ndarray]) -> np.ndarray:
        return (
            reduce(add, [part.sum((0, 1, 2)) for part in products]).astype(np.float64) * self.scale
        )
