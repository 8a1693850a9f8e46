import numpy as np
import pandas as pd
import pytest

from tabsra.lifecycle.scoring import read_inputs
from tabsra.lifecycle.workspace import Workspace
from tabsra.table import Sheet
from tests.support import amend, applicants, train, write_project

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
        scorer.model.score(
            read_inputs(scorer, Sheet(BATCH.assign(debt=spell(BATCH["debt"]))), {})[1]
        )
        for spell in (trained_as, as_percentages)
    )
    np.testing.assert_allclose(marked, same, rtol=1e-5)
