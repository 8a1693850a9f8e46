"""What is trained: a pair of sparse networks and, where the data repays them, a dense pair."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import nn

from tabsra.model.additive import fit_additive
from tabsra.model.capacity import DENSE, SPARSE, Capacity
from tabsra.model.context import Context
from tabsra.model.encoding import Encoding
from tabsra.model.freezing import freeze
from tabsra.model.networks import Design, LearnedSRA, Network
from tabsra.model.pair import Architecture, Pair
from tabsra.model.preparation import MIN_ROWS, Holdout
from tabsra.model.sample import Sample
from tabsra.model.stopping import Validation
from tabsra.model.threads import run_jobs
from tabsra.model.training import Hyperparameters, Run
from tabsra.model.weights import Weights

MIN_EVENTS = 7  # so that the held-out rows have one
#: The share of the additive fit's loss that attention must save on classes, for dense networks to
#: be tried. A quantity says more in each row, and any gain will do.
TELLING_GAIN = 0.06
LOW_NOISE = 1 / 3  # or the share of the loss of guessing that may be left


class Ensemble:
    """Trains the networks, and gives their weights."""

    def __init__(
        self,
        encoding: Encoding,
        architecture: Architecture,
        n_heads: int,
        dropout: float,
        normalizer: str | None,
        rng: np.random.Generator,
    ) -> None:
        self.encoding, self.architecture, self.rng = encoding, architecture, rng
        self.n_heads, self.dropout, self.normalizer = n_heads, dropout, normalizer
        self.pairs = [self._build(SPARSE)]
        self.dense_shares: list[float] = []
        self.steps = 0

    @property
    def networks(self) -> list[Network]:
        return [network for pair in self.pairs for network in pair.networks]

    def weights(self) -> Weights:
        """Copy the networks' arrays as they are now."""
        state = nn.ModuleList(self.networks).state_dict()
        arrays = {name: tensor.numpy().copy() for name, tensor in state.items()}
        return Weights(self.encoding, arrays, self.dense_shares, self.normalizer, self.steps)

    def _build(self, capacity: Capacity) -> Pair:
        context = Context(self.encoding, capacity)
        design = Design(self.encoding, context, self.n_heads, self.dropout, capacity)
        return Pair(design, self.architecture, self.rng)

    def fit(self, sample: Sample, holdout: Holdout, settings: Hyperparameters) -> list[np.ndarray]:
        """Train on rows in the holdout's order; return each split's held-out totals, if any."""
        unseen = []
        if (len(sample) < MIN_ROWS or sample.rarest() < MIN_EVENTS) and not self.encoding.standard:
            self.pairs[0].start_from([fit_additive(self.encoding, sample)] * 2)
        else:
            unseen = self._train(sample, holdout, settings)
        self._balance(sample)
        return unseen

    def _train(
        self, sample: Sample, holdout: Holdout, settings: Hyperparameters
    ) -> list[np.ndarray]:
        splits = [Validation(*rows, sample.outcomes[rows[1]]) for rows in holdout.splits]
        parts = [] if self.encoding.standard else [sample[split.fitted] for split in splits]
        starts = run_jobs(lambda part: fit_additive(self.encoding, part), parts, settings.threads)
        runs = self.pairs[0].fit(sample, starts, splits, settings)
        self.steps, unseen = max(run.steps for run in runs), [run.unseen for run in runs]
        if self.architecture is not LearnedSRA or not _has_signal(splits, runs):
            return unseen
        splits = [replace(split, partner=u) for split, u in zip(splits, unseen, strict=True)]
        dense = self._build(DENSE)
        shares = [0.0] * len(splits)
        for index, run in enumerate(dense.fit(sample, starts, splits, settings)):
            if run.steps:
                shares[index], unseen[index] = splits[index].blend(run.unseen)
                self.steps = max(self.steps, run.steps)
        if any(shares):
            self.dense_shares = shares
            self.pairs.append(dense)
        return unseen

    def _balance(self, sample: Sample) -> None:
        """Move the intercept until the scores add up to the outcomes."""
        model, cells = freeze(self.weights()), [part.numpy() for part in sample.cells]
        shift = sample.balance(model.totals(model.read_located(cells, len(sample))))
        for network in self.networks:
            network.intercept.data += shift


def _has_signal(splits: Sequence[Validation], runs: Sequence[Run]) -> bool:
    """Tell whether the sparse networks found enough for dense ones to be worth the time."""
    losses = (
        [split.loss(totals) for totals in (split.outcomes.guess(), run.start, run.unseen)]
        for split, run in zip(splits, runs, strict=True)
    )
    guessing, start, end = map(sum, zip(*losses, strict=True))
    gain = TELLING_GAIN if splits[0].outcomes.likelihood.objective.classes else 0
    return end < max((1 - gain) * start, LOW_NOISE * guessing)
