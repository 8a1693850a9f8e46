import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tabsra.lifecycle.scoring import score_sheet
from tabsra.lifecycle.workspace import Workspace
from tabsra.project import load_project
from tabsra.table import Sheet
from tests.support import amend, applicants, dated, train, write_project

BATCH = applicants(60, seed=3).drop(columns="bad")


@pytest.fixture
def score(space, tabsra):
    def score(name, *options, out="scores.csv"):
        status, _, errors = tabsra(
            "score",
            space.path,
            space.folder / name,
            "--out",
            space.folder / out,
            "--version",
            1,
            *options,
        )
        assert status == 0, errors
        return (pd.read_parquet if out.endswith("parquet") else pd.read_csv)(space.folder / out)

    BATCH.to_csv(space.folder / "batch.csv", index=False)
    return score


def test_init_says_what_it_inferred_and_never_overwrites(tmp_path, tabsra):
    frame = dated(applicants(600)).assign(
        CustomerId=lambda f: f.index // 2,
        Surname=lambda f: "N" + (f.index % 99).astype(str),
        Age=30,
        bad=lambda f: f["bad"].map({1: "Yes", 0: "No"}),
    )
    frame.to_csv(tmp_path / "t.csv", sep=";", decimal=",", date_format="%d/%m/%Y", index=False)
    line = ("init", tmp_path / "t.csv", "--target", "bad", "--out", tmp_path / "p.yaml")
    status, output, _ = tabsra(*line)
    assert (status, "Set aside: Surname" in output) == (0, True)
    project = load_project(tmp_path / "p.yaml")
    assert (project.id, project.group, project.time) == ("case", "CustomerId", "day")
    assert (project.positive, project.drop, project.protected) == (
        ["Yes"],
        ["Surname"],
        ["sex", "Age"],
    )
    assert (project.data.path, project.decimal, project.dates) == ("t.csv", ",", "day-first")
    status, _, errors = tabsra(*line)
    assert (status, "may hold edits" in errors) == (2, True)


@pytest.mark.parametrize(
    ("target", "cause"),
    [("home", "`positive`"), ("grade", "--regression"), ("nope", "does not have")],
)
def test_init_refuses_a_target_that_it_cannot_settle(tmp_path, tabsra, target, cause):
    applicants(300).assign(grade=lambda f: f.index % 3).to_csv(tmp_path / "t.csv", index=False)
    status, output, errors = tabsra(
        "init", tmp_path / "t.csv", "--target", target, "--out", tmp_path / "p.yaml", "--json"
    )
    assert (status, cause in errors, cause in json.loads(output)["error"]) == (2, True, True)
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


def test_init_takes_an_approval_as_favourable_and_splits_by_the_earliest_date(tmp_path, tabsra):
    frame = dated(applicants(400)).rename(columns={"bad": "approved"})
    frame.insert(0, "last_paid", frame["day"] + pd.Timedelta(days=300))
    frame.to_csv(tmp_path / "t.csv", index=False)
    tabsra("init", tmp_path / "t.csv", "--target", "approved", "--out", tmp_path / "p.yaml")
    project = load_project(tmp_path / "p.yaml")
    assert (project.event, project.time, project.decimal) == ("favourable", "day", None)


def test_the_project_file_settles_an_ambiguous_batch_of_a_stored_version(score, space, tabsra):
    whole = BATCH[:20].round().astype({"debt": int, "noise": int})
    whole.to_csv(space.folder / "plain.csv", index=False)
    grouped = whole.assign(income=[f"{x:,.0f}".replace(",", ".") for x in whole["income"]])
    grouped.to_csv(space.folder / "grouped.csv", sep=";", index=False)
    errors = tabsra(
        "score",
        space.path,
        space.folder / "grouped.csv",
        "--out",
        space.folder / "s.csv",
        "--version",
        1,
    )[2]
    assert "decimals or for thousands" in errors
    amend(space, decimal=",")
    pd.testing.assert_frame_equal(score("grouped.csv"), score("plain.csv"))


def test_scores_keep_the_contract(score, space):
    scores = score("batch.csv", "--contributions")
    reasons = [f"reason_{i}" for i in range(1, 5)]
    assert list(scores)[:9] == ["case", "score", "decision", *reasons, "version", "status"]
    assert scores["case"].tolist() == BATCH["case"].tolist()
    assert set(scores["status"]) == {"candidate"}
    assert (scores["reason_1"].notna() == (scores["decision"] == "decline")).all()
    total = scores["intercept"] + scores.filter(like="contribution_").sum(axis=1)
    np.testing.assert_allclose(expit(total), scores["score"])
    assert space.registry.history().of("scoring")[0].details["rows"] == 60


SAVED = {
    "b.parquet": lambda f, p: f.to_parquet(p),
    "b.xlsx": lambda f, p: f.to_excel(p, index=False, startrow=2),
    "german.csv": lambda f, p: f.to_csv(p, sep=";", decimal=",", index=False, encoding="cp1252"),
    "b.tsv": lambda f, p: f.to_csv(p, sep="\t", index=False, encoding="utf-16"),
    "shouted.csv.gz": lambda f, p: (
        f.assign(home=f["home"].str.upper()).rename(columns=str.upper).to_csv(p, index=False)
    ),
    "reordered.csv": lambda f, p: f.iloc[:, ::-1].assign(extra="x").to_csv(p),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_same_applicants_score_the_same_however_they_were_saved(score, space, name):
    SAVED[name](BATCH, space.folder / name)
    pd.testing.assert_frame_equal(score(name), score("batch.csv"))


def as_percentages(values):
    return values.map("{:.1f}%".format)


@pytest.mark.parametrize(
    "trained_as",
    [lambda debt: debt, lambda debt: debt / 100, as_percentages],
    ids=["13.5", "0.135", "13.5%"],
)
def test_a_percentage_is_read_on_the_scale_of_training(tmp_path, quick_reports, trained_as):
    frame = applicants(1000)
    space = Workspace.open(write_project(tmp_path, frame.assign(debt=trained_as(frame["debt"]))))
    train(space.path)
    scorer = space.scorer(space.version(1))
    same, marked = (
        score_sheet(scorer, Sheet(BATCH.assign(debt=spell(BATCH["debt"]))))[0]["score"]
        for spell in (trained_as, as_percentages)
    )
    np.testing.assert_allclose(marked, same, rtol=1e-5)


def test_pieces_partitions_and_a_dask_cluster_change_nothing(score, space, monkeypatch):
    whole = score("batch.csv", out="whole.parquet").astype(object)
    (space.folder / "parts").mkdir()
    for i in range(3):
        BATCH[20 * i : 20 * i + 20].to_parquet(space.folder / f"parts/{i}.parquet")
    amend(space, dask="local")
    monkeypatch.setattr("tabsra.lifecycle.scoring._MOST_CELLS", 35)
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


def test_the_summary_names_an_empty_input_and_a_new_category(space, tabsra):
    BATCH.assign(income=np.nan, home="Boat").to_csv(batch := space.folder / "b.csv", index=False)
    _, output, _ = tabsra(
        "score", space.path, batch, "--out", space.folder / "s.csv", "--version", 1
    )
    assert "No value in any row, so check the export: income (60 rows)" in output
    assert "Unlike anything in training: income; home (" in output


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
        (BATCH.assign(debt="high"), "s.csv", ["--version", 1], "'debt' should hold numbers"),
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
    assert (files(), space.registry.history().of("scoring")) == (before, [])


def test_approval_yields_a_page_that_is_bound_to_the_card(space, tabsra, quick_reports):
    assert tabsra("approve", space.path, 1, "--by", "Modeller", "--reason", "mine")[0] == 2
    status, output, _ = tabsra(
        "approve", space.path, 1, "--by", "validator", "--reason", "<b>sound</b>", "--json"
    )
    page = (space.folder / json.loads(output)["sign_off"]).read_text()
    assert status == 0
    assert space.version().run.details["files"]["card.pdf"] in page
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
