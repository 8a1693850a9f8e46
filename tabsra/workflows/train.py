"""From a project's data to an assessed model, and when drift may start that again."""

from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from tabsra.assessment.assess import Training, assess
from tabsra.assessment.changes import Changes, OlderCard, Predecessor, compare_versions
from tabsra.assessment.forms import FormResult, compare_forms
from tabsra.assessment.tuning import Tuning, score_fold, tune
from tabsra.config import Project
from tabsra.core.scorecard import Form
from tabsra.core.secrets import BlockReader
from tabsra.core.stages import stage
from tabsra.data import Dataset, prepare, project_table
from tabsra.data.dataset import require_named_columns
from tabsra.data.reader import Table
from tabsra.data.sources import Fetched
from tabsra.data.validation import Suite, Validation, load_suite, validate
from tabsra.data.validation.suite import FILE as SUITE_FILE
from tabsra.external.models import External, Reading, ScoreColumn, load_external
from tabsra.model.adapter import GlassBox
from tabsra.monitoring.drift import PROFILE, TrainingProfile
from tabsra.monitoring.retraining import STARTED, pending, why_wait
from tabsra.registry.events import RetrainingDecided
from tabsra.registry.history import Version
from tabsra.registry.store import private_folder
from tabsra.scoring.scorer import Scorer
from tabsra.workflows.cluster import dask_client
from tabsra.workflows.workspace import SNAPSHOT, Workspace

if TYPE_CHECKING:
    from tabsra.external.matching import Match

_FOLD = "Score a fold"


def train_and_assess(
    space: Workspace,
    files: Fetched,
    graph: bytes,
    suite: Suite,
    stored: Version | None,
    staged: Path,
    timings: dict[str, float],
) -> dict[str, Any] | Validation:
    """Assess a new model, or else a `stored` one. Return that as JSON, or the data's faults."""
    project, day = space.project, stored.run.time.date() if stored else None
    table = stage("Read the table", _read)(files, project, suite)
    validation = stage("Validate the data", validate)(table, suite, project)
    if not validation.passed:
        return validation
    data, match = stage("Split the rows", _prepare)(table, project, suite, graph, day)
    if stored:
        folder = space.registry.path(stored.run)  # some audits refit, which takes the estimator
        load = load_external if project.model.is_external else GlassBox.load
        scorer = Scorer.load(folder, load(folder, data.project), space.project)
        training = space.evidence(stored.run, Training)
    else:
        model, forms, tuning = (
            (_external(data, match), {}, None) if project.model.is_external else _train(data)
        )
        scorer = stage("Set the cut-off", Scorer.fit)(model, data, table.units)
        stage("Save the model", _save)(staged, model, scorer, data, table.frame, suite)
        group = scorer.reference and scorer.reference.rows
        facts = model.facts() | {"cutoff": scorer.cutoff, "reference_rows": group}
        if scorer.cutoff and (name := project.model.column):
            declined = scorer.cutoff.declines(model.risk(data.train.X))
            facts["declines"] = data.scales[name].limit(data.train.X[name], declined, project)
        training = Training(model=facts, forms=forms, tuning=tuning, timings={})
    compare = stage("Compare with the last version", _changes)
    changes = compare(space, scorer, data, table.frame, stored, training)
    assessed = assess(scorer, data, validation, changes, training, GlassBox).model_dump(mode="json")
    return assessed | {"timings": training.timings | timings}


def _prepare(
    table: Table, project: Project, suite: Suite, graph: bytes, day: date | None = None
) -> tuple[Dataset, "Match | None"]:
    """Split the rows. An ONNX file settles which columns are inputs."""
    match = None
    if graph:
        from tabsra.external.matching import Match  # imports ONNX Runtime

        require_named_columns(table.frame, project, suite.columns)
        match = Match.of(graph, table.frame, project, suite.columns)
    read = match.inputs if match else ()
    return prepare(table.frame, project, suite.columns, table.skipped, day, read), match


def _train(data: Dataset) -> tuple[GlassBox, dict[Form, FormResult], Tuning | None]:
    tuning = _tune(data)
    chosen = tuning.chosen if tuning else {}
    models = stage("Train the model", GlassBox.fit_forms)(data.train, data.project, **chosen)
    model = next(iter(models.values()))
    return model, stage("Compare the forms", compare_forms)(models, model.trials, data), tuning


def _external(data: Dataset, match: "Match | None") -> External:
    if match:
        return stage("Run the model’s file", match.model)(data)
    scale = data.scales[str(data.project.model.column)]
    return ScoreColumn(data.project, Reading(inputs=list(data.schema), scale=scale))


def hold_back(space: Workspace, by: str, read_block: BlockReader | None = None) -> str | None:
    """Say why a retraining after drift must wait, if it must, and record the decision."""
    project, registry = space.project, space.registry

    def labelled_sha256() -> str:
        suite = load_suite(project, space.folder)
        with registry.staging() as scratch:
            table = _read(space.fetch(project.data, scratch, read_block), project, suite)
        return _prepare(table, project, suite, space.graph())[0].summary.labelled_sha256

    with registry.exclusive("retraining"):
        history = registry.history()
        hold = why_wait(history, project.schedule.cooldown_hours, labelled_sha256)
        if not hold or hold != pending(history):
            registry.record(RetrainingDecided(state=hold or STARTED), None, by)
    return hold


def snapshot(space: Workspace, version: Version) -> pd.DataFrame | None:
    """Read a version's copy of its data, if it kept one."""
    has_one = SNAPSHOT in version.run.event.files
    return pd.read_parquet(space.registry.path(version.run, SNAPSHOT)) if has_one else None


def _read(files: Fetched, project: Project, suite: Suite) -> Table:
    table = project_table(files.sheet(), project, suite.columns)
    pa.default_memory_pool().release_unused()  # Arrow would hold on to the cells' memory
    return table


def _tune(data: Dataset) -> Tuning | None:
    """Search and cross-validate if the project asks for that: here, or on its Dask cluster."""
    project = data.project
    if not (project.model.trials or project.model.folds):
        return None
    if not project.dask:
        score = partial(stage(_FOLD, score_fold), GlassBox.fit, data.train, project)
        return tune(project, lambda jobs: [score(*job) for job in jobs])
    with dask_client(project.dask) as client:
        (rows,) = client.scatter([data.train], hash=False)
        submit = partial(client.submit, score_fold, GlassBox.fit, rows, project, pure=False)
        wait = stage(_FOLD, lambda future: future.result())
        return tune(project, lambda jobs: list(map(wait, [submit(*job) for job in jobs])))


def _save(
    staged: Path,
    model: GlassBox | External,
    scorer: Scorer,
    data: Dataset,
    frame: pd.DataFrame,
    suite: Suite,
) -> None:
    """Write the model, and what is needed to monitor it and to fit it again."""
    model.save(staged)
    scorer.save(staged)
    profile = TrainingProfile.fit(scorer, data.train)
    (staged / PROFILE).write_text(profile.model_dump_json(), encoding="utf-8")
    (staged / SUITE_FILE).write_text(suite.text(), encoding="utf-8")
    if data.project.storage.snapshots:
        private_folder(staged)
        frame.to_parquet(staged / SNAPSHOT, index=False)


def _changes(
    space: Workspace,
    new: Scorer,
    data: Dataset,
    frame: pd.DataFrame,
    stored: Version | None,
    training: Training,
) -> Changes | None:
    """Compare with an earlier version: the live one, or else the newest that is intact."""
    earlier = space.registry.history().versions[: stored.number - 1 if stored else None]
    for v in sorted(earlier, key=lambda v: (not v.is_live, -v.number)):
        if not any(map(space.registry.damage, {e.number: e for e in (v.run, v.card)}.values())):
            stores = space.scorer(v), space.evidence(v.card, OlderCard), snapshot(space, v)
            older = Predecessor(v.number, v.status, v.run.time.date(), *stores)
            return compare_versions(new, data, frame, older, training.model.get("sha256"))
    return None
