"""The assessment of a trained model, from the search for leaks to the drift in its test rows."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from pydantic import SerializeAsAny

from tabsra.assessment.audits import AUDITS, run_audit
from tabsra.assessment.audits.fairness import fairness_conclusion
from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.assessment.baselines import challenger_scores, fit_baselines
from tabsra.assessment.binning import Correlation
from tabsra.assessment.caveats import BEFORE_SHIFT, FITTED_CURVE, external_checks, with_caveat
from tabsra.assessment.changes import Changes
from tabsra.assessment.comparison import Evaluation, evaluate
from tabsra.assessment.effects import (
    SwitchEffect,
)
from tabsra.assessment.features import Feature, describe_inputs
from tabsra.assessment.forms import FormResult
from tabsra.assessment.incumbent import SideBySide, side_by_side, stand_in_check
from tabsra.assessment.leaks import leak_checks, suspects_leak
from tabsra.assessment.surrogate import Surrogate
from tabsra.assessment.tuning import Tuning
from tabsra.config import Project
from tabsra.config.policy import Loosened
from tabsra.core.checks import Check, holm_adjusted
from tabsra.core.formatting import listing
from tabsra.core.records import Estimate, Record, Stored
from tabsra.core.scorecard import Form
from tabsra.core.stages import stage
from tabsra.data import Dataset, DataSummary, Rows
from tabsra.data.drift import drift_check, measure_drift
from tabsra.data.scales import Scale
from tabsra.data.validation import Validation
from tabsra.scoring.cases import Case
from tabsra.scoring.printout import Printout
from tabsra.scoring.protocols import Explains, Refits, Scores
from tabsra.scoring.scorer import Scorer

_WATCH = "Expect further change: watch these inputs in monitoring, and retrain if needed."


class Challenger(Record):
    """The glass box that a model from elsewhere is compared with."""

    form: Form
    unused: list[str]


class Training(Stored):
    """How the model came to be. A later assessment takes it over from the first."""

    #: The estimator, its settings and its size; then its cut-off and its reference group's size.
    model: dict[str, Any]
    forms: dict[Form, FormResult] = {}
    tuning: Tuning | None
    #: Seconds per stage.
    timings: dict[str, float]


class Assessment(Training):
    """Every figure and check of a model card. The field names are keys of its evidence."""

    #: Its name, which the project file may have left to be inferred.
    objective: str
    headline: str
    checks: list[Check]
    leak_suspected: bool
    fairness_conclusion: str
    validation: Validation
    data: DataSummary
    evaluation: Evaluation
    metrics: dict[str, dict[str, Estimate]]
    incumbent: SideBySide | None
    #: For a model from elsewhere. Its `features` are those of the surrogate.
    challenger: Challenger | None
    surrogate: Surrogate | None = None
    features: dict[str, Feature] = {}
    switches: list[SwitchEffect] = []
    correlations: list[Correlation] = []
    printout: Printout | None = None
    cases: dict[str, Case] = {}
    audits: dict[str, SerializeAsAny[AuditResult]]
    #: The most test rows that an audit uses, and the most training rows of its refits.
    audit_rows: int
    declines: SerializeAsAny[AuditResult] | None
    changes: Changes | None
    #: The limits that the project file sets otherwise than by default.
    policy_changes: dict[str, float]
    loosened: list[Loosened]


class Trainer(Protocol):
    """Fits the glass boxes that stand beside a model from elsewhere."""

    def fit(self, rows: Rows, project: Project) -> Refits: ...

    def imitate(self, rows: Rows, project: Project) -> Explains: ...


def assess(
    scorer: Scorer,
    data: Dataset,
    validation: Validation,
    changes: Changes | None,
    training: Training,
    trainer: Trainer,
) -> Assessment:
    """Run every stage, and weigh all their checks against each other."""
    project, model, policy = data.project, scorer.model, data.project.policy
    leaks = stage("Search for leaks", leak_checks)(data)
    inputs, (subject, scores) = data.without_scores, _with_rivals(scorer, data, trainer)
    challenger = subject.challenger
    compare = stage("Compare on the test rows", evaluate)
    evaluation = compare(scores, data, subject.dispersion, model.ranks_only)
    incumbent = (
        stage("Compare with the incumbent", _incumbent)(subject, data.incumbent)
        if data.incumbent
        else None
    )
    audits = {n: found for n in AUDITS if (found := stage(f"Audit {n}", run_audit)(n, subject))}
    test, where = data.test, "between the training and the test rows"
    drift = stage("Measure drift", measure_drift)(inputs.schema, test.X, policy, unit=test.groups)
    explained = stage("Explain the model", describe_inputs)(subject, audits, drift, trainer.imitate)
    surrogate = explained.get("surrogate")
    unadjusted = [
        *validation.checks(),
        *leaks,
        *(external_checks(training.model, project, len(test)) if project.model.is_external else ()),
        *evaluation.checks,
        *(incumbent.checks if incumbent else []),
        *(surrogate.checks if surrogate else []),
        *(check for result in audits.values() for check in result.checks),
        *([drift_check(drift, project, len(test), where, _WATCH)] if inputs.schema else []),
        *(changes.checks if changes else []),
        *policy.notes(),
    ]
    caveat = BEFORE_SHIFT if model.shift else FITTED_CURVE * model.ranks_only
    checks = holm_adjusted(with_caveat(unadjusted, caveat), policy.significance)
    return Assessment(
        **dict(training),
        **explained,
        objective=project.objective.name,
        headline=_headline(evaluation, incumbent, project, suspects_leak(checks)),
        checks=checks,
        leak_suspected=suspects_leak(checks),
        fairness_conclusion=fairness_conclusion(checks, policy),
        validation=validation,
        data=data.summary,
        evaluation=evaluation,
        metrics=evaluation.metrics
        | ({"incumbent": incumbent.metrics} if incumbent and incumbent.metrics else {}),
        incumbent=incumbent,
        challenger=challenger and Challenger(form=challenger.form, unused=challenger.unused),
        audits=audits,
        audit_rows=project.objective.audit_rows,
        declines=audits.get("reasons"),
        changes=changes,
        policy_changes=policy.model_dump(exclude_defaults=True),
        loosened=policy.loosened(),
    )


def _with_rivals(
    scorer: Scorer, data: Dataset, trainer: Trainer
) -> tuple[Subject[Scores], dict[str, np.ndarray]]:
    """Fit what the model is compared with. Also return all test scores, its own first."""
    project, inputs, challenger = data.project, data.without_scores, None
    models = {"external" if project.model.is_external else "tabsra": scorer.model}
    baselines = stage("Train the baselines", fit_baselines)(inputs) if inputs.schema else {}
    if project.model.is_external and inputs.schema:
        challenger = stage("Train the glass box", trainer.fit)(inputs.train, project)
        models["tabsra"] = challenger
    scores = {name: m.score_before_shift(data.test.X) for name, m in (models | baselines).items()}
    if project.model.challenger and inputs.schema:
        scores["xgboost"] = stage("Train the challenger", challenger_scores)(inputs)
    return Subject.of(scorer, baselines, data, challenger), scores


def _incumbent(subject: Subject[Scores], scale: Scale) -> SideBySide:
    data = subject.data
    found = side_by_side(
        replace(subject, rows=data.test), scale, data.train, data.without_scores.schema
    )
    return found.model_copy(
        update={"checks": [*found.checks, *stand_in_check(subject.model, scale, data)]}
    )


def _headline(
    evaluation: Evaluation, incumbent: SideBySide | None, project: Project, has_leak: bool
) -> str:
    key, names, metrics = evaluation.headline, evaluation.names, evaluation.metrics
    own, *others = ((f"{m[key].value:.3f}", names[model]) for model, m in metrics.items())
    if incumbent and incumbent.metrics and not incumbent.unscored:
        others.insert(0, (f"{incumbent.metrics[key].value:.3f}", "the incumbent"))
    against = listing(f"{value} for {name}" for value, name in others)
    doubt = " (a leak is suspected)" * has_leak
    if project.model.is_external and not project.model.unseen:
        doubt += " (which it may have seen)"
    return (
        f"{project.objective.metric_name} {own[0]} on the test "
        f"rows{doubt}{against and ', against '}{against}"
    )
