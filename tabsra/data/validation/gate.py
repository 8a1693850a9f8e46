"""The gate before training: does the table meet its expectations?"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.checks import Check, judge, not_assessable, note
from tabsra.core.errors import InputError
from tabsra.core.formatting import count, listing
from tabsra.core.records import Record
from tabsra.data.reader import Table, categories, label
from tabsra.data.reading import declared_kinds
from tabsra.data.validation import suite
from tabsra.data.validation.faults import FAMILIES, Fault, describe_breach, reading_faults
from tabsra.data.validation.suite import Expectation, RuleResult, Suite, reusable_expectations

_MEND = "Check each rule's arguments against its columns' types, and mend the expectation suite."
_PLAIN_ARGUMENTS = {"column", "mostly", "min_value", "max_value", "value_set", "type_"}


class Validation(Record):
    """The outcome of validating a table."""

    rows: int
    expectations: int
    faults: list[Fault]
    #: Rules that ended in an error, which says nothing about the data.
    not_run: list[str] = []
    #: Rules that this batch gives no way to judge, each with the reason.
    not_applied: list[str] = []

    @property
    def passed(self) -> bool:
        """Whether the data is fit to be used."""
        return not any(fault.critical for fault in self.faults)

    def checks(self) -> list[Check]:
        """Give one check for each family of faults, or one that passes if there is no fault."""
        by_family = {name: [f for f in self.faults if f.family == name] for name in FAMILIES}
        checks = [self._check(name, faults) for name, faults in by_family.items() if faults]
        met = f"The table meets all {count(self.expectations, 'rule')} that it was held to."
        clean = self._judged("expectations", "Data rules", [], met, "")
        return [*(checks or [clean]), *self._unjudged()]

    def _unjudged(self) -> Iterator[Check]:
        if self.not_run:
            why = f"Great Expectations could not run {listing(self.not_run, 3)}."
            title = "Rules that could not be run"
            yield not_assessable("data.not_run", title, self.rows, why, _MEND)
        if self.not_applied:
            why = f"Not applied: {'; '.join(self.not_applied)}."
            yield note("data.not_applied", "Rules that were not applied", self.rows, why)

    def _check(self, family: str, faults: list[Fault]) -> Check:
        title, action = FAMILIES[family]
        worst_first = sorted(faults, key=lambda fault: not fault.critical)
        said = [fault.found for fault in worst_first]
        said[2:] = [f"and {len(said) - 2:,} more"] if len(said) > 3 else said[2:]
        return self._judged(family, title, faults, f"In the data, {'; '.join(said)}.", action)

    def _judged(self, key: str, title: str, faults: list[Fault], fact: str, action: str) -> Check:
        return judge(
            f"data.{key}",
            title,
            "Rules broken",
            value=len(faults),
            at_most=0,
            n=self.rows,
            worst="fail" if any(fault.critical for fault in faults) else "warn",
            fact=fact,
            action=action,
        )


def validate(table: Table, own: Suite, project: Project) -> Validation:
    """Hold a training table to the project's suite and to the reusable ones."""
    frame, rules = table.frame, [*reusable_expectations(project), *own.expectations]
    results = apply_rules(frame, rules, project)
    not_run = [r.rule for r in results if r.met is None and set(r.rule.columns) <= set(frame)]
    in_use = [name for name in frame if name not in project.drop] if len(frame) else []
    breaches = (r for r in results if not r.met and r.rule not in not_run)
    broken = [describe_breach(breach, frame, project) for breach in breaches]
    faults = distinct([*reading_faults(table, in_use, project.policy), *broken])
    # A rule cannot run on a column of the wrong type either, and that is the data's fault.
    mistyped = {fault.column for fault in faults if fault.family == "types" and fault.critical}
    faulty = [rule for rule in not_run if mistyped.isdisjoint(rule.columns)]
    found = Validation(
        rows=len(frame),
        expectations=len(results) - len(not_run),
        faults=faults,
        not_run=[rule.title for rule in faulty],
    )
    if found.passed and (critical := [r.title for r in faulty if r.severity == "critical"]):
        raise InputError(f"Great Expectations cannot run the critical {listing(critical)}. {_MEND}")
    return found


def apply_rules(
    frame: pd.DataFrame, rules: Iterable[Expectation], project: Project
) -> list[RuleResult]:
    """Hold a table to those of the rules that the project file does not overrule."""
    rules = list(_in_force(rules, frame, project))
    frame = _comparable(frame, rules)
    # Special codes are no quantities, so ranges are checked on a frame without them.
    coded = {id(r): r for r in rules if r.type == suite.RANGE and r.column in project.special}
    results = count_rules(frame, [rule for rule in rules if id(rule) not in coded])
    if coded:
        for name in project.special.keys() & set(frame):
            frame[name] = frame[name].mask(frame[name].isin(project.special[name]))
        results += count_rules(frame, list(coded.values()))
    return results


def _in_force(
    rules: Iterable[Expectation], frame: pd.DataFrame, project: Project
) -> Iterator[Expectation]:
    """Let the project file overrule a suite that was drafted before it was edited."""
    kinds = declared_kinds(project)
    for rule in rules:
        name = rule.column or ""
        is_empty = rule.type == suite.TYPE and name in frame and not frame[name].count()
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
    known: dict[str, list[str]] = {}
    for rule in rules:
        name = rule.column or ""
        if rule.type == suite.CATEGORIES and name in frame and frame[name].dtype.kind == "O":
            known.setdefault(name, []).extend(rule.kwargs["value_set"])
    frame = frame.copy(deep=False)
    for name, values in known.items():
        frame[name] = categories(frame[name], list(dict.fromkeys(values)))
    return frame


def distinct(faults: list[Fault]) -> list[Fault]:
    """Keep the gravest fault of each family per column. A wrong type explains all others."""
    gravest: dict[tuple[str, str | None], Fault] = {}
    for fault in sorted(faults, key=lambda fault: (not fault.critical, fault.family != "types")):
        mistyped = gravest.get(("types", fault.column))
        if not (mistyped and mistyped.critical):
            key = fault.found if fault.family == "other" else fault.column
            gravest.setdefault((fault.family, key), fault)
    return list(gravest.values())


def count_rules(frame: pd.DataFrame, rules: Sequence[Expectation]) -> list[RuleResult]:
    """Count the plain rules about one column here, and leave all others to Great Expectations.

    The library takes milliseconds per rule, and a wide table has thousands. Importing it also takes
    longer than scoring most batches. The tests hold these counts to the library's.
    """
    results = [_count(rule, frame) for rule in rules]
    if others := [rule for rule, result in zip(rules, results, strict=True) if result is None]:
        from tabsra.data.validation.engine import run_rules

        ran = iter(run_rules(frame, others))
        results = [result or next(ran, None) for result in results]
    return list(filter(None, results))


def _count(rule: Expectation, frame: pd.DataFrame) -> RuleResult | None:
    arguments = {key: value for key, value in rule.kwargs.items() if value is not None}
    if not arguments.keys() <= _PLAIN_ARGUMENTS or rule.column not in frame:
        return None
    values = frame[rule.column]
    low, high = arguments.get("min_value", -float("inf")), arguments.get("max_value", float("inf"))
    is_numeric = values.dtype.kind == "f" and {type(low), type(high)} <= {int, float}
    match rule.type:
        case suite.EXISTS:
            return RuleResult(rule, True)
        case suite.TYPE if str(values.dtype) == arguments.get("type_"):
            return RuleResult(rule, True)
        case suite.FILLED:
            sound, judged = values.count(), len(values)
        case suite.CATEGORIES if "value_set" in arguments:
            is_known = values.array.isin(arguments["value_set"]) & ~values.array.isna()
            sound, judged = is_known.sum(), values.count()
        case suite.RANGE if is_numeric:
            x = values.to_numpy()
            sound, judged = ((low <= x) & (x <= high)).sum(), (~np.isnan(x)).sum()
        case _:
            return None
    is_met = not judged or sound / judged >= arguments.get("mostly", 1)
    return RuleResult(rule, bool(is_met), int(judged - sound), int(judged))
