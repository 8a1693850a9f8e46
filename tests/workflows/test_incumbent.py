"""The model in use today: on the card, in `init`, and in monitoring."""

import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from tabsra.config import load_project
from tabsra.config.operations import source_at
from tabsra.registry.events import Approved
from tabsra.workflows.approve import decide
from tabsra.workflows.score import score_file
from tabsra.workflows.workspace import Workspace
from tests.support import (
    applicants,
    checks_of,
    dated,
    evidence_of,
    public_data,
    train,
    true_risk,
    watch,
    write_project,
)

pytestmark = pytest.mark.usefixtures("quick_reports")
SCORECARD = {"form": "scorecard"}


def scored(space):
    score_file(space, source_at(str(space.folder / "data.csv")), space.folder / "s.csv", "me", 1)
    return pd.read_csv(space.folder / "s.csv")


def test_lending_club_s_swap_set_is_that_of_a_count_by_hand(tmp_path):
    loans = pd.read_parquet(public_data("suite/lending_club.parquet")).drop(columns="fold")
    loans = dated(loans.assign(bad=1 - loans.pop("target")))
    settings = {"time": "day", "test_period": {"first": "2021-04-01"}, "protected": "term"}
    outcome = train(
        path := write_project(
            tmp_path,
            loans,
            incumbent="sub_grade",
            model=SCORECARD,
            cutoff={"approval_rate": 0.8},
            **settings,
        )
    )
    evidence, test = evidence_of(outcome), loans["day"] >= "2021-04-01"
    loans, now = loans[test], (scored(Workspace.open(path))["decision"] == "approve")[test]
    sizes = loans["sub_grade"].value_counts().sort_index().astype(float)
    was = loans["sub_grade"].map(((now.sum() - sizes.cumsum() + sizes) / sizes).clip(0, 1))
    swaps, ins, outs = evidence["incumbent"]["swaps"], now * (1 - was), ~now * was
    assert evidence["metrics"]["incumbent"]["auc"]["value"] == pytest.approx(
        roc_auc_score(loans["bad"], loans["sub_grade"].rank())
    )
    for key, part in (("newly_approved", ins), ("newly_declined", outs)):
        assert swaps[key]["n"] == pytest.approx(part.sum(), abs=0.01)
        assert swaps[key]["bad_rate"]["value"] == pytest.approx(
            part @ loans["bad"] / part.sum(), abs=1e-5
        )
    assert swaps["events_avoided"]["value"] == pytest.approx((outs - ins) @ loans["bad"], abs=0.01)
    by_group = {g["name"]: [g["old"], g["new"]] for g in swaps["groups"]}
    assert len(by_group) == 2
    for name, rates in by_group.items():
        assert rates == pytest.approx(
            [v[loans["term"] == name].mean() for v in (was, now)], abs=1e-5
        )
    assert "sub_grade" not in evidence["features"]
    assert "int_rate" in checks_of(outcome)["incumbent.inputs"]["action"]


def with_old(frame):
    points = (600 - 3 * frame["debt"] + 20 * frame["noise"]).round()
    return frame.assign(old=points.mask(frame.index % 10 == 0))


def test_a_weaker_incumbent_is_beaten_on_the_card_and_in_each_batch(tmp_path, events):
    outcome = train(
        path := write_project(
            tmp_path, with_old(applicants()), id="case", incumbent="old", model=SCORECARD
        )
    )
    found, page = evidence_of(outcome)["incumbent"], outcome.report.read_text()
    assert (found["standing"], found["rows"] + found["unscored"]) == (
        "better",
        evidence_of(outcome)["data"]["test"]["rows"],
    )
    assert "brier" not in found["metrics"]
    assert "It beats the model in use today" in page
    assert checks_of(outcome)["incumbent.inputs"]["status"] == "pass"
    decide(space := Workspace.open(path), Approved, 1, "validator", "sound", override=True)
    batch = with_old(applicants(1500, seed=5))
    line, known = evidence_of(watch(space, batch))["trend"][-1], batch.dropna()
    assert line["beside_incumbent"][1] == pytest.approx(roc_auc_score(known["bad"], -known["old"]))
    early = evidence_of(watch(space, batch.drop(columns="bad")))["incumbent"]
    assert not early["metrics"]
    assert early["swaps"]["newly_approved"]["n"] == pytest.approx(
        early["swaps"]["newly_declined"]["n"], abs=0.01
    )
    thinner = batch.assign(old=batch["old"].where(batch["debt"] < 45))
    assert checks_of(watch(space, thinner))["incumbent.unscored"]["status"] == "warn"
    assert checks_of(watch(space, batch.drop(columns="old")))["incumbent.skill"]["note"]


def test_a_stronger_incumbent_fails_the_model(tmp_path):
    frame = applicants()
    frame = frame.assign(old=expit(true_risk(frame))).drop(columns="debt")
    outcome = train(write_project(tmp_path, frame, incumbent="old", model=SCORECARD))
    assert checks_of(outcome)["incumbent.skill"]["status"] == "fail"
    assert evidence_of(outcome)["incumbent"]["swaps"]["events_avoided"]["high"] < 0


def test_init_asks_where_it_is_in_doubt_and_writes_down_what_it_found(tmp_path, tabsra):
    frame = applicants()
    frame = frame.assign(
        old_score=500 + 50 * frame["noise"], grade=pd.qcut(true_risk(frame), 3, labels=list("CBA"))
    )
    frame.to_csv(tmp_path / "data.csv", index=False)

    def init(name, *options):
        return tabsra(
            "init", tmp_path / "data.csv", "--target", "bad", "--out", tmp_path / name, *options
        )

    assert "say --incumbent old_score" in init("a.yaml")[1]
    status, _, errors = init("b.yaml", "--incumbent", "old_score")
    assert (status, "--incumbent-higher" in errors) == (2, True)
    assert init("b.yaml", "--incumbent", "old_score", "--incumbent-higher", "better")[0] == 0
    assert "from the best to the worst: C, B and A" in init("c.yaml", "--incumbent", "grade")[1]
    assert load_project(tmp_path / "c.yaml").incumbent.order == list("CBA")
