"""Building blocks. Randomness comes from a generator, so global state is never touched."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

FIRST_GAIN = 0.4  # hidden layers start small, which leaves the lasso less noise to clear


def add_constants(module: nn.Module, **arrays: np.ndarray) -> None:
    """Attach arrays that follow the module to its device, but are rebuilt rather than saved."""
    for name, array in arrays.items():
        tensor = torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None)
        module.register_buffer(name, tensor, persistent=False)


def random_parameter(rng: np.random.Generator, deviation: float, *shape: int) -> nn.Parameter:
    """Return Gaussian weights."""
    return nn.Parameter(torch.from_numpy(rng.standard_normal(shape, np.float32)) * deviation)


class Perceptrons(nn.Module):
    """Several ReLU networks of one shape, run side by side.

    They map (inputs, rows) or (networks, inputs, rows) to (networks, outputs, rows).
    The last layer starts at zero, so the outputs are constant until the data says otherwise.
    """

    def __init__(
        self, count: int, widths: Sequence[int], dropout: float, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.count, self.dropout, self.rng = count, dropout, rng
        gains = [FIRST_GAIN] * (len(widths) - 2) + [0.0]
        self.layers = nn.ModuleList(
            _Layer(count, inputs, outputs, gain, rng)
            for (inputs, outputs), gain in zip(pairwise(widths), gains, strict=True)
        )

    def forward(self, units: Tensor) -> Tensor:
        *hidden, last = self.layers
        units = units.expand(self.count, -1, -1)
        for layer in hidden:
            units = self._drop(layer(units).relu_())
        return last(units)

    def _drop(self, units: Tensor) -> Tensor:
        if not (self.training and self.dropout):
            return units
        kept = torch.from_numpy(self.rng.random(units.shape, np.float32) >= self.dropout)
        return units * (kept.to(units) / (1 - self.dropout))


class _Layer(nn.Module):
    def __init__(
        self, count: int, inputs: int, outputs: int, gain: float, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.weight = random_parameter(rng, gain / inputs**0.5, count, outputs, inputs)
        self.bias = random_parameter(rng, gain * 0.1, count, outputs, 1)

    def forward(self, units: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, self.weight, units)


def sparsemax(scores: Tensor, dim: int) -> Tensor:
    """Project scores onto the simplex: like softmax, but low scores get exactly zero."""
    scores = scores.movedim(dim, -1)
    totals = scores.sort(descending=True).values.cumsum(-1)
    threshold = ((totals - 1) / torch.ones_like(totals).cumsum(-1)).amax(-1, keepdim=True)
    return (scores - threshold).clamp(0, 1).movedim(-1, dim)


def gentle_sparsemax(scores: Tensor, dim: int) -> Tensor:
    """Sparsemax with softmax's slope at equal scores, so that one learning rate suits both."""
    return sparsemax(scores / scores.shape[dim], dim)
