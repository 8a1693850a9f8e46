"""The evidence of a run: its provenance, and the model card or the refusal of its data."""

import os
import platform
from collections.abc import Mapping
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict

from tabsra.config import Project
from tabsra.config.card import CardText
from tabsra.config.stored import Setting, StoredSettings
from tabsra.core.checks import Check, Verdict, judge
from tabsra.core.files import sha256_of
from tabsra.core.records import Record
from tabsra.data.sources import Fetched
from tabsra.data.validation import Suite, Validation
from tabsra.registry.events import RunInputs
from tabsra.report.evidence import Evidence

_SECTIONS = "card.sections"
_NUMERIC = ("tabsra", "torch", "numpy", "pandas", "scipy", "scikit-learn")
_LIBRARIES = (*_NUMERIC, "great-expectations", "evidently", "prefect", "weasyprint")


class Provenance(RunInputs):
    """A run's inputs, and where it ran."""

    project_file: str
    machine: str

    @classmethod
    def of(
        cls, path: Path, project: Project, suite: Suite, data: Fetched, branding: str, graph: bytes
    ) -> Self:
        """Hash the inputs, the policy among them, before anything is computed from them."""
        settings = StoredSettings.of(project)
        inputs: dict[str, Any] = {
            "data_sha256": data.sha256,
            "suite_sha256": sha256_of(suite.model_dump()),
            "libraries": {
                name: version(name) for name in (*_LIBRARIES, *["onnxruntime"] * bool(graph))
            },
        }
        model = sha256_of([inputs, settings.of_model(), *[sha256(graph).hexdigest()] * bool(graph)])
        assessment = sha256_of([model, settings.of_assessment()])
        return cls(
            **inputs,
            project_file=path.name,
            data=data.name,
            settings_sha256=sha256_of(settings.model_dump()),
            policy_sha256=sha256_of(settings.policy),
            seed=project.model.seed,
            machine=f"Python {platform.python_version()} on {platform.system()} "
            f"{platform.machine()}, {os.cpu_count()} cores",
            model_fingerprint=model,
            assessment_fingerprint=assessment,
            fingerprint=sha256_of([assessment, settings.card, branding]),
        )


class Refusal(Evidence):
    """A run whose data broke a critical rule, and that trained nothing."""

    kind: Literal["refusal"] = "refusal"
    version: None = None
    headline: str = "The data breaks a critical rule, so nothing was trained"
    provenance: Provenance
    validation: Validation


class HumanSection(Record):
    """A part of the card that a person writes."""

    title: str
    text: str


class EarlierCard(Record):
    """One line of a version's revision history."""

    model_config = ConfigDict(extra="ignore")

    card: int
    assessment: int
    at: str
    by: str
    verdict: Verdict
    policy_sha256: str


class Card(Evidence):
    """The figures of an assessment, as they are, with the sections that people write."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["run"] = "run"
    headline: str
    provenance: Provenance
    assessment: int = 1
    card: int = 1
    earlier_cards: list[EarlierCard] = []
    #: The number of the card that was approved, or else of the last, and what has changed since.
    revises: int | None = None
    revised: list[Setting] = []
    sections: dict[str, HumanSection]
    #: The built-in templates that the project replaces.
    own_templates: list[str]

    @classmethod
    def on(cls, assessed: Mapping[str, Any], project: Project, **parts: Any) -> Self:
        """Make a card from an `Assessment` as JSON, or from the evidence of an earlier card."""
        titles = {key: field.title for key, field in CardText.model_fields.items() if field.title}
        sections = {
            key: HumanSection(title=title, text=getattr(project.card, key).strip())
            for key, title in titles.items()
        }
        own = {*cls.model_fields, *cls.model_computed_fields} - {"headline"}
        checks = [check for check in assessed["checks"] if check["id"] != _SECTIONS]
        figures = {key: value for key, value in assessed.items() if key not in own}
        checks.append(_check(sections))
        return cls.of(project, checks=checks, sections=sections, **figures, **parts)


def _check(sections: Mapping[str, HumanSection]) -> Check:
    empty = [section.title.lower() for section in sections.values() if not section.text]
    more = "; and others" * (len(empty) > 3)
    return judge(
        _SECTIONS,
        "Sections that a person must write",
        "Sections not provided",
        value=len(empty),
        at_most=0,
        n=len(sections),
        worst="warn",
        fact=f"{len(empty)} of {len(sections)} are not provided: {'; '.join(empty[:3])}{more}."
        if empty
        else "Every section that a person must write is provided.",
        action="Ask the model's owner to write them, under `card` in the project file.",
    )
