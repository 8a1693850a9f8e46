"""No failure is erased: its alert stays until a person or a new version ends it."""

import json

import pandas as pd
import pytest
from starlette.testclient import TestClient

from tabsra import InputError
from tabsra.flows.monitor import monitor
from tabsra.monitoring.retraining import pending
from tabsra.registry.alerts import open_alerts
from tabsra.registry.events import Approved, RolledBack
from tabsra.web.inventory import application
from tabsra.workflows.approve import decide
from tabsra.workflows.train import hold_back
from tests.support import (
    amend,
    applicants,
    checks_of,
    overwrite,
    train,
    true_risk,
    watch,
    with_outcome,
)

pytestmark = pytest.mark.usefixtures("quick_reports")
QUIET = applicants(1000, 1).drop(columns="bad")


def inventory(space, path="/"):
    return TestClient(application([space.path], "a:b")).get(path, auth=("a", "b"))


def subjects(space):
    return [alert.subject for alert in open_alerts(space.registry.history())]


def verdicts(space):
    return [(e.version, e.event.verdict) for e in space.registry.history().batches]


def test_a_report_without_the_outcomes_or_on_another_version_erases_no_failure(live, tabsra):
    with_outcome(QUIET, QUIET["noise"]).to_csv(live.folder / "outcomes.csv", index=False)
    assert watch(live, QUIET, outcomes="outcomes.csv").verdict == "fail"
    again = watch(live, QUIET)
    assert (again.verdict, len(again.open_alerts)) == ("pass", 1)
    assert "1 open alert, on batch.csv" in checks_of(again)["alerts.open"]["message"]
    train(amend(live, model={"seed": 1}).path)
    watch(live, QUIET, version=2)
    assert verdicts(live) == [(1, "fail"), (2, "pass")]
    assert "The model has lost accuracy" in inventory(live).text
    assert "The model has lost accuracy" in tabsra("versions", live.path)[1]
    decide(live, Approved, 2, "validator", "better", override=True)
    assert subjects(live) == []
    decide(live, RolledBack, 1, "validator", "worse")
    assert subjects(live) == ["batch.csv"]


def test_a_person_closes_an_alert_with_a_reason(live, tabsra):
    watch(live, QUIET.assign(debt=QUIET["debt"] + 8))
    (alert,) = json.loads(tabsra("versions", live.path, "--json")[1])["open_alerts"]
    line = "close-alert", live.path, alert["number"], "--by", "owner", "--reason"
    assert [tabsra(*line, reason)[0] for reason in (" ", "A campaign", "Twice")] == [2, 0, 2]
    assert (subjects(live), "Open alerts" in inventory(live).text) == ([], False)
    assert "): A campaign" in tabsra("versions", live.path)[1]


def test_unreadable_cells_still_fail_when_a_kept_batch_is_reported_on_again(live):
    live = amend(live, monitor={"batches": "in", "outcomes": "late/*.csv"})
    for name in ("in", "late"):
        (live.folder / name).mkdir()
    batch = QUIET.assign(debt=QUIET["debt"].astype(str).mask(QUIET.index < 200, "withheld"))
    batch.to_csv(live.folder / "in/a.csv", index=False)
    (first,) = monitor.fn(str(live.path))
    with_outcome(QUIET, true_risk(QUIET)).to_csv(live.folder / "late/a.csv", index=False)
    (second,) = monitor.fn(str(live.path))
    assert checks_of(first)["data.types"]["status"] == "fail"
    assert checks_of(second)["data.types"] == checks_of(first)["data.types"]


def test_an_unreadable_batch_and_a_damaged_model_stay_on_record(live):
    live = amend(live, monitor={"batches": "in"})
    (live.folder / "in").mkdir()
    (live.folder / "in/a.csv").write_text("x,y\n1,2,3\n4,5\n")
    for _ in range(2):
        with pytest.raises(InputError, match=r"a\.csv"):
            monitor.fn(str(live.path))
    (live.folder / "in/a.csv").unlink()
    assert (monitor.fn(str(live.path)), subjects(live)) == ([], ["a.csv"])
    overwrite(live.registry.root / "versions/1/model.json", b"{}")
    assert "model.json was changed" in inventory(live).text
    with pytest.raises(InputError, match="was changed"):
        monitor.fn(str(live.path))
    assert subjects(live) == ["a.csv", "the stored model"]


def test_only_a_new_version_ends_the_retraining_that_drift_asked_for(live, events):
    watch(live, QUIET.assign(debt=QUIET["debt"] + 8))
    more = pd.concat([applicants(), applicants(500, 2)])
    more.to_csv(live.folder / "data.csv", index=False)
    assert hold_back(live, "drift alert") is None
    more[:50].to_csv(live.folder / "data.csv", index=False)
    assert train(live.path).version is None
    watch(live, QUIET)
    assert (len(events), "Drift has called for a retraining" in inventory(live).text) == (2, True)
    more.to_csv(live.folder / "data.csv", index=False)
    assert (train(live.path).version, pending(live.registry.history())) == (2, None)


def test_a_link_opens_only_the_pdf_that_it_was_made_for(space):
    card, path = space.version(1).run.event.files["card.pdf"], "/test/versions/1/card.pdf"
    found = [inventory(space, f"{path}?sha256={hash}").status_code for hash in (card, "0" * 64)]
    assert found == [200, 404]
