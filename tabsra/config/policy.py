"""The thresholds that checks are judged against, fixed before a run."""

from typing import Annotated

from pydantic import Field

from tabsra.config.base import Section
from tabsra.core.records import Record

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
#: Below these a thing goes unreported, so they are looser the higher they are.
_FLOORS = ("min_drift_psi", "min_drift_gap_share", "min_role_share", "min_conditioning_share")


class Loosened(Record):
    """A limit that the project has made easier to meet."""

    key: str
    value: float
    default: float


class Policy(Section):
    """The limits of the checks. A `max_` or `leak_` limit is looser the higher it is."""

    significance: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """Chance that a sound model fails any check by accident, over all checks together."""
    min_events: Annotated[int, Field(ge=3)] = 20
    """Independent cases of each outcome that a test against outcomes needs."""
    leak_single: Share = 0.98
    """AUC or R² at which one input, or a difference, ratio or product of two, is a leak."""
    leak_combined: Share = 0.995
    """AUC or R² at which a weighted sum of two or three inputs is a suspected leak."""
    leak_score: Share = 0.99
    """AUC or R² on the test rows at which the model itself is suspected of a leak."""
    max_shared_ids: Share = 0.01
    """Share of test rows whose id, or undeclared customer, is also among the training rows."""
    max_copies: Share = 0.01
    """Share of rows that may be copies of others (warns only)."""
    min_auc: Share = 0.6
    """Lowest AUC on the test rows."""
    min_r2: Share = 0.1
    """Lowest R² on the test rows."""
    max_baseline_gap: Share = 0.01
    """AUC or R² by which the model may trail a baseline."""
    max_slope_error: Positive = 0.25
    """Distance of the calibration slope from 1."""
    max_intercept_error: Positive = 0.25
    """Distance of the calibration intercept from 0, in log-odds."""
    max_mean_error: Positive = 0.1
    """For regression: the mean error, in standard deviations of the outcome."""
    max_implausible: Share = 0.01
    """For regression: share of predictions beyond the training outcomes' range (warns only)."""
    max_grade_excess: Positive = 0.25
    """Share by which a grade's adverse outcomes may exceed those predicted, or vice versa."""
    max_excess_cost: Share = 0.05
    """Share by which the cut-off may cost more than approving, or declining, every case."""
    max_approval_shift: Share = 0.05
    """Difference between the approval rates of training and test rows (warns only)."""
    min_approval_ratio: Share = 0.8
    """A protected group's approval rate, as a share of any other group's (warns only)."""
    max_error_gap: Share = 0.1
    """Difference between protected groups in the share of good cases declined (warns only)."""
    max_error_ratio: Positive = 1.5
    """For regression: ratio of two protected groups' mean absolute errors."""
    max_group_bias: Positive = 0.2
    """How far a protected group's risk may be overstated, in the outcome's standard deviations."""
    max_group_excess: Positive = 0.25
    """Share by which a protected group's predicted adverse outcomes may exceed those observed."""
    max_untested_share: Share = 0.05
    """Share of test rows in protected groups too small to judge, above which that warns."""
    max_age_penalty: Annotated[float, Field(ge=0)] = 0.05
    """Log-odds by which an age of 62 or over may score worse than the most favoured younger one."""
    max_proxy_strength: Share = 0.6
    """Cramér's V between an input and a protected column."""
    max_segment_bias: Positive = 0.3
    """Mean error of a segment, in standard deviations of the outcome."""
    max_segment_error_ratio: Positive = 2.0
    """A segment's squared error, as a multiple of that of other cases with like predictions."""
    max_overfit: Share = 0.05
    """AUC or R² by which the training rows may beat the test rows."""
    max_period_drop: Share = 0.1
    """AUC or R² by which one test period may trail the others."""
    max_stress_loss: Share = 0.2
    """Share of the Gini or R² that noise or gaps in the inputs may cost."""
    max_blank_approvals: Share = 0.25
    """Share of declines that leaving two inputs empty may turn into approvals (warns only)."""
    max_shifted_gap: Share = 0.03
    """AUC or R² by which the model may trail the binned baseline in a shifted population."""
    min_faithfulness: Share = 0.7
    """Share of cases in which the top-ranked inputs move the score more than the next ones."""
    min_refit_agreement: Share = 0.7
    """Correlation between the contributions of two independent fits."""
    min_top_four_share: Share = 0.3
    """Mean share of an explanation that its four largest contributions carry."""
    max_wrong_direction: Share = 0.05
    """Share of cases whose score moves against a column's expected direction (warns only)."""
    max_reversed_direction: Share = 0.3
    """The same share, above which it is no mere ripple in the curve, and fails."""
    min_curve_share: Share = 0.85
    """Share of the score's variance that the inputs' curves must explain (warns only)."""
    min_role_share: Share = 0.01
    """Share of all effects below which an input is irrelevant."""
    min_conditioning_share: Share = 0.05
    """Share of all effects that an input must exert through others to be conditioning."""
    max_lipschitz_ratio: Positive = 10.0
    """Median sensitivity of explanations, as a multiple of the plain baseline's (warns only)."""
    max_decision_flips: Share = 0.05
    """Share of decisions that a tiny change in the inputs may reverse."""
    max_top_input_flips: Share = 0.15
    """Share of explanations whose leading input a tiny change may replace."""
    min_drift_psi: Positive = 0.1
    """Population stability index from which a change in an input matters."""
    min_drift_gap_share: Share = 0.01
    """Change in the share of gaps, or of new categories, that matters."""
    max_performance_drop: Share = 0.05
    """AUC or R² by which a monitored batch may trail the version's test rows."""

    def loosened(self) -> list[Loosened]:
        """Return the limits under which fewer faults are found than by default."""
        found = []
        for key, value in self.model_dump(exclude_defaults=True).items():
            default = Policy.model_fields[key].default
            rises_to_loosen = key.startswith(("max_", "leak_")) or key in (*_FLOORS, "min_events")
            if (value > default) == rises_to_loosen:
                found.append(Loosened(key=key, value=value, default=default))
        return found
