"""The slots of all columns in one sequence, and how the training rows are spread over them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tabsra.runtime.columns import EncodedColumn, mean_and_deviation, spans


def slot_totals(
    slot: np.ndarray, amount: np.ndarray, weight: np.ndarray, n_slots: int
) -> np.ndarray:
    """Share each cell's weight between the knots on its two sides, and total it by slot."""
    total = np.bincount(slot, weight, n_slots)
    if not amount.any():
        return total
    onward = np.bincount(slot, weight * amount, n_slots)
    total[1:] += onward[:-1]
    return total - onward


@dataclass(frozen=True)
class Encoding:
    """The model's columns, and ``mass``: how many training rows fell in each slot."""

    columns: list[EncodedColumn]
    mass: np.ndarray
    standard: bool

    @property
    def spans(self) -> list[slice]:
        return spans(self.columns)

    @property
    def owner(self) -> np.ndarray:
        """The column of each slot."""
        return np.repeat(np.arange(len(self.columns)), [c.n_slots for c in self.columns])

    @property
    def scales(self) -> list[tuple[EncodedColumn, slice]]:
        """Each column that is on a scale, with the slots of its knots."""
        return [
            (column, slice(span.start, span.start + column.n_knots))
            for column, span in zip(self.columns, self.spans, strict=True)
            if column.n_knots
        ]

    @property
    def is_knot(self) -> np.ndarray:
        return np.concatenate([np.arange(c.n_slots) < c.n_knots for c in self.columns])

    @property
    def is_level(self) -> np.ndarray:
        """Marks the slots off a scale that some row had."""
        return ~self.is_knot & (self.mass > 0)

    @property
    def is_known(self) -> np.ndarray:
        """Marks the slots that can have a value: those that some row had, and a curve's knots."""
        on_curve = np.array([column.n_knots > 1 for column in self.columns])[self.owner]
        return (self.mass > 0) | self.is_knot & on_curve

    @property
    def direction(self) -> np.ndarray:
        """1 or -1 at each knot of a monotone column, and else 0."""
        return np.array([column.direction for column in self.columns])[self.owner] * self.is_knot

    @property
    def monotone(self) -> list[tuple[slice, int]]:
        """The knots of each monotone column, with its direction."""
        return [(knots, column.direction) for column, knots in self.scales if column.direction]

    @property
    def bounded(self) -> list[tuple[EncodedColumn, slice]]:
        """Each column whose missing value is bounded, with its slots."""
        return [
            (c, span) for c, span in zip(self.columns, self.spans, strict=True) if c.missing_bound
        ]

    @property
    def share(self) -> np.ndarray:
        """The mass of each slot, as a share of its column's."""
        return self.mass / np.bincount(self.owner, self.mass)[self.owner]


def ranks(mass: np.ndarray) -> np.ndarray:
    """Return the share of rows below each knot, counting half of its own."""
    mass = mass + 1e-3
    return (mass.cumsum() - mass / 2) / mass.sum()


def standardise(values: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Return the z-scores of a column's knots."""
    mean, deviation = mean_and_deviation(values, mass + 1e-9)
    return (values - mean) / deviation


def normal_scores(mass: np.ndarray) -> np.ndarray:
    """Return where each knot would lie if the column were Gaussian."""
    return standardise(ndtri(ranks(mass)), mass)


def line(column: EncodedColumn, mass: np.ndarray) -> np.ndarray:
    """Return z-scores, scaled down where a long tail would give a few rows great leverage."""
    z_scores = standardise(np.array(column.knots), mass)
    return z_scores / max(1, np.abs(z_scores).max() / 5)
