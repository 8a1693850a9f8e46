"""The frozen networks. Each gives the attention weights of one group of curves.

Their weights are (networks, members, heads, columns, rows), and their curves the same with one
member. Each network's share of the model is multiplied into its curves.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Ramps(NamedTuple):
    """The networks' inputs. Each is one channel of one column, clipped and centred."""

    source: np.ndarray
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray

    def __call__(self, channels: np.ndarray) -> np.ndarray:
        flat = channels.reshape((channels.shape[0] * channels.shape[1], -1))
        units = np.minimum(np.maximum(flat.take(self.source, 0), self.low), self.high)
        units -= self.centre
        return units


class Layer(NamedTuple):
    """One layer of several networks that run side by side."""

    weight: np.ndarray  # (networks, outputs, inputs)
    bias: np.ndarray  # (networks, outputs, 1)


def perceptrons(layers: list[Layer], units: np.ndarray) -> np.ndarray:
    """Map (inputs, rows) or (networks, inputs, rows) to (networks, outputs, rows)."""
    for position, (weight, bias) in enumerate(layers):
        units = weight @ (np.maximum(units, 0) if position else units)
        units += bias
    return units


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Networks(ABC):
    """Networks of one capacity."""

    ramps: Ramps
    layers: list[Layer]
    #: Networks, members, heads and columns.
    shape: tuple[int, int, int, int]
    #: The channels that hold their curves.
    channels: slice
    #: What each head of each member counts for in the model's attention.
    shares: np.ndarray

    def terms(self, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights and the curves, whose products add up to the contributions."""
        count, _, heads, columns = self.shape
        curves = channels[self.channels].reshape((count, 1, heads, columns, -1))
        return self._weights(
            perceptrons(self.layers, self.ramps(channels)), curves, channels
        ), curves

    def remainder(self, products: np.ndarray) -> np.ndarray | float:
        """Return the part of the total that belongs to no column."""
        return 0.0

    @abstractmethod
    def _weights(self, outputs: np.ndarray, curves: np.ndarray, channels: np.ndarray) -> np.ndarray:
        """Turn the last layer's outputs into weights."""


def _twice_sigmoid(half: np.ndarray) -> np.ndarray:
    """Return ``2 * sigmoid(2 * half)``, which cannot overflow. Freezing allows for both factors."""
    weights = np.tanh(half)
    weights += 1
    return weights


class Sigmoids(Networks):
    """Self-reinforcement attention on learned curves: one sigmoid for each head and column."""

    def _weights(self, outputs: np.ndarray, curves: np.ndarray, channels: np.ndarray) -> np.ndarray:
        return _twice_sigmoid(outputs).reshape((*self.shape, -1))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class QueriesAndKeys(Networks):
    """The SRA block as published. The last channel numbers the unit that a cell makes active."""

    def _weights(self, outputs: np.ndarray, curves: np.ndarray, channels: np.ndarray) -> np.ndarray:
        heads, units = self.shape[2], len(self.ramps.source)
        size = self.layers[-1].bias.shape[1] // units
        codes = _twice_sigmoid(outputs).reshape((2, heads, size, units, -1))
        of_units = (codes[0] * codes[1]).sum(1)
        is_active = channels[-1][:, None, :] == np.arange(units, dtype=np.float32)[:, None]
        return np.where(is_active, of_units[:, None, :, :], 0).sum(2).reshape((*self.shape, -1))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Tokens(Networks):
    """Feature attention: the columns compete, and a key is linear in its column's curve."""

    #: The constant and the slope of each key: (networks, 1, heads, columns, key size).
    constant: np.ndarray
    slope: np.ndarray
    is_sparse: bool
    #: The MLP after the pooling, if there is one.
    output: list[Layer]

    def _weights(self, outputs: np.ndarray, curves: np.ndarray, channels: np.ndarray) -> np.ndarray:
        queries = outputs.reshape((*self.shape[:3], self.slope.shape[-1], -1))
        scores = self.constant @ queries + self.slope @ queries * curves
        if self.is_sparse:
            totals = np.cumulative_sum(-np.sort(-scores, axis=3), axis=3)
            counts = np.arange(1, self.shape[3] + 1, dtype=np.float32)[:, None]
            return np.clip(scores - ((totals - 1) / counts).max(3, keepdims=True), 0, 1)
        odds = np.exp(scores - scores.max(3, keepdims=True))
        return odds / odds.sum(3, keepdims=True)

    def remainder(self, products: np.ndarray) -> np.ndarray | float:
        if not self.output:
            return 0.0
        count, members, heads, columns = self.shape
        pooled = products.reshape((count * members, heads * columns, -1))
        return np.asarray(perceptrons(self.output, pooled).sum((0, 1)))
