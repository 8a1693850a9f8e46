"""The scale of a scorecard's points."""

import math
from typing import Annotated, Any

from pydantic import Field

from tabsra.config.base import Section


class Points(Section):
    """The scale of a scorecard. More points are better for the case."""

    score: float = 600
    """The points of a case with those `odds`."""
    odds: Annotated[float, Field(gt=0)] = 50
    """Good cases for each bad one, at that `score`."""
    pdo: Annotated[float, Field(gt=0)] = 20
    """The points that double those odds."""

    @property
    def per_risk(self) -> float:
        """The points for each unit of log-odds of the adverse outcome."""
        return -self.pdo / math.log(2)

    def of(self, risk: Any) -> Any:
        """Return the points for log-odds of the adverse outcome."""
        return self.score + self.per_risk * (risk + math.log(self.odds))
