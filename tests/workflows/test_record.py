"""The record says who did what, when and with which settings, or says that it cannot."""

import json
import os
import shutil
import stat
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from tabsra import InputError
from tabsra.config.operations import source_at
from tabsra.flows import publish
from tabsra.registry import ledger
from tabsra.registry.access import system_account
from tabsra.registry.events import Approved, Rejected
from tabsra.registry.rules import permit
from tabsra.workflows.approve import decide
from tabsra.workflows.run import run_project
from tabsra.workflows.score import score_file
from tabsra.workflows.workspace import Workspace
from tests.support import amend, applicants, train, write_project

pytestmark = pytest.mark.usefixtures("quick_reports")


def test_a_missing_store_or_a_ledger_that_was_set_back_is_not_intact(space, tabsra):
    before = (space.registry.root / "registry.db").read_bytes()
    decide(space, Approved, 1, "validator", "sound")
    (space.registry.root / "registry.db").write_bytes(before)
    assert "sign-offs/2 is not in the ledger" in tabsra("verify", space.path)[2]
    shutil.rmtree(space.registry.root)
    status, output, _ = tabsra("verify", space.path)
    assert (status, "test-store is missing" in output, "intact" in output) == (3, True, False)


def test_a_version_keeps_the_project_file_that_it_was_trained_with(space):
    opened = amend(space, model={"seed": 1})
    amend(space, model={"seed": 2})
    kept = run_project(opened, "modeller").report.with_name("project.yaml")
    assert json.loads(kept.read_text())["model"] == {"seed": 1}


def test_a_run_that_finds_its_version_rejected_fails(space, monkeypatch):
    monkeypatch.setattr(publish, "create_markdown_artifact", lambda *arguments: None)
    assert publish.conclude(space, train(space.path)).is_completed()
    decide(space, Rejected, 1, "validator", "unfair")
    state = publish.conclude(space, outcome := train(space.path))
    assert (outcome.is_failure, state.is_failed(), state.name) == (True, True, "Rejected")
    assert "which validator rejected" in state.message


def test_one_s_own_unnamed_run_and_an_older_version_need_an_override(space, tabsra):
    train(amend(space, model={"seed": 1}).path, by=system_account())
    for number, cause, stated in (
        (2, "may be your own", "overrides the rule of two people"),
        (1, "older than version 2", "older than the version that it replaces"),
    ):
        line = "approve", space.path, number, "--by", "validator", "--reason", "Fine", "--json"
        status, _, errors = tabsra(*line)
        assert (status, cause in errors) == (2, True)
        page = Path(json.loads(tabsra(*line, "--override")[1])["sign_off"]).read_text()
        assert stated in page
        assert f"validator, under the system account {system_account()}" in page
    assert {entry.event.account for entry in space.registry.history().entries} == {system_account()}
    assert "overriding the rule of two people" in tabsra("versions", space.path)[1]


@pytest.mark.parametrize(
    ("starter", "approver", "is_same"),
    [
        ("राम", "रमा", False),
        ("Jos\u00e9", "JOSE\u0301", True),
        ("modeller", "ｍｏｄｅｌｌｅｒ", True),
        ("modeller", "model\u200bler", True),
        ("Straße", "STRASSE", True),
    ],
)
def test_names_are_compared_under_unicode_normalisation(space, starter, approver, is_same):
    space.registry.record(space.version(1).run.event, 2, starter)
    history = space.registry.history()
    if is_same:
        with pytest.raises(InputError, match="someone else must approve"):
            permit(history, Approved, 2, approver, True)
    else:
        assert permit(history, Approved, 2, approver, False) == []


def test_a_line_break_forges_no_line(space, tabsra):
    forged = "x\nVersion 9: approved, verdict pass\r\u2028Live from"
    space.registry.record(space.version(1).run.event, 2, forged)
    decide(space, Rejected, 1, f"y{forged}", forged)
    lines = tabsra("versions", space.path)[1].splitlines()
    assert [line[:9] for line in lines if line[0] != " "] == ["Version 1", "Version 2", "No versio"]
    assert len(lines) == 8


def test_entries_never_run_backwards_in_time(space, monkeypatch):
    yesterday = datetime.now(UTC) - timedelta(days=1)
    slow = SimpleNamespace(now=lambda zone: yesterday, fromisoformat=datetime.fromisoformat)
    monkeypatch.setattr(ledger, "datetime", slow)
    decide(space, Approved, 1, "validator", "sound")
    run, approval = space.registry.history().entries
    assert approval.time >= run.time


def test_no_other_account_can_read_a_store_whatever_the_umask(tmp_path):
    tmp_path.chmod(0o755)
    before = os.umask(0)
    try:
        space = Workspace.open(write_project(tmp_path, applicants(600)))
        train(space.path)
    finally:
        os.umask(before)
    paths = [space.registry.root, *space.registry.root.rglob("*")]
    assert [p for p in paths if p.stat().st_mode & (stat.S_IRWXO | stat.S_IWGRP)] == []
    assert [p for p in paths if "private" in p.parts[-2:] and p.stat().st_mode & 0o077] == []


@pytest.mark.skipif(os.geteuid() != 0 or sys.platform != "linux", reason="it changes accounts")
@pytest.mark.parametrize("mode", [0o2775, 0o775])
def test_two_accounts_of_one_group_share_a_store(space, mode, request):
    folder, group = Path(tempfile.mkdtemp()), 61_000
    request.addfinalizer(lambda: shutil.rmtree(folder))
    os.chown(folder, 0, group)
    folder.chmod(mode)
    shared = Workspace.open(write_project(folder, applicants(600), id="case"))
    data, groups = source_at(str(folder / "data.csv")), os.getgroups()
    # These accounts may not be able to read the checkout, so all is loaded beforehand.
    train(amend(space, model={"seed": 1}).path)
    decide(space, Approved, 1, "validator", "sound")
    score_file(space, data, folder / "first.csv", "root")

    def acting(user, work, *arguments, member=True):
        os.setgroups([group] * member)
        os.setegid(user)
        os.seteuid(user)
        try:
            return work(*arguments)
        finally:
            os.seteuid(0)
            os.setegid(0)
            os.setgroups(groups)

    acting(61_001, train, shared.path, "uid 61001")
    acting(61_002, decide, shared, Rejected, 1, "validator", "try again")
    assert acting(61_002, train, amend(shared, model={"seed": 1}).path).version == 2
    acting(61_001, decide, shared, Approved, 2, "validator", "sound", True)
    for user in (61_001, 61_002):
        acting(user, score_file, shared, data, folder / f"{user}.csv", "engineer")
        assert acting(user, shared.registry.faults) == []
    accounts = [entry.event.account[-1] for entry in shared.registry.history(whole=True).entries]
    assert accounts == list("122112")
    with pytest.raises(PermissionError):
        acting(61_003, (shared.registry.root / "versions/1/scorer.json").read_text, member=False)
