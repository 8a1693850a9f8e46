"""AdamW with a lasso step and a running average, on one flat vector of weights.

``torch.optim`` has neither addition, loops over tensors, and imports a compiler on first use.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from tabsra.model.networks import Network

MOMENTUM = 0.94
SCALE_MEMORY = 0.99
AVERAGE_MEMORY = 0.96
# By the ending of a weight's name: its share of the learning rate, and the evidence that it needs
# to stay off zero, in standard errors. Slopes are quick, or attention saturates before they grow.
RATE_MULTIPLIERS = {".0.weight": 1.0, ".weight": 0.5, ".beta": 5.0, "": 1.0}
LASSO = {".0.weight": 1.1, ".weight": 0.7, ".smooth": 0.5, ".free": 1.0}


class Optimiser:
    """Updates a network in place.

    Adam's step is about the gradient's signal-to-noise ratio in one batch. A gradient that only
    fits the noise of the training rows has a ratio near ``noise = sqrt(batch / rows)``. Pulling
    weights towards zero by that much is a lasso that needs no tuning: a weight survives only while
    its evidence, over all rows, is about a standard error.
    """

    def __init__(self, network: Network, rate: float, decay: float, noise: float) -> None:
        named = dict(network.named_parameters())
        self.parameters = list(named.values())
        self.weights = parameters_to_vector(self.parameters).detach()
        vector_to_parameters(self.weights, self.parameters)  # now views of the one vector
        capacity = network.capacity
        self.decay = _by_name(named, {".weight": decay + capacity.weight_decay})
        self.rate = rate * capacity.rate * _by_name(named, RATE_MULTIPLIERS)
        self.threshold = self.rate * noise * capacity.sparsity * _by_name(named, LASSO)
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.average = self.weights.clone()
        self.steps = 0

    def step(self, loss: Tensor, multiplier: float = 1.0) -> None:
        """Descend once, at ``multiplier`` times the learning rate."""
        gradients = torch.autograd.grad(loss, self.parameters)
        direction = self._direction(torch.cat([gradient.reshape(-1) for gradient in gradients]))
        self.weights.addcmul_(
            direction.addcmul_(self.weights, self.decay), self.rate, value=-multiplier
        )
        threshold = self.threshold * multiplier
        self.weights.sub_(self.weights.clamp(-threshold, threshold))
        self.average.lerp_(self.weights, 1 - AVERAGE_MEMORY)

    def _direction(self, gradient: Tensor) -> Tensor:
        self.steps += 1
        # The small constant keeps idle weights clear of denormal numbers, which are very slow.
        self.mean.lerp_(gradient.add_(1e-15), 1 - MOMENTUM)
        self.square.lerp_(gradient.square_(), 1 - SCALE_MEMORY)
        correction = (1 - SCALE_MEMORY**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        return (self.mean * correction).div_(self.square.sqrt().add_(1e-9))

    def swap(self) -> None:
        """Exchange the weights and their average."""
        current = self.weights.clone()
        self.weights.copy_(self.average)
        self.average = current

    def restart(self, weights: Tensor) -> None:
        """Continue from earlier weights."""
        self.weights.copy_(weights)
        self.average.copy_(weights)


def _by_name(named: dict[str, nn.Parameter], by_ending: dict[str, float]) -> Tensor:
    """Give every weight the value of the first ending that its name has, or else zero."""
    values = [next((v for end, v in by_ending.items() if name.endswith(end)), 0) for name in named]
    return parameters_to_vector(map(torch.full_like, named.values(), values))
