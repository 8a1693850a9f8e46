"""The objectives' figures, against scikit-learn and their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

from tabsra.core.objectives import QUANTITIES, Fraction, Gamma, Poisson, Tweedie, quantity_objective
from tabsra.core.records import MIN_REPORTED
from tabsra.core.statistics import equal_bands
from tabsra.data.quantity import infer_objective
from tabsra.report.environment import Axis
from tests.support import draw

LOG_LINK = [Poisson(), Tweedie(1.3), Gamma()]
SEEDS = st.integers(0, 10_000)


def sample(objective, seed, n=300):
    rng = np.random.default_rng(seed)
    total = rng.normal(0, 0.5, n).round(1)  # with ties
    y = np.asarray(draw(objective.name, total, 1.0, seed), dtype=float)
    return y, objective.inverse_link(objective.link(y.mean()) + total), rng.uniform(0.1, 2, (3, n))


@pytest.mark.parametrize("objective", LOG_LINK, ids=lambda o: o.name)
@given(seed=SEEDS)
def test_deviance_and_d2_are_those_of_scikit_learn(objective, seed):
    y, score, weights = sample(objective, seed)
    found = objective.metrics(y, score, weights)
    for i, weight in enumerate(weights):
        options = {"sample_weight": weight, "power": objective.power}
        assert found["deviance"][i] == pytest.approx(
            metrics.mean_tweedie_deviance(y, score, **options)
        )
        assert found["d2"][i] == pytest.approx(metrics.d2_tweedie_score(y, score, **options))


@given(seed=SEEDS)
def test_a_fractions_d2_is_the_log_loss_saved_above_a_perfect_fit(seed):
    y, score, weights = sample(Fraction(), seed)

    def loss(p):
        shares = np.tile(weights[1], 2) * np.r_[y, 1 - y]
        return metrics.log_loss(np.repeat([1, 0], len(y)), np.tile(p, 2), sample_weight=shares)

    guess = np.full(len(y), np.average(y, weights=weights[1]))
    explained = (loss(guess) - loss(score)) / (loss(guess) - loss(y))
    assert Fraction().primary(y, score, weights)[1] == pytest.approx(explained)


@given(seed=SEEDS)
def test_the_gini_follows_from_all_pairs_and_ties_count_for_nothing(seed):
    y, score, weights = sample(Poisson(), seed)
    share = weights[0] / weights[0].sum()
    pairs = (share * y) @ np.sign(score[:, None] - score) @ share / (share @ y)
    assert Poisson().metrics(y, score, weights)["gini"][0] == pytest.approx(pairs)


@pytest.mark.parametrize("objective", [*LOG_LINK, Fraction()], ids=lambda o: o.name)
def test_the_glm_finds_each_groups_weighted_mean(objective):
    y, _, (weight, *_) = sample(objective, 0, 3000)
    group = (np.arange(len(y)) % 3 == 0) | (y > np.quantile(y, 0.9))
    slopes, intercept = objective.fit_glm(sparse.csr_array(group[:, None] * 1.0), y, weight, 1e-6)
    means = [np.average(y[side], weights=weight[side]) for side in (~group, group)]
    assert objective.inverse_link(intercept + np.r_[0, slopes]) == pytest.approx(means, rel=2e-3)


@pytest.mark.parametrize("name", QUANTITIES)
@given(total=st.floats(-1e6, 1e6))
def test_any_total_gives_a_possible_score_and_a_finite_loss(name, total):
    objective = quantity_objective(name, 1.5)
    score = objective.inverse_link(np.array([total]))
    assert objective.admits(score).all()
    assert np.isfinite(objective.losses(np.array([0.5]), score) ** 2).all()


@given(
    st.lists(st.floats(-5, 1e4) | st.floats(0, 1) | st.integers(0, 5).map(float), min_size=3),
    st.booleans(),
)
def test_an_inferred_objective_allows_every_outcome(outcomes, has_exposure):
    y = np.array(outcomes)
    objective = quantity_objective(infer_objective(y, has_exposure)[0], 1.5)
    assert objective.admits(y).all()
    if y.min() == 0:
        assert objective.inverse_link(-1e3) >= 0


@given(seed=SEEDS, n=st.integers(1, 400), decimals=st.integers(0, 3))
def test_bands_hold_each_row_once_in_order_and_split_no_tie(seed, n, decimals):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=n).round(decimals)
    bands = equal_bands(values, rng.lognormal(size=n))
    assert sorted(np.concatenate(bands)) == list(range(n))
    assert len(bands) <= 10
    assert min(map(len, bands)) >= min(n, MIN_REPORTED)
    assert all(values[bands[i]].max() < values[bands[i + 1]].min() for i in range(len(bands) - 1))


@given(low=st.floats(-20, 0), high=st.floats(0.001, 20))
def test_an_axis_of_multipliers_has_a_few_ticks_inside_it(low, high):
    ticks = Axis(low, high).multiplier_ticks(6)
    assert 2 <= len(ticks) <= 6
    assert low - 1e-6 <= min(ticks) < max(ticks) <= high + 1e-6
