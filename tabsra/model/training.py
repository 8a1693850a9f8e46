"""The training loop. A batch is a slice of tensors that were shuffled once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from tabsra.model.encoding import Cells
from tabsra.model.networks import Network
from tabsra.model.optimiser import Optimiser

CHECK_EVERY = 25  # steps
PATIENCE = 75  # steps
PATIENCE_GROWTH = 0.125
MIN_GAIN = 1e-4  # in the held-out loss, relative
MAX_STEPS = 2000
FINISH = 0.4  # steps on all rows, as a share of those before
FINISH_PACE = 0.7
CONCISION = 0.01


@dataclass(frozen=True)
class Schedule:
    """The settings of one training run."""

    learning_rate: float
    weight_decay: float
    batch_size: int
    lasso: bool


@dataclass(frozen=True)
class Rows:
    """All that a step needs, on the training device."""

    cells: Cells
    context: Tensor
    y: Tensor
    weight: Tensor
    binary: bool

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice) -> "Rows":
        cells, context = self.cells.rows(rows), self.context[:, rows]
        return Rows(cells, context, self.y[rows], self.weight[rows], self.binary)

    def batches(self, size: int) -> Iterator["Rows"]:
        """Cycle through the rows without end. The boundaries move from pass to pass."""
        size = min(size, len(self))
        for start in count(0, size):
            start = min(start % len(self), len(self) - size)
            yield self[start : start + size]

    def loss(self, score: Tensor) -> Tensor:
        """Return the weighted log loss, or half the squared error, over members and rows."""
        if self.binary:
            return binary_cross_entropy_with_logits(score, self.y.expand_as(score), self.weight)
        return ((score - self.y).square() * self.weight).mean() / 2


@torch.enable_grad()
def train(network: Network, rows: Rows, fitted: slice, held: slice, schedule: Schedule) -> int:
    """Descend on ``fitted`` while ``held`` improves, then settle on all rows. Return the steps."""
    size, fitted_rows = schedule.batch_size, rows[fitted]
    noise = min(1, size / len(fitted_rows)) ** 0.5 * schedule.lasso
    optimiser = Optimiser(network, schedule.learning_rate, schedule.weight_decay, noise)
    steps = _descend(network, optimiser, fitted_rows.batches(size), rows[held])
    finish = int(FINISH * steps)
    for left, batch in zip(range(finish, 0, -1), rows.batches(size), strict=False):
        optimiser.step(_objective(network, batch), pace=FINISH_PACE * left / finish)
    optimiser.swap()
    network.eval()
    return steps + finish


def _descend(network: Network, optimiser: Optimiser, batches: Iterator[Rows], held: Rows) -> int:
    """Leave the network at its best averaged weights, which may be its first. Return their step."""
    best_loss, best_step, best_weights = torch.inf, 0, optimiser.average.clone()
    while True:
        loss = _held_out_loss(network, optimiser, held)
        if loss < best_loss * (1 - MIN_GAIN):
            best_loss, best_step, best_weights = loss, optimiser.steps, optimiser.average.clone()
        if optimiser.steps >= min(MAX_STEPS, best_step * (1 + PATIENCE_GROWTH) + PATIENCE):
            optimiser.restart(best_weights)
            return best_step
        for _ in range(CHECK_EVERY):
            optimiser.step(_objective(network, next(batches)))


def _objective(network: Network, batch: Rows) -> Tensor:
    terms = network(batch.cells, batch.context)
    contributions = terms.contributions()
    loss = batch.loss(network.score(terms, contributions))
    # Contributions that cancel each other cost a little, in proportion to the error.
    size = contributions.abs().mean() * network.n_columns
    return loss + CONCISION * loss.detach().sqrt() * size


@torch.no_grad()
def _held_out_loss(network: Network, optimiser: Optimiser, held: Rows) -> float:
    optimiser.swap()
    network.eval()
    parts = (held[start : start + 1024] for start in range(0, len(held), 1024))
    terms = (network(part.cells, part.context) for part in parts)
    score = torch.cat([network.score(t, t.contributions()).mean(0) for t in terms])
    optimiser.swap()
    network.train()
    return held.loss(score).item()
