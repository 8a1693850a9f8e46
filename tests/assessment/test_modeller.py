"""The bins, shapes, controls and scenarios of a card, against separate calculations."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tabsra.assessment.audits import run_audit
from tabsra.assessment.binning import bin_outcomes, correlated
from tabsra.assessment.forms import compare_forms
from tabsra.core.errors import InputError
from tabsra.model.adapter import GlassBox
from tests.support import (
    applicants,
    dataset,
    dated,
    loan_months,
    statuses,
    subject,
    true_risk,
    with_outcome,
    with_test_outcomes,
)

SCORECARD = {"form": "scorecard"}


@pytest.mark.parametrize("event", ["adverse", "favourable"])
def test_weights_of_evidence_are_those_of_the_rows(event):
    frame = applicants().assign(w=lambda f: 1 + f["late"])
    data = dataset(frame, weight="w", event=event, controls={"bins": {"debt": [30, 45.5]}})
    rows = data.train
    bins = pd.cut(rows.X["debt"], [-np.inf, 30, 45.5, np.inf], right=False)
    bad = rows.y if event == "adverse" else 1 - rows.y
    shares = pd.crosstab(bins, bad, rows.weight, aggfunc="sum", normalize="columns")
    woe, found = np.log(shares[0] / shares[1]), bin_outcomes("debt", data)
    assert [b.label for b in found.bins] == ["below 30", "30 to <45.5", "45.5 or more"]
    assert [b.rows for b in found.bins] == bins.value_counts(sort=False).tolist()
    assert [b.weight_of_evidence for b in found.bins] == pytest.approx(woe.tolist())
    assert found.information_value == pytest.approx(((shares[0] - shares[1]) * woe).sum())


def test_no_bin_describes_a_few_customers():
    frame = loan_months()
    frame.loc[frame["ref"].isin(frame["ref"].unique()[:3]), "home"] = "Castle"
    found = bin_outcomes("home", dataset(frame, group="ref", drop=["month"]))
    assert [b.label for b in found.bins] == ["Own", "Rent", "Other"]


def test_only_strong_pairs_are_listed():
    frame = applicants().assign(
        left=lambda f: 5 * f["noise"] - f["debt"], rents=lambda f: f["home"] == "Rent"
    )
    data = dataset(frame)
    found = {pair.inputs: pair.value for pair in correlated(list(data.schema), data)}
    assert set(found) == {("debt", "left"), ("home", "rents")}
    assert found["debt", "left"] == pytest.approx(
        data.train.X[["debt", "left"]].corr("spearman").iat[0, 1]
    )


def test_a_turn_and_a_reversed_sign_are_noted():
    frame = applicants(8000)
    assert not run_audit("shapes", subject(frame, model=SCORECARD)).checks
    frame["echo"] = frame["debt"] + np.random.default_rng(3).normal(0, 5, len(frame))
    risk = true_risk(frame) + 0.1 * (frame["debt"] - frame["echo"]) + 0.5 * frame["noise"] ** 2
    found = run_audit(
        "shapes", subject(with_outcome(frame, risk + 0.03 * (frame["debt"] - 40)), model=SCORECARD)
    )
    assert ([name for name, turns in found.turns.items() if turns], found.reversed) == (
        ["noise"],
        ["echo"],
    )


def test_a_controls_cost_is_what_a_model_without_it_gains():
    frame = applicants(8000)
    free, held = (subject(frame, model=SCORECARD, controls=c) for c in ({}, {"max_inputs": 1}))
    assert run_audit("controls", free) is None
    (found,) = run_audit("controls", held).costs
    gain = roc_auc_score(free.rows.y, free.scores) - roc_auc_score(held.rows.y, held.scores)
    assert found.cost.value == pytest.approx(gain, abs=1e-6)
    assert found.decisions_changed == pytest.approx((free.declined != held.declined).mean())
    assert statuses("controls", held) == {"controls.cost": "warn"}
    harmless = subject(frame, model=SCORECARD, monotone={"debt": "increasing"})
    assert statuses("controls", harmless) == {"controls.cost": "pass"}


def test_a_misspelt_category_warns():
    model = subject(
        applicants(), model=SCORECARD, controls={"order": {"home": ["Own", "Rnet", "Other"]}}
    )
    found = run_audit("controls", model)
    check = found.checks[-1]
    assert (check.status, check.message) == ("warn", "No training row has “Rnet” in home.")
    assert found.costs[0].texts[0].endswith("No direction binds “Rent”.")


@pytest.mark.parametrize(("rate", "status"), [(0.02, "warn"), (0.5, "note")])
def test_a_long_run_rate_is_stated_and_hides_no_miscalibration(rate, status):
    model = subject(
        applicants(20_000), model=SCORECARD, protected=["sex"], controls={"event_rate": rate}
    )
    assert statuses("controls", model)["controls.event_rate"] == status
    for audit in ("calibration", "segments", "fairness", "cutoff"):
        assert set(statuses(audit, model).values()) <= {"pass", "note"}
    worse = with_test_outcomes(model, true_risk(model.rows.X) + 0.8)
    assert statuses("calibration", worse)["calibration.intercept"] == "fail"


def test_a_scenario_is_the_model_on_changed_rows():
    frame = applicants().assign(late=lambda f: f["late"].mask(f["noise"] > 1, -9))
    shocks = {"income": "-20%", "late": {"add": 1}, "home": {"set": "rent"}}
    model = subject(
        frame, special={"late": [-9]}, scenarios={"slump": shocks, "idle": {"noise": "+5%"}}
    )
    X, found = model.rows.X, run_audit("scenarios", model)
    changed = X.assign(income=0.8 * X["income"], late=X["late"] + (X["late"] >= 0), home="Rent")
    scores, (now, slump, idle) = model.model.score(changed), found.outlooks
    assert slump.approved == pytest.approx((scores <= model.cutoff.score).mean())
    assert slump.events_among_approved == pytest.approx(scores[~model.declined].sum())
    assert slump.events_if_decided_anew == pytest.approx(scores[scores <= model.cutoff.score].sum())
    assert slump.approved < now.approved == idle.approved
    assert slump.changes == ["income down 20%", "late up 1", "home is rent"]
    assert "does not use noise" in found.checks[0].message


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scenarios": {"a": {"home": "-20%"}}}, "can only `set`"),
        ({"scenarios": {"a": {"home": {"set": "Rnet"}}}}, "Did you mean 'Rent'"),
        ({"scenarios": {"a": {"debt": {"set": "high"}}}}, "no number"),
        (
            {
                "controls": {
                    "edits": {"input": "home", "values": "Own", "like": "Rnet", "reason": "x"}
                }
            },
            "Did you mean",
        ),
        ({"controls": {"bins": {"home": 1}}}, "not a numeric input"),
        ({"scenarios": {"a": {"debt": 0.8}}}, "such as -20%"),
        ({"scenarios": {"a": {"sex": {"set": "F"}}}, "protected": "sex"}, "not an input"),
        ({"controls": {"bins": {"dept": 1}}}, "Did you mean 'debt'"),
        ({"test_period": {"first": "2020-01-01"}}, "needs the `time` column"),
        (
            {"test_period": {"first": "2030-01-01"}, "time": "day"},
            "`test_period` leaves 0 test rows",
        ),
        ({"model": {"form": "switches", "kind": "feature-attention"}}, "needs TabSRALinear"),
    ],
)
def test_what_cannot_be_done_is_refused_before_training(settings, message):
    with pytest.raises(InputError, match=message):
        dataset(dated(applicants(500)), **settings)


def test_the_test_period_is_obeyed_and_divides_no_customer():
    period = {"first": "2021-03-01", "last": "2021-06-30"}
    summary = dataset(dated(applicants()), time="day", test_period=period).summary
    dates = summary.train.last_date, summary.test.first_date, summary.test.last_date
    assert list(map(str, dates)) == ["2021-02-28", "2021-03-01", "2021-06-30"]
    assert list(summary.left_out) == ["a date after the test period"]
    data = dataset(
        loan_months(staggered=True), time="month", group="ref", test_period={"first": "2021-01-01"}
    )
    assert data.train.time.max() < pd.Timestamp("2021-01-01") <= data.test.time.min()
    assert not set(data.train.unit) & set(data.test.unit)


def test_a_switch_that_reverses_an_effect_is_noted():
    frame = applicants(8000)
    risk = true_risk(frame) - 0.2 * (frame["debt"] - 40) * (frame["home"] == "Rent")
    assert run_audit("shapes", subject(with_outcome(frame, risk))).two_ways == ["debt"]


def test_a_band_that_an_edit_penalises_is_not_called_too_high():
    frame = applicants(6000)
    edit = {"input": "noise", "at_least": 0.4, "below": 0.8, "add": 3, "reason": "policy"}
    model = subject(frame, model=SCORECARD, controls={"edits": edit})
    scores = model.scorer.decide(model.rows.X)
    given = scores.loc[scores["reason_input_1"] == "noise", "reason_1"]
    assert len(given) > 50
    assert given.str.startswith("Noise: 0.").all()


def test_the_forms_are_compared_before_any_edit():
    edit = {"input": "debt", "at_least": 45, "set": -3, "reason": "policy"}
    data = dataset(applicants(), controls={"edits": edit})
    models = GlassBox.fit_forms(data.train, data.project)
    found = compare_forms(models, models["scorecard"].trials, data)
    assert abs(found["attention"].gain.value) < 0.01
    assert found["attention"].trial.explained < found["scorecard"].trial.explained + 0.01
    assert roc_auc_score(data.test.y, models["scorecard"].score(data.test.X)) < 0.7


def test_a_count_on_a_threshold_is_not_taken_for_an_unsteady_explanation():
    model = subject(applicants(), model=SCORECARD, controls={"bins": {"late": [1, 2]}})
    assert statuses("robustness", model)["robustness.lipschitz"] == "pass"
