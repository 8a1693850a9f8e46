import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tabsra.registry.events import BatchScored
from tests.support import BATCH, amend


def test_scores_keep_the_contract(score, space):
    scores = score("batch.csv", "--contributions")
    reasons = [f"reason_{i}" for i in range(1, 5)]
    assert list(scores)[:9] == ["case", "score", "decision", *reasons, "version", "status"]
    assert scores["case"].tolist() == BATCH["case"].tolist()
    assert set(scores["status"]) == {"candidate"}
    assert (scores["reason_1"].notna() == (scores["decision"] == "decline")).all()
    total = scores["intercept"] + scores.filter(like="contribution_").sum(axis=1)
    np.testing.assert_allclose(expit(total), scores["score"])
    assert space.registry.history(whole=True).of(BatchScored)[0].event.rows == 60


def test_pieces_partitions_and_a_dask_cluster_change_nothing(score, space, monkeypatch):
    whole = score("batch.csv", out="whole.parquet").astype(object)
    (space.folder / "parts").mkdir()
    for i in range(3):
        BATCH[20 * i : 20 * i + 20].to_parquet(space.folder / f"parts/{i}.parquet")
    amend(space, dask="local")
    monkeypatch.setattr("tabsra.workflows.score._MAX_CELLS", 35)
    for source in ("batch.csv", "parts"):
        found = score(source, out="again.parquet").astype(object)
        np.testing.assert_allclose(
            found.pop("score").astype(float), whole["score"].astype(float), atol=1e-6
        )
        pd.testing.assert_frame_equal(found, whole.drop(columns="score"))


def test_formulas_stay_text_and_a_stray_word_is_flagged(score, space):
    batch = BATCH[:5].astype(object).assign(case=["=1+1", "@x", "-2+3", "-7", "007"])
    batch.loc[1, "debt"] = "high"
    batch.to_csv(space.folder / "odd.csv", index=False)
    scores = score("odd.csv")
    assert scores["case"].tolist() == ["'=1+1", "'@x", "'-2+3", "-7", "007"]
    assert scores["unusual_inputs"][1] == "debt"


def test_a_batch_without_ids_is_numbered_and_one_without_rows_is_empty(score, space):
    BATCH.drop(columns="case").to_csv(space.folder / "anonymous.csv", index=False)
    BATCH[:0].to_csv(space.folder / "empty.csv", index=False)
    assert score("anonymous.csv")["row"].tolist() == list(range(1, 61))
    assert score("empty.csv").shape == (0, 18)


@pytest.mark.parametrize(
    ("batch", "out", "version", "cause"),
    [
        (BATCH, "s.csv", [], "No version is approved"),
        (BATCH, "s.csv", ["--version", 4], "no version 4"),
        (BATCH, "batch.csv", ["--version", 1], "would overwrite"),
        (BATCH, "data.csv", ["--version", 1], "would overwrite"),
        (BATCH, "s.pdf", ["--version", 1], ".csv or a .parquet"),
        (
            BATCH.rename(columns={"debt": "debts"}),
            "s.csv",
            ["--version", 1],
            "lacks 'debt'.*'debts'",
        ),
    ],
)
def test_a_refused_scoring_changes_nothing(space, tabsra, batch, out, version, cause):
    batch.to_csv(space.folder / "batch.csv", index=False)

    def files():
        return {path: path.read_bytes() for path in space.folder.iterdir() if path.is_file()}

    before = files()
    status, _, errors = tabsra(
        "score", space.path, space.folder / "batch.csv", "--out", space.folder / out, *version
    )
    assert status == 2
    assert pd.Series([errors]).str.contains(cause).item()
    assert (files(), space.registry.history(whole=True).of(BatchScored)) == (before, [])


def test_approval_yields_a_page_that_is_bound_to_the_card(space, tabsra, quick_reports):
    assert tabsra("approve", space.path, 1, "--by", "Modeller", "--reason", "mine")[0] == 2
    status, output, _ = tabsra(
        "approve", space.path, 1, "--by", "validator", "--reason", "<b>sound</b>", "--json"
    )
    page = (space.folder / json.loads(output)["sign_off"]).read_text()
    assert status == 0
    assert space.version().run.event.files["card.pdf"] in page
    assert "&lt;b&gt;sound" in page
    assert "version 1, approved by validator" in tabsra("versions", space.path)[1]
    assert (
        json.loads(tabsra("versions", space.path, "--at", "2020-01-31", "--json")[1])["live"]
        is None
    )
    assert tabsra("verify", space.path)[0] == 0


@pytest.mark.parametrize(("id", "cause"), [("nobody", "No row"), ("twin", "More than one row")])
def test_a_case_must_be_found_once(space, tabsra, id, cause):
    BATCH.assign(case="twin").to_csv(space.folder / "batch.csv", index=False)
    status, _, errors = tabsra(
        "explain", space.path, space.folder / "batch.csv", "--id", id, "--version", 1
    )
    assert (status, cause in errors) == (2, True)


HEAVY = {"torch", "prefect", "great_expectations", "evidently", "weasyprint"}


@pytest.mark.parametrize(
    ("arguments", "allowed"),
    [
        (["-m", "tabsra", "--help"], set()),
        (["-m", "tabsra", "versions", "project.yaml"], set()),
        (["-c", "from tabsra import TabSRALinearClassifier, read_table"], {"torch"}),
    ],
)
def test_light_work_imports_no_heavy_library(space, arguments, allowed):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments],
        cwd=space.folder,
        capture_output=True,
        text=True,
        check=True,
    )
    assert HEAVY & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} == allowed
