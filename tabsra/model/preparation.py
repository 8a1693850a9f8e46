"""Training rows made ready: located, reweighted and screened."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from tabsra.model.additive import SWEEPS, derivatives, fit_additive
from tabsra.model.columns import EncodedColumn
from tabsra.model.encoding import Encoding, Sample, locate
from tabsra.model.ensemble import MIN_ROWS
from tabsra.model.screening import WIDE, screen

BATCH = 512
MAX_BATCH = 4096
EVENTS_PER_BATCH = 8


def prepare_sample(
    columns: list[EncodedColumn],
    frame: pd.DataFrame,
    y: np.ndarray,
    weight: np.ndarray,
    group: np.ndarray | None,
    binary: bool,
    standard: bool,
    screening: bool,
) -> tuple[Encoding, Sample]:
    """Return the columns that the model will use, and the rows with what each is worth."""
    cells = locate(columns, frame, range(len(columns)))
    sample = Sample(cells, y, _as_information(weight), binary)
    if group is not None and (group.max() + 1 < len(y) or np.ptp(weight)):
        sample = _by_sandwich(sample, sample.weigh(columns, standard), group)
    encoding = sample.weigh(columns, standard)
    if screening and not standard and len(columns) > WIDE:
        kept = screen(encoding, sample)
        columns = list(compress(columns, kept))
        sample = replace(sample, cells=locate(columns, frame, np.flatnonzero(kept).tolist()))
        encoding = sample.weigh(columns, standard)
    return encoding, sample


def _by_sandwich(sample: Sample, encoding: Encoding, group: np.ndarray) -> Sample:
    """Scale the weights until the likelihood claims the sandwich variance of a rough fit.

    A loan's twelve identical months then say as much as one row, and not twelve times as much.
    """
    mean = np.average(sample.y, weights=sample.weight)
    residual = sample.weight * (sample.y - mean)
    if not encoding.standard:
        residual = derivatives(fit_additive(encoding, sample, SWEEPS[2:]).score, sample)[0]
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
    """Return more rows where events are rare, so that each batch holds a few."""
    rarity = min(sample.y.mean(), 1 - sample.y.mean()) if sample.binary else 1
    return int(np.clip(EVENTS_PER_BATCH / rarity, BATCH, MAX_BATCH))
