"""The evidence of a monitored batch."""

from typing import Literal

from tabsra.assessment.incumbent import SideBySide
from tabsra.config.policy import Loosened
from tabsra.core.formatting import count
from tabsra.data.drift import ColumnDrift
from tabsra.data.validation import Validation
from tabsra.monitoring.drift import InputShift
from tabsra.monitoring.outcomes import Approvals, BackTest, Forecast
from tabsra.registry.events import Trend
from tabsra.report.evidence import Evidence


class Batch(Evidence):
    """A batch's data, drift, estimated performance and, where known, outcomes."""

    kind: Literal["batch"] = "batch"
    status: str
    assessment: int
    loosened: list[Loosened]
    validation: Validation
    #: Those that move the score most come first.
    features: dict[str, InputShift]
    score: ColumnDrift | None
    training_mean_score: float
    forecast: Forecast | None
    approvals: Approvals | None
    back_test: BackTest | None
    incumbent: SideBySide | None
    #: Whether the probabilities are those of a curve that tabsra fitted to points or grades.
    ranks_only: bool
    #: The most outcomes that are tested.
    audit_rows: int
    #: Earlier batches, and last this one.
    trend: list[Trend]

    def headline(self) -> str:
        """Sum the batch up in a line."""
        now = self.trend[-1]
        if not now.rows:
            return "No data"
        measured = any(shift.drift for shift in self.features.values())
        drift = f"{count(now.drifted, 'input')} drifted" if measured else "drift not measured"
        return f"{count(now.rows, 'row')}, {drift}"
