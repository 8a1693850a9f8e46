"""The evidence of a governed run, from which its card is rendered."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from pydantic import SerializeAsAny, computed_field

from tabsra.assessment.audits import AuditResult
from tabsra.assessment.audits.reasons import Declines
from tabsra.assessment.audits.relevance import InputRole, Relevance
from tabsra.assessment.changes import Changes
from tabsra.assessment.comparison import Evaluation
from tabsra.assessment.effects import Effect
from tabsra.assessment.leaks import LEAKS
from tabsra.assessment.tuning import Tuning
from tabsra.config import Policy
from tabsra.config.card import CardText
from tabsra.config.policy import Loosened
from tabsra.core.checks import Check, note
from tabsra.core.formatting import listing
from tabsra.core.metrics import skill_name
from tabsra.core.records import Estimate, Record
from tabsra.data import DataSummary
from tabsra.data.drift import ColumnDrift
from tabsra.data.validation import Validation
from tabsra.report.evidence import Evidence
from tabsra.report.provenance import Provenance
from tabsra.scoring.cases import Case
from tabsra.scoring.cutoff import Cutoff
from tabsra.scoring.scorer import Scorer


class Refusal(Evidence):
    """A run whose data broke a critical rule, and that trained nothing."""

    kind: Literal["refusal"] = "refusal"
    provenance: Provenance
    validation: Validation

    def headline(self) -> str:
        """Sum the run up in a line."""
        return "The data breaks a critical rule, so nothing was trained"


class Feature(Effect, InputRole):
    """All that is known of one input."""

    drift: ColumnDrift | None


class ModelFacts(Record):
    """The fitted estimator, its cut-off and its reference group."""

    estimator: str
    settings: dict[str, Any]
    curves: int
    parameters: int
    steps: int
    cutoff: Cutoff | None
    reference_rows: int | None

    @classmethod
    def of(cls, scorer: Scorer) -> "ModelFacts":
        """Read them off a trained model."""
        estimator, per_column = scorer.model.estimator, {"special", "monotone", "categorical"}
        return cls(
            estimator=type(estimator).__name__,
            settings={k: v for k, v in estimator.get_params().items() if k not in per_column}
            | {"n_heads": estimator.n_heads_, "learning_rate": estimator.learning_rate_},
            curves=estimator.n_curves_,
            parameters=estimator.n_parameters_,
            steps=estimator.n_steps_,
            cutoff=scorer.cutoff,
            reference_rows=scorer.reference and scorer.reference.rows,
        )


class HumanSection(Record):
    """A part of the card that a person writes."""

    title: str
    text: str


class Run(Evidence):
    """A run that made a version."""

    kind: Literal["run"] = "run"
    provenance: Provenance
    validation: Validation
    data: DataSummary
    model: ModelFacts
    tuning: Tuning | None
    evaluation: Evaluation
    features: dict[str, Feature]
    cases: dict[str, Case]
    declines: Declines | None
    #: The limits that the project file sets otherwise than by default.
    policy_changes: dict[str, float]
    loosened: list[Loosened]
    audits: dict[str, SerializeAsAny[AuditResult]]
    changes: Changes | None
    sections: dict[str, HumanSection]
    #: Seconds per stage, up to the one that wrote this.
    timings: dict[str, float]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def metrics(self) -> dict[str, dict[str, Estimate]]:
        """Each model's measures on the test rows."""
        return self.evaluation.metrics

    @computed_field  # type: ignore[prop-decorator]
    @property
    def leak_suspected(self) -> bool:
        """Whether the test figures are in doubt."""
        return suspects_leak(map(dict, self.checks))

    def headline(self) -> str:
        """Sum the run up in a line."""
        key, names = self.evaluation.headline, self.evaluation.names
        own, *rivals = ((f"{m[key].value:.3f}", names[model]) for model, m in self.metrics.items())
        others = listing(f"{value} for {name}" for value, name in rivals)
        doubt = " (a leak is suspected)" * self.leak_suspected
        return f"{skill_name(key == 'auc')} {own[0]} on the test rows{doubt}, against {others}"


def suspects_leak(checks: Iterable[Mapping[str, Any]]) -> bool:
    """Say whether a check has failed that puts the test figures in doubt."""
    return any(check["id"] in LEAKS and check["status"] == "fail" for check in checks)


def loosened_check(policy: Policy) -> Iterator[Check]:
    """Name the limits that the project has loosened, wherever findings are shown."""
    if limits := [f"`{x.key}` from {x.default:g} to {x.value:g}" for x in policy.loosened()]:
        message = f"The project changed {listing(limits, len(limits))}."
        yield note("policy.loosened", "Loosened limits", len(limits), message)


def features(
    effects: Mapping[str, Effect], relevance: Relevance, drift: Mapping[str, ColumnDrift]
) -> dict[str, Feature]:
    """Gather what three stages found about each input."""
    return {
        name: Feature(**dict(effect), **dict(relevance.inputs[name]), drift=drift.get(name))
        for name, effect in effects.items()
    }


def human_sections(card: CardText) -> dict[str, HumanSection]:
    """Collect the titled entries of `card`, written or not."""
    titles = {key: field.title for key, field in CardText.model_fields.items() if field.title}
    return {
        key: HumanSection(title=t, text=getattr(card, key).strip()) for key, t in titles.items()
    }


def open_sections_check(sections: Mapping[str, HumanSection]) -> Check:
    """Warn while any section that a person must write is empty."""
    empty = [section.title.lower() for section in sections.values() if not section.text]
    more = "; and others" * (len(empty) > 3)
    return Check(
        id="card.sections",
        title="Sections that a person must write",
        status="warn" if empty else "pass",
        value=len(empty),
        threshold=0,
        n=len(sections),
        message=f"{len(empty)} of {len(sections)} are not provided: {'; '.join(empty[:3])}{more}."
        if empty
        else "Every section that a person must write is provided.",
        action="Ask the model's owner to write them, under `card` in the project file."
        if empty
        else "",
    )
