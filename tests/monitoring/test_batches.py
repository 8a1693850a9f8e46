import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tabsra import InputError
from tabsra.flows import monitor
from tabsra.monitoring.retraining import pending
from tabsra.registry.events import AlertRaised
from tabsra.workflows.monitor import MonitoringRound
from tabsra.workflows.train import hold_back
from tabsra.workflows.workspace import Workspace
from tests.support import (
    amend,
    applicants,
    checks_of,
    dated,
    evidence_of,
    gaussians,
    train,
    true_risk,
    watch,
    with_outcome,
    write_project,
)

pytestmark = pytest.mark.usefixtures("quick_reports")
QUIET, SHIFTED = (
    applicants(1000, seed, shift).drop(columns="bad") for seed, shift in ((1, 0), (2, 0.6))
)


def test_a_quiet_batch_passes_with_an_estimate_and_is_reported_once(live, events):
    outcome = watch(live, QUIET)
    evidence = evidence_of(outcome)
    assert (outcome.verdict, events, evidence["back_test"]) == ("pass", [], None)
    assert not any(feature["drifted"] for feature in evidence["features"].values())
    many = applicants(50_000)
    truth = roc_auc_score(many["bad"], true_risk(many))
    assert evidence["forecast"]["auc"] == pytest.approx(truth, abs=0.03)
    assert "An estimate is not a measurement" in outcome.report.read_text()
    assert not watch(live, QUIET).is_new
    assert live.registry.history().of(AlertRaised) == []


def test_approvals_are_counted_per_protected_group_if_the_batch_has_them(live):
    women_owe_more = QUIET.assign(debt=QUIET["debt"] + 15 * (QUIET["sex"] == "F"))
    groups = {g["name"]: g for g in evidence_of(watch(live, women_owe_more))["approvals"]["groups"]}
    assert groups["F"]["approved"]["high"] < groups["F"]["tested"] - 0.1
    assert groups["M"]["approved"]["value"] == pytest.approx(groups["M"]["tested"], abs=0.07)
    assert "none of the protected" in watch(live, QUIET.drop(columns="sex")).report.read_text()


def test_drifted_inputs_are_ranked_by_their_effect_and_raise_an_alert(live, events):
    watch(live, QUIET)
    outcome = watch(live, SHIFTED.assign(noise=SHIFTED["noise"] + 3))
    evidence = evidence_of(outcome)
    assert [name for name, f in evidence["features"].items() if f["drifted"]] == ["debt", "noise"]
    assert (outcome.verdict, events, len(evidence["trend"])) == ("fail", ["tabsra.drift"], 2)
    assert "drift.inputs: fail" in live.registry.history().of(AlertRaised)[0].event.checks
    assert (
        "C2-"
        not in outcome.evidence.read_text() + outcome.report.with_name("drift.html").read_text()
    )


def test_a_drifting_switch_outranks_an_idle_input_and_names_stay_inert(tmp_path, events):
    frame = gaussians(8000).rename(columns={"x4": "</script><b>"})
    frame["y"] = 3 * frame["x1"] * (frame["x5"] > 0) + np.random.default_rng(1).normal(size=8000)
    train(write_project(tmp_path, frame))
    batch = frame[:1000].assign(x5=lambda f: f["x5"] + 1, x3=lambda f: f["x3"] + 2)
    outcome = watch(Workspace.open(tmp_path / "project.yaml"), batch, version=1)
    features = evidence_of(outcome)["features"]
    assert list(features)[:2] == ["x5", "x3"]
    assert (features["x1"]["drifted"], features["x1"]["contribution_drifted"]) == (False, True)
    assert "</script><b>" not in outcome.report.with_name("drift.html").read_text()
    assert events == []  # a version that is not live retrains nothing


@pytest.mark.parametrize(
    ("batch", "id", "status"),
    [
        (QUIET[:0], "data.rows", "fail"),
        (QUIET.drop(columns="debt"), "data.columns", "fail"),
        (QUIET.assign(debt="high"), "data.types", "fail"),
        (QUIET.assign(income=np.nan), "data.gaps", "fail"),
        (QUIET[:5], "drift.inputs", "not_assessable"),
        (QUIET.assign(bad=0), "outcomes.skill", "not_assessable"),
        (
            QUIET.assign(bad=["1", "open", "open", "Current"] * 250),
            "outcomes.skill",
            "not_assessable",
        ),
    ],
    ids=[
        "no rows",
        "lost column",
        "wrong type",
        "empty column",
        "few rows",
        "no events",
        "open cases",
    ],
)
def test_a_faulty_batch_still_gets_its_report_and_never_passes(live, batch, id, status):
    outcome = watch(live, batch)
    assert checks_of(outcome)[id]["status"] == status
    assert outcome.verdict != "pass"


def test_outcomes_are_joined_by_id_and_back_tested(live):
    def tested(log_odds):
        known = with_outcome(QUIET, log_odds, 4)[:800].sample(frac=1, random_state=0)
        known[["bad", "case"]].to_csv(live.folder / "outcomes.csv", index=False)
        return watch(live, QUIET, outcomes="outcomes.csv")

    sound = tested(true_risk(QUIET))
    assert (sound.verdict, evidence_of(sound)["back_test"]["unknown"]) == ("pass", 200)
    broken = checks_of(tested(QUIET["noise"]))
    assert broken["outcomes.skill"]["status"] == broken["calibration.intercept"]["status"] == "fail"


def test_outcomes_are_found_however_they_were_saved_or_the_report_says_why_not(live):
    batch = QUIET.assign(case=[f"{i:06}" for i in range(1, 1001)])
    known = with_outcome(batch, true_risk(batch))[["case", "bad"]]

    def back_test(outcomes):
        outcomes.to_parquet(live.folder / "outcomes.parquet")
        return watch(live, batch, outcomes="outcomes.parquet")

    retyped = back_test(known.astype({"case": int, "bad": bool}))
    assert evidence_of(retyped)["back_test"]["events"] == known["bad"].sum()
    for outcomes, cause in (
        (known.assign(case="X" + known["case"]), "None of the outcomes"),
        (known.assign(bad="late"), "1,000 cases had an outcome that training never saw"),
    ):
        assert cause in checks_of(back_test(outcomes))["outcomes.skill"]["message"]


def test_a_case_that_is_too_young_is_never_a_non_event(tmp_path, events):
    train(write_project(tmp_path, dated(applicants(2000)), time="day", outcome_days=90))
    today, is_young = pd.Timestamp.now().normalize(), np.arange(1000) >= 400
    batch = applicants(1000, 5).assign(
        day=today - pd.to_timedelta(np.where(is_young, 30, 200), "D")
    )
    batch.loc[is_young, "bad"] = 0
    space = Workspace.open(tmp_path / "project.yaml")
    found = evidence_of(watch(space, batch, version=1))["back_test"]
    assert (found["known"], found["too_young"]) == (400, 600)
    assert found["observed_mean"] == pytest.approx(batch["bad"][:400].mean())


def test_a_model_from_a_weighted_sample_raises_no_alarm_on_the_population_or_a_like_sample(
    tmp_path, events
):
    def sampled(frame):
        return frame[(frame["bad"] == 1) | (frame.index % 5 == 0)].assign(
            w=lambda f: 5 - 4 * f["bad"]
        )

    train(write_project(tmp_path, sampled(applicants(30_000)), weight="w"))
    space = Workspace.open(tmp_path / "project.yaml")
    for batch in (applicants(3000, 1), sampled(applicants(6000, 2))):
        assert watch(space, batch, version=1).verdict == "pass"


def test_a_warning_that_becomes_a_failure_is_news_and_a_bad_file_holds_up_no_other(live, events):
    worse = with_outcome(QUIET, true_risk(QUIET) + 0.7)
    for known in (60, 1000):
        worse[:known].to_csv(live.folder / "outcomes.csv", index=False)
        watch(live, QUIET, outcomes="outcomes.csv")
    assert "calibration.intercept: fail" in live.registry.history().of(AlertRaised)[-1].event.checks
    (live.folder / "in").mkdir()
    (live.folder / "in/a.csv").write_text("x,y\n1,2,3\n4,5\n")
    SHIFTED.to_csv(live.folder / "in/b.csv", index=False)
    with pytest.raises(InputError, match=r"a\.csv"):
        monitor.monitor.fn(str(amend(live, monitor={"batches": "in"}).path))
    assert live.registry.history().batches[-1].event.trend.batch == "b.csv"


def test_each_file_is_taken_once_and_back_tested_when_its_outcomes_come(live, events):
    live = amend(live, monitor={"batches": "in", "outcomes": "late/*.csv"})
    for name in ("in", "late"):
        (live.folder / name).mkdir()

    def scheduled():
        return [evidence_of(outcome) for outcome in monitor.monitor.fn(str(live.path))]

    for name, batch in {"a.csv": QUIET, "b.csv": SHIFTED, "copy-of-b.csv": SHIFTED}.items():
        batch.to_csv(live.folder / "in" / name, index=False)
    assert [evidence["verdict"] for evidence in scheduled()] == ["pass", "fail"]
    assert scheduled() == []
    with_outcome(SHIFTED, true_risk(SHIFTED)).to_csv(live.folder / "late/b.csv", index=False)
    assert [evidence["back_test"]["known"] for evidence in scheduled()] == [1000]
    assert (scheduled(), len(live.registry.history().batches)) == ([], 2)
    assert events == ["tabsra.drift"] * 4  # each run asks, until there is a new version


def test_an_idle_round_loads_no_model_and_no_kept_batch(live, events, monkeypatch):
    live = amend(live, monitor={"batches": "in", "outcomes": "late.csv"})
    (live.folder / "in").mkdir()
    QUIET.to_csv(live.folder / "in/a.csv", index=False)
    with_outcome(QUIET, true_risk(QUIET)).to_csv(live.folder / "late.csv", index=False)
    assert [len(monitor.monitor.fn(str(live.path))) for _ in "12"] == [1, 0]
    with monkeypatch.context() as idle:
        idle.setattr(MonitoringRound, "examine", lambda *_: pytest.fail("it examined a batch"))
        assert monitor.monitor.fn(str(live.path)) == []
    SHIFTED.to_csv(live.folder / "in/a.csv", index=False)
    assert len(monitor.monitor.fn(str(live.path))) == 1


def test_each_row_of_a_query_is_taken_once(live):
    live = amend(
        live, monitor={"batches": {"query": "SELECT * FROM cases", "database": "sqlite:///bank.db"}}
    )
    sizes = []
    for rows in (QUIET[:600], QUIET[:0], QUIET[600:]):
        with closing(sqlite3.connect(live.folder / "bank.db")) as connection:
            rows.to_sql("cases", connection, if_exists="append", index=False)
        sizes += [
            evidence_of(outcome)["trend"][-1]["rows"]
            for outcome in monitor.monitor.fn(str(live.path))
        ]
    assert sizes == [600, 400]


def test_retraining_waits_for_outcomes_and_then_cools_down(live):
    def add(rows):
        pd.concat([applicants(), rows]).to_csv(live.folder / "data.csv", index=False)

    add(SHIFTED)
    assert "waits for outcomes" in hold_back(live, "drift alert")
    assert "waits for outcomes" in pending(live.registry.history())
    add(applicants(500, seed=2))
    assert hold_back(live, "drift alert") is None
    assert "cooling down" in hold_back(live, "drift alert")
