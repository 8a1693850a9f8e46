"""The model finds what was planted, and credits it to the right column."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from tabsra.model.estimators import (
    FeatureAttentionClassifier,
    TabSRALinearClassifier,
    TabSRALinearRegressor,
)
from tests.support import public_data


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def gaussian(rng, rows, columns=5):
    return pd.DataFrame(rng.normal(size=(rows, columns))).rename(columns=lambda i: f"x{i + 1}")


def shares(model, X):
    size = model.explain(X).contributions.abs().mean()
    return size / size.sum()


def influence_on_others(model, X, column):
    """How far shuffling a column moves the other contributions, as a share of all of them."""
    shuffled = X.assign(**{column: np.roll(X[column].to_numpy(), 1)})
    before, after = (model.explain(rows).contributions for rows in (X, shuffled))
    return (after - before).drop(columns=column).abs().sum().sum() / before.abs().sum().sum()


@pytest.mark.parametrize("encoding", ["learned", "standard"])
@pytest.mark.usefixtures("short_training")
def test_a_switch_contributes_nothing_and_turns_the_others_off(rng, encoding):
    X = gaussian(rng, 6000)
    y = np.where(X.x5 < 0, 5 * X.x1 - 5 * X.x2, 5 * X.x3 - 5 * X.x4)  # Synthetic 3
    model = TabSRALinearRegressor(encoding=encoding, random_state=0).fit(X[:5000], y[:5000])
    assert model.score(X[5000:], y[5000:]) > 0.98
    assert shares(model, X[X.x5 < 0])[["x3", "x4", "x5"]].sum() < 0.03


def test_additive_data_gives_its_curves_and_no_conditioning(rng):
    X = gaussian(rng, 5000)
    truth = pd.DataFrame({"x1": np.sin(2 * X.x1), "x2": X.x2, "x3": (X.x3**2 - 1) / 2})
    y = 10 + truth.sum(axis=1) + rng.normal(size=len(X))
    model = TabSRALinearRegressor(random_state=0).fit(X, y)
    error = model.explain(X).contributions - truth.reindex(columns=X.columns, fill_value=0)
    assert error.abs().mean().max() < 0.07
    assert max(influence_on_others(model, X, column) for column in X) < 0.03


@pytest.mark.parametrize(
    "factor",
    [
        pytest.param(lambda X: X.kind.isin(["a", "b"]) * 2, id="category"),
        pytest.param(lambda X: (X.x5 > 0.7) * 2, id="off-centre threshold"),
        pytest.param(lambda X: np.sign(X.x5), id="counterfactual"),
        pytest.param(lambda X: np.where(X.kind < "c", 1, -1), id="counterfactual by category"),
    ],
)
def test_a_noisy_switch_is_credited_to_the_column_that_it_switches(rng, factor):
    X = gaussian(rng, 5000).assign(kind=rng.choice(list("abcd"), 5000))
    truth = factor(X) * X.x1 + X.x2
    model = TabSRALinearRegressor(random_state=0).fit(X, truth + rng.normal(size=len(X)))
    share = shares(model, X)
    assert model.score(X, truth) > 0.93
    assert share["x1"] > 3 * (share["x5"] + share["kind"])


def test_categories_can_interact_freely(rng):
    a, b = rng.integers(0, 8, (2, 5000))
    X, truth = pd.DataFrame({"a": a, "b": b}).astype(str), rng.normal(size=(8, 8))[a, b]
    model = TabSRALinearRegressor(random_state=0).fit(X, truth + rng.normal(size=len(X)))
    assert model.score(X, truth) > 0.93


def test_a_round_sum_can_have_an_effect_that_its_neighbours_lack(rng):
    amount = np.where(rng.random(5000) < 0.02, 500, rng.uniform(0, 1000, 5000))
    y = 3 * (amount == 500) + rng.normal(size=len(amount))
    model = TabSRALinearRegressor(random_state=0).fit(amount[:, None], y)
    assert model.predict([[400], [500], [600]]) == pytest.approx([0, 3, 0], abs=0.7)


@pytest.mark.parametrize("encoding", ["learned", "standard"])
def test_special_codes_and_gaps_have_their_own_effects_beside_a_monotone_scale(rng, encoding):
    code = rng.choice([-9, -8, np.nan, 0, 1, 2], 3000)
    y = np.select([code == -9, code == -8, np.isnan(code)], [5, -5, 3], code)
    model = TabSRALinearRegressor(
        encoding=encoding, special={0: [-9, -8]}, monotone={0: "increasing"}, random_state=0
    ).fit(code[:, None], y + rng.normal(0, 0.5, len(y)))
    predictions = model.predict([[-9], [-8], [np.nan], [0], [2]])
    assert predictions == pytest.approx([5, -5, 3, 0, 2], abs=0.2)


def test_thousands_of_categories_are_used_if_real_and_ignored_if_noise(rng):
    real, noise = rng.integers(0, 2000, (2, 12000))
    X, truth = pd.DataFrame({"real": real, "noise": noise}), rng.normal(size=2000)[real]
    model = TabSRALinearRegressor(categorical=list(X), random_state=0)
    model.fit(X, truth + rng.normal(size=len(X)))
    assert model.score(X, truth) > 0.75
    assert shares(model, X)["noise"] < 0.05


@pytest.mark.parametrize(("rows", "offset"), [(5000, 0), (40000, -7.2)], ids=["common", "rare"])
def test_probabilities_are_calibrated(rng, rows, offset):
    X = gaussian(rng, rows)
    truth = expit(offset + X.x1 + X.x2 * (X.x3 > 0))
    y = rng.random(rows) < truth
    probability = TabSRALinearClassifier(random_state=0).fit(X, y).predict_proba(X)[:, 1]
    top = probability > np.quantile(probability, 0.9)
    assert probability.mean() == pytest.approx(y.mean(), rel=0.1)
    assert probability[top].mean() == pytest.approx(truth[top].mean(), rel=0.25)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_weights_shift_the_odds_whatever_their_unit(rng, unit):
    X, y = gaussian(rng, 3000), np.arange(3000) % 2
    model = TabSRALinearClassifier(random_state=0).fit(X, y, np.where(y, 4, 1) * unit)
    assert model.predict_proba(X)[:, 1] == pytest.approx(0.8, abs=0.06)


def test_a_row_of_weight_zero_is_as_good_as_absent(rng, brief):
    X, weight = gaussian(rng, 500), np.arange(500) % 2
    weighted = TabSRALinearRegressor(random_state=0).fit(X, X.x1 * X.x2, weight)
    subset = TabSRALinearRegressor(random_state=0).fit(X[1::2], (X.x1 * X.x2)[1::2])
    assert np.array_equal(weighted.predict(X), subset.predict(X))


@pytest.mark.parametrize("monotone", [None, {"x2": "increasing"}])
def test_screening_drops_noise_but_keeps_a_column_that_only_switches(rng, monotone):
    X = gaussian(rng, 2000, 80)
    y = X.x1 + X.x2 * (X.x3 > 0) + rng.normal(size=len(X))
    model = TabSRALinearRegressor(monotone=monotone, random_state=0).fit(X, y)
    assert len(model.screened_out_) > 65
    assert not {"x1", "x2", "x3"} & set(model.screened_out_)
    assert (model.explain(X).contributions[model.screened_out_] == 0).all(axis=None)


def test_screening_keeps_a_switch_whose_two_ends_act_alike(rng, brief):
    X = gaussian(rng, 2000, 80)
    y = X.x1 * np.where(X.x2.abs() > 0.67, 2, 0) + rng.normal(size=len(X))
    assert "x2" not in TabSRALinearRegressor(random_state=0).fit(X, y).screened_out_


def test_screening_can_be_turned_off(rng, brief):
    X = gaussian(rng, 200, 40)
    assert TabSRALinearRegressor(screening=False, random_state=0).fit(X, X.x1).screened_out_ == []


@pytest.mark.parametrize("kind", [TabSRALinearClassifier, FeatureAttentionClassifier])
def test_five_informative_columns_in_a_hundred_are_enough(kind):
    X, y = make_classification(1300, 100, n_informative=5, n_redundant=0, random_state=0)
    model = kind(random_state=0).fit(X[:1000], y[:1000])
    assert roc_auc_score(y[1000:], model.decision_function(X[1000:])) > 0.93


def test_bank_churn_is_ranked_better_than_any_additive_model_ranks_it():
    frame = pd.read_csv(public_data("bank_churn.csv")).iloc[:, 3:]
    train, test = train_test_split(frame, test_size=0.4, random_state=0)
    model = TabSRALinearClassifier(random_state=0).fit(train.drop(columns="Exited"), train.Exited)
    assert roc_auc_score(test.Exited, model.decision_function(test)) > 0.86


def test_too_few_events_to_hold_out_give_an_additive_model(rng):
    X = gaussian(rng, 1000)
    model = TabSRALinearClassifier(random_state=0).fit(X, np.arange(1000) < 3)
    assert model.n_steps_ == 0
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.003, rel=0.3)
