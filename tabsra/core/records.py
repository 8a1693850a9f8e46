"""Immutable values that are saved as JSON, and the format numbers of stored documents."""

import json
from pathlib import Path
from typing import Any, Self

from pydantic import AliasPath, BaseModel, ConfigDict, Field

from tabsra.core.errors import InputError

#: No figure, label or sample case in a report describes fewer independent cases than this.
MIN_REPORTED = 10
#: Raise it when a stored key is renamed, removed or given a new meaning, and add a migration.
FORMAT = 2


class Record(BaseModel):
    """An immutable value that is saved as strict JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class Estimate(Record):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


class Stored(Record):
    """The schema of a document that later releases must read. It may cover only some keys."""

    model_config = ConfigDict(extra="ignore")

    format: int = FORMAT

    @classmethod
    def parse(cls, document: dict[str, Any], source: object) -> Self:
        """Read a document of any format up to this release's. One without a number is format 1."""
        found = document.get("format", 1)
        if found not in range(1, FORMAT + 1):
            raise InputError(
                f"{source} has format {found}, but this release of tabsra reads formats up to "
                f"{FORMAT}. Upgrade tabsra."
            )
        current = cls.from_format_1(document) if found == 1 else document
        return cls.model_validate(current | {"format": found})

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a JSON file."""
        return cls.parse(json.loads(path.read_bytes()), path)

    @classmethod
    def from_format_1(cls, document: dict[str, Any]) -> dict[str, Any]:
        """Migrate what the defaults of the newer keys do not cover."""
        return document


def found_at(path: str, default: Any = ...) -> Any:
    """Declare a field of a `Stored` schema that lies deeper in the document, as at "a.b"."""
    return Field(default, validation_alias=AliasPath(*path.split(".")))
