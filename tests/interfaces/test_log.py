"""What the service's log feeds: monitoring, case sheets and a version in shadow."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from tabsra import load_scorer
from tabsra.api.following import Follower
from tabsra.registry.events import Approved, Monitored, Shadowed
from tabsra.workflows.approve import decide
from tabsra.workflows.monitor import MonitoringRound
from tabsra.workflows.workspace import Workspace
from tests.interfaces.client import Client
from tests.support import amend, applicants, cases_of, checks_of, evidence_of, train


def monitored(space, **options):
    done = MonitoringRound(space, "scheduler")
    done.run(**options)
    assert done.faults == []
    return done.reports


def test_each_decision_is_monitored_once_against_its_own_version(client, served):
    cases = cases_of(400, shift=1.5)
    client.decide(cases[:30])
    assert monitored(served) == []
    answers = pd.DataFrame(client.decide(cases).json())  # the first 30 come a second time
    decide(served, Approved, 2, "validator", "better", override=True)
    client.follower.refresh()
    client.decide(cases_of(100, seed=5))
    old, new = monitored(served)
    first, second = (entry.event.trend for entry in served.registry.history().of(Monitored))
    assert [(t.version, t.rows) for t in (first, second)] == [(1, 400), (2, 100)]
    assert first.mean_score == pytest.approx(answers["score"].mean(), abs=1e-6)
    assert [evidence_of(report)["features"]["debt"]["drifted"] for report in (old, new)] == [
        True,
        False,
    ]
    for file in served.registry.decisions.path.parent.glob("decisions.db*"):
        file.unlink()
    Client(client.follower).decide(cases_of(70, seed=6))
    (third,) = monitored(served)
    assert evidence_of(third)["validation"]["rows"] == 70
    assert monitored(served) == []


def test_outcomes_reach_the_logged_cases_later(client, served):
    client.decide(cases_of(500))
    monitored(served)
    applicants(500, seed=3)[["case", "bad"]].to_csv(served.folder / "outcomes.csv", index=False)
    (report,) = monitored(served, outcomes="outcomes.csv")
    assert evidence_of(report)["back_test"]["known"] == 500
    assert monitored(amend(served, monitor={"outcomes": "outcomes.csv"})) == []


def test_inputs_that_were_not_sent_are_not_counted_as_steady(client, served):
    needed = ["case", *client.follower.served.decider.inputs]
    assert "noise" not in needed
    client.decide([{name: case[name] for name in needed} for case in cases_of(200)])
    (report,) = monitored(served)
    assert f"0 of {len(needed) - 1}</strong>" in report.report.read_text()
    assert "The batch has no values of noise" in checks_of(report)["drift.inputs"]["message"]


def test_new_wording_is_served_once_approved_and_old_cases_keep_theirs(
    space, quick_reports, tabsra
):
    decide(space, Approved, 1, "validator", "sound", override=True)
    client, case = Client(Follower(space)), cases_of()[0] | {"debt": 70}

    def reason(id):
        client.follower.refresh()
        return client.decide(case, id).json()["reason_1"]

    train(amend(space, columns={"debt": {"label": "Burden"}}).path)
    before = reason("before")
    decide(Workspace.open(space.path), Approved, 1, "validator", "clearer", override=True)
    assert (before, reason("after")) == ("Debt too high", "Burden too high")
    found = json.loads(tabsra("explain", space.path, "--id", "before", "--json")[1])
    assert "Debt too high" in Path(found["report"]).read_text()


def test_explain_finds_a_case_as_it_was_decided(client, served, tabsra):
    assert (
        "No decision in the service's log has that case"
        in tabsra("explain", served.path, "--id", "x")[2]
    )
    cases = cases_of()
    answer = next(a for a in client.decide(cases, "r1").json() if a["reason_2"])
    decide(served, Approved, 2, "validator", "better", override=True)
    for id in (answer["case"], answer["decision_id"]):
        found = json.loads(tabsra("explain", served.path, "--id", id, "--json")[1])
        page = Path(found["report"]).read_text()
        assert (found["version"], found["status"]) == (1, "approved")
        assert page.index(answer["reason_1"]) < page.index(answer["reason_2"])
    client.follower.refresh()
    client.decide(cases)
    said = tabsra("explain", served.path, "--id", answer["case"])[1]
    assert re.match(r"Version 2 answered (approve|decline) at ", said)
    assert "the last of 2 decisions" in said


def test_a_shadow_shows_which_decisions_would_differ(client, served, tabsra, tmp_path):
    assert "has logged no decision" in tabsra("shadow", served.path)[2]
    cases = cases_of(300)
    given = pd.DataFrame(client.decide(cases).json())
    client.decide(
        [{k: v for k, v in case.items() if k != "savings"} for case in cases_of(7, seed=8)]
    )
    would = pd.DataFrame(map(load_scorer(served.path, 2).decide, cases))
    differs = given["decision"] != would["decision"]
    status, said, _ = tabsra("shadow", served.path, "--out", tmp_path / "differ.csv")
    listed = pd.read_csv(tmp_path / "differ.csv")
    assert listed["case"].tolist() == given["case"][differs].tolist()
    assert listed["shadow_decision"].tolist() == would["decision"][differs].tolist()
    newly = ((given["decision"] == "approve") & (would["decision"] == "decline")).sum()
    assert (status, newly > 20) == (0, True)
    for words in (
        f"{differs.sum()} of 300 decisions would",
        f"approve to decline: {newly}\n",
        "savings (7)",
    ):
        assert words in said
    (entry,) = served.registry.history().of(Shadowed)
    assert (entry.version, entry.event.against, entry.event.refused) == (2, 1, 7)
    assert "0 of 307 decisions would" in tabsra("shadow", served.path, "--version", 1)[1]
