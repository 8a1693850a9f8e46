"""No outcome is final because of when its file was written."""

import numpy as np
import pandas as pd
import pytest

from tabsra.flows.monitor import monitor
from tabsra.registry.events import Approved
from tabsra.workflows.approve import decide
from tabsra.workflows.workspace import Workspace
from tests.support import (
    amend,
    applicants,
    dated,
    evidence_of,
    train,
    watch,
    write_project,
)

pytestmark = pytest.mark.usefixtures("quick_reports")
#: 400 cases are from January 2024 and 600 from June. An outcome takes 90 days.
BATCH = applicants(1000, 5).assign(day=np.where(np.arange(1000) < 400, "2024-01-15", "2024-06-15"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dated")
    train(write_project(folder, dated(applicants(2000)), id="case", time="day", outcome_days=90))
    return folder


@pytest.mark.parametrize(
    ("columns", "settings", "known", "as_of"),
    [
        ({}, {}, 400, "2024-06-15"),
        ({"day": BATCH["day"]}, {}, 400, "2024-06-15"),
        ({}, {"monitor": {"as_of": "2024-09-13"}}, 1000, "2024-09-13"),
        ({}, {"monitor": {"as_of": "2024-09-12"}}, 400, "2024-09-12"),
        ({}, {"as_of": "2024-12-31"}, 1000, "2024-12-31"),
        (
            {"seen": ["2024-12-31"] * 700 + ["2024-07-01"] * 299 + ["9999-12-31"]},
            {"monitor": {"as_of": "seen"}},
            700,
            "2024-12-31",
        ),
    ],
)
def test_the_day_comes_from_the_data_or_the_project_file(
    folder, events, columns, settings, known, as_of
):
    plain = {"monitor": {}, "as_of": None}
    space = amend(Workspace.open(folder / "project.yaml"), **plain | settings)
    BATCH[["case", "bad"]].assign(**columns).to_csv(folder / "late.csv", index=False)
    batch = BATCH.drop(columns="bad").assign(remark=str(settings))
    found = evidence_of(watch(space, batch, outcomes="late.csv", version=1))["back_test"]
    assert (found["known"], found["too_young"], found["as_of"]) == (known, 1000 - known, as_of)


def test_later_batches_date_a_table_of_outcomes_that_lists_their_cases(folder, events):
    monitored = {"batches": "in", "outcomes": "all.csv"}
    space = amend(Workspace.open(folder / "project.yaml"), monitor=monitored, as_of=None)
    decide(space, Approved, 1, "validator", "sound", override=True)
    (folder / "in").mkdir()
    for day, month in BATCH.drop(columns="bad").groupby("day"):
        month.to_csv(folder / f"in/{day}.csv", index=False)
    BATCH[["case", "bad"]].to_csv(folder / "all.csv", index=False)
    known = [
        [evidence_of(r)["back_test"]["known"] for r in monitor.fn(str(space.path))] for _ in "12"
    ]
    assert known == [[0, 0], [400]]


def test_mistyped_years_make_no_outcome_final(folder, events):
    space = amend(Workspace.open(folder / "project.yaml"), monitor={}, as_of=None)
    days = (pd.Timestamp("2024-01-01") + pd.to_timedelta(BATCH.index // 5, "D")).to_series(
        BATCH.index
    )
    batch = BATCH.assign(day=days.mask(BATCH.index >= 970, days + pd.DateOffset(years=1)))
    found = evidence_of(watch(space, batch, version=1))["back_test"]
    assert (found["as_of"], found["known"]) == ("2024-07-12", 520)
