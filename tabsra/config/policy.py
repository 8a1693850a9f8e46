"""The thresholds that checks are judged against, fixed before a run."""

from typing import Annotated

from pydantic import Field

from tabsra.config.base import Section
from tabsra.core.checks import Check, note
from tabsra.core.formatting import listing
from tabsra.core.records import MIN_REPORTED, Record

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Cases = Annotated[int, Field(ge=MIN_REPORTED)]
#: These keys, without any `min_`, hide findings as they fall. The others hide them as they rise.
_REQUIRED = {"auc", "r2", "d2", "d2_for_full_limits", "approval_ratio", "curve_share"}
_REQUIRED |= {"faithfulness", "refit_agreement", "top_four_share"}
_REQUIRED |= {"unsearched_ratio", "max_alternative_loss"}


class Loosened(Record):
    """A limit that the project has made easier to meet."""

    key: str
    value: float
    default: float


class Policy(Section):
    """Every limit, least sample size and size of a stress that a check is judged by."""

    significance: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """Chance that a sound model fails any check by accident, over all checks together."""
    min_events: Annotated[int, Field(ge=3)] = 20
    """Independent cases of each outcome that a test against outcomes needs."""
    min_group_cases: Cases = 30
    """Independent cases that a protected group or a segment needs to be judged."""
    min_period_rows: Cases = 100
    """Rows that a period needs to be judged; the search for segments needs four times as many."""
    min_batch_rows: Cases = 50
    """Rows that a test of drift, of a batch's accuracy or against an older version needs."""
    leak_single: Share = 0.98
    """AUC or R² at which one input, or a difference, ratio or product of two, is a leak."""
    leak_combined: Share = 0.995
    """AUC or R² at which a weighted sum of two or three inputs is a suspected leak."""
    leak_score: Share = 0.99
    """AUC, R² or D² on the test rows at which the model itself is suspected of a leak."""
    leak_purity: Share = 0.995
    """Share of rows with one outcome at which an input's value is taken to prove that outcome."""
    min_leak_events: Annotated[int, Field(ge=0)] = 5
    """Cases of the rarer outcome below which a near-perfect score only warns."""
    max_shared_ids: Share = 0.01
    """Share of test rows whose id, or undeclared customer, is also among the training rows."""
    max_copies: Share = 0.01
    """Share of rows that may be copies of others (warns only)."""
    min_auc: Share = 0.6
    """Lowest AUC on the test rows."""
    min_r2: Share = 0.1
    """Lowest R² on the test rows."""
    min_d2: Share = 0.01
    """Lowest D², the share of the deviance that is explained, on the test rows."""
    min_d2_for_full_limits: Annotated[float, Field(gt=0, le=1)] = 0.25
    """D² below which each limit on a difference in D² shrinks in proportion to the model's."""
    max_baseline_gap: Share = 0.01
    """AUC, R² or D² by which the model may trail a baseline, or the incumbent."""
    max_incumbent_link: Share = 0.97
    """Correlation ratio between an input and the incumbent's scores (warns only)."""
    max_slope_error: Positive = 0.25
    """Distance of the calibration slope from 1."""
    max_intercept_error: Positive = 0.25
    """Distance of the calibration intercept from 0, in log-odds."""
    max_mean_error: Positive = 0.1
    """For squared error: the mean error, in standard deviations of the outcome."""
    max_balance_error: Positive = 0.05
    """For counts and costs: distance from 1 of the actual total over the expected one."""
    calibration_margin: Share = 0.3333
    """Share of those four limits that the tests allow for, as no fitted model is ideal."""
    max_implausible: Share = 0.01
    """For regression: share of predictions beyond the training outcomes' range (warns only)."""
    max_grade_excess: Positive = 0.25
    """Share by which a grade's adverse outcomes may exceed those predicted, or vice versa."""
    gross_grade_multiple: Positive = 4.0
    """Multiple of that limit from which a grade is tested alone, not as one of several."""
    max_excess_cost: Share = 0.05
    """Share by which the cut-off may cost more than approving, or declining, every case."""
    max_approval_shift: Share = 0.05
    """Difference between the approval rates of training and test rows (warns only)."""
    min_approval_ratio: Share = 0.8
    """A protected group's approval rate, as a share of any other group's (warns only)."""
    min_unsearched_ratio: Share = 0.9
    """The same share, below which less discriminatory alternatives are searched for."""
    min_alternative_gain: Annotated[float, Field(gt=0, le=1)] = 0.1
    """Rise in that share which makes an alternative clearly better."""
    max_alternative_loss: Share = 0.01
    """AUC by less than which it must be shown to trail."""
    max_error_gap: Share = 0.1
    """Difference between protected groups in the share of good cases declined (warns only)."""
    max_error_ratio: Positive = 1.5
    """For regression: ratio of the sizes of two protected groups' errors."""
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
    """For events and squared error: a segment's mean error, in standard deviations."""
    max_segment_excess: Positive = 0.25
    """Share by which actual may exceed expected, or the reverse, in a segment, decile or bin."""
    max_segment_error_ratio: Positive = 2.0
    """A segment's squared error or deviance, as a multiple of that of like cases."""
    max_overfit: Share = 0.05
    """AUC, R² or D² by which the training rows may beat the test rows."""
    max_period_drop: Share = 0.1
    """AUC, R² or D² by which one test period may trail the others."""
    stress_noise: Positive = 0.1
    """Noise that the stress test adds, as a share of each input's spread."""
    stress_missing_share: Share = 0.05
    """Share of all values that the stress test leaves empty."""
    stress_shift_weight: Positive = 5.0
    """How many times as common the stress test makes one kind of case."""
    stress_neighbour_noise: Positive = 0.01
    """The tiny change of the robustness audit, as a share of each input's spread."""
    min_stressed_metric: Share = 0.05
    """Gini, R² or D² that a model needs for a loss under stress to be judged."""
    max_stress_loss: Share = 0.2
    """Share of the Gini, R² or D² that noise or missing values in the inputs may cost."""
    max_blank_approvals: Share = 0.25
    """Share of declines that leaving two inputs empty may turn into approvals (warns only)."""
    max_shifted_gap: Share = 0.03
    """AUC, R² or D² by which the model may trail the binned baseline in a shifted population."""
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
    min_direction_move: Positive = 0.1
    """Move of a case's total, in standard deviations of the totals, that counts for those two."""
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
    """Change in the share of missing values, or of new categories, that matters."""
    max_performance_drop: Share = 0.05
    """AUC, R² or D² by which a monitored batch may trail the version's test rows."""
    max_unreadable_share: Share = 0.1
    """Share of a column's cells that may be unreadable before the data is refused."""
    max_lost_share: Share = 0.5
    """Share of an input's expected values that a batch may lack, or have as unknown categories."""
    max_out_of_scale_share: Share = 0.25
    """Share of an input's values in a batch that may be out of scale."""
    max_fault_rise: Share = 0.05
    """Rise in the share of missing or out-of-scale values above which a batch warns."""
    max_range_multiple: Positive = 3.0
    """Multiple of the usual training sizes beyond which a value is out of scale."""
    max_median_multiple: Positive = 30.0
    """Multiple of their median beyond which a value outside those sizes is out of scale too."""
    min_swap_divergence: Positive = 0.25
    """Kullback-Leibler divergence from training at which a column may have been swapped."""
    min_swap_ratio: Positive = 4.0
    """How many times nearer it must then be to another column's training values."""

    def loosened(self) -> list[Loosened]:
        """Return the limits under which fewer faults are found than by default."""
        found = []
        for key, value in self.model_dump(exclude_defaults=True).items():
            default = Policy.model_fields[key].default
            is_required = key.removeprefix("min_") in _REQUIRED or key.startswith("stress_")
            if (value < default) == (is_required or key == "significance"):
                found.append(Loosened(key=key, value=value, default=default))
        return found

    def notes(self) -> list[Check]:
        """Return the note that names the loosened limits, if there are any."""
        limits = [f"`{x.key}` from {x.default:g} to {x.value:g}" for x in self.loosened()]
        message = f"The project changed {listing(limits, len(limits))}." if limits else ""
        return [note("policy.loosened", "Loosened limits", len(limits), message)] * bool(limits)
