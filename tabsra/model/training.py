"""The training loop. A batch is a slice of tensors that were shuffled once.

The *gain* is the log of the factor by which training has cut the held-out loss. An *excess* over
the gains of real tables means that there is little noise, and that fine detail repays the time:
training then waits longer, and anneals longer with less shrinkage.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tabsra.model.likelihood import Likelihood
from tabsra.model.networks import Network
from tabsra.model.optimiser import Optimiser
from tabsra.model.sample import Cells
from tabsra.model.stopping import Validation

USUAL_GAIN = 1.5
CHECK_EVERY = 25  # steps
PATIENCE_SHARE, PATIENCE_PER_GAIN = 0.125, 0.15  # more patience, as shares of the best step
MAX_STEPS = 2000
ANNEALING_PER_GAIN, MAX_ANNEALING = 0.4, 2.0  # as shares of the steps before
ANNEALING_RATE = 0.7  # of the learning rate, from where it falls to zero
LASSO_FADE_PER_GAIN = 0.12
L1_PENALTY = 0.005  # the cost of a contribution of 1, for outcomes with a variance of 1
MAX_L1_FACTOR = 4
CHUNK = 1024  # rows that are scored at once, to stay in the processor's cache


@dataclass(frozen=True)
class Hyperparameters:
    """The settings of one training run."""

    learning_rate: float
    weight_decay: float
    batch_size: int
    design_effect: float
    device: torch.device
    threads: int


class Run(NamedTuple):
    """The steps that were kept, and the held-out rows' totals: at first, and before annealing."""

    steps: int
    start: np.ndarray
    unseen: np.ndarray


@dataclass(frozen=True)
class Tensors:
    """All that a step needs, on the training device."""

    cells: Cells
    context: Tensor
    y: Tensor
    weight: Tensor
    likelihood: Likelihood
    variance: float  # of the target, over all rows and on the standard scale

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
    network: Network, rows: Tensors, validation: Validation, settings: Hyperparameters
) -> Run:
    """Descend while the held-out rows improve, then anneal on all rows."""
    fitted, held = rows[validation.fitted], rows[validation.held]
    size = int(settings.batch_size * network.capacity.batch)
    noise = min(1, size * settings.design_effect / len(fitted)) ** 0.5
    optimiser = Optimiser(network, settings.learning_rate, settings.weight_decay, noise)
    patience = max(network.capacity.patience, len(fitted) // settings.batch_size)
    run, excess = _descend(network, optimiser, fitted.batches(size), held, validation, patience)
    optimiser.threshold *= math.exp(-LASSO_FADE_PER_GAIN * excess)
    share = min(network.capacity.annealing + ANNEALING_PER_GAIN * excess, MAX_ANNEALING)
    annealing = int(run.steps * share)
    for left, batch in zip(range(annealing, 0, -1), rows.batches(size), strict=False):
        optimiser.step(_penalised_loss(network, batch), ANNEALING_RATE * left / annealing)
    optimiser.swap()
    network.eval()
    return run._replace(steps=run.steps + annealing)


def _descend(
    network: Network,
    optimiser: Optimiser,
    batches: Iterator[Tensors],
    held: Tensors,
    validation: Validation,
    patience: int,
) -> tuple[Run, float]:
    """Leave the network at its best averaged weights, which may be its first.

    Also return the gain beyond what is usual.
    """
    start = _held_out_totals(network, optimiser, held)
    first = best = Run(0, start, start)
    first_weights = best_weights = optimiser.average.clone()
    first_loss = best_loss = validation.loss(start)
    excess, progress = 0.0, network.capacity.progress / len(held) ** 0.5
    while optimiser.steps < _last_step(best.steps, patience, excess):
        for batch in islice(batches, CHECK_EVERY):
            optimiser.step(_penalised_loss(network, batch))
        totals = _held_out_totals(network, optimiser, held)
        if (loss := validation.loss(totals)) < best_loss * (1 - progress):
            best, best_loss = Run(optimiser.steps, start, totals), loss
            best_weights = optimiser.average.clone()
            excess = max(0, math.log((first_loss + 1e-12) / (loss + 1e-12)) - USUAL_GAIN)
    if not validation.is_better(best.unseen, start):
        best, best_weights = first, first_weights
    optimiser.restart(best_weights)
    return best, excess


def _last_step(best_step: int, patience: int, excess: float) -> float:
    return min(patience + best_step * (1 + PATIENCE_SHARE + PATIENCE_PER_GAIN * excess), MAX_STEPS)


def _penalised_loss(network: Network, batch: Tensors) -> Tensor:
    terms = network(batch.cells.packed(), batch.context)
    loss = batch.loss(network.score(terms))
    if not (cost := network.capacity.sparsity * _l1_penalty(batch.variance)):
        return loss
    # A small cost on every head's contribution turns "nearly off" into off.
    size = (terms.attention.sum(0) * terms.values.abs()).sum()
    return loss.add(size, alpha=cost / (len(terms.attention) * len(batch)))


def _l1_penalty(variance: float) -> float:
    """Follow the noise. The loss of a rare event is shallow, and that of a rare count is steep."""
    return L1_PENALTY * min(4 * variance, max(1, math.sqrt(variance)), MAX_L1_FACTOR)


@torch.no_grad()
def _held_out_totals(network: Network, optimiser: Optimiser, held: Tensors) -> np.ndarray:
    optimiser.swap()
    network.eval()
    parts = (held[start : start + CHUNK] for start in range(0, len(held), CHUNK))
    score = torch.cat([network.score(network(part.cells, part.context)).mean(0) for part in parts])
    optimiser.swap()
    network.train()
    return score.cpu().double().numpy()
