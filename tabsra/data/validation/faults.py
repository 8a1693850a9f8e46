"""What is wrong with a table, in words that say what to mend."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tabsra.config import Policy, Project
from tabsra.core.formatting import count, listing, number, percent
from tabsra.core.records import Record
from tabsra.data.reader import Table
from tabsra.data.target import describe_values
from tabsra.data.validation import suite
from tabsra.data.validation.suite import Expectation, RuleResult

_MISSING = "the column {} is missing"
_OR_EDIT = "If the change is real, edit the expectation suite and train again."
#: Each family of faults is one check: its title, and what to do when it does not pass.
FAMILIES = {
    "columns": ("Columns", f"Export the same columns as before. {_OR_EDIT}"),
    "rows": ("Number of rows", f"Check that the export is complete. {_OR_EDIT}"),
    "target": (
        "Outcome values",
        "Correct these outcomes, or declare each value in the project file as an event "
        "(`positive`), a non-event (`negative`) or a row to leave out (`ignore`).",
    ),
    "types": ("Kinds of values", "Correct these cells at their source, or leave them empty."),
    "ranges": ("Ranges", f"Look for a change of unit or a new code. {_OR_EDIT}"),
    "categories": ("Categories", f"Look for renamed or misspelt categories. {_OR_EDIT}"),
    "gaps": ("Missing values", f"Find out why the values are missing. {_OR_EDIT}"),
    "stuck": ("Constant inputs", "Check whether the export fills them with a default."),
    "swapped": ("Swapped columns", "Check that each column of the export has its own header."),
    "other": ("Other data rules", f"Correct the data. {_OR_EDIT}"),
}


class Fault(Record):
    """One thing that is wrong with the data. It holds counts, never cells."""

    family: str
    column: str | None
    critical: bool
    found: str


def describe_breach(breach: RuleResult, frame: pd.DataFrame, project: Project) -> Fault:
    """Put a failed expectation into words."""
    rule = breach.rule
    family, found = _finding(breach, frame, project)
    critical = rule.severity == "critical"
    return Fault(family=family, column=rule.column, critical=critical, found=found)


def missing_column(name: str) -> Fault:
    return Fault(family="columns", column=name, critical=True, found=_MISSING.format(name))


def reading_faults(table: Table, names: list[str], policy: Policy) -> Iterator[Fault]:
    """Find what expectations let through: unreadable cells, infinities and empty columns."""
    for name in names:
        values = table.frame[name]
        is_number = pd.api.types.is_numeric_dtype(values)
        if n := table.unreadable.get(name):
            kind = "number" if is_number else "date"
            kind += f" in {table.units[name]}" if name in table.units else ""
            found = f"{name} has {count(n, 'cell')} with something other than a {kind}"
            critical = n > policy.max_unreadable_share * len(values)
            yield Fault(family="types", column=name, critical=critical, found=found)
        elif not values.count():
            yield Fault(family="gaps", column=name, critical=False, found=f"{name} has no values")
        if is_number and (n := int(np.isinf(values).sum())):
            found = f"{name} has {count(n, 'infinite value')}"
            yield Fault(family="ranges", column=name, critical=False, found=found)


def in_rows(rows: int, of: int) -> str:
    """Write 'in 30 rows (3.0%)'."""
    return f"in {count(rows, 'row')} ({percent(rows / max(1, of))})"


def row_fault(rule: Expectation) -> tuple[str, str]:
    """Return the family of a rule, and words for what breaks it that `in_rows` can follow."""
    match rule.type:
        case suite.CATEGORIES:
            return "categories", f"{rule.column} has an unknown category"
        case suite.RANGE:
            return "ranges", f"{rule.column} should be {_bounds(rule.kwargs)}, but is not"
        case suite.FILLED:
            return "gaps", f"{rule.column} is empty"
        case suite.UNIQUE:
            return "other", f"{rule.column} repeats a value"
    return "other", f"the rule {rule.title} is broken"


def _finding(breach: RuleResult, frame: pd.DataFrame, project: Project) -> tuple[str, str]:
    rule, name, arguments = breach.rule, breach.rule.column, breach.rule.kwargs
    if absent := [column for column in rule.columns if column not in frame]:
        return "columns", _MISSING.format(absent[0])
    match rule.type:
        case suite.COLUMNS:
            return "columns", _column_changes(list(frame), arguments["column_set"])
        case suite.ROWS:
            return "rows", f"the table has {count(len(frame), 'row')}, not {_bounds(arguments)}"
        case suite.TYPE:
            expected = "text" if arguments["type_"] == "str" else "numbers"
            return "types", f"{name} should hold {expected}, but does not"
        case suite.CATEGORIES if name == project.target:
            known = listing(map(repr, arguments["value_set"]), last="or")
            return "target", f"{name} should be {known}, but has {describe_values(frame[name])}"
    family, words = row_fault(rule)
    return family, f"{words} {in_rows(breach.rows, len(frame))}" if breach.rows else words


def _column_changes(found: list[str], expected: list[str]) -> str:
    changes = {
        "has the new": [name for name in found if name not in expected],
        "lacks the": [name for name in expected if name not in found],
    }
    parts = (
        f"{verb} column{'s' * (len(names) > 1)} {listing(names)}"
        for verb, names in changes.items()
        if names
    )
    return f"the table {listing(parts)}"


def _bounds(arguments: dict[str, object]) -> str:
    low, high = (
        number(bound) if isinstance(bound := arguments.get(key), int | float) else bound
        for key in ("min_value", "max_value")
    )
    if low is None or high is None:
        return f"at most {high}" if low is None else f"at least {low}"
    return f"between {low} and {high}"
