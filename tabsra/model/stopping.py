"""What a network's held-out rows say of it."""

from dataclasses import dataclass

import numpy as np

from tabsra.core.statistics import variance_of_mean
from tabsra.model.encoding import Outcomes

SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
PROGRESS = 0.05  # over the root of the rows: the relative fall in the loss that counts
STANDARD_ERRORS = 1.0  # by which training must beat its start


@dataclass(frozen=True)
class Validation:
    """One split of the rows, and the outcomes of those that are held out.

    With the totals of a `partner`, a network is judged by the best blend of the two. So it trains
    for as long as it adds something, and gives up early where it does not.
    """

    fitted: slice
    held: slice
    outcomes: Outcomes
    partner: np.ndarray | None = None

    @property
    def min_progress(self) -> float:
        return float(PROGRESS / np.sqrt(len(self.outcomes)))

    def share(self, totals: np.ndarray) -> float:
        """Return the share of the blend that these totals deserve."""
        if self.partner is None:
            return 1.0
        return min(SHARES, key=lambda share: self.outcomes.loss(self.blend(totals, share)))

    def blend(self, totals: np.ndarray, share: float) -> np.ndarray:
        return totals if self.partner is None else self.partner + share * (totals - self.partner)

    def loss(self, totals: np.ndarray) -> float:
        return float(np.average(self._losses(totals), weights=self.outcomes.weight))

    def is_better(self, totals: np.ndarray, start: np.ndarray) -> bool:
        """Tell a gain from luck. Where costs have a heavy tail, one row can make all of it."""
        gains, weight = self._losses(start) - self._losses(totals), self.outcomes.weight
        error = variance_of_mean(gains, weight, np.arange(len(gains))) ** 0.5
        return bool(np.average(gains, weights=weight) > STANDARD_ERRORS * error)

    def _losses(self, totals: np.ndarray) -> np.ndarray:
        blend = self.blend(totals, self.share(totals))
        return self.outcomes.likelihood.losses(self.outcomes.y, blend)
