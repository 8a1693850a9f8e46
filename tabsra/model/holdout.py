"""The order of the training rows. The first and the last ones decide when training stops."""

from typing import NamedTuple

import numpy as np

from tabsra.core.errors import InputError

HELD_SHARE = 0.15


class Holdout(NamedTuple):
    """A shuffled order of the rows, and how many are held out at each end."""

    order: np.ndarray
    first: int
    last: int


def hold_out(
    y: np.ndarray, binary: bool, group: np.ndarray | None, most: int, rng: np.random.Generator
) -> Holdout:
    """Hold out about `most` rows or fewer at each end, and never part of a group."""
    wanted = min(int(np.ceil(HELD_SHARE * len(y))), most)
    if group is None or group.max() + 1 == len(y):
        return Holdout(_shuffled(y, binary, rng), wanted, wanted)
    sizes = np.bincount(group)
    if len(sizes) < 2:
        raise InputError("`groups` must have at least 2 different values.")
    by_group = _shuffled(np.bincount(group, y) > 0, binary, rng)
    ends = (sizes[by_group][::step].cumsum()[:-1] for step in (1, -1))
    first, last = (int(rows[np.abs(rows - wanted).argmin()]) for rows in ends)
    order = np.argsort(np.argsort(by_group)[group], kind="stable")
    # Between the cuts the rows are mixed again, so that a batch holds many groups.
    parts = np.split(order, sorted([first, len(y) - last]))
    return Holdout(np.concatenate([p[_shuffled(y[p], binary, rng)] for p in parts]), first, last)


def _shuffled(y: np.ndarray, binary: bool, rng: np.random.Generator) -> np.ndarray:
    """Return a random order in which every stretch of rows has its share of each class."""
    place = rng.random(len(y))
    for rows in (y == 0, y == 1) if binary else ():
        place[rows] = (rng.permutation(rows.sum()) + place[rows]) / rows.sum()
    return place.argsort()
