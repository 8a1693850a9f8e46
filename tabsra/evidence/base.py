"""What the evidence of every report has."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import Field, computed_field

from tabsra.project import Project
from tabsra.project.columns import distinct_labels
from tabsra.records import Check, Record, Verdict, settle, verdict_of

FORMAT = 1
EVIDENCE = "evidence.json"


class Document(Record):
    """The facts behind one PDF. Its `kind` names the template."""

    format: int = FORMAT
    created: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    version: int | None
    project: dict[str, Any]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def labels(self) -> dict[str, str]:
        """The names under which readers see the columns that have a label."""
        columns = self.project["columns"]
        return distinct_labels({name: c["label"] for name, c in columns.items() if c["label"]})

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

    @classmethod
    def of(cls, project: Project, checks: Iterable[Check], **parts: Any) -> Self:
        """Weigh the checks against each other, and bind them to the settings."""
        settled = settle(list(checks), project.policy.significance)
        return cls(project=project.modelling(), checks=settled, **parts)
