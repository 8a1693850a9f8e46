"""From the channels of cases to their totals, decisions and reasons, with no loop over cases.

A single decision runs this on NumPy's arrays, which hold one case. An export traces it, and to a
traced array any mask may be true.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tabsra.data import Value
from tabsra.scoring.pieces import CAN_COUNT, DOUBT, UNKNOWN, Pieces
from tabsra.scoring.reasons import Shortfalls, weights_against_best
from tabsra.scoring.scorer import Scorer
from tabsra.scoring.stored_model import StoredModel


class Scored(NamedTuple):
    """Cases with their scores. Every array has the cases last."""

    channels: np.ndarray
    #: The model's own channels, in its precision.
    own: np.ndarray
    contributions: np.ndarray
    total: np.ndarray


class Judge:
    """A scorer's rules for its inputs in use, over the channels that their `pieces` give."""

    def __init__(self, scorer: Scorer) -> None:
        model = scorer.glass_box
        assert isinstance(model, StoredModel)
        self.scorer, self.model, self.sign = scorer, model.frozen, scorer.project.sign
        self.pieces = [Pieces(scorer, self.model, name) for name in self.model.names]
        self._alone = np.eye(len(self.pieces), dtype=bool)
        self._signs = self.sign * self._alone.astype(float)
        if reference := scorer.reference:
            self._usual, self._conditioning = reference.standards(self.model.names)
            self._has_answers = np.isin(self.model.names, list(reference.risks))[:, None]
            self._typical = self._channels(reference.values)
            self._best = self._channels(reference.extremes(scorer.schema))
            self._worst = self._channels(reference.extremes(scorer.schema, worst=True))

    def score(self, channels: np.ndarray) -> Scored:
        own: np.ndarray = channels[:CAN_COUNT].astype(self.model.dtype, order="C")
        parts = self.model.contributions(own)
        return Scored(channels, own, parts, parts.sum(0) + self.model.intercept)

    def declines(self, total: np.ndarray) -> np.ndarray:
        assert self.scorer.cutoff is not None
        return self.scorer.cutoff.declines(self.sign * total)

    def refers(self, cases: Scored, declined: np.ndarray) -> np.ndarray:
        """Mark the decisions that the best, or the worst, answers for unknown inputs would turn."""
        doubt = cases.channels[DOUBT]
        unknown = ((doubt == UNKNOWN) | (doubt.min(0) > 0)) & self._has_answers
        other = np.where(unknown, np.where(declined, self._best, self._worst), cases.own)
        total = self.model.contributions(other).sum(0) + self.model.intercept
        return unknown.any(0) & (self.declines(total) ^ declined)

    def reasons(self, cases: Scored) -> tuple[np.ndarray, np.ndarray]:
        """Weigh each input as a reason, and mark the cases that are held to the best answers."""
        can_count = cases.channels[CAN_COUNT] > 0
        excess = self.sign * cases.contributions - self._usual
        shortfalls = Shortfalls(excess, can_count, self._conditioning)
        trials = (shortfalls.size > shortfalls.least) | shortfalls.is_conditioning
        weight = shortfalls.weights(self._relief(cases, trials, self._typical))
        against_best = weight.max(0) == 0
        if np.count_nonzero(against_best):
            relief = np.where(can_count, self._relief(cases, can_count, self._best), 0.0)
            weight = np.where(against_best, weights_against_best(relief), weight)
        return weight, against_best

    def _relief(self, cases: Scored, trials: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Return how far the risk falls if an input alone takes its answer: (inputs, cases)."""
        if not (n_tried := len(tried := trials.nonzero()[0])):
            return np.zeros(trials.shape)
        alone, (depth, width, _) = self._alone.take(tried, 1), answers.shape
        changed = np.where(alone[..., None], answers[..., None], cases.own[:, :, None, :])
        parts = self.model.contributions(changed.reshape((depth, width, -1)))
        falls = cases.contributions[:, None, :] - parts.reshape((width, n_tried, -1))
        return self._signs.take(tried, 1) @ falls.sum(0)

    def _channels(self, case: Mapping[str, Value]) -> np.ndarray:
        columns = [pieces.channels([case.get(pieces.name)]) for pieces in self.pieces]
        return np.stack(columns or [np.zeros((1, 1))], 1).astype(self.model.dtype)
