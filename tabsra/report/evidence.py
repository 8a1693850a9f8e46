"""The evidence: the JSON document from which a PDF is rendered."""

from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import Field, computed_field

from tabsra.config import Project
from tabsra.config.columns import distinct_labels
from tabsra.config.model import EXTERNAL
from tabsra.config.policy import Loosened
from tabsra.config.stored import StoredSettings
from tabsra.core.checks import Check, Verdict, verdict_of
from tabsra.core.records import FORMAT, Record, Stored, found_at

EVIDENCE = "evidence.json"


class Document(Record):
    """The facts behind one PDF. Its `kind` names the template."""

    format: int = FORMAT
    created: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    version: int | None
    project: StoredSettings
    objective: str
    #: The offset and the factor that turn a total into what is shown: its points, if there are any.
    conversion: tuple[float, float]

    @classmethod
    def of(cls, project: Project, **parts: Any) -> Self:
        """Bind the facts to the settings that they rest on."""
        return cls(
            project=StoredSettings.of(project),
            objective=project.objective.name,
            conversion=project.scale,
            **parts,
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def labels(self) -> dict[str, str]:
        """The names under which readers see the columns that have a label."""
        columns = self.project.columns
        return distinct_labels({name: c["label"] for name, c in columns.items() if c["label"]})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def external(self) -> bool:
        """Whether the model was trained elsewhere."""
        return self.project.model["kind"] in EXTERNAL

    def text(self) -> str:
        """Write strict JSON."""
        return self.model_dump_json(indent=1)


class Evidence(Document):
    """A document with checks and a verdict. It holds aggregates, never a row or an id."""

    by: str
    checks: list[Check]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Verdict:
        """The worst status of any check."""
        return verdict_of(self.checks)


class StoredEvidence(Stored):
    """What is read again of any stored report."""

    project: StoredSettings
    checks: list[Check]
    cutoff: float | None = found_at("model.cutoff.score", None)


class SignOff(Evidence):
    """Who made a version live, and why. Its checks are the findings that they accepted."""

    kind: Literal["signoff"] = "signoff"
    decision: str
    reason: str
    account: str
    #: Whether the card's verdict is fail.
    override: bool
    #: The obstacles that an approval set aside, as keys of `OVERRIDES`.
    overridden: list[str]
    started_by: str
    started_by_account: str | None
    headline: str
    #: The score at which the decision changes; None for regression.
    cutoff: float | None
    replaces: int | None
    assessment: int
    card: int
    #: Who made the version's later cards, up to that one.
    revised_by: list[str]
    loosened: list[Loosened]
    #: The hashes of the version's card, evidence and weights, and of its ledger entry.
    hashes: dict[str, str]
