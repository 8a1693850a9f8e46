"""Storing what a run produced, and finding it again."""

from pathlib import Path

import pandas as pd

from tabsra.assessment.changes import Changes, Predecessor, compare_versions
from tabsra.data import Dataset
from tabsra.data.validation import Suite
from tabsra.data.validation.suite import FILE as SUITE_FILE
from tabsra.monitoring.profile import TrainingProfile
from tabsra.registry import Entry, Version, private_folder
from tabsra.report.card import Refusal, Run, suspects_leak
from tabsra.report.provenance import Provenance
from tabsra.scoring.scorer import Scorer
from tabsra.workflows.workspace import SNAPSHOT, Workspace


def earlier_run(space: Workspace, provenance: Provenance) -> Entry | None:
    """Return the intact result of a run on the same inputs, if there was one."""
    for entry in reversed(space.registry.history().of("run")):
        same = entry.details["fingerprint"] == provenance.fingerprint
        if same and not space.registry.damage(entry):
            return entry
    return None


def rejection(space: Workspace, run: Entry) -> str:
    """Say who rejected the version that a run made, if someone did."""
    version = run.version and space.version(run.version)
    if not version or version.status != "rejected":
        return ""
    decision = version.decisions[-1]
    return (
        f"These inputs made version {version.number}, which {decision.by} rejected on "
        f"{decision.time:%Y-%m-%d}. Change the data or the project file to make a new one."
    )


def next_number(space: Workspace) -> int:
    """Return the number of the version in the making. The training lock keeps it free."""
    return len(space.registry.history().versions) + 1


def stage_model(
    staged: Path, space: Workspace, scorer: Scorer, data: Dataset, frame: pd.DataFrame, suite: Suite
) -> None:
    """Write the model, and what is needed to monitor it and to fit it again."""
    scorer.save(staged)
    TrainingProfile.fit(scorer, data.train).save(staged)
    (staged / "project.yaml").write_bytes(space.text)
    (staged / SUITE_FILE).write_text(suite.text(), encoding="utf-8")
    if space.project.storage.snapshots:
        private_folder(staged)
        frame.to_parquet(staged / SNAPSHOT, index=False)


def store_run(staged: Path, space: Workspace, evidence: Run | Refusal) -> Entry:
    """Move a run's files into place and record them, in one step."""
    details = evidence.provenance.model_dump(mode="json", exclude={"project_file", "machine"})
    if isinstance(evidence, Run):
        details["labelled_sha256"] = evidence.data.labelled_sha256
    with space.registry.writing() as ledger:
        folder = (
            f"versions/{evidence.version}"
            if evidence.version
            else f"refused/{len(ledger.entries) + 1}"
        )
        stored = space.registry.publish(staged, folder)
        return ledger.append(
            "run",
            evidence.version,
            evidence.by,
            verdict=evidence.verdict,
            headline=evidence.headline(),
            **details,
            **stored,
        )


def changes_since(
    space: Workspace, new: Scorer, data: Dataset, frame: pd.DataFrame
) -> Changes | None:
    """Compare with the live version or, while none is live, with the newest intact one."""
    history = space.registry.history()
    for version in sorted(history.versions, key=lambda v: (v.number != history.live, -v.number)):
        if not space.registry.damage(version.run):
            old, rows = space.scorer(version), snapshot(space, version.run)
            return compare_versions(new, data, frame, old, _predecessor(space, version), rows)
    return None


def snapshot(space: Workspace, run: Entry) -> pd.DataFrame | None:
    """Read a version's copy of its data, if it kept one."""
    has_one = SNAPSHOT in run.details["files"]
    return pd.read_parquet(space.registry.path(run, SNAPSHOT)) if has_one else None


def _predecessor(space: Workspace, version: Version) -> Predecessor:
    evidence = space.evidence(version.run)
    checks, data = evidence["checks"], evidence["data"]
    return Predecessor(
        version=version.number,
        status=version.status,
        verdict=version.verdict,
        had_leak=suspects_leak(checks),
        made_on=version.run.time.date(),
        trained_until=data["train"]["last_date"] if data["split_by"] == "time" else None,
        train_rows=data["train"]["rows"],
        test_rows=data["test"]["rows"],
        fairness={
            c["title"]: "note" if c.get("note") else c["status"]
            for c in checks
            if c["id"].startswith("fairness.")
        },
    )
