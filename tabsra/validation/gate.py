"""The gate before training: does the table meet its expectations?"""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from tabsra.dataset.prepare import declared_kinds
from tabsra.project import Project
from tabsra.records import Check, Record
from tabsra.table import Table, label, labels
from tabsra.validation import suite
from tabsra.validation.faults import FAMILIES, Fault, describe_breach, reading_faults
from tabsra.validation.suite import Expectation, Suite, reusable_expectations
from tabsra.words import count, listing


class Validation(Record):
    """The outcome of validating a table."""

    rows: int
    expectations: int
    faults: list[Fault]

    @property
    def passed(self) -> bool:
        """Whether the data is fit to be used."""
        return not any(fault.critical for fault in self.faults)

    def checks(self) -> list[Check]:
        """Give one check for each family of faults, or one that passes if there is no fault."""
        by_family = {name: [f for f in self.faults if f.family == name] for name in FAMILIES}
        checks = [self._check(name, faults) for name, faults in by_family.items() if faults]
        message = f"The table meets all {count(self.expectations, 'rule')} set for it."
        clean = Check(
            id="data.expectations",
            title="Data rules",
            status="pass",
            value=0,
            threshold=0,
            n=self.rows,
            message=message,
        )
        return checks or [clean]

    def _check(self, family: str, faults: list[Fault]) -> Check:
        title, action = FAMILIES[family]
        worst_first = sorted(faults, key=lambda fault: not fault.critical)
        return Check(
            id=f"data.{family}",
            title=title,
            status="fail" if worst_first[0].critical else "warn",
            value=len(faults),
            threshold=0,
            n=self.rows,
            message=f"In the data, {listing((fault.found for fault in worst_first), 3)}.",
            action=action,
        )


def validate(table: Table, own: Suite, project: Project) -> Validation:
    """Hold a training table to the project's suite and to the reusable ones."""
    rules = [*reusable_expectations(project), *own.expectations]
    return validate_rules(table, rules, project)


def validate_rules(table: Table, rules: Iterable[Expectation], project: Project) -> Validation:
    """Hold a table to those of the rules that the project file does not overrule."""
    from tabsra.validation.engine import find_breaches  # takes seconds to import

    rules = list(_in_force(rules, table.frame, project))
    frame = _comparable(table.frame, rules)
    # Special codes are no quantities, so ranges are checked on a frame without them.
    coded = [r for r in rules if r.type == suite.RANGE and r.column in project.special]
    breaches = find_breaches(frame, [rule for rule in rules if rule not in coded])
    if coded:
        uncoded = {
            n: frame[n].mask(frame[n].isin(c)) for n, c in project.special.items() if n in frame
        }
        breaches += find_breaches(pd.DataFrame(uncoded), coded)
    in_use = [name for name in frame if name not in project.drop] if len(frame) else []
    faults = [
        *reading_faults(table, in_use),
        *(describe_breach(b, frame, project) for b in breaches),
    ]
    return Validation(rows=len(frame), expectations=len(rules), faults=_distinct(faults))


def _in_force(
    rules: Iterable[Expectation], frame: pd.DataFrame, project: Project
) -> Iterator[Expectation]:
    """Let the project file overrule a suite that was drafted before it was edited."""
    kinds = declared_kinds(project)
    for rule in rules:
        name = rule.column or ""
        is_empty = name in frame and not frame[name].count()
        if name in project.drop or (rule.type == suite.TYPE and (name in kinds or is_empty)):
            continue
        if rule.type == suite.RANGE and kinds.get(name, "number") != "number":
            continue
        if rule.type == suite.CATEGORIES and name in frame:
            rule = _with_known_values(rule, frame[name], project)
        yield rule


def _with_known_values(rule: Expectation, values: pd.Series, project: Project) -> Expectation:
    if pd.api.types.is_numeric_dtype(values):
        return rule
    known = list(rule.kwargs.get("value_set") or ())
    if rule.column == project.target:
        known += [*project.positive, *project.negative, *project.ignore]
    return rule.changed(value_set=sorted(set(map(label, known))))


def _comparable(frame: pd.DataFrame, rules: Sequence[Expectation]) -> pd.DataFrame:
    """Spell categories as the suite does, so that letter case alone breaks no rule."""
    frame = frame.copy(deep=False)
    for rule in rules:
        name = rule.column
        if rule.type == suite.CATEGORIES and name in frame and frame[name].dtype.kind == "O":
            frame[name] = labels(frame[name], rule.kwargs["value_set"])
    return frame


def _distinct(faults: list[Fault]) -> list[Fault]:
    """Keep the gravest fault of each family per column. A wrong type explains all others."""
    gravest: dict[tuple[str, str | None], Fault] = {}
    for fault in sorted(faults, key=lambda fault: (not fault.critical, fault.family != "types")):
        mistyped = gravest.get(("types", fault.column))
        if not (mistyped and mistyped.critical):
            key = fault.found if fault.family == "other" else fault.column
            gravest.setdefault((fault.family, key), fault)
    return list(gravest.values())
