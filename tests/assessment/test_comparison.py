import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit
from sklearn import metrics

from tabsra.assessment.baselines import challenger_scores, fit_baselines
from tabsra.assessment.comparison import evaluate, standings
from tabsra.assessment.tuning import score_fold, tune
from tabsra.config import Policy
from tabsra.core.checks import holm_adjusted
from tabsra.core.objectives import Binary, Squared
from tabsra.core.statistics import Rate, bootstrap_weights, estimate
from tabsra.data import Rows
from tabsra.model.adapter import GlassBox
from tests.support import (
    applicants,
    dataset,
    dated,
    evidence_of,
    gaussians,
    train,
    true_risk,
    write_project,
)


def rows_of(weight, unit):
    empty = pd.DataFrame(index=range(len(unit)))
    return Rows(empty, np.zeros(len(unit)), weight, unit, empty)


@given(st.integers(0, 10**6))
def test_weighted_measures_agree_with_scikit_learn_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    y, weight = np.r_[0, 1, rng.integers(0, 2, 60)], rng.uniform(0.1, 3, 62)
    score = rng.integers(1, 10, 62) / 10
    own = Binary().metrics(y, score, weight[None]) | Squared().metrics(y, score, weight[None])
    theirs = {
        "auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "brier": metrics.brier_score_loss,
        "log_loss": metrics.log_loss,
        "r2": metrics.r2_score,
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
    }
    for name, function in theirs.items():
        assert own[name][0] == pytest.approx(function(y, score, sample_weight=weight))
    ks = Binary().metrics(y, score, np.ones((1, 62)))["ks"][0]
    assert ks == pytest.approx(stats.ks_2samp(score[y == 1], score[y == 0]).statistic)


def test_the_jeffreys_interval_agrees_with_statsmodels():
    from statsmodels.stats.proportion import proportion_confint

    own = Rate.of(np.arange(80) < 7, rows_of(np.ones(80), np.arange(80))).estimate()
    assert (own.low, own.high) == pytest.approx(proportion_confint(7, 80, method="jeffreys"))


def test_intervals_cover_the_truth_and_widen_for_repeat_customers():
    rows = dataset(applicants(40_000)).train
    risk = true_risk(rows.X).to_numpy()
    truth, covered = metrics.roc_auc_score(rows.y, risk), []

    def interval(part, risks):
        return estimate(Binary().primary(part.y, risks, bootstrap_weights(part)))

    for chosen in np.array_split(np.arange(len(rows)), 60):
        found = interval(rows.take(chosen), risk[chosen])
        covered.append(found.low <= truth <= found.high)
    assert np.mean(covered) >= 0.87
    repeated = np.repeat(chosen, 9)
    again = interval(rows.take(repeated), risk[repeated])
    assert again.high - again.low == pytest.approx(found.high - found.low, rel=0.01)


def test_a_rival_is_beaten_tied_or_lost_to():
    data = dataset(applicants(10_000))
    good = expit(true_risk(data.test.X).to_numpy())
    poor = expit((data.test.X["debt"].to_numpy() - 55) / 10)

    def judged(own, plain, binned):
        result = evaluate({"tabsra": own, "lr": plain, "lr_binned": binned}, data)
        return ["note" if check.note else check.status for check in result.checks[:3]]

    assert judged(good, poor, good) == ["pass", "pass", "note"]
    assert judged(poor, good, poor) == ["pass", "fail", "note"]
    assert judged(expit(data.test.X["noise"].to_numpy()), good, good)[0] == "fail"


def test_the_binned_baseline_follows_a_curve_that_the_plain_one_cannot():
    frame = gaussians()
    data = dataset(frame.assign(y=frame["x1"] ** 2))
    fitted = fit_baselines(data)
    plain, binned = (metrics.r2_score(data.test.y, b.score(data.test.X)) for b in fitted.values())
    assert plain < 0.05
    assert binned > 0.8


def test_the_model_heeds_sample_weights_from_the_project():
    frame = applicants(3000).assign(w=lambda f: 1 + 4 * f["bad"])
    data = dataset(frame, weight="w")
    mean = np.average(
        GlassBox.fit(data.train, data.project).score(data.train.X), weights=data.train.weight
    )
    assert mean == pytest.approx(data.summary.train.mean, abs=0.03)
    assert mean > 0.5


def test_a_search_keeps_the_lowest_loss():
    data = dataset(applicants(1200), model={"trials": 2, "folds": 2, "n_heads": 2})
    tried = []

    def run(jobs):
        scores = [score_fold(GlassBox.fit, data.train, data.project, *job) for job in jobs]
        tried.extend(zip(jobs, scores, strict=True))
        return scores

    result = tune(data.project, run)
    losses = np.reshape([score.loss for _, score in tried], (3, 2)).mean(axis=1)
    assert result.chosen == tried[2 * losses.argmin()][0][0]
    assert all("n_heads" not in settings for (settings, _), _ in tried)


@pytest.fixture
def learn(tmp_path_factory, monkeypatch, quick_reports):
    """Run the flow on a table, and return all that it learned and how that did on the test rows."""
    seen = {}

    def spy(name, function):
        def record(data):
            seen[name] = data, function(data)
            return seen[name][1]

        monkeypatch.setattr(f"tabsra.assessment.assess.{function.__name__}", record)

    spy("baselines", fit_baselines)
    spy("trees", challenger_scores)

    def learn(frame, **settings):
        outcome = train(write_project(tmp_path_factory.mktemp("run"), frame, **settings))
        folder, evidence = outcome.report.parent, evidence_of(outcome)
        scorer = json.loads((folder / "scorer.json").read_text())
        (data, baselines), (_, trees) = seen["baselines"], seen["trees"]
        learned = {
            "weights": (folder / "model.safetensors").read_bytes(),
            "encoding": (folder / "model.json").read_text(),
            "search": evidence["tuning"],
            **{key: scorer[key] for key in ("inputs", "cutoff", "reference")},
            **{name: rival.score(data.train.X).tolist() for name, rival in baselines.items()},
            "xgboost": trees[0],
        }
        return learned, evidence["metrics"]["tabsra"]

    return learn


def with_other_test_rows(frame, **settings):
    """Change every input and outcome of the test rows but the first, which rivals then score."""
    changed = np.flatnonzero(dataset(frame, **settings).is_test)[1:]
    other = applicants(len(frame), seed=9, shift=2).assign(
        home=lambda f: f["home"].replace("Own", "Boat"), bad=lambda f: 1 - f["bad"]
    )
    frame = frame.copy()
    frame.loc[changed, other.columns[1:]] = other.iloc[changed, 1:]
    return frame


def test_a_run_never_sees_the_test_rows(learn):
    frame, settings = dated(applicants(1200)), {"id": "case", "time": "day"}
    other = with_other_test_rows(frame, **settings)
    settings["model"] = {"trials": 2, "folds": 2, "challenger": True}
    (learned, tested), (again, tested_again) = (learn(f, **settings) for f in (frame, other))
    assert all(learned.values())
    assert tested != tested_again
    assert [part for part in learned if learned[part] != again[part]] == []


@given(st.integers(0, 10**6))
def test_a_rate_s_variance_is_the_cluster_robust_one_of_statsmodels(seed):
    import statsmodels.api as sm

    rng = np.random.default_rng(seed)
    unit = np.repeat(np.arange(60), rng.integers(2, 6))
    happened = (np.arange(60) % 3 == 0)[unit] ^ (rng.random(len(unit)) < 0.05)
    weight = np.where(happened, 1, 10.0)
    theirs = sm.WLS(happened * 1.0, np.ones(len(unit)), weight).fit(
        cov_type="cluster", cov_kwds={"groups": unit, "use_correction": False}
    )
    rate = Rate.of(happened, rows_of(weight, unit))
    assert rate.value * (1 - rate.value) / rate.n == pytest.approx(theirs.bse[0] ** 2)


def test_a_sound_grade_of_repeated_customers_is_seldom_rejected():
    rng, rows = np.random.default_rng(0), rows_of(np.ones(4000), np.arange(4000) // 8)
    draws = (np.repeat(rng.random(500) < 0.1, 8) for _ in range(400))
    assert np.mean([Rate.of(bad, rows).p_above(0.1) < 0.05 for bad in draws]) < 0.08


@pytest.mark.parametrize(("truth", "least", "most"), [(0.028, 0.95, 1), (0.02, 0, 0.08)])
def test_a_grade_with_one_good_loan_in_ten_kept_is_judged_at_its_true_precision(truth, least, most):
    rng, rejected = np.random.default_rng(0), []
    for _ in range(300):
        bad = rng.random(10_000) < truth
        bad = bad[bad | (rng.random(10_000) < 0.1)]
        rate = Rate.of(bad, rows_of(np.where(bad, 1, 10.0), np.arange(len(bad))))
        rejected.append(rate.p_above(0.02) < 0.05)
    assert least <= np.mean(rejected) <= most


def test_three_test_events_carry_no_comparison():
    data = dataset(applicants(5000))
    y = (np.arange(len(data.test)) < 3) * 1.0
    data, scores = replace(data, test=replace(data.test, y=y)), np.linspace(0.1, 0.9, len(y))
    result = evaluate({"tabsra": scores, "lr": 1 - scores, "lr_binned": scores}, data)
    assert [(c.status, c.p_value) for c in result.checks[:3]] == [("not_assessable", None)] * 3
    assert "3 events" in result.checks[0].message
    assert (set(result.standing.values()), result.has_enough_outcomes) == ({"level"}, False)


def test_a_near_perfect_test_score_is_a_suspected_leak():
    data = dataset(applicants(2000))
    scores = dict.fromkeys(("tabsra", "lr", "lr_binned"), 0.1 + 0.8 * data.test.y)
    check = evaluate(scores, data).checks[-1]
    assert (check.id, check.status) == ("leak.score", "fail")


def test_no_lead_is_claimed_that_is_smaller_than_a_tie():
    noise = np.r_[0, np.random.default_rng(0).normal(size=200)]
    gaps = {
        "lr": 0.004 + 0.01 * noise,
        "lr_binned": 0.004 + 0.0001 * noise,
        "xgboost": 0.05 + 0 * noise,
    }
    assert list(standings(gaps, Policy()).values()) == ["level", "level", "better"]


def test_a_model_that_shows_no_skill_fails_even_on_few_rows():
    data = dataset(applicants(1000))
    guess = np.random.default_rng(1).random(len(data.test)) + 0.04 * data.test.y
    scores = dict.fromkeys(("tabsra", "lr", "lr_binned"), guess / 1.04)
    check = holm_adjusted(evaluate(scores, data).checks, 0.05)[0]
    assert 0.5 < check.value < 0.6
    assert (check.status, "guessing" in check.message) == ("fail", True)


def test_events_that_fell_in_small_units_claim_no_extra_precision():
    sizes = np.tile([1, 12], 40)
    unit = np.repeat(np.arange(80), sizes)
    rate = Rate.of(np.isin(unit, [0, 2, 4, 6]), rows_of(np.ones(len(unit)), unit))
    assert rate.n == pytest.approx(sizes.sum() ** 2 / (sizes @ sizes))
