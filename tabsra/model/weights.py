"""Trained networks as the plain arrays that are saved."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tabsra.model.capacity import DENSE, SPARSE, Capacity
from tabsra.model.encoding import Encoding
from tabsra.runtime.columns import EncodedColumn

#: Saved beside the trained weights, but set before training.
_FIXED = ("values.start", "values.tilt")


class Trained(NamedTuple):
    """One network: its share of the model, and its arrays by their names in torch."""

    share: float
    capacity: Capacity
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True, repr=False, eq=False)
class Weights:
    """A weighted mean of networks. Its contributions are the same mean of theirs."""

    encoding: Encoding
    #: Each name starts with the number of its network: the sparse ones, then any dense ones.
    arrays: Mapping[str, np.ndarray]
    #: For each split of the rows, the dense network's share beside the sparse one.
    dense_shares: list[float]
    #: For feature attention, "softmax" or "sparsemax".
    normalizer: str | None
    #: The most that any network kept.
    steps: int

    @property
    def columns(self) -> list[EncodedColumn]:
        return self.encoding.columns

    @cached_property
    def networks(self) -> list[Trained]:
        """Those that have a share."""
        own: dict[int, dict[str, Any]] = {}
        for key, array in self.arrays.items():
            number, _, name = key.partition(".")
            own.setdefault(int(number), {})[name] = array
        splits = len(own) - len(self.dense_shares)
        sparse = [1 - share for share in self.dense_shares] or [1.0] * splits
        return [
            Trained(share / splits, SPARSE if number < splits else DENSE, own[number])
            for number, share in enumerate(sparse + self.dense_shares)
            if share
        ]

    @property
    def size(self) -> tuple[int, int, int]:
        """The heads, the curves of each column, and the weights."""
        first = self.networks[0].arrays
        heads = len(first["values.beta" if self.encoding.standard else "values.free"])
        sizes = (
            a.size for n in self.networks for name, a in n.arrays.items() if name not in _FIXED
        )
        return heads, heads * len(self.networks), sum(sizes)
