import json
import shutil

import pandas as pd
import pytest

from tabsra.data.reader import Sheet
from tabsra.workflows.workspace import Workspace, read_scorer
from tests.support import BATCH, amend, applicants, overwrite, train, write_project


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


def trained_on(folder, debt, **settings):
    frame = applicants(1000)
    path = write_project(folder, frame.assign(debt=debt(frame["debt"])), **settings)
    train(path)
    return Workspace.open(path)


def debts(space, *cells):
    """Read these cells as version 1 does: the numbers, and how many were unreadable."""
    table = space.scorer(space.version(1)).read(Sheet(pd.DataFrame({"debt": cells})), {})
    return table.frame["debt"].dropna().tolist(), table.unreadable.get("debt", 0)


def test_a_percentage_is_never_scaled_to_fit_a_column_of_plain_numbers(tmp_path, quick_reports):
    space = trained_on(tmp_path, lambda debt: debt / 100)
    assert debts(space, "0.4", "1.5%", "1.5 MIO", "€ 1") == ([0.4], 3)


def test_a_version_remembers_its_unit_though_the_project_file_names_none(tmp_path, quick_reports):
    space = trained_on(tmp_path, as_percentages)
    for current in (space, amend(space, columns={"debt": {"unit": "JPY"}})):
        assert debts(current, "13.5%", "14 %", "15", "100 JPY") == ([13.5, 14, 15], 1)


def test_a_currency_is_told_from_another_and_known_by_its_sign(tmp_path, quick_reports):
    space = trained_on(tmp_path, lambda debt: debt, columns={"debt": {"unit": "USD"}})
    assert debts(space, "1 USD", "USD 2", "$3", "100 JPY", "€100", "1 MIO USD") == ([1, 2, 3], 3)


def test_one_case_that_says_no_is_not_zero(space):
    assert debts(space, "N") == debts(space, "no") == ([], 1)


@pytest.mark.parametrize(("fractions", "expected"), [([], ([13.5], 0)), (["debt"], ([], 1))])
def test_a_version_that_recorded_no_units_reads_percentages_unless_it_may_hold_fractions(
    space, tmp_path, fractions, expected
):
    folder = shutil.copytree(space.registry.checked(space.version(1)), tmp_path / "old")
    stored = json.loads((folder / "scorer.json").read_text()) | {
        "fractions": fractions,
        "format": 1,
    }
    del stored["units"]
    overwrite(folder / "scorer.json", json.dumps(stored).encode())
    scorer = read_scorer(folder, space.project, space.project)
    table = scorer.read(Sheet(pd.DataFrame({"debt": ["13.5%"]})), {})
    assert (table.frame["debt"].dropna().tolist(), table.unreadable.get("debt", 0)) == expected


def test_a_batch_overrules_the_project_s_decimal_mark_only_where_its_cells_prove_it(
    score, space, tabsra
):
    BATCH.to_csv(space.folder / "clear.csv", index=False)
    BATCH.assign(noise=1.234).to_csv(space.folder / "batch.csv", index=False)
    before = score("clear.csv")
    amend(space, decimal=",")
    pd.testing.assert_frame_equal(score("clear.csv"), before)
    line = ("score", space.path, space.folder / "batch.csv", "--out", space.folder / "s.csv")
    status, _, errors = tabsra(*line, "--version", 1)
    assert (status, "'noise'" in errors, "but other cells show" in errors) == (2, True, True)
