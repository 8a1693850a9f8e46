"""What the first release stored keeps opening, scoring and growing."""

import json
import shutil

import pandas as pd
import pytest

from tabsra import InputError, read_table
from tabsra.core.records import FORMAT
from tabsra.data.labelled import as_inputs
from tabsra.registry.events import AlertClosed, Event
from tabsra.registry.store import Registry
from tabsra.workflows.batches import Watch
from tabsra.workflows.workspace import Workspace, read_scorer
from tests.support import ROOT, evidence_of, overwrite, train, watch

pytestmark = pytest.mark.usefixtures("quick_reports")


@pytest.fixture
def stores(tmp_path):
    return shutil.copytree(ROOT / "tests/stores/format-1", tmp_path / "stores")


def test_it_verifies_and_names_the_release_that_can_fit_it_again(stores, tabsra):
    assert tabsra("verify", stores / "copies/project.yaml")[0] == 0
    assert tabsra("verify", stores / "loans/project.yaml")[0] == 0
    status, _, errors = tabsra("verify", stores / "loans/project.yaml", "--rerun", 1)
    assert (status, "trained by tabsra 0.1.0" in errors) == (2, True)


def test_its_missing_reference_value_gives_way_to_a_real_answer(stores):
    space = Workspace.open(stores / "loans/project.yaml")
    scorer = space.scorer(space.version())
    X = scorer.inputs(read_table(space.folder / "data.csv"))
    blamed = scorer.decide(X).filter(like="reason_input").eq("marks").any(axis=1)
    assert X["marks"][blamed].min() == 1


@pytest.mark.parametrize("deduplicated", [False, True])
def test_no_row_of_which_it_learned_a_copy_is_used_to_compare(stores, deduplicated):
    frame = read_table(stores / "copies/data.csv")
    inputs = as_inputs(frame.drop(columns="bad"))
    same = pd.util.hash_pandas_object(inputs[sorted(inputs)], index=False)
    numbered = pd.DataFrame({"inputs": same, "occurrence": same.groupby(same).cumcount()})
    was_test = pd.util.hash_pandas_object(numbered, index=False) % 10_000 < 2000
    unseen = was_test.groupby(same).transform("all")
    if deduplicated:
        frame.drop_duplicates().to_csv(stores / "copies/data.csv", index=False)
    space = Workspace.open(stores / "copies/project.yaml")
    first = json.loads((space.registry.root / "versions/1/evidence.json").read_text())
    assert was_test.sum() == first["data"]["test"]["rows"]
    changes = evidence_of(train(space.path))["changes"]
    assert changes["rows"] == (same[unseen].nunique() if deduplicated else unseen.sum())


def test_it_scores_the_same(stores, tabsra):
    folder = stores / "loans"
    arguments = folder / "batch.csv", "--out", folder / "now.csv", "--contributions"
    assert tabsra("score", folder / "project.yaml", *arguments)[0] == 0
    then, now = (pd.read_csv(folder / name) for name in ("scores.csv", "now.csv"))
    kept = [name for name in then if not name.startswith("reason_")]
    pd.testing.assert_frame_equal(now[kept], then[kept], atol=1e-6)
    assert now["reason_1"].notna().equals(then["reason_1"].notna())


def test_it_takes_new_runs_and_decisions(stores, tabsra):
    project = stores / "loans/project.yaml"
    project.write_text(project.read_text().replace("seed: 1", "seed: 2"))
    outcome = train(project)
    assert (outcome.version, evidence_of(outcome)["changes"]["version"]) == (3, 1)
    assert evidence_of(outcome)["changes"]["rows"] > 150
    for command, version in (("approve", 2), ("rollback", 1), ("approve", 3)):
        assert tabsra(command, project, version, "--by", "validator", "--reason", "Fine")[0] == 0
    registry = Workspace.open(project).registry
    assert (registry.history().live, registry.faults()) == (3, [])


def test_it_explains_and_monitors(stores, tabsra, events):
    space = Workspace.open(stores / "loans/project.yaml")
    data = space.folder / "data.csv"
    assert tabsra("explain", space.path, data, "--id", "C1-0003")[0] == 0
    trend = evidence_of(watch(space, pd.read_csv(data)))["trend"]
    assert [(line["rows"], line["drifted"]) for line in trend] == [(45, 0), (900, 0)]


def test_its_ledger_reads_as_typed_events(stores):
    history = Workspace.open(stores / "loans/project.yaml").registry.history(whole=True)
    assert {entry.event.format for entry in history.entries} == {1}
    assert Event not in {type(entry.event) for entry in history.entries}
    approval = history.version(1).approval.event
    assert (approval.assessment, approval.card) == (1, 1)
    assert approval.card_sha256 == history.version(1).run.event.files["card.pdf"]


@pytest.mark.parametrize("name", ["scorer.json", "evidence.json", "baseline.json"])
def test_a_file_of_a_newer_format_is_refused_by_name(space, name, monkeypatch):
    path = space.registry.path(space.version(1).run, name)
    overwrite(path, json.dumps({"format": FORMAT + 1, "renamed": {}}).encode())
    monkeypatch.setattr(Registry, "damage", lambda *_: [])  # a newer release hashed it as it is
    with pytest.raises(InputError, match=f"{name} has format {FORMAT + 1}.* Upgrade tabsra"):
        Watch.load(space, space.version(1))


def test_a_ledger_entry_of_a_newer_format_is_refused(space, tabsra, monkeypatch):
    monkeypatch.setattr(AlertClosed, "KIND", "of a later release")
    with monkeypatch.context() as later:
        later.setattr("tabsra.core.records.FORMAT", FORMAT + 1)
        space.registry.record(AlertClosed(format=FORMAT + 1, alert=1, reason=""), None, "x")
    status, _, errors = tabsra("versions", space.path)
    assert (status, f"Ledger entry 2 has format {FORMAT + 1}" in errors) == (2, True)


def test_the_settings_that_its_scorer_embeds_need_not_be_valid_today(stores):
    space = Workspace.open(stores / "loans/project.yaml")
    folder = space.registry.path(space.version(1).run)
    stored = json.loads((folder / "scorer.json").read_text())
    stored["project"] |= {"schedule": {"retrain": "0 0 6 * * *"}, "renamed": 1}
    overwrite(folder / "scorer.json", json.dumps(stored).encode())
    scorer = read_scorer(folder, space.settings(space.version(1).run), space.project)
    assert scorer.cutoff.risk == stored["cutoff"]["risk"]
