import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tabsra.config import load_project
from tabsra.data.reader import Sheet
from tabsra.workflows.workspace import Workspace
from tests.support import applicants, checks_of, dated, evidence_of, project_for, train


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
    assert (project.event, project.time, project.decimal) == ("favourable", "day", ".")


@pytest.fixture
def init(tmp_path, tabsra, quick_reports):
    def init(name, *options):
        line = ("init", tmp_path / name, "--target", "bad", "--out", tmp_path / "p.yaml")
        status, output, errors = tabsra(*line, *options)
        assert status == 0, errors
        return output, Workspace.open(tmp_path / "p.yaml")

    return init


def test_init_writes_down_units_and_excel_s_day_zero(tmp_path, init):
    frame = applicants(400).assign(start_date=lambda f: 45_000 + f.index)
    frame = frame.assign(
        debt=frame["debt"].map("{}%".format), income=frame["income"].map("{} USD".format)
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    output, space = init("t.csv")
    assert {n: about.unit for n, about in space.project.columns.items()} == {
        "debt": "%",
        "income": "USD",
    }
    assert (str(space.project.date_origin), "income in USD" in output) == ("1899-12-30", True)


def test_init_and_the_card_count_the_lines_that_were_skipped(tmp_path, init):
    (tmp_path / "t.csv").write_text("Loans\n" + applicants(400).to_csv(index=False) + "\n\n")
    output, space = init("t.csv")
    outcome = train(space.path)
    assert evidence_of(outcome)["data"]["skipped"] == {"empty line": 2, "title line": 1}
    for said in (output, outcome.report.read_text()):
        assert "2 empty lines and 1 title line" in said


DECEASED = {"debt": {"reason": {"D": "Reported as deceased"}}}


def test_each_code_in_letters_has_its_own_effect_also_after_reloading(tmp_path, init):
    frame = applicants(2000).astype({"debt": object})
    frame.loc[:399, "debt"] = np.where(
        frame["bad"][:400] ^ (frame.index[:400] % 10 == 0), "D", ".N"
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    _, space = init("t.csv")
    assert "debt: [D, N]" in space.path.read_text()
    card = train(space.path).report.read_text()
    scorer = space.scorer(space.version(1))
    batch = Sheet(frame.iloc[[500] * 3].assign(debt=["d", "N", None]))
    decided = scorer.decide(scorer.inputs(scorer.read(batch, {}).frame))
    high, low, missing = decided["score"]
    assert (high > 4 * low, missing in (high, low)) == (True, False)
    assert decided["reason_1"].iloc[0] == "Debt: code D"
    worded = replace(scorer.phrasebook("debt"), project=project_for(frame, columns=DECEASED))
    assert worded.phrase(space.project.special["debt"][0], 0).text == "Reported as deceased"
    assert ("code N" in card, "1,000,0" in card) == (True, False)


def test_a_later_run_leaves_out_a_new_outcome_beside_positive_and_negative(tmp_path, init):
    frame = applicants(600).replace({"bad": {0: "Paid", 1: "Lost"}})
    frame.loc[:29, "bad"] = "Current"
    frame.to_csv(tmp_path / "t.csv", index=False)
    output, space = init("t.csv", "--positive", "Lost", "--negative", "Paid")
    assert "Left out:  30 rows with an outcome that is neither" in output
    frame.loc[30:39, "bad"] = "Late"
    frame.to_csv(tmp_path / "t.csv", index=False)
    outcome = train(space.path)
    assert list(evidence_of(outcome)["data"]["left_out"].values()) == [40]
    assert checks_of(outcome)["data.target"]["status"] == "warn"


@pytest.mark.parametrize("huge", [1e300, 3e38])
def test_a_huge_number_crashes_neither_init_nor_run(tmp_path, init, huge):
    frame = applicants(600)
    frame.loc[[3, 4, 5, 6], "income"] = huge, -huge, huge, huge
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert evidence_of(train(init("t.csv")[1].path))["metrics"]["tabsra"]["auc"]["value"] > 0.7


def test_nested_and_binary_columns_are_set_aside(tmp_path, init):
    odd = {"tags": [["a"], None] * 200, "home_at": [{"x": 1}] * 400, "photo": [b"\xff", b"1"] * 200}
    applicants(400).assign(**odd).to_parquet(tmp_path / "t.parquet")
    output, space = init("t.parquet")
    assert (space.project.drop, output.count("holds lists, records or bytes")) == (list(odd), 3)


def test_init_takes_a_tilde_for_the_home_folder(tmp_path, tabsra, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    applicants(400).to_csv(tmp_path / "t.csv", index=False)
    assert tabsra("init", "~/*.csv", "--target", "bad", "--out", "~/p.yaml")[0] == 0
    assert load_project(tmp_path / "p.yaml").data.path == "*.csv"
