"""A model, its assessment and its card are revised apart."""

import json

import pandas as pd
import pytest

from tabsra import InputError
from tabsra.config import Project
from tabsra.config.stored import StoredSettings
from tabsra.registry.events import Approved, Rejected, RolledBack
from tabsra.workflows.approve import decide
from tests.support import BATCH, amend, applicants, checks_of, evidence_of, overwrite, train, watch

pytestmark = pytest.mark.usefixtures("quick_reports")
OWNER = {"card": {"owner": "Retail credit risk"}}
WORDING = {"columns": {"debt": {"label": "Debt ratio"}}}


@pytest.fixture
def no_training(monkeypatch):
    """Refuse to train a project's model. The audits' refits have a seed of their own."""
    monkeypatch.setattr("tabsra.workflows.train._tune", lambda data: pytest.fail("it trained"))


def numbers(result):
    return result.version, result.assessment, result.card


def reasons(space, tabsra):
    BATCH.to_csv(space.folder / "batch.csv", index=False)
    out = space.folder / "scores.csv"
    assert tabsra("score", space.path, space.folder / "batch.csv", "--out", out)[0] == 0
    return " ".join(pd.read_csv(out)["reason_1"].dropna())


def test_a_new_owner_gets_a_card_with_the_same_figures_and_needs_no_approval(live, monkeypatch):
    first = evidence_of(train(live.path))
    monkeypatch.setattr("tabsra.workflows.train.assess", lambda *_: pytest.fail("it assessed"))
    result = train(amend(live, **OWNER).path, by="editor")
    second, version = evidence_of(result), live.version()
    assert numbers(result) == (1, 1, 2)
    assert (version.status, version.card.event.card) == ("approved", 2)
    assert "in force; the approver saw card 1" in result.revision
    assert "Retail credit risk" in result.report.read_text()
    for key in ("metrics", "audits", "features", "cases", "model", "data"):
        assert second[key] == first[key]
    assert not train(live.path).is_new
    assert live.registry.faults() == []


def test_a_new_policy_judges_the_same_model_again(space, no_training):
    first = evidence_of(train(space.path))
    result = train(amend(space, policy={"min_auc": 0.95}).path)
    assert (numbers(result), result.verdict) == ((1, 2, 2), "fail")
    assert checks_of(result)["performance.skill"]["threshold"] == 0.95
    assert evidence_of(result)["metrics"] == first["metrics"]
    assert evidence_of(result)["revised"] == [
        {"key": "policy.min_auc", "old": "0.6", "new": "0.95"}
    ]
    for words in ("Settings that differ from card 1", "limits were changed after this model"):
        assert words in result.report.read_text()
    with pytest.raises(InputError, match="failed its checks"):
        decide(space, Approved, 1, "validator", "sound")


@pytest.mark.parametrize(
    "change",
    [
        {"model": {"seed": 1}},
        {"cutoff": {"approval_rate": 0.5}},
        {"drop": ["noise"]},
        {"columns": {"debt": {"required": True}}},
    ],
)
def test_what_can_change_a_decision_makes_a_new_version(space, change):
    assert numbers(train(amend(space, **change).path)) == (2, 1, 1)


def test_new_reasons_reach_applicants_only_when_a_second_person_approves(live, tabsra, no_training):
    result = train(amend(live, **WORDING).path, by="editor")
    assert "not in force until it is approved" in result.revision
    assert "Debt ratio" not in reasons(live, tabsra)
    for author in ("editor", "modeller"):
        with pytest.raises(InputError, match="someone else must approve"):
            decide(live, Approved, 1, author, "sound")
    done = decide(live, Approved, 1, "validator", "sound")
    assert (done.assessment, done.card) == (2, 2)
    assert "Debt ratio" in reasons(live, tabsra)
    with pytest.raises(InputError, match="live already"):
        decide(live, Approved, 1, "validator", "again")


def test_an_approval_names_the_card_that_was_read(space):
    second = train(amend(space, **OWNER).path)
    with pytest.raises(InputError, match="at card 2, not 1"):
        decide(space, Approved, 1, "validator", "sound", card_read=1)
    page = decide(space, Approved, 1, "validator", "sound", card_read=2).sign_off.read_text()
    approval = space.version().approval.event
    assert approval.card_sha256 == space.version().cards[1].event.files["card.pdf"]
    assert approval.card_sha256 in page
    assert second.report.parent.name == "1.2"


def test_going_back_to_the_approved_policy_needs_only_a_card(live, no_training):
    train(amend(live, policy={"min_auc": 0.95}).path)
    assert live.version().card.event.card == 1
    assert numbers(train(amend(live, policy={}).path)) == (1, 1, 3)
    assert live.version().card.event.card == 3


def test_a_rollback_restores_the_assessment_that_was_approved(live, tabsra):
    train(amend(live, **WORDING).path)
    train(amend(live, model={"seed": 1}).path)
    decide(live, Approved, 2, "validator", "better")
    assert decide(live, RolledBack, 1, "validator", "worse").assessment == 1
    assert "Debt ratio" not in reasons(live, tabsra)


def test_a_rejected_version_is_not_revived_by_a_new_card(space):
    decide(space, Rejected, 1, "validator", "unfair")
    assert numbers(train(amend(space, **OWNER).path)) == (2, 1, 1)
    with pytest.raises(InputError, match="the same model as the rejected version 1"):
        decide(space, Approved, 2, "another validator", "sound")
    page = decide(space, Approved, 2, "another validator", "sound", override=True).sign_off
    assert "overrides that rejection" in page.read_text()


def test_a_waiting_assessment_can_be_rejected_and_the_version_stays_live(live, tabsra):
    train(amend(live, **WORDING).path)
    said = tabsra("reject", live.path, 1, "--by", "validator", "--reason", "Unclear")[1]
    assert said == "Assessment 2 of version 1 is rejected. Version 1 is live.\n"
    assert "that assessment was rejected" in train(amend(live, **OWNER).path).revision
    assert live.version().card.event.card == 1
    with pytest.raises(InputError, match="newest assessment of version 1 was rejected"):
        decide(live, Approved, 1, "validator", "sound")


def test_a_rollback_is_no_approval_of_a_later_card(live, tabsra):
    train(amend(live, model={"seed": 1}).path)
    decide(live, Approved, 2, "validator", "better")
    assert "after a rollback" in train(amend(live, model={}, **OWNER).path).revision
    decide(live, RolledBack, 1, "modeller", "worse")
    assert "in force; the approver saw card 1" in tabsra("versions", live.path)[1]


def test_the_author_of_any_waiting_change_cannot_approve_it(live):
    train(amend(live, policy={"min_auc": 0.5}).path, by="first editor")
    train(amend(live, jurisdictions=["eu"]).path, by="second editor")
    with pytest.raises(InputError, match="someone else must approve"):
        decide(live, Approved, 1, "first editor", "sound")
    decide(live, Approved, 1, "validator", "sound")
    report = watch(live, applicants(300, seed=1)).report.read_text()
    assert "<code>min_auc</code> from 0.6 to 0.5" in report


def test_figures_are_never_copied_from_changed_evidence(space):
    path = space.registry.path(space.version(1).run, "evidence.json")
    overwrite(path, path.read_bytes().replace(b'"warn"', b'"pass"'))
    assert numbers(train(amend(space, **OWNER).path)) == (2, 1, 1)


def test_the_command_writes_a_card_without_prefect(live, tabsra, monkeypatch):
    monkeypatch.setattr("tabsra.cli.train.run_flow", lambda *_, **__: pytest.fail("a flow ran"))
    assert json.loads(tabsra("run", amend(live, **OWNER).path, "--json")[1])["card"] == 2
    listed = json.loads(tabsra("versions", live.path, "--json")[1])["versions"][0]
    assert (listed["card"], listed["decisions"][0]["card"]) == (2, 1)


def test_every_key_of_the_project_file_is_stored_or_only_says_how_to_run():
    operations = {"data", "expectations", "schedule", "monitor", "storage", "dask", "notify"}
    assert Project.fields_by_key().keys() - StoredSettings.model_fields.keys() == operations
