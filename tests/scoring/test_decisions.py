import numpy as np
import pandas as pd
import pytest

from tabsra.demo.portfolio import loans
from tabsra.scoring.counterfactual import nearest_counterfactual
from tabsra.scoring.scorer import Scorer
from tabsra.scoring.what_if import with_column
from tests.support import applicants, gaussians, subject, with_outcome


def scorer_of(frame, **settings):
    model = subject(frame, **settings)
    return model.scorer, model.data


def set_to_reference(scorer, X, name):
    return with_column(X, name, pd.array([scorer.reference.values[name]] * len(X), X[name].dtype))


@pytest.mark.parametrize(
    ("cutoff", "field", "expected"),
    [
        ({"probability": 0.3}, "score", 0.3),
        ({"cost_ratio": 4}, "score", 0.2),
        ({"approval_rate": 0.6}, "training_approval_rate", 0.6),
    ],
)
def test_the_cutoff_follows_the_project_file(cutoff, field, expected):
    assert getattr(subject(applicants(2000), cutoff=cutoff).cutoff, field) == pytest.approx(
        expected, abs=0.001
    )


def test_by_default_as_many_are_declined_as_went_badly():
    model = subject(applicants(2000))
    assert 1 - model.cutoff.training_approval_rate == pytest.approx(
        model.data.train.y.mean(), abs=0.001
    )


def test_a_favourable_event_turns_decisions_and_reasons_around():
    (adverse, data), (favourable, _) = (
        scorer_of(applicants()),
        scorer_of(applicants(), positive=0, event="favourable"),
    )
    one, other = adverse.decide(data.test.X), favourable.decide(data.test.X)
    assert np.corrcoef(one["score"], other["score"])[0, 1] < -0.98
    assert (one["decision"] == other["decision"]).mean() > 0.95
    both = (one["decision"] == "decline") & (other["decision"] == "decline")
    assert (one["reason_1"].astype(str) == other["reason_1"].astype(str))[both].mean() > 0.8


@pytest.mark.parametrize("method", ["near-cutoff", "all-applicants"])
def test_the_demo_s_reasons_hold_when_scored_again(method):
    frame = loans("2023-01", "2024-12", 1000).astype({"applied_on": "datetime64[us]"})
    settings = {
        "target": "defaulted",
        "positive": 1,
        "time": "applied_on",
        "protected": ["sex", "age"],
    }
    scorer, data = scorer_of(frame, reasons=method, special={"months_since_late": [-1]}, **settings)
    decided = scorer.decide(data.test.X)
    assert (decided["reason_1"].notna() == (decided["decision"] == "decline")).all()
    for place in range(1, 5):
        lowered = [
            scorer.model.risk(set_to_reference(scorer, X, name)) < scorer.model.risk(X)
            for name, X in data.test.X.groupby(decided[f"reason_input_{place}"], observed=True)
        ]
        assert np.concatenate(lowered).mean() >= 0.99


def test_a_switch_that_drove_the_decision_is_a_reason_though_it_contributes_nothing():
    X = gaussians(12_000)
    X["x5"] = np.where(X["x5"] > 0.8, "on", "off")
    frame = with_outcome(X, -2 + 3 * X["x1"] * (X["x5"] == "on") + X["x2"])
    scorer, _ = scorer_of(frame)
    case = scorer.inputs(pd.DataFrame([{"x1": 1.5, "x2": -0.5, "x3": 0.0, "x4": 0.0, "x5": "on"}]))
    assert set(scorer.decide(case).iloc[0][["reason_1", "reason_2"]]) == {"X1 too high", "X5: on"}


def test_a_reversal_reverses_spares_what_is_fixed_and_is_the_smallest():
    settings = {
        "protected": ["income"],
        "allow_protected": ["income"],
        "columns": {"home": {"fixed": True}},
    }
    scorer, data = scorer_of(applicants(), **settings)
    model, cutoff, X = scorer.model, scorer.cutoff, data.test.X
    declined, found = cutoff.declines(model.risk(X)), 0
    for position in [*np.flatnonzero(declined)[:12], *np.flatnonzero(~declined)[:3]]:
        case = X.iloc[[position]]
        if counterfactual := nearest_counterfactual(model, scorer.schema, cutoff, case):
            found += 1
            changed = case.assign(**counterfactual.changes)
            assert cutoff.declines(model.risk(changed))[0] != declined[position]
            assert model.score(changed)[0] == pytest.approx(counterfactual.score, abs=1e-5)
            assert not {"income", "home"} & set(counterfactual.changes)
            if list(counterfactual.changes) == ["debt"] and declined[position]:
                nearer = [
                    v
                    for v in scorer.schema["debt"].grid
                    if counterfactual.changes["debt"] < v < case["debt"].item()
                ]
                assert all(cutoff.declines(model.risk(case.assign(debt=v)))[0] for v in nearer)
    assert found >= 12


def test_what_training_never_saw_is_scored_and_flagged(tmp_path):
    scorer, _ = scorer_of(
        applicants().assign(late=lambda f: f["late"].mask(f.index < 200, -9)),
        special={"late": [-9]},
    )
    usual = {
        "debt": 40.0,
        "income": 20_000.0,
        "home": "OWN",
        "late": -9.0,
        "noise": 0.0,
        "sex": "F",
    }
    changes = [
        {},
        {"home": "Boat"},
        {"debt": np.nan},
        {"debt": np.inf},
        {"debt": 900.0, "late": -1.0},
    ]
    X = scorer.inputs(pd.DataFrame([usual | change for change in changes]))
    decided = scorer.decide(X, contributions=True)
    assert decided["unusual_inputs"].astype(object).fillna("").tolist() == [
        "",
        "home",
        "debt",
        "debt",
        "debt; late",
    ]
    assert decided["score"].between(0, 1).all()
    scorer.save(tmp_path)
    pd.testing.assert_frame_equal(
        Scorer.load(tmp_path, scorer.model, scorer.project).decide(X, contributions=True), decided
    )


@pytest.mark.parametrize("change", [{"debt": np.nan}, {"debt": np.inf, "income": np.nan}])
def test_a_decision_that_hangs_on_an_unexpectedly_missing_input_is_referred(change):
    scorer, data = scorer_of(applicants())
    X = data.test.X
    before, after = (scorer.decide(cases)["decision"] for cases in (X, X.assign(**change)))
    assert "refer" not in set(before)
    assert ((after == before) | (after == "refer")).mean() > 0.995
    assert (after[before == "decline"] != "approve").mean() > 0.99
    assert (scorer.decide(X.assign(noise=np.nan))["decision"] == "refer").mean() < 0.05
