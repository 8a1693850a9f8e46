"""The fitted model: a pair of sparse networks and, where the data repays them, a dense pair."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from tabsra.model.additive import fit_additive
from tabsra.model.capacity import DENSE, SPARSE, Capacity
from tabsra.model.columns import EncodedColumn
from tabsra.model.context import Context
from tabsra.model.encoding import Cells, Encoding, Reading, Sample, locate
from tabsra.model.networks import Design, LearnedSRA, Network
from tabsra.model.pair import Architecture, Pair
from tabsra.model.preparation import MIN_ROWS, Holdout
from tabsra.model.stopping import Validation
from tabsra.model.threads import run_jobs
from tabsra.model.training import CHUNK, Hyperparameters, Run

MIN_EVENTS = 7  # so that the held-out rows have one
#: The share of the additive fit's loss that attention must save on classes, for dense networks to
#: be tried. A quantity says more in each row, and any gain will do.
TELLING_GAIN = 0.06
LOW_NOISE = 1 / 3  # or the share of the loss of guessing that may be left
CHUNKS_PER_THREAD = 2
ALIGNMENT = 64  # rows


class Ensemble(nn.Module):
    """A weighted mean of networks. Its contributions are the same mean of theirs."""

    def __init__(
        self,
        encoding: Encoding,
        architecture: Architecture,
        n_heads: int,
        dropout: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.encoding, self.architecture, self.rng = encoding, architecture, rng
        self.n_heads, self.dropout = n_heads, dropout
        self.pairs: list[Pair] = []
        #: For each split of the rows, the dense network's share beside the sparse one.
        self.dense_shares: list[float] = []
        self.steps = 0  # the most that any network kept
        self._add(self._build(SPARSE))

    def grow(self, shares: Sequence[float], dense: Pair | None = None) -> None:
        """Add dense networks, unless they have no share. Without any, make room for saved ones."""
        if any(shares):
            self.dense_shares = list(shares)
            self._add(dense or self._build(DENSE))

    def _build(self, capacity: Capacity) -> Pair:
        context = Context(self.encoding, capacity)
        design = Design(self.encoding, context, self.n_heads, self.dropout, capacity)
        return Pair(design, self.architecture, self.rng)

    def _add(self, pair: Pair) -> None:
        for index, network in enumerate(pair.networks, len(self.networks)):
            self.add_module(str(index), network)
        self.pairs.append(pair)

    @property
    def shares(self) -> list[float]:
        """Each network's share of the model."""
        splits = len(self.pairs[0].networks)
        sparse = [1 - share for share in self.dense_shares] or [1.0] * splits
        return [share / splits for share in sparse + self.dense_shares]

    @property
    def networks(self) -> list[Network]:
        return [network for pair in self.pairs for network in pair.networks]

    @property
    def columns(self) -> list[EncodedColumn]:
        return self.encoding.columns

    @property
    def size(self) -> tuple[int, int, int]:
        """The heads, the curves of each column, and the weights."""
        used = list(compress(self.networks, self.shares))
        weights = sum(p.numel() for network in used for p in network.parameters())
        return self.n_heads, self.n_heads * len(used), weights

    @property
    def additive(self) -> bool:
        return self.networks[0].additive

    @property
    def intercept(self) -> float:
        return float(np.dot(self.shares, [network.intercept.item() for network in self.networks]))

    def fit(self, sample: Sample, holdout: Holdout, settings: Hyperparameters) -> list[np.ndarray]:
        """Train on rows in the holdout's order; return each split's held-out totals, if any."""
        unseen = []
        if (len(sample) < MIN_ROWS or sample.rarest() < MIN_EVENTS) and not self.encoding.standard:
            self.pairs[0].start_from([fit_additive(self.encoding, sample)] * 2)
        else:
            unseen = self._train(sample, holdout, settings)
        self._balance(sample, settings.threads)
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
        self.grow(shares, dense)
        return unseen

    def _balance(self, sample: Sample, threads: int) -> None:
        """Move the intercept until the scores add up to the outcomes."""
        reading = self.read_cells(sample.cells, threads)
        total = self.intercept + reading.remainder + reading.contributions.sum(axis=0)
        shift = sample.balance(total)
        for network in self.networks:
            network.intercept.data += shift

    def read(self, values: Mapping[str, pd.Series], n_rows: int, threads: int) -> Reading:
        """Score rows, a chunk at a time."""
        return self.read_cells(locate(self.columns, values), threads)

    def read_cells(self, cells: Cells, threads: int = 1) -> Reading:
        shape = cells.slot.shape
        contributions, attention = np.empty((2, *shape), np.float32)
        whole = Reading(contributions, attention, np.empty(shape[1]))
        starts = range(0, shape[1], CHUNK)

        def read_chunk(start: int) -> None:
            rows = slice(start, start + CHUNK)
            for into, part in zip(whole, self._read(cells.rows(rows)), strict=True):
                into[..., rows] = part

        run_jobs(read_chunk, starts, min(threads, len(starts) // CHUNKS_PER_THREAD))
        return whole

    @torch.inference_mode()
    def _read(self, cells: Cells) -> list[np.ndarray]:
        # Padded, so that every row takes the same vector instructions whatever its batch.
        n_rows = cells.slot.shape[1]
        cells = Cells(*(nn.functional.pad(part, (0, -n_rows % ALIGNMENT)) for part in cells))
        readings = zip(*self._weighted_readings(cells), strict=True)
        return [sum(rest, first)[..., :n_rows].numpy() for first, *rest in readings]

    def _weighted_readings(self, cells: Cells) -> Iterator[list[Tensor]]:
        shares = iter(self.shares)
        for pair in self.pairs:
            context = pair.design.context(cells)
            for network in pair.networks:
                if share := next(shares):
                    yield [part * share for part in network.read(cells, context)]


def _has_signal(splits: Sequence[Validation], runs: Sequence[Run]) -> bool:
    """Tell whether the sparse networks found enough for dense ones to be worth the time."""
    losses = (
        [split.loss(totals) for totals in (split.outcomes.guess(), run.start, run.unseen)]
        for split, run in zip(splits, runs, strict=True)
    )
    guessing, start, end = map(sum, zip(*losses, strict=True))
    gain = TELLING_GAIN if splits[0].outcomes.likelihood.objective.classes else 0
    return end < max((1 - gain) * start, LOW_NOISE * guessing)
