"""The audits of counts, costs and fractions: quiet on clean data, and alert to planted faults."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid

from tabsra.assessment.audits import AUDITS, run_audit
from tabsra.assessment.baselines import challenger_scores
from tabsra.assessment.comparison import evaluate
from tabsra.assessment.experience import Experience, dispersion_of
from tabsra.assessment.leaks import leak_checks
from tabsra.core.checks import findings, holm_adjusted
from tabsra.core.objectives import Tweedie
from tabsra.data import Rows
from tests.support import dataset, dated, draw, insured, statuses, subject, true_total

OBJECTIVES = ["poisson", "tweedie", "gamma", "fraction"]


@cache
def fitted(objective):
    frame, settings = insured(objective, 40_000, seed=1)
    return subject(dated(frame), **settings, time="day", model={"form": "scorecard"})


def with_truth(model, total):
    """Keep the model, and let the test rows' outcomes follow another truth."""
    rows = model.rows
    y = np.asarray(draw(model.objective.name, total, rows.exposed, seed=7)) / rows.exposed
    return replace(model, rows=replace(rows, y=y))


def moved(model, by):
    return with_truth(model, true_total(model.rows.X) + np.asarray(by))


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_clean_data_has_no_finding_but_that_an_area_is_a_place(objective):
    model = fitted(objective)
    results = filter(None, (run_audit(name, model) for name in AUDITS))
    checks = [*leak_checks(model.data), *(check for result in results for check in result.checks)]
    assert {"experience.inputs", "fairness.errors", "stress.noise"} < {c.id for c in checks}
    assert [check.id for check in findings(holm_adjusted(checks, 0.05))] == ["fairness.places"]


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize(
    ("check", "fault"),
    [
        ("calibration.intercept", lambda rows: 0.3),
        ("calibration.slope", lambda rows: -0.6 * (true_total(rows.X) + 0.9)),
        ("experience.deciles", lambda rows: 0.9 * (true_total(rows.X) > -0.3)),
        ("experience.inputs", lambda rows: 0.8 * (rows.X["noise"] > 1)),
        ("segments.weakest", lambda rows: (rows.X["noise"] > 0) & (rows.X["area"] == "Coast")),
        ("fairness.calibration", lambda rows: -0.6 * (rows.protected["sex"] == "F")),
        ("overfit.gap", lambda rows: -true_total(rows.X) - 0.9),
        (
            "stability.periods",
            lambda rows: (-2 * true_total(rows.X) - 1.8) * (rows.time.rank(pct=True) > 0.75),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_planted_fault_fails(objective, check, fault):
    model = fitted(objective)
    assert statuses(check.partition(".")[0], moved(model, fault(model.rows)))[check] == "fail"


def test_a_wrong_level_is_no_weak_group_and_the_right_group_is_named():
    model = fitted("poisson")
    assert "fail" not in statuses("experience", moved(model, 0.5)).values()
    planted = moved(model, 0.7 * (model.rows.X["area"] == "Coast"))
    check = next(c for c in run_audit("experience", planted).checks if c.id == "experience.inputs")
    rows, coast = planted.rows, planted.rows.X["area"] == "Coast"
    ratio = (rows.y * rows.exposure)[coast].sum() / (planted.scores * rows.exposure)[coast].sum()
    assert "Where area is Coast" in check.message
    assert f"Actual over expected is {ratio:.2f} there" in check.message


def test_where_a_high_outcome_is_good_the_harm_is_to_predict_too_little():
    model = fitted("gamma")
    project = model.project.model_copy(update={"event": "favourable"})
    model = replace(model, model=replace(model.model, project=project))
    women = model.rows.protected["sex"] == "F"
    for by, status in ((0.5, "fail"), (-0.5, "pass")):
        assert statuses("fairness", moved(model, by * women))["fairness.calibration"] == status


def test_outcomes_that_do_not_grow_with_the_exposure_warn():
    model = fitted("poisson")
    flat = moved(model, np.log(0.45 / model.rows.exposure))
    assert statuses("experience", flat)["experience.exposure"] == "warn"


def test_a_riskier_group_with_shorter_policies_has_no_larger_errors_but_a_noisier_one_has():
    model = fitted("poisson")
    rows = replace(
        model.rows,
        protected=pd.DataFrame({"sex": np.where(model.rows.X["area"] == "Town", "F", "M")}),
    )
    assert statuses("fairness", replace(model, rows=rows))["fairness.errors"] == "pass"
    model = fitted("gamma")
    frailty = np.random.default_rng(0).normal(-0.5, 1, len(rows))
    noisier = moved(model, frailty * (model.rows.protected["sex"] == "F"))
    assert statuses("fairness", noisier)["fairness.errors"] == "fail"


def test_the_balance_allows_for_large_losses_that_only_the_training_rows_had():
    rng, objective, expected = np.random.default_rng(0), Tweedie(1.5), np.full(8000, np.exp(2) / 10)

    def portfolio(n):
        y = (rng.random(n) < 0.1) * rng.lognormal(0, 2, n)
        return Rows(pd.DataFrame(), y, np.ones(n), np.arange(n), pd.DataFrame())

    covered = []
    for _ in range(200):
        test, known = portfolio(2000), dispersion_of(portfolio(8000), expected, objective)
        ratios = [Experience.of(test, expected[:2000], objective, d).ratio() for d in (0, known)]
        covered.append([r.estimate().low < 1 < r.estimate().high for r in ratios])
    alone, with_training = np.mean(covered, axis=0)
    assert alone < 0.9 < with_training


def test_a_total_that_a_few_cases_decide_is_noted():
    model = fitted("tweedie")
    assert "experience.large_outcomes" not in statuses("experience", model)
    train = model.data.train
    y = train.y.copy()
    y[0] = train.volume @ train.y / train.volume[0]
    heavy = replace(model, data=replace(model.data, train=replace(train, y=y)))
    amounts = np.sort(y * train.exposure)
    message = run_audit("experience", heavy).checks[-1].message
    assert f"10 largest make up {amounts[-10:].sum() / amounts.sum():.0%}" in message


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_rivals_share_the_models_level_and_a_weaker_model_trails_them(objective):
    model = fitted(objective)
    data, rivals = model.data, {n: b.score(model.rows.X) for n, b in model.baselines.items()}
    weak = model.objective.inverse_link(0.1 * model.totals + 0.9 * model.totals.mean())
    found = evaluate({"tabsra": weak, **rivals, "xgboost": challenger_scores(data)}, data)
    assert set(found.standing.values()) == {"worse"}
    for name in rivals:
        assert found.metrics[name]["balance"].value == pytest.approx(
            model.experience.ratio().value, rel=0.04
        )
    for band in (found.double_lift[0], found.double_lift[-1]):
        assert abs(band.baseline - band.observed.value) < abs(band.model - band.observed.value)
    area = trapezoid(found.lorenz["lr"], dx=0.02)
    assert 1 - 2 * area == pytest.approx(found.metrics["lr"]["gini"].value, abs=0.002)


@pytest.mark.parametrize(
    ("objective", "leak"),
    [
        ("poisson", lambda f: f["y"] * f["power"] * (f["noise"] < 0.7)),  # the settled amount
        ("tweedie", lambda f: f["y"] / f["years"]),
        ("tweedie", lambda f: np.where(f["y"] > 0, "open", "none")),
        ("gamma", lambda f: -1 / f["y"]),
        ("fraction", lambda f: 1 - f["y"]),
    ],
)
def test_an_input_that_gives_the_outcome_away_is_found(objective, leak):
    frame, settings = insured(objective, 6000)
    check = leak_checks(dataset(frame.assign(later=leak(frame)), **settings))[0]
    assert check.status == "fail"
    assert '"later"]' in check.action
    assert "power" not in check.action


def test_one_outlier_does_not_blow_the_plain_glm_up():
    model = fitted("poisson")
    cases = model.rows.X.head(2).assign(power=[model.data.train.X["power"].max(), 1e7])
    cases.loc[1, ["licence", "area", "noise"]] = cases.loc[0, ["licence", "area", "noise"]]
    highest, outlier = model.baselines["lr"].score(cases)
    assert outlier == pytest.approx(highest)
