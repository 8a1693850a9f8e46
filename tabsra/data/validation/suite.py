"""Expectation suites in Great Expectations' JSON form, handled without importing it."""

import json
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.formatting import listing

#: The name under which a version keeps its suite.
FILE = "expectations.json"

EXISTS = "expect_column_to_exist"
COLUMNS = "expect_table_columns_to_match_set"
ROWS = "expect_table_row_count_to_be_between"
TYPE = "expect_column_values_to_be_of_type"
RANGE = "expect_column_values_to_be_between"
CATEGORIES = "expect_column_values_to_be_in_set"
FILLED = "expect_column_values_to_not_be_null"
UNIQUE = "expect_column_values_to_be_unique"

#: The suites in expectations/, by the project key whose column each one is about.
_REUSABLE = {"target": "training_table", "id": "case_id", "time": "case_date"}


class Expectation(BaseModel):
    """One rule about the data. A failed critical rule stops the run; any other warns."""

    model_config = ConfigDict(frozen=True, extra="allow")

    type: str
    kwargs: dict[str, Any] = {}
    severity: Literal["critical", "warning", "info"] = "critical"

    @property
    def column(self) -> str | None:
        """The column that the rule is about, if it is about one."""
        return None if "column" not in self.kwargs else str(self.kwargs["column"])

    @property
    def columns(self) -> list[str]:
        """The columns whose values the rule judges: none, one, a pair or several."""
        named = [
            self.kwargs[key] for key in ("column", "column_A", "column_B") if key in self.kwargs
        ]
        is_about_table = self.type.startswith("expect_table_")
        return [] if is_about_table else list(map(str, self.kwargs.get("column_list", named)))

    @property
    def title(self) -> str:
        """The rule's type and its columns, for a message."""
        return f"{self.type} on {listing(self.columns) or 'the table'}"

    def changed(self, **arguments: Any) -> "Expectation":
        """Return the same rule with other arguments."""
        return self.model_copy(update={"kwargs": self.kwargs | arguments})


@dataclass(frozen=True)
class RuleResult:
    """What a rule found in a table."""

    rule: Expectation
    #: None if the rule could not be run.
    met: bool | None
    #: For a rule about each row: how many rows break it, and how many it applies to.
    rows: int | None = None
    of: int = 0


class Suite(BaseModel):
    """A named list of expectations."""

    model_config = ConfigDict(frozen=True, extra="allow")

    name: str
    expectations: list[Expectation] = []

    @property
    def columns(self) -> list[str]:
        """Every column that the table is expected to have, if the suite lists them."""
        listed = (e.kwargs.get("column_set") or () for e in self.expectations if e.type == COLUMNS)
        return [str(name) for names in listed for name in names]

    def text(self) -> str:
        """Write the suite with one rule to a line, which is easy to edit and to compare."""
        rules = (json.dumps(rule.model_dump(), ensure_ascii=False) for rule in self.expectations)
        name, lines = json.dumps(self.name, ensure_ascii=False), ",\n    ".join(rules)
        return f'{{\n  "name": {name},\n  "expectations": [\n    {lines}\n  ]\n}}\n'


def load_suite(project: Project, folder: Path) -> Suite:
    """Read the project's own suite. A project without one gets an empty suite."""
    if not project.expectations:
        return Suite(name=project.name)
    path = folder / project.expectations
    try:
        return Suite.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read the expectation suite {path}: {error.strerror}.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path} is no expectation suite: `{where}`: {fault['msg']}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from error


def reusable_expectations(project: Project) -> list[Expectation]:
    """Return the rules that hold for every project, with this one's columns filled in."""
    rules = []
    for key, name in _REUSABLE.items():
        if column := getattr(project, key):
            source = files("tabsra.expectations") / f"{name}.json"
            for rule in Suite.model_validate_json(source.read_bytes()).expectations:
                rules.append(rule.changed(column=column) if rule.column == f"${key}" else rule)
    return rules
