import json

import pandas as pd
import pytest

from tabsra.project import load_project
from tests.support import applicants, dated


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
