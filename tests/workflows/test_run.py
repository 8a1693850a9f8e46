import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tabsra.workflows.workspace import Workspace
from tests.support import (
    amend,
    applicants,
    checks_of,
    dated,
    evidence_of,
    gaussians,
    overwrite,
    public_data,
    train,
    write_project,
)

pytestmark = pytest.mark.usefixtures("quick_reports")


def test_the_evidence_keeps_the_contract_and_names_nobody(space):
    outcome = train(space.path)
    evidence = evidence_of(outcome)
    assert (outcome.version, outcome.is_new, evidence["format"]) == (1, False, 2)
    assert all(
        {"id", "status", "value", "threshold", "n", "message"} <= set(c) for c in evidence["checks"]
    )
    auc = evidence["metrics"]["tabsra"]["auc"]
    assert 0.75 < auc["low"] < auc["value"] < auc["high"]
    assert (evidence["features"]["debt"]["role"], evidence["features"]["debt"]["conditions"]) == (
        "direct",
        [],
    )
    assert "sex" not in evidence["features"]
    for case in evidence["cases"].values():
        assert case["intercept"] + sum(s["contribution"] for s in case["steps"]) == pytest.approx(
            case["total"]
        )
    text, frame = outcome.evidence.read_text(), applicants()
    assert "C0-" not in text
    assert not any(
        f"{income:.2f}" in text.replace(",", "") for income in frame["income"] if income % 1
    )
    assert (outcome.report.parent / "private/data.parquet").stat().st_mode & 0o077 == 0


def test_new_contents_or_settings_make_a_version_and_comments_do_not(space):
    space.path.write_text(space.path.read_text() + "\n# reviewed\n")
    assert not train(space.path).is_new
    applicants(5000).to_csv(space.folder / "data.csv", index=False)
    changes = evidence_of(train(space.path))["changes"]
    assert (changes["version"], changes["settings"]) == (1, [])
    assert changes["rows"] > 900
    assert abs(changes["difference"]["value"]) < 0.02
    assert 0 < changes["now_declined"]["value"] < 0.1
    space.path.write_text(space.path.read_text().partition("\n#")[0])
    outcome = train(amend(space, model={"seed": 1}, storage={"snapshots": False}).path)
    assert outcome.version == 3
    assert not (outcome.report.parent / "private").exists()


def test_versions_are_compared_only_on_rows_that_neither_trained_on(space):
    frame = dated(applicants())
    frame.to_csv(space.folder / "data.csv", index=False)
    evidence = evidence_of(train(amend(space, time="day").path))
    assert evidence["changes"]["rows"] == pytest.approx(
        0.2 * evidence["data"]["test"]["rows"], rel=0.2
    )


def test_versions_are_not_compared_once_the_cases_have_other_ids(space):
    applicants().assign(case=lambda f: "N" + f["case"]).to_csv(
        space.folder / "data.csv", index=False
    )
    check = checks_of(train(space.path))["changes.skill"]
    assert (check["status"], "other ids" in check["message"]) == ("not_assessable", True)


@pytest.mark.usefixtures("short_training")
def test_mending_a_leak_is_not_held_against_the_new_version(tmp_path):
    leaky = applicants(1500).assign(recovered=lambda f: f["bad"] * (1 + f.index % 50))
    first = train(write_project(tmp_path, leaky, id="case"))
    assert "not valid while a leak is suspected" in first.report.read_text()
    second = train(write_project(tmp_path, leaky, id="case", drop=["recovered"]))
    assert checks_of(second)["changes.skill"]["status"] == "pass"
    assert "suspected leak" in checks_of(second)["changes.skill"]["message"]


def test_bad_data_trains_nothing_and_gets_a_report(tmp_path, tabsra):
    applicants().to_csv(tmp_path / "data.csv", index=False)
    assert (
        tabsra("init", tmp_path / "data.csv", "--target", "bad", "--out", tmp_path / "p.yaml")[0]
        == 0
    )
    applicants().drop(columns="debt").to_csv(tmp_path / "data.csv", index=False)
    outcome = train(tmp_path / "p.yaml")
    assert (outcome.version, outcome.verdict) == (None, "fail")
    assert "the column debt is missing" in outcome.report.read_text()
    assert not list(tmp_path.rglob("*.safetensors"))


def test_two_runs_at_once_make_one_version(tmp_path):
    project = write_project(tmp_path, applicants(600))
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(train, [project] * 2))
    assert sorted((outcome.version, outcome.is_new) for outcome in outcomes) == [
        (1, False),
        (1, True),
    ]


def test_a_truncated_model_is_refused_and_the_next_run_replaces_it(space, tabsra):
    weights = space.registry.root / "versions/1/model.safetensors"
    overwrite(weights, weights.read_bytes()[:10])
    status, _, errors = tabsra(
        "score",
        space.path,
        space.folder / "data.csv",
        "--out",
        space.folder / "s.csv",
        "--version",
        1,
    )
    assert (status, "model.safetensors was changed" in errors) == (2, True)
    assert tabsra("approve", space.path, 1, "--by", "validator", "--reason", "fine")[0] == 2
    assert tabsra("verify", space.path)[0] == 3
    assert train(space.path).version == 2


def test_a_full_disk_stores_nothing_and_the_next_run_works(space, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    space = amend(space, model={"seed": 1})
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space left"):
            train(space.path)
    assert (space.registry.faults(), len(space.registry.history().versions)) == ([], 1)
    assert train(space.path).version == 2


def test_a_stored_version_is_reproduced_from_its_snapshot(space, tabsra):
    (space.folder / "data.csv").unlink()
    status, output, _ = tabsra("verify", space.path, "--rerun", 1, "--json")
    assert (status, json.loads(output)["rerun"]["largest_difference"]) == (0, 0)


def test_folds_a_challenger_and_feature_attention_reach_the_card(tmp_path):
    settings = {"kind": "feature-attention", "folds": 2, "challenger": True}
    outcome = train(write_project(tmp_path, applicants(1500), model=settings))
    evidence = evidence_of(outcome)
    assert evidence["model"]["estimator"] == "FeatureAttentionClassifier"
    assert len(evidence["tuning"]["folds"]) == 2
    assert evidence["metrics"]["xgboost"]["auc"]["value"] > 0.7
    assert "What transparency costs" in outcome.report.read_text()


AWKWARD = {
    "one input": applicants(400)[["debt", "bad"]],
    "one category": applicants(400)[["home", "bad"]],
    "constant input": applicants(400)[["bad"]].assign(x=1.0),
    "constants, gaps and infinities": applicants(600).assign(
        same=1.0,
        word="a",
        empty=np.nan,
        rare=lambda f: f["debt"].where(f.index < 4),
        debt=lambda f: f["debt"].mask(f.index < 30, np.inf),
    ),
    "rare events": applicants(6000).assign(bad=lambda f: f["bad"] * (f.index % 30 == 0)),
    "thousands of categories": applicants(6000).assign(
        zip=lambda f: "Z" + (f.index % 2000).astype(str)
    ),
    "tiny regression": gaussians(120).assign(y=lambda f: 1e9 * f["x1"] ** 3),
    "pure noise": gaussians(500).rename(columns={"x5": "y"}),
}


@pytest.mark.parametrize("frame", AWKWARD.values(), ids=AWKWARD)
def test_an_awkward_table_still_gets_a_whole_card(tmp_path, frame):
    outcome = train(write_project(tmp_path, frame))
    assert outcome.version == 1
    assert "Glossary" in outcome.report.read_text()
    assert Workspace.open(tmp_path / "project.yaml").registry.faults() == []


def test_heloc_goes_from_init_to_a_card(tmp_path, tabsra):
    status, output, _ = tabsra(
        "init",
        public_data("heloc.csv"),
        "--target",
        "riskperformance",
        "--out",
        tmp_path / "p.yaml",
        "--json",
    )
    settings = json.loads(output)["settings"]
    assert (status, settings["positive"], settings["special"]["MSinceMostRecentDelq"]) == (
        0,
        ["Bad"],
        [-7, -8, -9],
    )
    assert evidence_of(train(tmp_path / "p.yaml"))["metrics"]["tabsra"]["auc"]["value"] > 0.79


@pytest.mark.usefixtures("short_training")
def test_bike_sharing_s_two_counts_are_named_as_a_leak(tmp_path, tabsra):
    tabsra(
        "init",
        public_data("bike_sharing_hour.csv.gz"),
        "--target",
        "cnt",
        "--out",
        tmp_path / "p.yaml",
    )
    outcome = train(tmp_path / "p.yaml")
    assert (outcome.version, outcome.verdict) == (1, "fail")
    assert 'drop: ["casual", "registered"]' in checks_of(outcome)["leak.inputs"]["action"]
