"""The training loop. A batch is a slice of tensors that were shuffled once.

The *gain* is the log of the factor by which training has cut the held-out loss. It tells how much
the columns interact, so as it grows, attention reads scales more freely. An *excess* over the gains
of real tables means that there is little noise, and that fine detail repays the time: training then
waits longer, and anneals longer with less shrinkage.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor

from tabsra.model.encoding import Cells
from tabsra.model.likelihood import Likelihood
from tabsra.model.networks import Network
from tabsra.model.optimiser import Optimiser

USUAL_GAIN = 1.5
CHECK_EVERY = 25  # steps
PATIENCE = 50  # steps
PATIENCE_SHARE, PATIENCE_PER_GAIN = 0.125, 0.15  # more of it, as shares of the best step
MIN_PROGRESS = 1e-3  # the relative fall in the held-out loss that counts as better
MAX_STEPS = 2000
ANNEALING, ANNEALING_PER_GAIN, MAX_ANNEALING = 0.3, 0.4, 2.0  # as shares of the steps before
ANNEALING_RATE = 0.7  # of the learning rate, from where it falls to zero
LASSO_FADE_PER_GAIN = 0.12
MIN_LASSO, TELLING_GAIN = 0.35, 0.1  # the share that is kept, and the gain that eases the rest
L1_PENALTY = 0.005  # the cost of a contribution of 1
CHUNK = 1024  # rows that are scored at once, to stay in the processor's cache


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of one training run."""

    learning_rate: float
    weight_decay: float
    batch_size: int
    design_effect: float


@dataclass(frozen=True)
class Tensors:
    """All that a step needs, on the training device."""

    cells: Cells
    context: Tensor
    y: Tensor
    weight: Tensor
    likelihood: Likelihood
    variance: float  # of the target, over all rows

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice) -> "Tensors":
        cells, context = self.cells.rows(rows), self.context[:, rows]
        return Tensors(
            cells, context, self.y[rows], self.weight[rows], self.likelihood, self.variance
        )

    def batches(self, size: int) -> Iterator["Tensors"]:
        """Cycle through the rows without end. The boundaries move from pass to pass."""
        size = min(size, len(self))
        for start in count(0, size):
            start = min(start % len(self), len(self) - size)
            yield self[start : start + size]

    def loss(self, score: Tensor) -> Tensor:
        """Return the objective's weighted loss, over members and rows."""
        return self.likelihood.network_loss(score, self.y, self.weight)


@torch.enable_grad()
def train(
    network: Network, rows: Tensors, fitted: slice, held: slice, settings: Hyperparameters
) -> tuple[int, np.ndarray]:
    """Descend on ``fitted`` while ``held`` improves, then anneal on all rows.

    Return the steps, and the totals of the held-out rows from before they were trained on.
    """
    size, fitted_rows = settings.batch_size, rows[fitted]
    noise = min(1, size * settings.design_effect / len(fitted_rows)) ** 0.5
    optimiser = Optimiser(network, settings.learning_rate, settings.weight_decay, noise)
    steps, excess = _descend(network, optimiser, fitted_rows.batches(size), rows[held])
    unseen = _held_out_totals(network, optimiser, rows[held]).cpu().numpy()
    optimiser.threshold *= math.exp(-LASSO_FADE_PER_GAIN * excess)
    annealing = int(steps * min(ANNEALING + ANNEALING_PER_GAIN * excess, MAX_ANNEALING))
    for left, batch in zip(range(annealing, 0, -1), rows.batches(size), strict=False):
        optimiser.step(
            _penalised_loss(network, batch), multiplier=ANNEALING_RATE * left / annealing
        )
    optimiser.swap()
    network.eval()
    return steps + annealing, unseen.astype(np.float64)


def _descend(
    network: Network, optimiser: Optimiser, batches: Iterator[Tensors], held: Tensors
) -> tuple[int, float]:
    """Leave the network at its best averaged weights, which may be its first.

    Return the step at which they were reached, and the gain beyond what is usual.
    """
    first_loss = best_loss = _held_out_loss(network, optimiser, held)
    best_step, best_weights, excess = 0, optimiser.average.clone(), 0.0
    while optimiser.steps < _last_step(best_step, excess):
        for batch in islice(batches, CHECK_EVERY):
            optimiser.step(_penalised_loss(network, batch))
        loss = _held_out_loss(network, optimiser, held)
        if loss < best_loss * (1 - MIN_PROGRESS):
            best_loss, best_step, best_weights = loss, optimiser.steps, optimiser.average.clone()
            gain = math.log((first_loss + 1e-12) / (loss + 1e-12))
            excess = max(0, gain - USUAL_GAIN)
            optimiser.ease(_lasso_share(gain, excess))
    optimiser.restart(best_weights)
    return best_step, excess


def _lasso_share(gain: float, excess: float) -> float:
    """Return the share of the lasso to apply. Noise-free data gets all: that sharpens switches."""
    return min(1, MIN_LASSO + (1 - MIN_LASSO) * math.exp(-gain / TELLING_GAIN) + excess)


def _last_step(best_step: int, excess: float) -> float:
    patience = PATIENCE + best_step * (PATIENCE_SHARE + PATIENCE_PER_GAIN * excess)
    return min(best_step + patience, MAX_STEPS)


def _penalised_loss(network: Network, batch: Tensors) -> Tensor:
    terms = network(batch.cells.packed(), batch.context)
    # A small cost on every head's contribution turns "nearly off" into off.
    size = (terms.attention.sum(0) * terms.values.abs()).sum()
    # Where events are rare the loss is shallow, and the full cost would flatten the model.
    cost = L1_PENALTY * min(1, 4 * batch.variance) / (len(terms.attention) * len(batch))
    return batch.loss(network.score(terms)).add(size, alpha=cost)


def _held_out_loss(network: Network, optimiser: Optimiser, held: Tensors) -> float:
    totals = _held_out_totals(network, optimiser, held)
    y, weight, total = (part.cpu().double().numpy() for part in (held.y, held.weight, totals))
    return float(weight @ held.likelihood.losses(y, total) / len(y))


@torch.no_grad()
def _held_out_totals(network: Network, optimiser: Optimiser, held: Tensors) -> Tensor:
    optimiser.swap()
    network.eval()
    parts = (held[start : start + CHUNK] for start in range(0, len(held), CHUNK))
    score = torch.cat([network.score(network(part.cells, part.context)).mean(0) for part in parts])
    optimiser.swap()
    network.train()
    return score
