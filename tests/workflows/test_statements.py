"""What `init`, the card and the sign-off say, on tables where it could easily be untrue."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

from tabsra.config.card import CardText
from tabsra.registry.events import Approved
from tabsra.workflows.approve import decide
from tabsra.workflows.workspace import Workspace
from tests.support import (
    ATTENTION,
    amend,
    applicants,
    checks_of,
    dated,
    evidence_of,
    gaussians,
    loan_months,
    train,
    true_risk,
    watch,
    with_outcome,
    write_project,
)

pytestmark = pytest.mark.usefixtures("quick_reports")
WRITTEN = {key: "Written" for key, field in CardText.model_fields.items() if field.title}


def words(report, page_one=False):
    page = report.read_text().partition("</style>")[2]
    page = page.partition("</section>")[0] if page_one else page
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


@pytest.fixture
def init(tmp_path, tabsra):
    def run(frame):
        frame.to_csv(tmp_path / "t.csv", index=False)
        arguments = "--target", "bad", "--out", tmp_path / "p.yaml", "--json"
        return json.loads(tabsra("init", tmp_path / "t.csv", *arguments)[1])

    return run


@pytest.mark.parametrize("key", [lambda ref: ref, lambda ref: pd.factorize(ref)[0] + 1])
def test_init_finds_a_loan_by_its_structure_and_a_month_written_as_a_number(init, key):
    frame = loan_months()
    frame = frame.assign(q=key(frame.pop("ref")), month=frame["month"].dt.strftime("%Y%m"))
    found = init(frame)
    assert (found["settings"]["group"], found["settings"]["time"]) == ("q", "month")
    assert not {"q", "month"} & set(found["inputs"])


def test_init_takes_no_dealer_for_a_customer_and_no_ordinary_count_for_cases(init):
    frame = applicants(3000).assign(dealer=lambda f: "D" + (f.index % 300).astype(str))
    found = init(frame.rename(columns={"late": "count"}).assign(loan_officer_id=frame.index % 90))
    assert "group" not in found["settings"]
    assert {"dealer", "count"} <= set(found["inputs"])


def test_init_proposes_a_count_of_cases(init):
    cells = applicants(6000).assign(debt=lambda f: f["debt"] // 10)[["debt", "home", "late", "bad"]]
    assert (
        init(cells.value_counts().rename("num_obs").reset_index())["settings"]["count"] == "num_obs"
    )


def test_init_points_out_what_follows_the_decision(init):
    frame = dated(applicants(500)).rename(columns={"noise": "total_rec_prncp"})
    frame = frame.assign(seen=frame["day"] + pd.Timedelta(days=90), recoveries=frame["late"])
    assert set(init(frame)["after_decision"]) == {"total_rec_prncp", "recoveries", "seen"}


def test_a_sound_model_passes_and_its_card_describes_no_network(tmp_path):
    frame = dated(applicants(8000)).drop(columns="noise")
    outcome = train(write_project(tmp_path, frame, time="day", protected=["sex"], card=WRITTEN))
    assert (outcome.verdict, outcome.findings) == ("pass", [])
    evidence, card = evidence_of(outcome), words(outcome.report)
    assert (evidence["model"]["form"], "additivity" in evidence["audits"]) == ("scorecard", False)
    for untrue in ("neural network", "attention head", "act through each other", "all applicants"):
        assert untrue not in card
    assert "no regulation is indexed" in card


def test_a_card_indexes_only_its_jurisdictions_and_says_what_a_list_leaves_out(tmp_path):
    frame = applicants(3000).assign(region=lambda f: "R" + (f.index % 27).astype(str))
    card = words(train(write_project(tmp_path, frame, jurisdictions="uk", model=ATTENTION)).report)
    assert "SS1/23" in card
    assert not re.search("AI Act|GDPR|SR 26-2|Regulation B", card)
    assert "Not shown: 7 other categories." in card


def test_a_card_says_how_much_the_curves_leave_out(tmp_path):
    X = gaussians(8000)
    outcome = train(write_project(tmp_path, X.assign(y=X["x1"] + X["x2"] * X["x3"] + X.pop("x5"))))
    share = evidence_of(outcome)["audits"]["additivity"]["curve_share"]
    assert share == pytest.approx(0.5, abs=0.08)
    assert f"its curves explain {share:.1%}" in words(outcome.report, page_one=True)


def test_a_loosened_limit_stands_on_page_one_and_on_the_sign_off(space):
    space = amend(space, policy={"min_auc": 0.5, "max_overfit": 0.04})
    outcome = train(space.path)
    page = decide(space, Approved, 1, "validator", "Fine").sign_off
    for report in (outcome.report, page):
        assert "loosened 1 limit: min_auc from 0.6 to 0.5." in words(report, page_one=True)


def test_a_good_model_under_a_strict_limit_is_not_called_a_guess(space):
    check = checks_of(train(amend(space, policy={"min_auc": 0.95}).path))["performance.skill"]
    assert (check["status"], "guess" in check["message"]) == ("fail", False)


def test_what_changed_gives_values_rows_and_fairness_and_a_new_label_changes_no_reason(space):
    columns = {"debt": {"label": "Owed", "reason": {"high": "Owes too much"}}}
    columns["debt"]["required"] = True  # takes a new version, though no row lacks it
    outcome = train(amend(space, columns=columns, policy={"max_overfit": 0.04}).path)
    changes, card = evidence_of(outcome)["changes"], words(outcome.report)
    assert changes["same_first_reason"]["value"] == 1
    assert [setting["key"] for setting in changes["values"]] == [
        "columns.debt.label",
        "columns.debt.reason",
        "columns.debt.required",
        "policy.max_overfit",
    ]
    assert "policy.max_overfit 0.05 0.04" in card
    assert f"Training rows {changes['train_rows']:,} {changes['train_rows']:,}" in card
    assert {g["name"]: g["old"] == g["new"] for g in changes["groups"]} == {"F": True, "M": True}


@pytest.mark.parametrize("snapshots", [True, False])
def test_a_comparison_uses_no_customer_that_the_older_version_learned(tmp_path, snapshots):
    frame, storage = applicants(3000).assign(who=lambda f: f.index // 2), {"snapshots": snapshots}
    train(write_project(tmp_path, frame, group="who", storage=storage))
    evidence = evidence_of(
        train(write_project(tmp_path, frame, id="case", drop="who", storage=storage))
    )
    assert evidence["changes"]["rows"] == pytest.approx(
        0.2 * evidence["data"]["test"]["rows"], rel=0.3
    )


def test_what_a_few_people_hold_is_named_nowhere(tmp_path):
    frame = loan_months(600, 6).assign(faith="common")
    frame.loc[frame.index < 6 * 9, ["faith", "home"]] = ["Zoroastrian", "Houseboat"]
    frame.loc[frame.index < 6 * 9, "bad"] = 1
    outcome = train(write_project(tmp_path, frame, group="ref", protected=["faith"]))
    assert "fairness.small_groups" in checks_of(outcome)
    for path in (outcome.report, outcome.evidence):
        assert not re.search("Zoroastrian|Houseboat", path.read_text())


@pytest.mark.usefixtures("short_training")
def test_a_leak_that_no_search_finds_fails_by_its_perfect_score(tmp_path):
    X = gaussians(6000)
    outcome = train(write_project(tmp_path, with_outcome(X, 60 * X.sum(axis=1))))
    checks = checks_of(outcome)
    assert (checks["leak.inputs"]["status"], checks["leak.score"]["status"]) == ("pass", "fail")
    assert "not valid while a leak is suspected" in words(outcome.report, page_one=True)


def test_a_few_events_give_no_standing_and_no_failure(tmp_path):
    frame = applicants(3000)
    outcome = train(write_project(tmp_path, with_outcome(frame, true_risk(frame) - 3.9)))
    assert 3 <= evidence_of(outcome)["data"]["test"]["events"] < 20
    assert outcome.verdict == "warn"
    page = words(outcome.report, page_one=True)
    assert ("too few outcomes" in page, "accurate than" in page) == (True, False)
    assert page.count("to test on") == 1


def test_a_split_that_is_not_by_time_is_not_called_one(tmp_path):
    card = words(train(write_project(tmp_path, loan_months(), group="ref", time="month")).report)
    assert "It was not tested on later cases." in card
    assert "the test is not out of time" in card
    assert "the test rows are not later ones" in card.partition("Contents")[0]


def test_a_referred_case_is_counted_and_its_sheet_gives_no_reasons(space, tabsra):
    batch = applicants(200, seed=5).assign(debt=lambda f: f["debt"].mask(f.index < 50, np.nan))
    batch.to_csv(path := space.folder / "b.csv", index=False)
    out = space.folder / "s.csv"
    summary = json.loads(
        tabsra("score", space.path, path, "--out", out, "--version", 1, "--json")[1]
    )
    referred = pd.read_csv(out).query("decision == 'refer'")
    assert 25 < summary["referred"] == len(referred) == (referred.index < 50).sum()
    arguments = "--id", referred["case"].iloc[0], "--version", 1, "--out", space.folder / "c.pdf"
    tabsra("explain", space.path, path, *arguments)
    sheet = words(space.folder / "c.pdf")
    assert ("Decision: refer" in sheet, "easons" in sheet) == (True, False)


def test_counted_rows_are_monitored_as_cases(tmp_path, events):
    def cells(seed):
        cases = applicants(8000, seed).assign(debt=lambda f: f["debt"] // 10)
        return cases[["debt", "home", "late", "bad"]].value_counts().rename("n").reset_index()

    train(write_project(tmp_path, cells(0), count="n"))
    space = Workspace.open(tmp_path / "project.yaml")
    outcome = watch(space, cells(1), version=1)
    assert (outcome.verdict, evidence_of(outcome)["back_test"]["known"]) == ("pass", 8000)


def test_a_referral_counts_as_a_decision_that_differs(tmp_path):
    frame = applicants(3000).assign(debt=lambda f: f["debt"].mask(f.index % 10 == 0))
    train(write_project(tmp_path, frame))
    outcome = train(write_project(tmp_path, frame, columns={"debt": {"required": True}}))
    changes = evidence_of(outcome)["changes"]
    assert changes["now_declined"]["value"] == changes["now_approved"]["value"] == 0
    assert 0.04 < changes["changed"]["value"] < 0.12
