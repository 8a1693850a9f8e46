"""What a version keeps of its project file, in a schema apart from the live one.

A key that is added to the project file, or renamed there, is refused here until it is placed:
with the model, the assessment or the card, or among the keys that only say how to run.
"""

import json
from collections.abc import Iterator
from typing import Any, Self

from pydantic import field_validator, model_validator

from tabsra.config.columns import ColumnText
from tabsra.config.controls import Controls
from tabsra.config.model import ModelSettings
from tabsra.config.project import Project
from tabsra.core.records import Record

_OPERATIONS = {"data", "expectations", "schedule", "monitor", "storage", "dask", "notify"}
#: How a new file is written is for today's project file to say.
_NOTATION = {"decimal", "dates", "date_origin", "encoding"}
#: The keys of a column that can change how a cell is read, or a decision.
_DECISIVE = ("unit", "required")


class Setting(Record):
    """One key of the project file, with its old and its new value as JSON."""

    key: str
    old: str
    new: str


class _ModelKeys(Record):
    """The keys that can change a score, a decision or the inputs behind its reasons."""

    name: str
    target: str
    positive: list[str]
    negative: list[str]
    ignore: list[str]
    event: str
    id: str | None
    group: str | None
    time: str | None
    outcome_days: int
    as_of: str | None
    weight: str | None
    count: str | None = None
    dates: str | None
    date_origin: str | None = None
    decimal: str | None
    encoding: str | None
    header: list[str]
    drop: list[str]
    categorical: list[str]
    protected: list[str]
    allow_protected: list[str]
    special: dict[str, list[float | str]]
    monotone: dict[str, str]
    reasons: str
    cutoff: dict[str, float | None]
    model: dict[str, Any]
    controls: dict[str, Any] = Controls().model_dump()
    test_period: dict[str, str | None] | None = None
    points: dict[str, float] | None = None
    objective: str | None
    tweedie_power: float = 1.5
    exposure: str | None = None
    incumbent: dict[str, Any] | None = None
    fairness_penalty: dict[str, Any] | None = None


class StoredSettings(_ModelKeys):
    """Those keys, the assessment's, and the card's. Keys with defaults came after format 1."""

    no_protected_reason: str = ""
    jurisdictions: list[str] = []
    scenarios: dict[str, dict[str, Any]] = {}
    grades: list[float]
    columns: dict[str, dict[str, Any]]
    policy: dict[str, int | float]
    card: dict[str, str]

    @model_validator(mode="before")
    @classmethod
    def _with_objective(cls, stored: Any) -> Any:
        """Before there was this key, every quantity had squared error."""
        return {"objective": None if stored.get("positive") else "squared"} | stored

    @field_validator("model")
    @classmethod
    def _with_form(cls, model: dict[str, Any]) -> dict[str, Any]:
        """Format 1 had only the attention form."""
        return {"form": "attention", "max_switches": ModelSettings().max_switches} | model

    @classmethod
    def of(cls, project: Project) -> Self:
        """Take the settings with their defaults filled in, so that no later default alters them."""
        left_out: dict[str, Any] = dict.fromkeys(_OPERATIONS, True) | {"card": {"certificate"}}
        return cls(**project.model_dump(mode="json", exclude=left_out))

    def as_project(self, current: Project) -> Project:
        """Return them as live settings, with the `current` file's operations and notation."""
        stored = Project.model_validate(self.model_dump() | {"data": current.data})
        return stored.model_copy(update={k: getattr(current, k) for k in _OPERATIONS | _NOTATION})

    def of_model(self) -> dict[str, Any]:
        """Return the settings whose change takes a new model."""
        decisive = {n: [column[key] for key in _DECISIVE] for n, column in self.columns.items()}
        return self.model_dump(include=set(_ModelKeys.model_fields)) | {
            "model": {key: value for key, value in self.model.items() if key != "challenger"},
            "columns": {name: values for name, values in decisive.items() if any(values)},
        }

    def of_assessment(self) -> dict[str, Any]:
        """Return the settings whose change takes a new assessment: all but the card's."""
        return self.model_dump(exclude={"card"})

    def changes_to(self, new: "StoredSettings") -> list[Setting]:
        """List the keys whose values differ."""
        return list(_differences(self.model_dump(), new.model_dump()))


def _differences(old: Any, new: Any, key: str = "") -> Iterator[Setting]:
    """Descend into sections. A column that only one version describes has defaults in the other."""
    if key.startswith("columns.") and None in (old, new) and isinstance(old or new, dict):
        old, new = (side or ColumnText().model_dump(mode="json") for side in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    elif old != new:
        was, now = (json.dumps(side, ensure_ascii=False) for side in (old, new))
        yield Setting(key=key, old=was, new=now)
