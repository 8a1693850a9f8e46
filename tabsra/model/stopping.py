"""What a network's held-out rows say of it."""

from dataclasses import dataclass

import numpy as np

from tabsra.core.statistics import variance_of_mean
from tabsra.model.sample import Outcomes

SHARES = (0.2, 0.4, 0.6, 0.8, 1.0)


@dataclass(frozen=True)
class Validation:
    """One split of the rows, and the outcomes of those that are held out.

    With the totals of a `partner`, a network is judged by the best blend of the two. So it trains
    for as long as that improves, even where it alone would overfit.
    """

    fitted: slice
    held: slice
    outcomes: Outcomes
    partner: np.ndarray | None = None

    def loss(self, totals: np.ndarray) -> float:
        return self.outcomes.loss(self.blend(totals)[1])

    def blend(self, totals: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the share of these totals in the best blend, and that blend."""
        if self.partner is None:
            return 1.0, totals
        blends = ((share, self.partner + share * (totals - self.partner)) for share in SHARES)
        return min(blends, key=lambda blend: self.outcomes.loss(blend[1]))

    def is_better(self, totals: np.ndarray, start: np.ndarray) -> bool:
        """Tell whether totals add to the partner's, or else beat the start by a standard error.

        Where costs have a heavy tail, one row can make the whole gain over the start.
        """
        held = self.outcomes
        if self.partner is not None:
            return self.loss(totals) < held.loss(self.partner)
        before, after = (held.likelihood.losses(held.y, t) for t in (start, totals))
        variance = variance_of_mean(before - after, held.weight, np.arange(len(held)))
        return bool(np.average(before - after, weights=held.weight) > variance**0.5)
