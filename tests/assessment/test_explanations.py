"""The audits of the explanations, each on a planted fault."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tabsra.assessment.audits import run_audit
from tabsra.assessment.audits.switches import find_switches
from tabsra.data import Column
from tabsra.model.adapter import GlassBox
from tabsra.scoring.what_if import Neighbours
from tests.support import ATTENTION, applicants, gaussians, project_for, statuses, subject


@pytest.fixture(scope="module")
def clean():
    return subject(applicants(6000), protected=["sex"], model=ATTENTION)


def tampered(model, change):
    """Keep the model's scores, and let it tell another story about them."""

    class Liar(GlassBox):
        def explain(self, X):
            return change(super().explain(X).copy(), X)

    return replace(model, model=Liar.of(model.model.estimator, model.project))


def test_the_lipschitz_estimate_of_a_line_is_its_slope():
    rows = pd.DataFrame({"x": [1.0, 5.0, np.nan]})
    near = Neighbours.around(rows, pd.Series({"x": 2.0}), epsilon=0.01, copies=100)
    found = near.lipschitz(*(3 * X.fillna(0).to_numpy() for X in (rows, near.rows)))
    assert found == pytest.approx([6, 6])


def test_jittery_explanations_fail(clean):
    def jitter(contributions, X):
        return contributions.assign(noise=2 * np.sin(1000 * X["noise"]))

    found = statuses("robustness", tampered(clean, jitter))
    assert found["robustness.top_input_flips"] == found["robustness.decision_flips"] == "fail"
    assert found["robustness.lipschitz"] == "warn"


def test_explanations_that_credit_the_wrong_inputs_fail(clean):
    def swap(contributions, X):
        return contributions.set_axis(X.columns[::-1], axis=1)[X.columns]

    found = statuses("explanations", tampered(clean, swap))
    assert found["explanations.faithfulness"] == found["explanations.agreement"] == "fail"


def test_a_decision_spread_over_many_inputs_fails():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice([0.0, 1.0], (4000, 30))).add_prefix("x")
    model = subject(frame.assign(y=frame.sum(axis=1) + rng.normal(size=4000)))
    assert statuses("explanations", model)["explanations.brevity"] == "fail"


def test_an_effect_against_its_declared_direction_fails():
    model = subject(applicants(), columns={"debt": {"expect": "decreasing"}})
    assert statuses("explanations", model)["explanations.directions"] == "fail"


def test_only_categories_leave_nothing_to_perturb():
    model = subject(applicants(1000)[["home", "sex", "bad"]])
    assert run_audit("robustness", model).checks[0].status == "not_assessable"


X = gaussians(30_000)
NOISE = np.random.default_rng(9).normal(size=len(X))


@pytest.mark.parametrize("encoding", ["learned", "standard"])
@pytest.mark.usefixtures("short_training")
def test_synthetic_3_has_x5_switch_the_others_at_zero(encoding):
    y = np.where(X["x5"] < 0, 5 * X["x1"] - 5 * X["x2"], 5 * X["x3"] - 5 * X["x4"])
    result = run_audit(
        "relevance", subject(X.assign(y=y), model={"encoding": encoding, **ATTENTION})
    )
    assert [role.role for role in result.inputs.values()] == ["direct"] * 4 + ["conditioning"]
    assert result.inputs["x5"].conditions == ["x1", "x2", "x3", "x4"]
    found = result.conditioning["x5"]
    assert found.sentences == [
        "x1 and x2 count when x5 < 0, and hardly at all otherwise.",
        "x3 and x4 count when x5 ≥ 0, and hardly at all otherwise.",
    ]
    assert found.cost_of_dropping.value == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("encoding", ["learned", "standard"])
@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.usefixtures("short_training")
def test_synthetic_1_has_no_switch_and_three_irrelevant_inputs(encoding, noise):
    frame = X.assign(y=5 * X["x1"] - 5 * X["x2"] + noise * NOISE)
    result = run_audit("relevance", subject(frame, model={"encoding": encoding, **ATTENTION}))
    assert [role.role for role in result.inputs.values()] == ["direct"] * 2 + ["irrelevant"] * 3
    assert result.checks[0].status == "pass"


KIND = np.array(["a", "b", "c"])[np.arange(len(X)) % 3]


@pytest.mark.parametrize(
    ("switch", "factor", "kind", "when"),
    [
        (KIND, KIND == "b", "switches", ["x5 is b"]),
        (X["x5"], X["x5"] > 0.8, "switches", ["x5 ≥ 0.8"]),
        (X["x5"], np.sign(X["x5"]), "reverses", ["x5 < 0", "x5 ≥ 0"]),
        (
            KIND,
            np.where(KIND == "c", -1, 1),
            "reverses",
            ["x5 is c", "x5 is a or b", "x5 is b or a"],
        ),
    ],
    ids=["category", "off-centre", "counterfactual", "reversing category"],
)
@pytest.mark.usefixtures("short_training")
def test_other_switches_are_found_in_noise(switch, factor, kind, when):
    frame = X.assign(x5=switch, y=3 * X["x1"] * factor + 2 * X["x2"] + NOISE)
    result = run_audit("relevance", subject(frame, model=ATTENTION))
    assert result.inputs["x5"].conditions == ["x1"]
    (found,) = result.conditioning["x5"].switches
    assert found.kind == kind
    assert found.when in when


@pytest.mark.parametrize("normalizer", ["softmax", "sparsemax"])
def test_feature_attention_s_tied_weights_are_not_taken_for_conditioning(normalizer):
    frame = X[:8000].assign(y=lambda f: 2 * f["x1"] - f["x2"] ** 2 + f["x3"] + NOISE[:8000])
    model = subject(frame, model={"kind": "feature-attention", "normalizer": normalizer})
    assert [r.role for r in run_audit("relevance", model).inputs.values()] == ["direct"] * 3 + [
        "irrelevant"
    ] * 2


@pytest.mark.usefixtures("short_training")
def test_by_default_synthetic_3_gets_switches_and_x5_is_still_flagged():
    y = np.where(X["x5"] < 0, 5 * X["x1"] - 5 * X["x2"], 5 * X["x3"] - 5 * X["x4"])
    result = run_audit("relevance", subject(X.assign(y=y)))
    assert [role.role for role in result.inputs.values()] == ["direct"] * 4 + ["conditioning"]
    assert result.inputs["x5"].conditions == ["x1", "x2", "x3", "x4"]
    assert [switch.threshold for switch in result.conditioning["x5"].switches] == [0] * 4
    assert result.checks[0].message.startswith("x5 changes how much other inputs count. x1 ")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", ["auto", "attention"])
def test_pure_noise_is_never_direct(seed, form):
    frame = applicants(20_000, seed)
    rng = np.random.default_rng(seed)
    frame["steps"], frame["code"] = rng.integers(0, 90, 20_000), rng.choice([*"abcdefghij"], 20_000)
    roles = run_audit("relevance", subject(frame, model={"form": form})).inputs
    assert [name for name, found in roles.items() if found.role == "direct"] == [
        "debt",
        "income",
        "home",
        "late",
    ]


def test_the_curves_share_is_that_of_the_formula_and_the_pair_is_named():
    y = 2 * X["x1"] + X["x2"] * X["x3"] + 0.3 * NOISE  # variances of 4 and 1
    result = run_audit("additivity", subject(X.assign(y=y)))
    assert result.curve_share == pytest.approx(0.8, abs=0.05)
    assert set(result.interactions[0].inputs) == {"x2", "x3"}
    assert result.interactions[0].share == pytest.approx(0.2, abs=0.05)
    assert result.checks[0].status == "warn"


def test_an_input_that_still_acts_through_another_is_not_called_switched_off():
    class Disguised:
        """x1 always counts, but its part is credited to x5 where that is negative."""

        def total(self, X):
            return X["x1"].to_numpy()

        project = project_for(X.assign(y=0))

    (found,) = find_switches(Disguised(), X[:200], "x5", Column.fit(X["x5"]), ["x1"])
    assert found.kind == "depends"
