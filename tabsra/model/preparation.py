"""Training rows made ready: located, reweighted, screened and shuffled."""

from itertools import compress

import numpy as np
import pandas as pd

from tabsra.model.columns import Column
from tabsra.model.committee import MIN_ROWS
from tabsra.model.encoding import Encoding, Sample, locate
from tabsra.model.screening import WIDE, screen

BATCH = 512
MAX_BATCH = 4096
EVENTS_PER_BATCH = 8


def prepare(
    columns: list[Column],
    frame: pd.DataFrame,
    y: np.ndarray,
    weight: np.ndarray,
    binary: bool,
    standard: bool,
    screening: bool,
    rng: np.random.Generator,
) -> tuple[Encoding, Sample]:
    """Return the columns that the model will use, and the rows in the order to train on."""

    def encode(kept: np.ndarray) -> tuple[Encoding, Sample]:
        chosen = list(compress(columns, kept))
        cells = locate(chosen, frame, np.flatnonzero(kept).tolist())
        sample = Sample(cells, y, _as_information(weight), binary)
        return sample.weigh(chosen, standard), sample

    encoding, sample = encode(np.ones(len(columns), dtype=bool))
    if screening and not standard and len(columns) > WIDE:
        encoding, sample = encode(screen(encoding, sample))
    return encoding, sample[_shuffled(y, binary, rng)]


def _as_information(weight: np.ndarray) -> np.ndarray:
    """Scale weights to add up to the effective number of rows (Kish), which priors are set against.

    A handful of rows with whole weights is read as a frequency table, and left as it is.
    """
    if weight.sum() < MIN_ROWS and (weight % 1 == 0).all():
        return weight
    weight = weight / weight.max()
    return weight * weight.sum() / (weight @ weight)


def _shuffled(y: np.ndarray, binary: bool, rng: np.random.Generator) -> np.ndarray:
    """Return a random order in which every stretch of rows has its share of each class."""
    place = rng.random(len(y))
    for rows in (y == 0, y == 1) if binary else ():
        place[rows] = (rng.permutation(rows.sum()) + place[rows]) / rows.sum()
    return place.argsort()


def batch_size(sample: Sample) -> int:
    """Return more rows where events are rare, so that each batch holds a few."""
    rarity = min(sample.y.mean(), 1 - sample.y.mean()) if sample.binary else 1
    return int(np.clip(EVENTS_PER_BATCH / rarity, BATCH, MAX_BATCH))
