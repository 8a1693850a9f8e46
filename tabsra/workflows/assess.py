"""The joints between the stages of a run: each fits one stage's result to the next."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tabsra.assessment.audits import AuditResult, Subject
from tabsra.assessment.audits.relevance import Relevance
from tabsra.assessment.baselines import Baseline
from tabsra.assessment.changes import Changes
from tabsra.assessment.comparison import Evaluation, evaluate
from tabsra.assessment.effects import Effect
from tabsra.config import Project
from tabsra.core.checks import Check
from tabsra.data import Dataset, project_table
from tabsra.data.drift import ColumnDrift, drift_check, measure_drift
from tabsra.data.reader import Table
from tabsra.data.sources import Fetched
from tabsra.data.validation import Suite, Validation
from tabsra.model.adapter import Predictor
from tabsra.report import card as run
from tabsra.scoring.scorer import Scorer

Audits = Mapping[str, AuditResult | None]


def read(files: Fetched, project: Project, suite: Suite) -> Table:
    """Read a project's data as one typed table."""
    table = project_table(files.sheet(), project, suite.columns)
    pa.default_memory_pool().release_unused()  # Arrow would hold on to the cells' memory
    return table


def compare(
    model: Predictor, baselines: dict[str, Baseline], trees: np.ndarray | None, data: Dataset
) -> Evaluation:
    """Score the test rows with the model and its rivals, and measure them all."""
    scores = {"tabsra": model.score(data.test.X)}
    scores |= {name: baseline.score(data.test.X) for name, baseline in baselines.items()}
    scores |= {} if trees is None else {"xgboost": trees}
    return evaluate(scores, data, data.project.policy)


def make_scorer(subject: Subject, table: Table) -> Scorer:
    """Let the model remember the units of the table that it learned from."""
    return replace(subject.scorer, units=dict.fromkeys(subject.data.schema, "") | table.units)


def drift_in_test_rows(data: Dataset) -> dict[str, ColumnDrift]:
    """Compare the test rows with the training rows."""
    return measure_drift(data.schema, data.test.X, data.project.policy, unit=data.test.groups)


def gather(
    scorer: Scorer,
    data: Dataset,
    leaks: list[Check],
    evaluation: Evaluation,
    audits: Audits,
    effects: dict[str, Effect],
    drift: dict[str, ColumnDrift],
    changes: Changes | None,
    validation: Validation,
    **rest: Any,
) -> run.Run:
    """Put every result and every check into the evidence."""
    project, results = data.project, {name: a for name, a in audits.items() if a}
    sections = run.human_sections(project.card)
    advice = "Expect further change: watch these inputs in monitoring, and retrain if needed."
    checks = [
        *validation.checks(),
        *leaks,
        *evaluation.checks,
        *(check for result in results.values() for check in result.checks),
        drift_check(
            drift, project, len(data.test), "between the training and the test rows", advice
        ),
        *(changes.checks if changes else []),
        run.open_sections_check(sections),
        *run.loosened_check(project.policy),
    ]
    return run.Run.of(
        project,
        checks,
        validation=validation,
        data=data.summary,
        model=run.ModelFacts.of(scorer),
        evaluation=evaluation,
        features=run.features(effects, _relevance(audits), drift),
        audits=results,
        declines=results.get("reasons"),
        changes=changes,
        sections=sections,
        policy_changes=project.policy.model_dump(exclude_defaults=True),
        loosened=project.policy.loosened(),
        **rest,
    )


def _relevance(audits: Audits) -> Relevance:
    return next(result for result in audits.values() if isinstance(result, Relevance))
