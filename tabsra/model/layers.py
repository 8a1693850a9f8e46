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
    `dropout` is the share of the inputs that is dropped, and that of the hidden units.
    """

    def __init__(
        self,
        count: int,
        widths: Sequence[int],
        dropout: tuple[float, float],
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.count = count
        self.drop_inputs, self.drop_hidden = (Dropout(share, rng) for share in dropout)
        gains = [FIRST_GAIN] * (len(widths) - 2) + [0.0]
        self.layers = nn.ModuleList(
            _Layer(count, inputs, outputs, gain, rng)
            for (inputs, outputs), gain in zip(pairwise(widths), gains, strict=True)
        )

    def forward(self, units: Tensor) -> Tensor:
        *hidden, last = self.layers
        units = self.drop_inputs(units).expand(self.count, -1, -1)
        for layer in hidden:
            units = self.drop_hidden(layer(units).relu_())
        return last(units)

    @torch.no_grad()
    def absorb(self, matrix: Tensor, mean: Tensor) -> None:
        """Give for ``x`` what has so far been given for ``matrix @ (x - mean)``."""
        weight, bias = self.layers[0].parameters()
        bias.sub_(weight.copy_(weight @ matrix) @ mean)


class Dropout(nn.Module):
    """Each mask is a random stretch of one long one, as drawing it would take most of a step."""

    def __init__(self, share: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.share, self.rng, self.mask = share, rng, torch.empty(0)

    def forward(self, units: Tensor) -> Tensor:
        if not (self.training and self.share):
            return units
        size = units.numel()
        if len(self.mask) < 2 * size:
            kept = self.rng.random(2 * size, np.float32) >= self.share
            self.mask = torch.from_numpy(kept).to(units) / (1 - self.share)
        start = self.rng.integers(size)
        return units * self.mask[start : start + size].view(units.shape)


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
