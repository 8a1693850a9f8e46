"""Counts, costs and fractions as their users meet them, checked against the rows."""

import re
import shutil

import httpx
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import d2_tweedie_score, r2_score

from tabsra.config.operations import source_at
from tabsra.web.inventory import serving
from tabsra.workflows.explain import write_case_sheet
from tabsra.workflows.preview import write_preview
from tabsra.workflows.workspace import Workspace
from tests.support import (
    amend,
    checks_of,
    dataset,
    draw,
    evidence_of,
    free_port,
    insured,
    total_by_workbook,
    train,
    true_total,
    watch,
    write_project,
)

pytestmark = pytest.mark.usefixtures("quick_reports")
FRAME, SETTINGS = insured("poisson", 12_000)
BATCH = insured("poisson", 6000, seed=1)[0]
SCORECARD = {"model": {"form": "scorecard"}}


@pytest.fixture
def scored(tabsra):
    def scored(project, cases, *options):
        batch, out = project.with_name("new.csv"), project.with_name("scores.csv")
        cases.to_csv(batch, index=False)
        status, said, _ = tabsra("score", project, batch, "--version", 1, "--out", out, *options)
        assert status == 0, said
        return pd.read_csv(out), said

    return scored


@pytest.fixture(scope="module")
def counts_once(tmp_path_factory):
    project = write_project(tmp_path_factory.mktemp("counts"), FRAME, **SETTINGS, **SCORECARD)
    train(project)
    return project.parent


@pytest.fixture
def counts(counts_once, tmp_path):
    return Workspace.open(shutil.copytree(counts_once, tmp_path / "p") / "project.yaml")


def words_of(path):
    """Return the text of a report that `quick_reports` left as HTML."""
    return " ".join(re.sub(r"<style.*?</style>|<[^>]+>", " ", path.read_text(), flags=re.S).split())


def test_the_cards_figures_follow_from_the_scores(counts, scored):
    found, test = evidence_of(train(counts.path)), FRAME[dataset(FRAME, **SETTINGS).is_test]
    scores, own = scored(counts.path, test)[0].set_index(test.index), found["metrics"]["tabsra"]
    rate, expected = test["y"] / test["years"], scores["expected_total"]
    d2 = d2_tweedie_score(rate, scores["score"], sample_weight=test["years"], power=1)
    assert own["d2"]["value"] == pytest.approx(d2, abs=1e-6)
    assert own["balance"]["value"] == pytest.approx(test["y"].sum() / expected.sum())
    assert found["data"]["test"]["total"] == pytest.approx(test["y"].sum())
    audit = found["audits"]["experience"]
    assert audit["overall"]["ratio"] == pytest.approx(own["balance"])
    for cell in audit["inputs"]["area"]:
        inside = test["area"] == cell["label"]
        sums = test["years"][inside].sum(), test["y"][inside].sum(), expected[inside].sum()
        assert (cell["volume"], cell["actual"], cell["expected"]) == pytest.approx(sums)
    volumes = [cell["volume"] for cell in audit["deciles"]]
    assert volumes == pytest.approx([test["years"].sum() / 10] * 10, rel=0.05)
    area = {p["label"]: np.exp(p["mean"]) for p in found["features"]["area"]["curve"]}
    assert area["Town"] / area["Country"] == pytest.approx(np.exp(0.5), rel=0.2)


@pytest.mark.parametrize(
    ("objective", "model"),
    [
        ("poisson", {"form": "switches"}),
        ("poisson", {"form": "attention", "encoding": "standard"}),
        ("tweedie", {"form": "attention", "folds": 2}),
        ("gamma", {"form": "scorecard"}),
        ("fraction", {"form": "switches"}),
        ("fraction", {"form": "attention", "kind": "feature-attention"}),
    ],
)
def test_no_form_gives_an_impossible_value_and_each_reads_on_its_own_scale(
    tmp_path, tabsra, scored, objective, model
):
    frame, settings = insured(objective, 5000)
    if model["form"] == "switches":
        settings["controls"] = {"require_switches": [{"input": "power", "by": "area"}]}
    project = write_project(tmp_path, frame, **settings | {"objective": None}, model=model)
    outcome, cases = train(project), BATCH.head(300).copy()
    cases.loc[:3, "power"] = -1e9, 1e9, np.nan, 0
    scores = scored(project, cases, "--contributions")[0]
    total = scores.filter(regex="intercept|contribution").sum(axis=1)
    multiplies, text = objective != "fraction", words_of(outcome.report)
    inverse = np.exp if multiplies else expit
    assert scores["score"].between(0, np.inf if multiplies else 1).all()
    assert scores["score"][2:].to_numpy() == pytest.approx(inverse(total[2:]).to_numpy())
    assert ("expected_total" in scores) == ("exposure" in settings)
    assert f"so {objective} was taken" in text
    assert ("Base rate" in text, "Log-odds" in text) == (multiplies, not multiplies)
    assert all(part in text for part in ("Lorenz curve", "double lift", "expected, by input"))
    assert not re.search("R²(?! of the strongest)|(?<!mean )squared error|AUC|the event", text)
    if model["form"] != "attention":
        assert tabsra("export", project, "--version", 1, "--out", tmp_path / "m.xlsx")[0] == 0
        by_hand = inverse(total_by_workbook(tmp_path / "m.xlsx", cases)[0])
        assert by_hand.to_numpy() == pytest.approx(scores["score"].to_numpy(), rel=1e-9)
    assert tabsra("verify", project, "--rerun", 1)[0] == 0


def test_an_edit_sets_a_multiplier_in_the_scores_the_card_and_the_workbook(
    tmp_path, tabsra, scored
):
    edits = [
        {"input": "area", "values": "Coast", "multiplier": 1.25, "reason": "Floods"},
        {"input": "area", "values": "Town", "like": "Coast", "reason": "Alike"},
        {"input": "area", "values": "Town", "times": 2, "reason": "Theft"},
    ]
    project = write_project(tmp_path, FRAME, **SETTINGS, **SCORECARD, controls={"edits": edits})
    text = words_of(train(project).report)
    added = scored(project, BATCH, "--contributions")[0]["contribution_area"]
    multipliers = np.exp(added).groupby(BATCH["area"]).mean()
    assert multipliers[["Coast", "Town"]].tolist() == pytest.approx([1.25, 2.5])
    assert "it has the multiplier 1.25" in text
    assert "Town ×2.500" in text
    tabsra("export", project, "--version", 1, "--out", tmp_path / "m.xlsx")
    lines = pd.read_excel(tmp_path / "m.xlsx", "Scorecard").set_index("value")
    assert lines.at["Town", "multiplier"] == pytest.approx(2.5)


def test_the_expected_total_is_empty_where_the_exposure_is_no_use(counts, scored):
    cases = BATCH.head(200).astype({"years": object})
    cases.loc[:3, "years"] = -1, None, "soon", 0
    scores, said = scored(counts.path, cases)
    assert scores["expected_total"][:4].fillna(-1).tolist() == [-1, -1, -1, 0]
    assert (scores["expected_total"] / scores["score"])[4:].tolist() == pytest.approx(
        list(cases["years"][4:])
    )
    assert "years, the exposure, is missing, negative or unreadable in 3" in said
    without = scored(counts.path, cases.drop(columns="years"))[0]
    assert without["score"].equals(scores["score"])
    assert without["expected_total"].isna().all()


def test_a_case_sheet_multiplies_up_to_the_prediction(counts, scored):
    case = scored(counts.path, BATCH.head(1))[0].iloc[0]
    source = source_at(str(counts.folder / "new.csv"))
    text = words_of(write_case_sheet(counts, source, case["policy"], 1)[1])
    factors = [*re.findall(r"Base rate ([\d.]+)", text), *re.findall(r"×([\d.]+)", text)]
    assert np.prod([float(f) for f in factors]) == pytest.approx(case["score"], rel=0.005)
    assert f"it expects {case['expected_total']:.4g} in all" in text


def test_shorter_policies_are_neither_drift_nor_fewer_claims(counts, events):
    short = BATCH.assign(years=BATCH["years"].clip(upper=0.3))
    short["y"] = draw("poisson", true_total(short), short["years"])
    outcome = watch(counts, short, version=1)
    assert [check.line() for check in outcome.findings] == []
    tested = evidence_of(outcome)["back_test"]
    assert tested["observed_mean"] == pytest.approx(short["y"].sum() / short["years"].sum())
    assert tested["expected_mean"] == pytest.approx(tested["observed_mean"], rel=0.1)


def test_the_exposure_that_comes_with_the_outcomes_is_the_one_that_counts(counts, events):
    BATCH[["policy", "y", "years"]].to_csv(counts.folder / "late.csv", index=False)
    planned = BATCH.drop(columns="y").assign(years=1.0)
    checks = checks_of(watch(counts, planned, outcomes="late.csv", version=1))
    assert checks["calibration.intercept"]["status"] != "fail"
    BATCH[["policy", "y"]].to_csv(counts.folder / "late.csv", index=False)
    checks = checks_of(watch(counts, planned, outcomes="late.csv", version=1))
    assert checks["calibration.intercept"]["status"] == "fail"
    assert "The scores are too high" in checks["calibration.intercept"]["message"]


def test_claims_out_of_proportion_to_the_exposure_raise_no_alert(counts, events):
    batch = BATCH.assign(y=draw("poisson", true_total(BATCH), 0.42))
    outcome = watch(counts, batch, version=1)
    assert "not in proportion" in checks_of(outcome)["experience.exposure"]["message"]
    assert "experience.exposure" not in [check.id for check in outcome.findings]


def test_the_inventory_names_each_batchs_own_metric(counts, events):
    amend(counts, objective=None)
    tested = evidence_of(watch(counts, BATCH, version=1))["back_test"]
    with serving([counts.path], "127.0.0.1", free_port(), "a:b") as address:
        page = httpx.get(address, auth=("a", "b"), trust_env=False).text
    assert f"D² {tested['skill']['value']:.3f}" in page
    assert f"(expected {tested['expected_mean']:.4g})" in page


def test_a_changed_risk_fails_the_back_test(counts, events):
    total = -1.5 + 1.2 * (BATCH["area"] == "Coast")
    checks = checks_of(
        watch(counts, BATCH.assign(y=draw("poisson", total, BATCH["years"])), version=1)
    )
    assert {checks[id]["status"] for id in ("outcomes.skill", "experience.inputs")} == {"fail"}


def test_a_feed_without_any_claim_fails_unless_few_were_due(counts, events):
    checks = checks_of(watch(counts, BATCH.assign(y=0), version=1))
    assert checks["calibration.intercept"]["status"] == "fail"
    assert "too high" in checks["calibration.intercept"]["message"]
    few = BATCH.head(300).assign(y=0, years=0.01)
    assert "calibration.intercept" not in checks_of(watch(counts, few, version=1))


def test_outcomes_that_have_no_rate_are_left_out_and_named(counts, events):
    batch = BATCH.copy()
    batch.loc[:1, "y"], batch.loc[2:4, "years"] = -1, 0
    outcome = watch(counts, batch, version=1)
    assert evidence_of(outcome)["back_test"]["known"] == len(batch) - 5
    assert checks_of(outcome)["outcomes.unusable"]["message"] == (
        "2 cases had an outcome that is not 0 or more. "
        "3 cases had an outcome, but no years above 0."
    )
    check = checks_of(watch(counts, BATCH.drop(columns="years"), version=1))["outcomes.skill"]
    assert check["status"] == "not_assessable"
    assert "no years above 0" in check["message"]


def test_a_squared_version_is_compared_with_its_successor_by_r2(tmp_path, scored):
    settings = {"id": "policy", "drop": "years", **SCORECARD}
    space = Workspace.open(write_project(tmp_path, FRAME, objective="squared", **settings))
    train(space.path)
    space = amend(space, objective=None)
    assert not write_preview(space)[0].since.is_alike
    changes, test = (
        evidence_of(train(space.path))["changes"],
        FRAME[dataset(FRAME, **settings).is_test],
    )
    assert (changes["measure"], changes["curves"]) == ("R²", {})
    old = r2_score(test["y"], scored(space.path, test)[0]["score"])
    assert changes["old"]["value"] == pytest.approx(old, abs=1e-6)
    revised = evidence_of(train(amend(space, card={"owner": "Pricing"}).path))
    assert (revised["version"], revised["card"], revised["objective"]) == (2, 2, "poisson")
