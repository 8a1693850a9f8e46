"""The audits of the score: each on clean data, and on a planted fault."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import stats

from tabsra.assessment.audits import AUDITS, run_audit
from tabsra.assessment.audits.calibration import Grade, grade_checks
from tabsra.config import Policy
from tabsra.core.checks import holm_adjusted
from tabsra.core.statistics import Rate
from tabsra.model.adapter import GlassBox
from tests.support import (
    ATTENTION,
    applicants,
    dated,
    gaussians,
    statuses,
    subject,
    true_risk,
    with_outcome,
    with_test_outcomes,
)


@pytest.fixture(scope="module")
def clean():
    expected = {"debt": {"expect": "increasing"}}
    return subject(dated(applicants(20_000)), time="day", protected=["sex"], columns=expected)


@pytest.fixture(scope="module")
def clean_network():
    return subject(dated(applicants(20_000)), time="day", protected=["sex"], model=ATTENTION)


@pytest.mark.parametrize("name", AUDITS)
@pytest.mark.parametrize("model", ["clean", "clean_network"])
def test_clean_data_passes(request, model, name):
    found = statuses(name, request.getfixturevalue(model))
    assert found.pop("calibration.grades", "pass") in ("pass", "note")
    assert found.pop("calibration.overstated_grades", "pass") in ("pass", "note")
    assert set(found.values()) - {"note" if name == "reasons" else "pass"} <= {"pass"}


def test_regression_gets_each_audit_that_has_a_meaning():
    frame = (
        dated(gaussians()).assign(sex=lambda f: np.where(f["x5"] > 0, "F", "M")).drop(columns="x5")
    )
    frame["y"] = frame["x1"] - frame["x2"] + np.random.default_rng(1).normal(size=len(frame))
    model = subject(frame, time="day", protected=["sex"])
    results = {name: run_audit(name, model) for name in AUDITS}
    meaningless = {name for name, result in results.items() if result is None}
    of_decisions = {"cutoff", "reasons", "alternatives"}
    assert meaningless == {*of_decisions, "additivity", "controls", "scenarios", "experience"}
    results = {name: results[name] for name in results.keys() - meaningless}
    assert {
        c.status for result in results.values() for c in holm_adjusted(result.checks, 0.05)
    } == {"pass"}
    shifted = replace(model, rows=replace(model.rows, y=model.rows.y + 1))
    assert statuses("calibration", shifted)["calibration.intercept"] == "fail"


def test_more_defaults_than_predicted_fail_the_level_and_the_grades(clean):
    found = statuses("calibration", with_test_outcomes(clean, true_risk(clean.rows.X) + 0.8))
    assert found["calibration.intercept"] == found["calibration.grades"] == "fail"
    assert found["calibration.slope"] == "pass"


def test_overconfident_scores_fail_the_slope(clean):
    halved = with_test_outcomes(clean, true_risk(clean.rows.X) / 2 - 0.6)
    assert statuses("calibration", halved)["calibration.slope"] == "fail"


def test_calibration_agrees_with_statsmodels_and_scipy(clean):
    import statsmodels.api as sm

    y, x = clean.rows.y, clean.totals
    line = sm.GLM(y, sm.add_constant(x), sm.families.Binomial()).fit(cov_type="HC0")
    level = sm.GLM(y, np.ones(len(y)), sm.families.Binomial(), offset=x).fit(cov_type="HC0")
    for own, theirs in zip(clean.objective.calibration(clean.rows, x), (line, level), strict=True):
        assert [own.low, own.high] == pytest.approx(theirs.conf_int()[-1], abs=1e-4)
    grade = run_audit("calibration", clean).grades[3]
    defaults = grade.observed.value * grade.n
    assert grade.p_value == pytest.approx(
        stats.beta.cdf(grade.predicted, defaults + 0.5, grade.n - defaults + 0.5)
    )


def test_a_cutoff_that_declines_the_wrong_cases_fails(clean):
    reversed_truth = with_test_outcomes(clean, -true_risk(clean.rows.X) - 3)
    assert statuses("cutoff", reversed_truth)["cutoff.cost"] == "fail"


def test_a_weak_segment_is_found_and_confirmed(clean):
    X = clean.rows.X
    inside = (X["home"] == "Own") & (X["noise"] > 0.5)
    faulty = with_test_outcomes(clean, true_risk(X) + 2 * inside)
    worst = run_audit("segments", faulty).segments[0]
    assert statuses("segments", faulty) == {"segments.weakest": "fail"}
    assert "noise" in worst.rule or "home" in worst.rule
    assert worst.observed.low > worst.predicted


def test_a_pattern_that_holds_in_training_rows_only_is_overfit(clean):
    faded = with_test_outcomes(clean, true_risk(clean.rows.X) / 3 - 1)
    assert statuses("overfit", faded) == {"overfit.gap": "fail"}


def test_a_period_in_which_the_model_breaks_down_fails(clean):
    last = clean.rows.time > clean.rows.time.quantile(0.75)
    broken = with_test_outcomes(clean, true_risk(clean.rows.X).mask(last, -1.3))
    assert statuses("stability", broken) == {"stability.periods": "fail"}


def test_a_lasting_decay_is_instability_and_not_overfit(clean):
    later = clean.rows.time > clean.rows.time.quantile(0.3)
    truth = true_risk(clean.rows.X)
    aged = with_test_outcomes(clean, truth.mask(later, truth / 4 - 1))
    assert statuses("stability", aged) == {"stability.periods": "fail"}
    assert statuses("overfit", aged) == {"overfit.gap": "pass"}


def test_cases_about_which_nothing_is_known_are_a_finding():
    frame = applicants().drop(columns="sex")
    frame.loc[::20, ["debt", "income", "home", "late", "noise"]] = [-9, None, None, -9, None]
    model = subject(frame, id="case", special={"debt": [-9], "late": [-9]})
    assert statuses("cutoff", model)["cutoff.blank_cases"] == "warn"


def test_a_negative_count_is_an_implausible_prediction():
    frame = gaussians()
    frame["y"] = np.random.default_rng(1).poisson(np.exp(frame.sum(axis=1) / 3))
    model = subject(frame, objective="squared")
    too_low = replace(model)
    vars(too_low)["totals"] = model.totals - 0.5
    assert statuses("calibration", too_low)["calibration.range"] == "warn"


def test_a_model_that_hangs_on_small_differences_fails_the_stress():
    frame = gaussians()
    frame["x2"] = frame["x1"] + 0.1 * frame["x2"]
    frame["y"] = 10 * (frame["x2"] - frame["x1"]) + 0.2 * frame.pop("x5")
    noise, gaps, _ = run_audit("stress", subject(frame, model={"encoding": "standard"})).checks
    assert noise.status == gaps.status == "fail"
    assert ["for x1" in noise.message, "for x2" in noise.message] == [True, True]


def test_a_model_that_is_poor_at_one_end_fails_in_a_shifted_population(clean):
    class PoorForHighDebt(GlassBox):
        def total(self, X):
            return super().total(X) - 3 * (X["debt"] > 50).to_numpy()

    poor = replace(clean, model=PoorForHighDebt.of(clean.model.estimator, clean.project))
    assert statuses("stress", poor)["stress.shift"] == "fail"


def test_too_little_data_is_never_a_pass():
    small = subject(applicants(160))
    for name in ("calibration", "segments", "stability", "fairness", "overfit"):
        assert {check.status for check in run_audit(name, small).checks} == {"not_assessable"}


def test_a_few_customers_cannot_confirm_a_segment(clean):
    alone = replace(clean, rows=replace(clean.rows, unit=clean.rows.unit * 0))
    assert statuses("segments", alone) == {"segments.weakest": "not_assessable"}


def test_undeclared_dates_warn_and_a_table_without_any_gets_a_note():
    assert statuses("stability", subject(applicants(400))) == {"stability.periods": "note"}
    undeclared = subject(dated(applicants(400)))
    assert statuses("stability", undeclared) == {"stability.periods": "not_assessable"}


def grade_statuses(*grades):
    """Each grade is its number of cases, its predicted rate and its adverse outcomes."""
    rows = [
        Grade(
            grade=i,
            low=0,
            high=1,
            n=n,
            predicted=predicted,
            observed=Rate(bad / n, n).estimate(),
            p_value=Rate(bad / n, n).p_above(predicted),
        )
        for i, (n, predicted, bad) in enumerate([*grades, *[(1000, 0.1, 100)] * 6], 1)
    ]
    checks = holm_adjusted(grade_checks(rows, Policy()), 0.05)
    return ["note" if check.note else check.status for check in checks]


@pytest.mark.parametrize(
    ("grade", "expected"),
    [
        ((1000, 0.02, 21), ["pass", "pass"]),
        ((1000, 0.02, 58), ["fail", "pass"]),
        ((140, 0.01, 4), ["warn", "pass"]),
        ((35, 0.01, 1), ["note", "pass"]),
        ((1000, 0.06, 20), ["pass", "warn"]),
        ((1000, 0.06, 44), ["pass", "note"]),
    ],
    ids=[
        "sound",
        "2.9 times",
        "2.9 times on four",
        "2.9 times on one",
        "overstated",
        "a little overstated",
    ],
)
def test_a_grade_past_its_limit_is_never_a_pass(grade, expected):
    assert grade_statuses(grade) == expected


def test_the_gains_table_agrees_with_the_rows(clean):
    gains = run_audit("distribution", clean).gains
    scores, y = clean.scores.round(6), clean.rows.y
    assert (len(gains), sum(band.n for band in gains)) == (10, len(y))
    for band in gains:
        inside = (scores >= band.low) & (scores <= band.high)
        assert (band.n, band.observed) == (inside.sum(), pytest.approx(y[inside].mean()))
        assert band.captured == pytest.approx(y[scores >= band.low].sum() / y.sum())
        assert band.lift == pytest.approx(y[inside].mean() / y.mean())


def test_equal_scores_share_a_band():
    gains = run_audit("distribution", subject(applicants()[["home", "bad"]])).gains
    assert 2 <= len(gains) <= 3
    assert all(one.low > other.high for one, other in pairwise(gains))


def test_test_cases_that_score_differently_warn(clean):
    X = clean.rows.X
    riskier = replace(clean, rows=replace(clean.rows, X=X.assign(debt=X["debt"] + 8)))
    assert statuses("distribution", riskier) == {"distribution.psi": "warn"}


@pytest.fixture(scope="module")
def often_blank():
    """Those who state no income hardly ever default."""
    frame = applicants(6000)
    blank = frame.index % 8 == 0
    frame = with_outcome(frame, true_risk(frame) - 2.5 * blank)
    return frame.assign(income=frame["income"].mask(blank))


def test_approvals_won_by_leaving_fields_empty_warn_and_are_counted(often_blank):
    model = subject(often_blank)
    check = run_audit("stress", model).checks[-1]
    declined = model.rows.X[model.declined]
    approved = ~model.cutoff.declines(model.model.risk(declined.assign(income=np.nan)))
    assert (check.id, check.status) == ("stress.blanks", "warn")
    assert f"With income empty, {approved.sum()} of {len(declined)} declined" in check.message


def test_a_required_field_left_empty_wins_no_approval(often_blank):
    model = subject(often_blank, columns={"income": {"required": True}})
    assert statuses("stress", model)["stress.blanks"] == "pass"
