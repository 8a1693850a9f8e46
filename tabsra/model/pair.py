"""Networks of one capacity, trained side by side, each stopped on other rows than the other."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

import numpy as np
import torch

from tabsra.model.additive import Additive
from tabsra.model.networks import Design, Network
from tabsra.model.sample import Cells, Sample
from tabsra.model.stopping import Validation
from tabsra.model.threads import run_jobs
from tabsra.model.training import Hyperparameters, Run, Tensors, train
from tabsra.model.whitening import whitened

CONTEXT_ROWS = 16_384  # described at once; the working copies are several times the result

Architecture = Callable[[Design, np.random.Generator], Network]


class Pair:
    """Two networks; in the paper's form, one.

    Each has its own random generator, so the result does not depend on which runs first.
    """

    def __init__(
        self, design: Design, architecture: Architecture, rng: np.random.Generator
    ) -> None:
        self.design = design
        generators = rng.spawn(1 if design.encoding.standard else 2)
        self.networks = [architecture(design, own).float().eval() for own in generators]

    def start_from(self, fits: Sequence[Additive]) -> None:
        for network, fit in zip(self.networks, fits, strict=False):
            network.start_from(fit.intercept + self.design.encoding.share @ fit.curves, fit.curves)

    def fit(
        self,
        sample: Sample,
        starts: Sequence[Additive],
        splits: Sequence[Validation],
        settings: Hyperparameters,
    ) -> list[Run]:
        """Train each network on its own split of the rows."""
        self.start_from(starts)
        rows = self._rows(sample, settings.device)

        def fit_one(index: int) -> Run:
            network = self.networks[index].to(settings.device)
            return train(network, rows, splits[index], settings)

        readers = [network.reader for network in self.networks]
        with whitened(rows.context, readers) if self.design.capacity.whitened else nullcontext():
            runs = run_jobs(fit_one, range(len(self.networks)), settings.threads)
        for network in self.networks:
            network.cpu()
        return runs

    def _rows(self, sample: Sample, device: torch.device) -> Tensors:
        cells = Cells(*(part.to(device) for part in sample.cells))
        weight = sample.weight / sample.weight.mean()
        y, w = (torch.from_numpy(v).to(device, torch.float32) for v in (sample.y, weight))
        variance = float(np.cov(sample.y, aweights=weight, ddof=0)) / sample.likelihood.scale**2
        context = torch.empty(self.design.context.width, len(sample), device=device)
        for start in range(0, len(sample), CONTEXT_ROWS):
            rows = slice(start, start + CONTEXT_ROWS)
            context[:, rows] = self.design.context(sample.cells.rows(rows))
        return Tensors(cells, context, y, w, sample.likelihood, variance)
