"""The modeller's controls hold for every case, in each form that can obey them."""

import numpy as np
import pandas as pd
import pytest

from tabsra import InputError, TabSRALinearClassifier, load_model, save_model
from tests.support import applicants, true_risk, with_outcome

FORMS = ["scorecard", "switches", "attention"]
YEARS = ["< 1 year", "1 year", "2 years", "5 years", "10+ years"]


@pytest.fixture(scope="module")
def table():
    """Risk waves with years in a job, debt counts for renters only, and no income is safe."""
    frame, rng = applicants(6000), np.random.default_rng(5)
    job, hidden = rng.integers(0, 6, len(frame)), rng.random(len(frame)) < 0.1
    risk = true_risk(frame) + np.take([1, 0, 0.8, -0.5, -0.2, 0], job) - 1.5 * hidden
    risk += 0.1 * (frame["debt"] - 40) * np.where(frame["home"] == "Rent", 1, -1)
    frame = with_outcome(frame, risk).assign(job=np.take([*YEARS, "n/a"], job))
    return frame.drop(columns=["case", "bad"]).assign(income=frame["income"].mask(hidden)), frame[
        "bad"
    ]


def fit(table, form="switches", monotone=None, event="adverse", **controls):
    model = TabSRALinearClassifier(
        form=form, monotone=monotone, event=event, controls=controls, random_state=0
    )
    return model.fit(*table)


def totals(model, table, name, values):
    """Score the same cases with each value in turn: (values, cases)."""
    return np.array(
        [model.decision_function(table[0].head(300).assign(**{name: v})) for v in values]
    )


@pytest.mark.parametrize("form", FORMS)
def test_an_order_lets_categories_be_monotone(table, form, tmp_path):
    order = {"job": [*YEARS[:3], "3 YEARS", *(label.upper() for label in YEARS[3:])]}
    save_model(fit(table, form, {"job": "decreasing"}, order=order), tmp_path)
    steps = np.diff(totals(load_model(tmp_path), table, "job", order["job"]), axis=0)
    assert steps.max() < 1e-6 < 0.5 < -steps.sum(axis=0).mean()
    assert np.diff(totals(fit(table, form), table, "job", YEARS), axis=0).max() > 0.3


@pytest.mark.parametrize("form", FORMS)
def test_merged_categories_and_the_values_of_a_bin_score_alike(table, form, tmp_path):
    save_model(fit(table, form, merge={"job": YEARS[:2]}, bins={"debt": [30, 45.5]}), tmp_path)
    model = load_model(tmp_path)
    first, second, third = totals(model, table, "job", [*YEARS[:2], YEARS[3]])
    assert np.array_equal(first, second)
    assert not np.array_equal(first, third)
    by_debt = totals(model, table, "debt", [-5, 29.99, 30, 45.49, 45.5, 1e6])
    assert np.diff(by_debt, axis=0).any(axis=1).tolist() == [False, True, False, True, False]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("event", "sign"), [("adverse", 1), ("favourable", -1)])
def test_a_missing_value_never_helps(table, form, event, sign):
    table = table[0], table[1] if sign == 1 else 1 - table[1]
    bound = fit(table, form, event=event, missing_never_helps=["income", "home"])
    answers = {
        "income": [-1e9, *np.geomspace(1e3, 1e6, 40)],
        "home": ["Own", "Rent", "Other", "new"],
    }
    for name, values in answers.items():
        missing, *others = sign * totals(bound, table, name, [np.nan, *values])
        assert (missing >= np.max(others, axis=0) - 1e-5).all()
    missing, usual = sign * totals(fit(table, form), table, "income", [np.nan, 20_000])
    assert missing.mean() < usual.mean()


def test_edits_change_the_selected_values_in_every_curve_and_nothing_else(table):
    edits = [
        {"input": "debt", "at_least": 55, "like": 55, "reason": "cap"},
        {"input": "debt", "at_least": 20, "below": 33.3, "add": 0.25, "reason": "overlay"},
        {"input": "sex", "values": ["f"], "add": 1, "reason": "an input that was left out"},
        {"input": "income", "values": "missing", "set": 0, "reason": "neutral"},
    ]
    X, plain, edited = table[0], fit(table), fit(table, edits=edits)
    assert [switch.input for switch in edited.switches_] == ["debt"]
    capped = plain.explain(X.assign(debt=X["debt"].clip(upper=55))).contributions
    expected = capped.assign(
        debt=capped["debt"] + 0.25 * X["debt"].between(20, 33.3, "left"),
        sex=1.0 * (X["sex"] == "F"),
        income=capped["income"].mask(X["income"].isna(), 0),
    )
    pd.testing.assert_frame_equal(edited.explain(X).contributions, expected)
    assert edited.intercept_ == pytest.approx(plain.intercept_)


@pytest.mark.parametrize("form", FORMS)
def test_the_strongest_inputs_are_kept(table, form):
    model = fit(table, form, max_inputs=3)
    assert set(table[0]) - set(model.screened_out_) <= {"debt", "income", "home", "job"}
    assert len(model.screened_out_) == table[0].shape[1] - 3


def test_two_inputs_that_offset_each_other_do_not_crowd_out_a_stronger_one():
    frame = applicants(6000)
    frame["price"] = 10 * frame["noise"] + np.random.default_rng(2).normal(size=len(frame))
    frame = with_outcome(frame, true_risk(frame) + 0.4 * (frame["price"] - 10 * frame["noise"]))
    model = fit((frame.drop(columns=["case", "bad"]), frame["bad"]), max_inputs=2)
    assert set(model.scorecard_.terms) == {"debt", "income"}


def test_an_empty_bin_follows_its_neighbour(table):
    last, empty = totals(fit(table, bins={"debt": [30, 50, 500]}), table, "debt", [60, 600])
    assert np.array_equal(last, empty)


def test_switches_are_forbidden_and_required(table):
    def pairs(**controls):
        return [(s.input, s.where.input) for s in fit(table, "auto", **controls).switches_]

    assert pairs() == [("debt", "home")]
    assert not [pair for pair in pairs(forbid_switches={"by": "home"}) if pair[1] == "home"]
    assert pairs(require_switches={"input": "late", "by": "sex"}) == [
        ("late", "sex"),
        ("debt", "home"),
    ]
    rule = {"input": "late", "by": "noise", "at_least": 0.5}
    assert fit(table, require_switches=rule).switches_[0].where.low == 0.5


@pytest.mark.parametrize("form", FORMS)
def test_a_long_run_rate_moves_only_the_intercept(table, form, tmp_path):
    save_model(fit(table, form, event_rate=0.03), tmp_path)
    X, moved = table[0], load_model(tmp_path)
    assert moved.predict_proba(X)[:, 1].mean() == pytest.approx(0.03)
    assert moved.explain(X).contributions.equals(fit(table, form).explain(X).contributions)


EDIT = {"input": "debt", "below": 30, "add": 5, "reason": "why"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"edits": EDIT | {"reason": " "}}, "needs a reason"),
        ({"edits": EDIT | {"set": 1}}, "exactly one of"),
        ({"edits": EDIT, "form": "attention"}, "cannot be obeyed in the attention form"),
        ({"edits": EDIT, "monotone": {"debt": "increasing"}}, "no longer monotone"),
        ({"edits": EDIT | {"input": "home"}}, "select them with `values`"),
        ({"edits": EDIT | {"below": None, "values": 30}}, "Select other numbers"),
        (
            {"edits": EDIT | {"below": None, "values": "missing"}, "missing_never_helps": "debt"},
            "undo",
        ),
        ({"bins": {"debt": [3, 1]}}, "must rise"),
        ({"bins": {"home": [1]}}, "cannot have `bins`"),
        ({"bins": {"Debt": [1]}}, "Did you mean 'debt'"),
        ({"order": {"home": ["Own", "own"]}}, "listed twice"),
        (
            {
                "require_switches": {"input": "debt", "by": "late"},
                "monotone": {"late": "increasing"},
            },
            "monotone",
        ),
        (
            {"require_switches": {"input": "debt", "by": "home", "values": "Boat"}},
            "no training rows",
        ),
        (
            {"require_switches": {"input": "debt", "by": "home"}, "form": "scorecard"},
            "cannot be obeyed",
        ),
        ({"max_input": 3}, "Did you mean 'max_inputs'"),
    ],
)
def test_a_control_that_cannot_hold_is_refused(table, settings, message):
    with pytest.raises(InputError, match=message):
        fit(table, **settings)
