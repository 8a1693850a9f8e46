"""Counts, costs and fractions: each form finds the planted rate, and never leaves its range."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

from tabsra import FeatureAttentionRegressor, TabSRALinearRegressor, load_model, save_model
from tabsra.core.errors import InputError
from tests.support import draw, insured, policies, true_total

INPUTS = ["power", "licence", "area", "noise"]
FORMS = {
    "attention": (TabSRALinearRegressor, {}),
    "switches": (TabSRALinearRegressor, {"form": "switches"}),
    "scorecard": (TabSRALinearRegressor, {"form": "scorecard"}),
    "standard": (TabSRALinearRegressor, {"encoding": "standard"}),
    "softmax": (FeatureAttentionRegressor, {}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("objective", ["poisson", "gamma", "tweedie", "fraction"])
def test_it_adds_up_on_the_link_and_is_in_balance(objective, form, tmp_path):
    (frame, settings), (kind, own) = insured(objective, 12_000), FORMS[form]
    X, years = frame[INPUTS], frame["years"] if "exposure" in settings else None
    model = kind(objective=objective, random_state=0, **own).fit(X, frame["y"], exposure=years)
    rate, found = model.predict(X), model.explain(X)
    total = np.log(rate / (1 - rate) if objective == "fraction" else rate)
    assert total == pytest.approx((found.intercept + found.contributions.sum(axis=1)).to_numpy())
    assert np.corrcoef(total, true_total(frame))[0, 1] > 0.85
    assert np.sum(rate * (1 if years is None else years)) == pytest.approx(frame["y"].sum(), 2e-3)
    wild = model.predict(X.head(3).assign(power=[-1e300, 1e300, np.nan]))
    assert ((wild >= 0) & (wild <= (1 if objective == "fraction" else 1e300))).all()
    save_model(model, tmp_path)
    assert np.array_equal(load_model(tmp_path).predict(X), rate)


def test_the_prediction_is_the_rate_for_one_unit_of_exposure():
    frame = insured("poisson")[0]
    model = TabSRALinearRegressor(objective="poisson", random_state=0)
    yearly, monthly = (
        model.fit(frame[INPUTS], frame["y"], exposure=frame["years"] * k).predict(frame[INPUTS])
        for k in (1, 12)
    )
    assert r2_score(np.exp(true_total(frame)), yearly) > 0.9
    assert monthly * 12 == pytest.approx(yearly, rel=0.05)


@pytest.mark.parametrize("form", ["attention", "scorecard"])
def test_a_class_whose_risk_is_large_losses_pays_for_them(form):
    frame, rng = policies(24_000), np.random.default_rng(0)
    coast = np.asarray(frame["area"] == "Coast")
    cost = rng.gamma(2 * rng.poisson(0.12, len(frame)), 1000)
    cost *= np.where(coast & (rng.random(len(cost)) < 0.03), 100, 1)
    model = TabSRALinearRegressor(objective="tweedie", form=form, random_state=0)
    expected = model.fit(frame[INPUTS], cost).predict(frame[INPUTS])
    assert expected[coast].sum() == pytest.approx(cost[coast].sum(), rel=0.25)


def test_auto_takes_an_interaction_that_saves_little_of_a_counts_deviance():
    frame = policies(60_000)
    slope = np.where(frame["area"] == "Town", 0.014, -0.002)
    claims = draw("poisson", -2.5 + slope * (frame["power"] - 90), 1)
    model = TabSRALinearRegressor(objective="poisson", form="auto", random_state=0)
    assert model.fit(frame[INPUTS], claims).form_ == "switches"
    assert model.trials_["switches"].explained < 0.02


@pytest.mark.parametrize(
    ("settings", "y", "exposure", "message"),
    [
        ({"objective": "counts"}, [1, 2, 3], None, "`objective` must be"),
        ({"objective": "poisson"}, [1, -2, 3], None, "0 or more.* 1 row"),
        ({"objective": "poisson"}, [0, 0, 0], None, "0 in every row"),
        ({"objective": "gamma"}, [1, 0, 3], None, "above 0"),
        ({"objective": "fraction"}, [0, 1, 30], None, "from 0 to 1"),
        ({"objective": "tweedie", "tweedie_power": 2}, [0, 1, 3], None, "`tweedie_power`"),
        ({"objective": "poisson"}, [1, 2, 3], [1, 0, 1], "exposure"),
        ({"objective": "poisson"}, [1, 2, 3], [1, np.nan, 1], "exposure"),
        ({"objective": "poisson"}, [1, 2, 3], [1, 1], "exposure"),
        ({}, [1, 2, 3], [1, 1, 1], "`exposure` needs the objective"),
    ],
)
def test_what_an_objective_cannot_take_is_refused(settings, y, exposure, message):
    with pytest.raises(InputError, match=message):
        TabSRALinearRegressor(**settings).fit([[1], [2], [3]], y, exposure=exposure)
