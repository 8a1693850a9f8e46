"""The fitted model: the mean of networks that were trained side by side."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import torch
from torch import nn

from tabsra.model.additive import fit_additive
from tabsra.model.columns import EncodedColumn
from tabsra.model.context import Context
from tabsra.model.encoding import Cells, Encoding, Reading, Sample, locate
from tabsra.model.networks import Design, Network
from tabsra.model.preparation import MIN_ROWS, Holdout
from tabsra.model.threads import run_jobs
from tabsra.model.training import CHUNK, Hyperparameters, Tensors, train

MIN_EVENTS = 7  # so that the held-out rows have one
CHUNKS_PER_THREAD = 2
CONTEXT_ROWS = 16_384  # described at once; the working copies are several times the result
ALIGNMENT = 64  # rows

Architecture = Callable[[Design, np.random.Generator], Network]


class Ensemble(nn.Module):
    """Two networks, each stopped on other rows than the other; in the paper's form, one.

    Each has its own random generator, so the result does not depend on which runs first.
    """

    def __init__(
        self,
        encoding: Encoding,
        architecture: Architecture,
        n_heads: int,
        dropout: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.encoding, self.context = encoding, Context(encoding)
        design = Design(encoding, self.context, n_heads, dropout)
        self.networks = [
            architecture(design, own) for own in rng.spawn(1 if encoding.standard else 2)
        ]
        for index, network in enumerate(self.networks):
            self.add_module(str(index), network)
        self.steps = 0  # the most that any network kept
        self.float().eval()

    @property
    def columns(self) -> list[EncodedColumn]:
        return self.encoding.columns

    @property
    def size(self) -> tuple[int, int, int]:
        """The heads, the curves of each column, and the weights."""
        heads = self.networks[0].n_heads
        return heads, heads * len(self.networks), sum(p.numel() for p in self.parameters())

    @property
    def additive(self) -> bool:
        return self.networks[0].additive

    @property
    def intercept(self) -> float:
        return float(np.mean([network.intercept.item() for network in self.networks]))

    def fit(
        self,
        sample: Sample,
        holdout: Holdout,
        settings: Hyperparameters,
        device: torch.device,
        threads: int,
    ) -> list[np.ndarray]:
        """Train on rows in the holdout's order; return each network's held-out totals, if any."""
        if (len(sample) < MIN_ROWS or sample.rarest() < MIN_EVENTS) and not self.encoding.standard:
            for network in self.networks:
                self._start(network, sample)
            self._balance(sample, threads)
            return []
        rows = self._rows(sample, device)

        def fit_one(index: int) -> tuple[int, np.ndarray]:
            network, (fitted, held) = self.networks[index], holdout.splits[index]
            if not self.encoding.standard:
                self._start(network, sample[fitted])
            return train(network.to(device), rows, fitted, held, settings)

        steps, unseen = zip(*run_jobs(fit_one, range(len(self.networks)), threads), strict=True)
        self.cpu().steps = max(steps)
        self._balance(sample, threads)
        return list(unseen)

    def _balance(self, sample: Sample, threads: int) -> None:
        """Move the intercept until the scores add up to the outcomes."""
        reading = self.read_cells(sample.cells, threads)
        total = self.intercept + reading.remainder + reading.contributions.sum(axis=0)
        shift = sample.balance(total)
        for network in self.networks:
            network.intercept.data += shift

    def _start(self, network: Network, sample: Sample) -> None:
        fit = fit_additive(self.encoding, sample)
        network.start_from(fit.intercept + self.encoding.share @ fit.curves, fit.curves)

    def _rows(self, sample: Sample, device: torch.device) -> Tensors:
        cells = Cells(*(part.to(device) for part in sample.cells))
        weight = sample.weight / sample.weight.mean()
        y, w = (torch.from_numpy(v).to(device, torch.float32) for v in (sample.y, weight))
        variance = float(np.cov(sample.y, aweights=weight, ddof=0))
        context = torch.empty(self.context.width, len(sample), device=device)
        for start in range(0, len(sample), CONTEXT_ROWS):
            rows = slice(start, start + CONTEXT_ROWS)
            context[:, rows] = self.context(sample.cells.rows(rows))
        return Tensors(cells, context, y, w, sample.likelihood, variance)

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
        context = self.context(cells)
        readings = [network.read(cells, context) for network in self.networks]
        means = (torch.stack(parts).mean(0) for parts in zip(*readings, strict=True))
        return [mean[..., :n_rows].numpy() for mean in means]
