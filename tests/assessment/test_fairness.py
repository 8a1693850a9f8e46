from dataclasses import replace

import numpy as np
import pytest
from fairlearn.metrics import MetricFrame, demographic_parity_ratio, false_negative_rate
from scipy.stats.contingency import association, crosstab

from tabsra.assessment.audits import run_audit
from tabsra.core.statistics import cramers_v
from tests.support import (
    applicants,
    gaussians,
    statuses,
    subject,
    true_risk,
    with_outcome,
    with_test_outcomes,
)


@pytest.fixture(scope="module")
def biased():
    """Outcomes are worse for one sex, and `hobby` gives the sex away."""
    frame = applicants(12_000)
    is_woman = frame["sex"] == "F"
    frame["hobby"] = np.where(is_woman ^ (np.arange(12_000) % 20 == 0), "chess", "go")
    return subject(with_outcome(frame, true_risk(frame) + 1.6 * is_woman), protected=["sex"])


def test_a_proxy_fails_and_gaps_that_follow_the_true_risk_only_warn(biased):
    found = statuses("fairness", biased)
    keys = ("approval", "errors", "calibration", "proxies")
    assert [found[f"fairness.{key}"] for key in keys] == ["warn", "warn", "pass", "fail"]
    assert "rule of thumb" in run_audit("fairness", biased).checks[0].message
    assert run_audit("fairness", biased).proxies[0].input == "hobby"


def test_risk_that_is_overstated_for_one_group_fails(biased):
    fair_world = with_test_outcomes(biased, true_risk(biased.rows.X))
    assert statuses("fairness", fair_world)["fairness.calibration"] == "fail"


def test_rates_agree_with_fairlearn_s_own_measures(biased):
    result, sex = run_audit("fairness", biased), biased.rows.protected["sex"]
    good, approved = biased.rows.y == 0, ~biased.declined
    assert result.checks[0].value == pytest.approx(
        demographic_parity_ratio(good, approved, sensitive_features=sex)
    )
    theirs = MetricFrame(
        metrics=false_negative_rate, y_true=good, y_pred=approved, sensitive_features=sex
    )
    own = {group.name: group.good_declined.value for group in result.groups["sex"]}
    assert own == pytest.approx(theirs.by_group.to_dict())


def test_cramers_v_agrees_with_scipy_in_large_samples(biased):
    a, b = (
        biased.data.train.protected["sex"].to_numpy(str),
        biased.data.train.X["hobby"].to_numpy(str),
    )
    assert cramers_v(a, b)[0] == pytest.approx(association(crosstab(a, b).count), abs=0.001)


def test_ages_come_in_bands_gaps_are_unknown_and_tiny_groups_are_not_judged():
    frame = applicants(5000).assign(age=lambda f: (18 + f.index % 60).where(f.index % 11 > 0))
    frame.loc[:10, "sex"] = "X"
    model = subject(frame, protected=["sex", "age"])
    result = run_audit("fairness", model)
    assert [g.name for g in result.groups["age"]] == [
        "under 25",
        "25 to 39",
        "40 to 61",
        "62 or over",
        "unknown",
    ]
    assert {sum(g.n for g in groups) for groups in result.groups.values()} == {len(model.rows)}
    tiny = result.groups["sex"][-1]
    assert (tiny.name, tiny.approved, tiny.observed) == ("(all other groups)", None, None)
    assert statuses("fairness", model)["fairness.small_groups"] == "note"


def test_coded_groups_take_their_names_from_the_project_file():
    frame = applicants(1000).assign(sex=lambda f: 1 + (f["sex"] == "F"))
    model = subject(frame, protected=["sex"], columns={"sex": {"codes": {1: "men", 2: "women"}}})
    assert [group.name for group in run_audit("fairness", model).groups["sex"]] == ["men", "women"]


def test_a_regression_that_errs_more_for_one_group_fails():
    frame = gaussians()
    sex = np.where(frame.pop("x5") > 0, "F", "M")
    frame["y"] = frame["x1"] + frame.pop("x4") * np.where(sex == "F", 1.5, 0.5)
    model = subject(frame.assign(sex=sex), protected=["sex"])
    assert statuses("fairness", model)["fairness.errors"] == "fail"


def test_a_tiny_best_group_hides_no_gap_between_large_ones(biased):
    sex = biased.rows.protected["sex"].astype(object)
    men = np.flatnonzero(sex == "M")
    approved = ~biased.declined[men]
    lucky = round(30 * approved.mean()) + 1  # of thirty: just above the rate of all men
    sex.iloc[[*men[approved][:lucky], *men[~approved][: 30 - lucky]]] = "X"
    train = replace(
        biased.data.train,
        protected=sex.to_frame().sample(len(biased.data.train), replace=True, random_state=0),
    )
    rows = replace(biased.rows, protected=sex.to_frame())
    check = run_audit(
        "fairness", replace(biased, rows=rows, data=replace(biased.data, train=train))
    ).checks[0]
    assert "in “F” are approved" in check.message
    assert "in “M”" in check.message


def test_a_doubled_risk_of_a_rare_outcome_fails():
    frame = applicants(40_000)
    frame["hobby"] = np.where(frame["sex"] == "F", "chess", "go")
    truth = true_risk(frame) - 2.3
    model = subject(with_outcome(frame, truth + 0.8 * (frame["sex"] == "F")), protected=["sex"])
    assert statuses("fairness", model)["fairness.calibration"] == "pass"
    fair_world = with_test_outcomes(model, true_risk(model.rows.X) - 2.3)
    assert statuses("fairness", fair_world)["fairness.calibration"] == "fail"


def test_groups_too_small_to_judge_warn_once_they_hold_many_cases():
    frame = applicants(1500).assign(origin=lambda f: "land " + (f.index % 11).astype(str))
    found = statuses("fairness", subject(frame, protected=["origin"]))
    assert found["fairness.small_groups"] == "not_assessable"


def test_a_stated_reason_for_no_protected_column_is_a_note():
    model = subject(applicants(600), no_protected_reason="All borrowers are companies.")
    (check,) = run_audit("fairness", model).checks
    assert (check.note, "All borrowers are companies." in check.message) == (True, True)


@pytest.mark.parametrize(
    ("slope", "settings", "expected"),
    [
        (0.03, {}, "fail"),
        (0.03, {"jurisdictions": "US", "protected": ["age"], "allow_protected": ["age"]}, "fail"),
        (0.03, {"jurisdictions": ["eu", "uk"]}, "note"),
        (-0.03, {}, "pass"),
        (0.03, {"monotone": {"age": "decreasing"}}, "pass"),
    ],
)
def test_an_age_of_62_or_over_must_not_count_against_a_case(slope, settings, expected):
    frame = applicants().assign(age=lambda f: 20 + f.index % 60)
    model = subject(with_outcome(frame, true_risk(frame) + slope * (frame["age"] - 50)), **settings)
    assert statuses("fairness", model)["fairness.age"] == expected


def test_a_gain_for_some_elderly_cases_hides_no_loss_for_others():
    frame = applicants(20_000).assign(age=lambda f: 20 + f.index % 60)
    effect = (frame["age"] >= 62) * np.where(frame["home"] == "Rent", 2, -2)
    model = subject(with_outcome(frame, true_risk(frame) + effect))
    assert statuses("fairness", model)["fairness.age"] == "fail"


def test_a_year_of_birth_is_not_passed_in_silence():
    model = subject(applicants(600).assign(birth_year=lambda f: 1940 + f.index % 60))
    assert statuses("fairness", model)["fairness.age"] == "not_assessable"


def test_two_codes_with_one_text_stay_two_groups():
    frame = applicants(2000).assign(sex=lambda f: (f["sex"] == "F").astype(int))
    codes = {"sex": {"codes": {0: "customer", 1: "customer"}}}
    groups = run_audit("fairness", subject(frame, protected=["sex"], columns=codes)).groups["sex"]
    assert len({group.name for group in groups}) == 2
