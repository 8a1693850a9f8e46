"""The scorecard and its switches: what they learn, what they leave out, and which is chosen."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from tabsra import InputError, TabSRALinearClassifier, TabSRALinearRegressor
from tabsra.core.scorecard import directions
from tabsra.model import shapes
from tests.support import applicants, gaussians, true_risk, with_outcome


def fit(frame, form="switches", **settings):
    X = frame.drop(columns=["case", "bad"])
    return TabSRALinearClassifier(form=form, random_state=0, **settings).fit(X, frame["bad"])


def turns(model, name):
    return len(directions(model.scorecard_.terms[name].curve.path)) - 1


def synthetic_3(n=8000):
    X = gaussians(n)
    return X, 5 * np.where(X.x5 < 0, X.x1 - X.x2, X.x3 - X.x4)


@pytest.mark.parametrize("seed", range(3))
def test_an_additive_truth_gets_a_scorecard_of_monotone_curves(seed):
    frame = applicants(6000, seed)
    model = fit(frame, "auto")
    assert (model.form_, model.switches_) == ("scorecard", [])
    assert model.explain(frame).contributions[["noise", "sex"]].std().max() < 0.1
    assert [turns(model, name) for name in ("debt", "income", "late")] == [0, 0, 0]
    assert np.corrcoef(model.decision_function(frame), true_risk(frame))[0, 1] > 0.98
    assert model.predict_proba(frame)[:, 1].mean() == pytest.approx(frame["bad"].mean())


def test_clean_data_seldom_gets_a_switch_or_keeps_an_idle_input():
    models = [fit(applicants(3000, seed)) for seed in range(20)]
    assert sum(len(model.switches_) for model in models) <= 1
    assert sum(len({"noise", "sex"} & set(model.screened_out_)) for model in models) >= 36
    assert not {"debt", "income", "home", "late"} & {n for m in models for n in m.screened_out_}


@pytest.mark.parametrize(("wave", "expected"), [(np.square, 1), (lambda x: np.sin(2 * x), 2)])
def test_a_curve_turns_where_the_truth_does(wave, expected):
    frame = applicants(10_000).assign(noise=np.random.default_rng(1).uniform(-2, 2, 10_000))
    model = fit(with_outcome(frame, true_risk(frame) + wave(frame["noise"])))
    assert (turns(model, "noise"), turns(model, "debt")) == (expected, 0)


def test_a_planted_switch_is_found_on_its_categories():
    frame = applicants(10_000)
    risk = true_risk(frame) - 0.2 * (frame["debt"] - 40) * (frame["home"] == "Own")
    model = fit(with_outcome(frame, risk), "auto")
    (switch,) = model.switches_
    categories = model.scorecard_.terms["home"].categories
    inside = {categories[level][0] for level in switch.where.levels}
    assert (model.form_, switch.input) == ("switches", "debt")
    assert inside in ({"Own"}, {"Rent", "Other"})
    assert model.trials_["scorecard"].is_worse


@pytest.mark.usefixtures("short_training")
def test_synthetic_3_gets_four_switches_on_x5_at_0():
    X, y = synthetic_3()
    model = TabSRALinearRegressor(form="auto", random_state=0).fit(X, y)
    found = {(s.input, s.where.input, s.where.low or s.where.high or 0) for s in model.switches_}
    assert found == {(name, "x5", 0) for name in ("x1", "x2", "x3", "x4")}
    assert model.score(X, y) > 0.999
    fewer = TabSRALinearRegressor(form="switches", max_switches=2).fit(X, y)
    assert len(fewer.switches_) == 2


@pytest.mark.usefixtures("short_training")
def test_many_smooth_interactions_keep_attention_and_it_is_the_same_model():
    X = gaussians()
    y = X.x1 * X.x2 + X.x2 * X.x3 + X.x3 * X.x4 + X.x4 * X.x5 + X.x5 * X.x1
    auto, plain = (
        TabSRALinearRegressor(form=f, random_state=0).fit(X, y) for f in ("auto", "attention")
    )
    assert (auto.form_, auto.scorecard_, auto.switches_) == ("attention", None, [])
    assert np.array_equal(auto.predict(X), plain.predict(X))


def test_a_printed_form_is_the_same_whether_chosen_or_asked_for():
    frame = applicants()
    assert fit(frame, "auto").scorecard_ == fit(frame, "scorecard").scorecard_


def test_a_table_of_noise_gets_the_event_rate():
    frame = applicants(2000)[["case", "noise", "sex", "bad"]]
    model = fit(frame)
    assert model.screened_out_ == ["noise", "sex"]
    assert expit(model.decision_function(frame)) == pytest.approx(frame["bad"].mean())


def test_a_scorecard_names_no_value_of_one_customer():
    frame = applicants(3000).assign(home=lambda f: f["home"].mask(f.index < 15, "Castle"))
    frame.loc[:14, ["income", "bad"]] = 987_654.32, 1
    groups = np.maximum(frame.index, 14)
    X = frame.drop(columns=["case", "bad"])
    model = TabSRALinearClassifier(form="scorecard").fit(X, frame["bad"], groups=groups)
    assert not {"Castle", "987654"} & set(
        model.scorecard_.model_dump_json().replace(".", '"').split('"')
    )
    assert model.scorecard_.terms["income"].curve.segments[-1].low < 200_000


@pytest.mark.parametrize(
    "settings",
    [{"form": "card"}, {"form": "switches", "encoding": "standard"}, {"max_switches": -1}],
)
def test_a_form_that_cannot_be_had_is_refused(settings):
    with pytest.raises(InputError, match=r"`form|`max_switches"):
        TabSRALinearRegressor(**settings).fit(*synthetic_3(50))


@given(st.lists(st.integers(-6, 6), min_size=2, max_size=12))
def test_given_certain_values_the_runs_follow_every_turn_and_no_more(values):
    values = np.array(values, dtype=float)
    precision = np.full(len(values), 100.0)
    runs = shapes.find_runs(values, precision, None)
    assert len(runs) <= max(1, len(directions(values.tolist())))
    lost = shapes.misfit(values, shapes.project(values, precision, runs), precision)
    turn = max(shapes.TURN_COST, shapes.MIN_TURN_SHARE * shapes.strength(values, precision))
    assert lost <= turn * (max(1, len(directions(values.tolist()))) - len(runs)) + 1e-6


@pytest.mark.parametrize("form", ["switches", "attention"])
def test_the_curves_and_a_waterfall_are_drawn(loans, form):
    X, y = loans
    X = X.rename(columns={"home": "home $x^$"})  # which Matplotlib must not take for a formula
    model = TabSRALinearClassifier(form=form, special={"months": [-9]}, random_state=0).fit(X, y)
    curves, waterfall = model.plot_curves(), model.plot_waterfall(X.iloc[3])
    for figure in (curves, waterfall):
        figure.canvas.draw()
    panels = {axes.get_title(): axes for axes in curves.axes}
    assert set(panels) == set(X) - set(model.screened_out_)
    x, drawn = panels["income"].lines[0].get_data()
    own = model.explain(pd.concat([X.head(200).assign(income=v) for v in x[1:-1]])).contributions
    assert own["income"].to_numpy().reshape(-1, 200).mean(axis=1) == pytest.approx(
        drawn[1:-1], abs=0.3
    )
    bars = sum(bar.get_width() for bar in waterfall.axes[0].patches)
    assert model.intercept_ + bars == pytest.approx(model.decision_function(X.iloc[[3]])[0])
    with pytest.raises(InputError, match="one row"):
        model.plot_waterfall(X)


def test_only_one_of_two_copies_stays():
    frame = applicants(6000).assign(
        cents=lambda f: 100 * f["income"], owed=lambda f: f["debt"] ** 2
    )
    used = set(fit(frame).scorecard_.terms)
    assert len(used & {"income", "cents"}) == len(used & {"debt", "owed"}) == 1


def test_a_weak_effect_against_the_inputs_own_trend_leaves_the_model():
    frame = applicants(6000)
    frame["echo"] = frame["debt"] + np.random.default_rng(3).normal(0, 5, len(frame))
    for strength, is_kept in ((0.02, False), (0.1, True)):
        risk = true_risk(frame) + strength * (frame["debt"] - frame["echo"])
        assert ("echo" in fit(with_outcome(frame, risk)).scorecard_.terms) is is_kept


@pytest.mark.parametrize("seed", range(1, 4))
def test_a_flag_stays_in_a_printed_model_of_data_without_noise(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(4000, 3)), columns=list("abc"))
    X["flag"] = rng.integers(0, 2, len(X))
    y = expit(-1.5 + X["a"] + X["b"] ** 2 / 2 + 0.3 * X["a"] * X["c"] + 0.5 * X["flag"])
    model = TabSRALinearRegressor(objective="fraction", form="switches").fit(X, y)
    assert np.ptp(model.explain(X).contributions["flag"]) == pytest.approx(0.5, abs=0.05)
