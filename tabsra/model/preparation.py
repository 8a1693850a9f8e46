"""Training rows made ready: located, reweighted, screened and ordered for early stopping."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from tabsra.core.errors import InputError
from tabsra.core.statistics import once_per_unit
from tabsra.model.additive import SWEEPS, fit_additive
from tabsra.model.declarations import Declarations, Style
from tabsra.model.encoding import Encoding
from tabsra.model.likelihood import Likelihood
from tabsra.model.problem import Problem
from tabsra.model.sample import Cells, Sample
from tabsra.model.screening import WIDE, screen

MIN_ROWS = 40  # with fewer, held-out rows could not tell attention from noise
BATCH = 512
MAX_BATCH = 4096
EVENTS_PER_BATCH = 8
BATCHES_PER_PASS = 128
HELD_SHARE = 0.15


@dataclass(frozen=True)
class Prepared:
    """The columns that the model may use, and the rows with what each is worth."""

    encoding: Encoding
    sample: Sample
    values: Mapping[str, pd.Series]
    group: np.ndarray | None
    declared: Declarations

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        y: np.ndarray,
        weight: np.ndarray,
        group: np.ndarray | None,
        likelihood: Likelihood,
        declared: Declarations,
        standard: bool,
    ) -> Self:
        values = {str(name): series for name, series in frame.items()}
        style: Style = "standard" if standard else "learned"
        columns = [declared.column(series, weight, style) for series in values.values()]
        sample = Sample(y, _as_information(weight), likelihood, cells=Cells.of(columns, values))
        has_repeats = group is not None and group.max() + 1 < len(y)
        if group is not None and (has_repeats or np.ptp(weight)):
            sample = _by_sandwich(sample, sample.weigh(columns, standard), group)
        return cls(
            sample.weigh(columns, standard),
            sample,
            values,
            group if has_repeats else None,
            declared,
        )

    def screened(self) -> Self:
        """Leave out the columns of a wide table that show no effect."""
        if self.encoding.standard or len(self.encoding.columns) <= WIDE:
            return self
        kept = compress(self.encoding.columns, screen(self.encoding, self.sample))
        return self.only({column.name for column in kept} | self.declared.controls.needed)

    def only(self, names: Collection[str]) -> Self:
        columns = [column for column in self.encoding.columns if column.name in names]
        sample = replace(self.sample, cells=Cells.of(columns, self.values))
        return replace(self, encoding=sample.weigh(columns, self.encoding.standard), sample=sample)

    def problem(self, max_switches: int, units: tuple[float, float]) -> Problem:
        """Describe the columns anew for the printed forms, which name no rare value."""
        people = (once_per_unit(self.values[c.name], self.group) for c in self.encoding.columns)
        columns = [self.declared.column(v, np.ones(len(v)), "printed") for v in people]
        outcomes, controls = self.sample.outcomes, self.declared.controls
        return Problem(columns, self.values, outcomes, controls, max_switches, units)


def _by_sandwich(sample: Sample, encoding: Encoding, group: np.ndarray) -> Sample:
    """Scale the weights until the likelihood claims the sandwich variance of a rough fit.

    A loan's twelve identical months then say as much as one row, and not twelve times as much.
    """
    residual = sample.weight * (sample.y - sample.mean)
    if not encoding.standard:
        residual = sample.derivatives(fit_additive(encoding, sample, SWEEPS[2:]).score)[0]
    alone = residual @ residual + 1e-300
    design_effect = max(1.0, float(np.square(np.bincount(group, residual)).sum() / alone))
    scale = (residual**2 / sample.weight).sum() / alone / design_effect or 1.0
    return replace(sample, weight=sample.weight * scale, design_effect=design_effect)


def _as_information(weight: np.ndarray) -> np.ndarray:
    """Scale weights to add up to the effective number of rows (Kish), which priors are set against.

    A handful of rows with whole weights is read as a frequency table, and left as it is.
    """
    if weight.sum() < MIN_ROWS and (weight % 1 == 0).all():
        return weight
    weight = weight / weight.max()
    return weight * weight.sum() / (weight @ weight)


def batch_size(sample: Sample) -> int:
    """Return more rows for a long table, and enough that each batch holds a few events."""
    batches = min(BATCHES_PER_PASS, max(1, sample.rarest()) / EVENTS_PER_BATCH)
    return int(np.clip(len(sample) / batches, BATCH, MAX_BATCH))


class Holdout(NamedTuple):
    """A shuffled order of the rows, and how many are held out at each end."""

    order: np.ndarray
    first: int
    last: int

    @property
    def splits(self) -> list[tuple[slice, slice]]:
        """For each end, the rows that are fitted to and those that are held out, in that order."""
        first, last = self.first, self.last
        return [(slice(first, None), slice(first)), (slice(-last), slice(-last, None))]


def hold_out(
    y: np.ndarray, group: np.ndarray | None, most: int, rng: np.random.Generator
) -> Holdout:
    """Hold out about `most` rows or fewer at each end, and never part of a group."""
    wanted = min(int(np.ceil(HELD_SHARE * len(y))), most)
    if group is None or group.max() + 1 == len(y):
        return Holdout(_shuffled(y, rng), wanted, wanted)
    sizes = np.bincount(group)
    if len(sizes) < 2:
        raise InputError("`groups` must have at least 2 different values.")
    by_group = _shuffled(np.bincount(group, y) > 0, rng)
    ends = (sizes[by_group][::step].cumsum()[:-1] for step in (1, -1))
    first, last = (int(rows[np.abs(rows - wanted).argmin()]) for rows in ends)
    order = np.argsort(np.argsort(by_group)[group], kind="stable")
    # Between the cuts the rows are mixed again, so that a batch holds many groups.
    parts = np.split(order, sorted([first, len(y) - last]))
    return Holdout(np.concatenate([p[_shuffled(y[p], rng)] for p in parts]), first, last)


def _shuffled(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random order in which every stretch of rows has its share of events."""
    place = rng.random(len(y))
    lowest = y == np.min(y.astype(float), initial=np.inf)
    for rows in (lowest, ~lowest):
        place[rows] = (rng.permutation(rows.sum()) + place[rows]) / rows.sum()
    return place.argsort()
