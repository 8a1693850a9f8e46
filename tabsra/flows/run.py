"""The governed run: from a table to a candidate version and its model card."""

from pathlib import Path
from typing import Annotated, Any

from prefect import State
from pydantic import Field

from tabsra.assessment.audits import AUDITS, Subject, run_audit
from tabsra.assessment.baselines import fit_baselines
from tabsra.assessment.challenger import challenger_scores
from tabsra.assessment.effects import global_effects
from tabsra.assessment.leaks import leak_checks
from tabsra.core.stages import timing
from tabsra.data import prepare
from tabsra.data.sources import Fetched, fetch
from tabsra.data.validation import Suite, load_suite, validate
from tabsra.flows import publish
from tabsra.flows.governed import governed, starter
from tabsra.flows.stage import read_block, stage
from tabsra.flows.tuning import tuned
from tabsra.model.adapter import Predictor
from tabsra.registry import Entry
from tabsra.report.branding import Branding
from tabsra.report.card import Refusal
from tabsra.report.pdf import write_with_evidence
from tabsra.report.provenance import Provenance
from tabsra.scoring.cases import sample_cases
from tabsra.scoring.cutoff import choose_cutoff
from tabsra.workflows import assess as training
from tabsra.workflows import train as versions
from tabsra.workflows.retrain import hold_back
from tabsra.workflows.workspace import CARD, REPORT, RunResult, Workspace


@governed("retrain", "Train")
def governed_run(
    project_file: str, by: Annotated[str, Field(min_length=1)], after_drift: bool = False
) -> State[Any]:
    """Validate the data, train, compare, audit, and store a candidate with its model card.

    Args:
        project_file: The path of the project file.
        by: Your name. Someone else must approve the version.
        after_drift: Keep to the cool-down, and train only if new labelled rows have arrived.
    """
    space, by = Workspace.open(project_file), starter(by)
    if after_drift and (
        hold := stage("Decide whether to retrain", hold_back, retry=True)(space, by, read_block)
    ):
        return publish.held(space, hold)
    return publish.conclude(space, train_if_new(space, by))


def train_if_new(space: Workspace, by: str) -> RunResult:
    """Make a version, unless these very inputs have made one. A project trains once at a time."""
    project, registry = space.project, space.registry
    suite, branding = load_suite(project, space.folder), Branding.of(project, space.folder)
    with timing() as timings, registry.exclusive("training"), registry.staging() as scratch:
        files = stage("Fetch the data", fetch, retry=True)(
            project.data, space.folder, scratch, project, read_block
        )
        provenance = Provenance.of(space.path, project, suite, files, branding.sha256)
        earlier = versions.earlier_run(space, provenance)
        with registry.staging() as staged:
            entry = earlier or _train(
                space, by, files, suite, branding, provenance, staged, timings
            )
    found = {"timings": timings, "rejection": versions.rejection(space, entry)}
    return space.outcome(entry, is_new=not earlier).model_copy(update=found)


def _train(
    space: Workspace,
    by: str,
    files: Fetched,
    suite: Suite,
    branding: Branding,
    provenance: Provenance,
    staged: Path,
    timings: dict[str, float],
) -> Entry:
    project, store = space.project, stage("Store the result", versions.store_run)
    table = stage("Read the table", training.read)(files, project, suite)
    validation = stage("Validate the data", validate)(table, suite, project)
    known: dict[str, Any] = {"by": by, "provenance": provenance, "validation": validation}
    if not validation.passed:
        refusal = Refusal.of(project, validation.checks(), version=None, **known)
        stage("Write the report", write_with_evidence)(staged / REPORT, refusal, branding)
        return store(staged, space, refusal)

    data = stage("Split the rows", prepare)(table.frame, project, suite.columns, table.skipped)
    leaks = stage("Search for leaks", leak_checks)(data, project.policy)
    settings, tuning = tuned(data)
    model = stage("Train the model", Predictor.fit)(data.train, settings)
    cutoff = stage("Set the cut-off", choose_cutoff)(model, data.train)
    baselines = stage("Train the baselines", fit_baselines)(data)
    trees = (
        stage("Train the challenger", challenger_scores)(data) if project.model.challenger else None
    )
    evaluation = stage("Compare on the test rows", training.compare)(model, baselines, trees, data)

    subject = Subject.of(model, cutoff, baselines, data)
    audits = {name: stage(f"Audit {name}", run_audit)(name, subject) for name in AUDITS}
    scorer = training.make_scorer(subject, table)
    effects = stage("Explain the model", global_effects)(model, data)
    cases = stage("Explain sample cases", sample_cases)(scorer, data)
    drift = stage("Measure drift", training.drift_in_test_rows)(data)
    changes = stage("Compare with the last version", versions.changes_since)(
        space, scorer, data, table.frame
    )

    evidence = training.gather(
        scorer,
        data,
        leaks,
        evaluation,
        audits,
        effects,
        drift,
        changes,
        version=versions.next_number(space),
        tuning=tuning,
        cases=cases,
        timings=dict(timings),
        **known,
    )
    stage("Save the model", versions.stage_model)(staged, space, scorer, data, table.frame, suite)
    stage("Write the model card", write_with_evidence)(staged / CARD, evidence, branding)
    return store(staged, space, evidence)
