"""The assessment of a trained model, from the search for leaks to the drift in its test rows."""

from typing import Any

from pydantic import SerializeAsAny

from tabsra.assessment.audits import AUDITS, run_audit
from tabsra.assessment.audits.fairness import fairness_conclusion
from tabsra.assessment.audits.relevance import InputRole
from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.assessment.baselines import challenger_scores, fit_baselines
from tabsra.assessment.binning import Correlation, correlated
from tabsra.assessment.changes import Changes
from tabsra.assessment.comparison import Evaluation, evaluate
from tabsra.assessment.effects import (
    MAX_CURVES,
    Effect,
    SwitchEffect,
    global_effects,
    switch_effects,
)
from tabsra.assessment.forms import FormResult
from tabsra.assessment.leaks import leak_checks, suspects_leak
from tabsra.assessment.sample_cases import sample_cases
from tabsra.assessment.tuning import Tuning
from tabsra.config import Project
from tabsra.config.policy import Loosened
from tabsra.core.checks import Check, holm_adjusted
from tabsra.core.formatting import listing
from tabsra.core.records import Estimate, Stored
from tabsra.core.scorecard import Form
from tabsra.core.stages import stage
from tabsra.data import Dataset, DataSummary
from tabsra.data.drift import ColumnDrift, drift_check, measure_drift
from tabsra.data.validation import Validation
from tabsra.scoring.cases import Case
from tabsra.scoring.printout import Printout, print_out
from tabsra.scoring.scorer import Scorer

_OF_LEVEL = ("calibration.", "segments.", "fairness.")
_WATCH = "Expect further change: watch these inputs in monitoring, and retrain if needed."


class Feature(Effect, InputRole):
    """All that is known of one input."""

    drift: ColumnDrift | None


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
    features: dict[str, Feature]
    switches: list[SwitchEffect]
    correlations: list[Correlation]
    printout: Printout | None
    cases: dict[str, Case]
    audits: dict[str, SerializeAsAny[AuditResult]]
    #: The most test rows that an audit uses, and the most training rows of its refits.
    audit_rows: int
    declines: SerializeAsAny[AuditResult] | None
    changes: Changes | None
    #: The limits that the project file sets otherwise than by default.
    policy_changes: dict[str, float]
    loosened: list[Loosened]


def assess(
    scorer: Scorer,
    data: Dataset,
    validation: Validation,
    changes: Changes | None,
    training: Training,
) -> Assessment:
    """Run every stage, and weigh all their checks against each other."""
    project, model, policy = data.project, scorer.model, data.project.policy
    leaks = stage("Search for leaks", leak_checks)(data)
    baselines = stage("Train the baselines", fit_baselines)(data)
    models = {"tabsra": model, **baselines}
    scores = {name: each.scores_before_shift(data.test) for name, each in models.items()}
    if project.model.challenger:
        scores["xgboost"] = stage("Train the challenger", challenger_scores)(data)
    subject = Subject.of(scorer, baselines, data)
    evaluation = stage("Compare on the test rows", evaluate)(scores, data, subject.dispersion)
    audits = {n: found for n in AUDITS if (found := stage(f"Audit {n}", run_audit)(n, subject))}
    effects = stage("Explain the model", global_effects)(model, data)
    test, where = data.test, "between the training and the test rows"
    drift = stage("Measure drift", measure_drift)(data.schema, test.X, policy, unit=test.groups)
    unadjusted = [
        *validation.checks(),
        *leaks,
        *evaluation.checks,
        *(check for result in audits.values() for check in result.checks),
        drift_check(drift, project, len(test), where, _WATCH),
        *(changes.checks if changes else []),
        *policy.notes(),
    ]
    checks = holm_adjusted(
        _with_caveat(unadjusted) if model.shift else unadjusted, policy.significance
    )
    roles = dict(audits["relevance"])["inputs"]
    return Assessment(
        **dict(training),
        objective=project.objective.name,
        headline=_headline(evaluation, project, suspects_leak(checks)),
        checks=checks,
        leak_suspected=suspects_leak(checks),
        fairness_conclusion=fairness_conclusion(checks, policy),
        validation=validation,
        data=data.summary,
        evaluation=evaluation,
        metrics=evaluation.metrics,
        features={
            name: Feature(**dict(effect), **dict(roles[name]), drift=drift.get(name))
            for name, effect in effects.items()
        },
        switches=switch_effects(model, data),
        correlations=correlated(list(effects)[:MAX_CURVES], data),
        printout=model.scorecard and print_out(model.scorecard, project),
        cases=stage("Explain sample cases", sample_cases)(scorer, data),
        audits=audits,
        audit_rows=project.objective.audit_rows,
        declines=audits.get("reasons"),
        changes=changes,
        policy_changes=policy.model_dump(exclude_defaults=True),
        loosened=policy.loosened(),
    )


def _with_caveat(checks: list[Check]) -> list[Check]:
    """Say of each test of the scores' level that it leaves out the shift to a long-run rate."""
    caveat = " Predictions are taken before the shift to the long-run event rate."
    return [
        c.model_copy(update={"message": c.message + caveat})
        if "predict" in c.message and c.id.startswith(_OF_LEVEL)
        else c
        for c in checks
    ]


def _headline(evaluation: Evaluation, project: Project, has_leak: bool) -> str:
    key, names, metrics = evaluation.headline, evaluation.names, evaluation.metrics
    own, *others = ((f"{m[key].value:.3f}", names[model]) for model, m in metrics.items())
    against = listing(f"{value} for {name}" for value, name in others)
    doubt = " (a leak is suspected)" * has_leak
    return f"{project.objective.metric_name} {own[0]} on the test rows{doubt}, against {against}"
