"""A printed model as its users meet it: the card, the workbook, the points and the preview."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook
from scipy.special import expit

from tabsra.config import load_project
from tabsra.workflows.workspace import Workspace
from tests.support import (
    BATCH,
    amend,
    applicants,
    checks_of,
    dataset,
    evidence_of,
    total_by_workbook,
    train,
    true_risk,
    watch,
    with_outcome,
    write_project,
)

pytestmark = pytest.mark.usefixtures("quick_reports")
POINTS = {"score": 600, "odds": 50, "pdo": 20}
HOME = "=1+1"  # a category that a spreadsheet would run
CONTROLS = {
    "bins": {"late": [1, 3]},
    "merge": {"region": ["north", "east"]},
    "missing_never_helps": "income",
    "edits": {
        "input": "debt",
        "at_least": 50,
        "below": 60,
        "add": -10,
        "in_points": True,
        "reason": "Policy <b>",
    },
    "require_switches": [{"input": "debt", "by": "noise", "below": -1}],
}


def loans(n=6000, seed=0):
    frame, rng = applicants(n, seed), np.random.default_rng([seed, 2])
    region = rng.choice(["north", "east", "south", None], n)
    risk = (
        true_risk(frame)
        + 0.15 * (frame["debt"] - 40) * (frame["home"] == "Rent")
        + (region == "south")
    )
    return with_outcome(frame, risk, seed).assign(
        region=region,
        home=frame["home"].replace("Rent", HOME),
        income=frame["income"].mask(rng.random(n) < 0.05),
        debt=frame["debt"].mask(rng.random(n) < 0.05, -9),
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"points": POINTS, "controls": CONTROLS},
        {
            "points": POINTS,
            "event": "favourable",
            "controls": {"event_rate": 0.9},
            "model": {"form": "scorecard"},
        },
        {"model": {"form": "switches"}},
        {"positive": None, "model": {"form": "switches"}},
    ],
)
def test_the_workbook_alone_gives_every_score(tmp_path, tabsra, settings):
    frame = loans()
    if "positive" in settings:
        frame["bad"] = 500 * frame["bad"] + 30 * frame["noise"]
    project = write_project(tmp_path, frame, id="case", special={"debt": [-9]}, **settings)
    train(project)
    cases = loans(500, seed=1)
    cases.loc[:9, ["income", "region"]], cases.loc[10:14, "region"] = (1e7, "west"), "SOUTH"
    cases.loc[15:18, "debt"] = 50, 60, 0, 500
    cases.to_csv(tmp_path / "new.csv", index=False)
    common = "--version", 1, "--out"
    assert (
        tabsra("score", project, tmp_path / "new.csv", "--force", *common, tmp_path / "s.csv")[0]
        == 0
    )
    assert tabsra("export", project, *common, tmp_path / "m.xlsx")[0] == 0
    scores, (total, model) = (
        pd.read_csv(tmp_path / "s.csv"),
        total_by_workbook(tmp_path / "m.xlsx", cases),
    )
    score = expit((total - model["offset"]) / model["factor"]) if "factor" in model else total
    assert score.to_numpy() == pytest.approx(scores["score"].to_numpy(), abs=1e-9)
    assert ("points" in scores) == ("points" in settings)
    if "points" in settings:
        bad = scores["score"] if "event" not in settings else 1 - scores["score"]
        assert scores["points"].to_numpy() == pytest.approx(
            600 + 20 * np.log2((1 - bad) / bad / 50)
        )
        assert scores["points"].to_numpy() == pytest.approx(total.to_numpy())
        decided = scores["decision"] != "refer"
        assert ((total < model["cutoff"]) == (scores["decision"] == "decline"))[decided].all()
    cells = [cell for sheet in load_workbook(tmp_path / "m.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value == HOME} == {"s"}
    assert tabsra("verify", project, "--rerun", 1)[0] == 0


def test_attention_has_no_workbook_and_no_file_is_overwritten(tmp_path, tabsra):
    project = write_project(tmp_path, applicants(1000), id="case", model={"form": "attention"})
    evidence, out = evidence_of(train(project)), tmp_path / "m.xlsx"
    assert (evidence["printout"], list(evidence["forms"])) == (
        None,
        ["scorecard", "switches", "attention"],
    )
    assert "additivity" in evidence["audits"]
    status, _, errors = tabsra("export", project, "--version", 1, "--out", out)
    assert (status, "attention form" in errors, out.exists()) == (2, True, False)
    out.write_text("mine")
    assert "did not write it" in tabsra("export", project, "--version", 1, "--out", out)[2]


def test_the_card_lists_the_controls_the_switches_and_the_whole_model(tmp_path):
    settings = {"points": POINTS, "controls": CONTROLS, "special": {"debt": [-9]}}
    outcome = train(project := write_project(tmp_path, loans(), id="case", **settings))
    evidence, page = evidence_of(outcome), outcome.report.read_text()
    assert "Where noise is below -1, debt counts by a second curve." in page
    assert re.search(
        "Where home is .*, debt counts by a third curve, unless switch 1 applies", page
    )
    assert (
        "Where debt is 50 to &lt;60, it adds 10 points less than was fitted. Reason: Policy "
        "&lt;b&gt;" in page
    )
    assert [c["key"] for c in evidence["audits"]["controls"]["costs"]] == [
        "merge", "bins", "missing_never_helps", "edits", "require_switches",
    ]  # fmt: skip
    assert {f: r["barred_by"] for f, r in evidence["forms"].items()} == {
        "scorecard": "require_switches", "switches": "", "attention": "edits",
    }  # fmt: skip
    assert "additivity" not in evidence["audits"]
    assert evidence["features"]["home"]["conditions"] == ["debt"]
    assert (
        evidence["features"]["sex"]["screened_out"],
        evidence["features"]["sex"]["importance"],
    ) == (True, 0)
    space = Workspace.open(project)
    assert train(amend(space, scenarios={"worse": {"income": "-20%"}}).path).version == 1
    assert train(amend(space, controls={"max_inputs": 2}).path).version == 2


def test_a_preview_stores_nothing_reads_no_test_outcome_and_says_what_changed(tmp_path, tabsra):
    frame = applicants()
    project = write_project(tmp_path, frame, id="case")

    def preview():
        status, out, errors = tabsra("preview", project, "--json")
        assert status == 0, errors
        return json.loads(out)

    first = preview()
    assert (first["form"], first["since"], first["left_out"]) == (
        "scorecard",
        None,
        ["noise", "sex"],
    )
    assert 0.75 < first["accuracy"] < 0.85
    assert not (tmp_path / "test-store").exists()
    frame.loc[dataset(frame, id="case").is_test, "bad"] ^= 1
    write_project(tmp_path, frame, id="case")
    assert (preview()["folds"], preview()["since"]["curves"]) == (first["folds"], {})
    amend(Workspace.open(project), controls={"bins": {"debt": 40}})
    since = preview()["since"]
    assert (next(iter(since["curves"])), since["accuracy"]) == ("debt", first["accuracy"])
    assert [setting["key"] for setting in since["settings"]] == ["controls.bins.debt"]
    assert "What changed since the last preview" in (tmp_path / "project.preview.html").read_text()


def test_a_first_preview_is_held_against_the_newest_version(space, tabsra):
    since = json.loads(tabsra("preview", space.path, "--json")[1])["since"]
    assert (since["version"], since["settings"], since["curves"], since["accuracy"]) == (
        1,
        [],
        {},
        None,
    )
    assert len(space.registry.history().versions) == 1


def test_each_stub_of_init_works_once_its_mark_is_removed(tmp_path, tabsra):
    loans(2000).to_csv(tmp_path / "loans.csv", index=False)
    project = tmp_path / "loans.yaml"
    assert (
        tabsra(
            "init",
            tmp_path / "loans.csv",
            "--target",
            "bad",
            "--event",
            "adverse",
            "--out",
            project,
        )[0]
        == 0
    )
    settings, _, stubs = project.read_text().partition("## Examples")
    found = re.findall(r"^# (  )?(\w+: .+)$", stubs, re.M)
    assert len(found) >= 12
    for nested, line in found:
        section = ("model:\n" if line.startswith("form") else "controls:\n") * bool(nested)
        project.write_text(settings + section + nested + line.replace('"reason": ""', "reason: x"))
        assert load_project(project).model_fields_set >= {(section or line).partition(":")[0]}


def test_an_input_that_was_left_out_may_be_absent_and_its_drift_only_warns(live, score):
    whole = score("batch.csv")
    BATCH.drop(columns="noise").to_csv(live.folder / "lean.csv", index=False)
    assert score("lean.csv").equals(whole)
    batch = applicants(1000, seed=1).drop(columns="bad")
    assert checks_of(watch(live, batch.drop(columns="noise")))["drift.inputs"]["status"] == "pass"
    moved = checks_of(watch(live, batch.assign(noise=batch["noise"] + 1)))["drift.inputs"]
    assert (moved["status"], "The model uses none of those" in moved["message"]) == ("warn", True)
