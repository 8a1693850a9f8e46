"""A fitted model of a printed form."""

from dataclasses import dataclass

from tabsra.core.scorecard import Scorecard
from tabsra.runtime.columns import EncodedColumn


@dataclass(frozen=True)
class Printed:
    """A scorecard, and the columns that find each cell's level in it."""

    scorecard: Scorecard
    columns: list[EncodedColumn]

    steps = 0

    @property
    def size(self) -> tuple[int, int, int]:
        """One head, the most curves of any column, and the lines of the printed table."""
        curves = [self.scorecard.curves(name) for name in self.scorecard.terms]
        lines = sum(len(curve.segments) + len(curve.levels) for own in curves for curve in own)
        return 1, max(map(len, curves), default=1), 1 + lines
