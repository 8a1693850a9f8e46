"""The training loop: AdamW on slices of whole tensors, with early stopping."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from tabsra.model.encoding import Cells
from tabsra.model.networks import Network

BATCH = 512
CHECK_EVERY = 25
PATIENCE = 3
MAX_STEPS = 4000
EMA = 0.96
FINISH = 0.3
L1 = 0.0
CURVE_LR = 1.0
DROPS = 1
TOL = 1e-4
VERBOSE = 0


@dataclass(frozen=True)
class Rows:
    cells: Cells
    context: Tensor
    y: Tensor
    weight: Tensor

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice) -> "Rows":
        return Rows(self.cells.rows(rows), self.context[:, rows], self.y[rows], self.weight[rows])


def loss(score, rows, binary):
    if binary:
        return F.binary_cross_entropy_with_logits(score, rows.y.expand_as(score), rows.weight)
    return ((score - rows.y).square() * rows.weight).mean() / 2


class AdamW:
    def __init__(self, network, rate, decay):
        self.parameters = list(network.parameters())
        self.weights = parameters_to_vector(self.parameters).detach()
        vector_to_parameters(self.weights, self.parameters)
        named = list(network.named_parameters())
        self.decay = torch.cat(
            [torch.full_like(p, decay * n.endswith("weight")).flatten() for n, p in named]
        )
        self.pace = torch.cat(
            [
                torch.full_like(p, CURVE_LR if n.startswith("values") else 1).flatten()
                for n, p in named
            ]
        )
        self.mean, self.square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        self.average = self.weights.clone()
        self.rate, self.steps = rate, 0

    def step(self, objective):
        gradient = torch.cat(
            [g.reshape(-1) for g in torch.autograd.grad(objective, self.parameters)]
        )
        self.steps += 1
        self.mean.lerp_(gradient, 0.1)
        self.square.lerp_(gradient.square_(), 0.01)
        rate = self.rate * (1 - 0.99**self.steps) ** 0.5 / (1 - 0.9**self.steps)
        self.weights.addcmul_(self.weights, self.decay, value=-self.rate)
        self.weights.addcdiv_(self.mean * self.pace, self.square.sqrt().add_(1e-9), value=-rate)
        self.average.lerp_(self.weights, 1 - EMA)


def train(network: Network, rows: Rows, n_held: int, binary, rate, decay, rng) -> int:
    held, fitted = rows[:n_held], rows[n_held:]
    optimiser = AdamW(network, rate, decay)

    def descend(rows, steps):
        network.train()
        size = min(BATCH, len(rows))
        for _ in range(steps):
            start = int(rng.integers(len(rows)))
            start = (
                min(max(start - size // 2, 0), len(rows) - size)
                if ORDER == 0
                else (optimiser.steps * size) % len(rows)
            )
            batch = rows[start : start + size] if start + size <= len(rows) else rows[-size:]
            terms = network(batch.cells, batch.context)
            objective = loss(network.score(terms), batch, binary)
            if L1:
                objective = (
                    objective
                    + L1
                    * objective.detach() ** 0.5
                    * (terms.attention.mean(0) * terms.values.abs()).sum()
                    / size
                )
            optimiser.step(objective)

    @torch.no_grad()
    def validate():
        network.eval()
        current = optimiser.weights.clone()
        optimiser.weights.copy_(optimiser.average)
        parts = [held[i : i + 1024] for i in range(0, len(held), 1024)]
        score = torch.cat([network.score(network(p.cells, p.context)).mean(0) for p in parts])
        optimiser.weights.copy_(current)
        return loss(score, held, binary).item()

    best, best_weights, best_step, stale = validate(), optimiser.average.clone(), 0, 0
    while optimiser.steps < MAX_STEPS and stale < PATIENCE + optimiser.steps // 200:
        descend(fitted, CHECK_EVERY)
        value = validate()
        if VERBOSE:
            print(optimiser.steps, round(value, 5), round(best, 5))
        stale = 0 if value < best * (1 - TOL) else stale + 1
        if value < best:
            best, best_weights, best_step = value, optimiser.average.clone(), optimiser.steps
    optimiser.weights.copy_(best_weights)
    optimiser.average.copy_(best_weights)
    optimiser.steps = 0 if not best_step else optimiser.steps
    optimiser.rate *= FINISH_RATE
    descend(rows, int(FINISH * best_step))
    optimiser.weights.copy_(optimiser.average)
    network.eval()
    return best_step


ORDER = 1
FINISH_RATE = 0.5
