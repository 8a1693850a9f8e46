"""A version's data rules, as scoring and monitoring both apply them to a batch."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from tabsra.config import Project
from tabsra.core.formatting import count
from tabsra.data.reader import Kind, Table
from tabsra.data.reading import declared_kinds
from tabsra.data.validation import Suite, Validation, suite
from tabsra.data.validation.faults import missing_column, row_fault
from tabsra.data.validation.gate import apply_rules, distinct
from tabsra.data.validation.suite import Expectation
from tabsra.monitoring.breakage import count_breakage, find_swaps
from tabsra.monitoring.drift import PROFILE, TrainingProfile
from tabsra.monitoring.tolerance import Limit, Tally
from tabsra.scoring.scorer import Scorer


@dataclass(frozen=True, repr=False)
class BatchRules:
    """The suite's rules about the values of columns, and the signs of breakage."""

    scorer: Scorer
    suite: Suite
    profile: TrainingProfile

    @classmethod
    def load(cls, scorer: Scorer, folder: Path) -> "BatchRules":
        """Read the rules that a version stored."""
        own = Suite.model_validate_json((folder / suite.FILE).read_bytes())
        return cls(scorer, own, TrainingProfile.load(folder / PROFILE))

    @property
    def project(self) -> Project:
        return self.scorer.project

    @cached_property
    def kinds(self) -> dict[str, Kind | None]:
        """The columns that the rules read beside the inputs."""
        named = (name for rule in self._expectations for name in self._columns(rule))
        declared = declared_kinds(self.project)
        roles = self.project.group, self.project.exposure
        return {name: declared.get(name) for name in (*named, *roles) if name}

    def validate(self, table: Table) -> Validation:
        """Judge a batch that is held whole. One that lacks an input is judged on that alone."""
        if faults := [missing_column(n) for n in self.scorer.lacking(table.frame.columns)]:
            return Validation(rows=len(table.frame), expectations=len(faults), faults=faults)
        return self.judge(self.count(table, self.scorer.inputs(table.frame)))

    def count(self, table: Table, X: pd.DataFrame) -> Tally:
        """Count the faults in one piece of a batch, whose inputs are `X`."""
        group, schema, policy = self.project.group, self.scorer.schema, self.project.policy
        sizes = table.frame.get(group, pd.Series()).value_counts()
        tally = Tally(rows=len(X), squares=len(X) + int((sizes**2 - sizes).sum()))
        if not len(X):
            return tally
        for name in X.columns.drop(self.scorer.model.unused):
            unreadable, segments = table.unreadable.get(name, 0), self.profile.segments
            for counted in count_breakage(name, X, unreadable, schema, segments, policy):
                tally.add(*counted)
        for name, other in find_swaps(X, schema, policy).items():
            words = f"{name} holds values like those that {other} had in training"
            tally.add(Limit("swapped", name, words, 0, True, per_row=False), len(X), len(X))
        if (exposure := self.project.exposure) in table.frame:
            words = f"{exposure}, the exposure, is missing, negative or unreadable"
            unusable = self.scorer.exposure(table.frame).isna().sum()
            tally.add(Limit("ranges", exposure, words, 0, False), unusable, len(X))
        given = X.columns.intersection(table.frame.columns)
        self._count_expectations(
            pd.concat([X[given], table.frame.drop(columns=given)], axis=1), tally
        )
        return tally

    def judge(self, tally: Tally) -> Validation:
        """Judge a whole batch by its counts."""
        return Validation(
            rows=tally.rows,
            expectations=len(tally.judged),
            faults=distinct(list(tally.faults(self.project.policy.significance))),
            not_run=sorted(tally.not_run),
            not_applied=sorted(tally.not_applied),
        )

    def _count_expectations(self, frame: pd.DataFrame, tally: Tally) -> None:
        rules, least = [], self.project.policy.min_batch_rows
        for rule in self._expectations:
            if absent := [name for name in self._columns(rule) if name not in frame]:
                tally.not_applied.add(f"{rule.title}, as the batch lacks {absent[0]}")
            else:
                rules.append(rule)
        for found in apply_rules(frame, rules, self.project):
            rule, (family, words) = found.rule, row_fault(found.rule)
            column, critical = rule.column, rule.severity == "critical"
            if found.met is None:
                tally.not_run.add(rule.title)
            elif found.rows is not None:
                share = 1 - rule.kwargs.get("mostly", 1)
                tally.add(Limit(family, column, words, share, critical), found.rows, found.of)
            elif len(frame) >= least:  # such as a mean, which most pieces must meet
                limit = Limit(family, column, words, 0.5, critical, per_row=False)
                tally.add(limit, len(frame) * (not found.met), len(frame))
            else:
                few = count(least, "row")
                tally.not_applied.add(f"{rule.title}, on any part of the batch with under {few}")

    @cached_property
    def _expectations(self) -> list[Expectation]:
        """The suite's rules that apply to a batch. Wrong types show as unreadable cells instead."""
        project = self.project
        # A batch need not have these, and the drafted rules name the protected columns.
        optional = {
            *project.drop,
            *project.protected,
            *(k.column for k in project.score_columns),
        } - self.scorer.schema.keys()
        optional |= {project.model.marker.column} if project.model.marker else set()
        return [
            rule
            for rule in self.suite.expectations
            if rule.columns
            and rule.column not in optional
            and rule.type not in (suite.TYPE, suite.EXISTS)
            and project.target not in self._columns(rule)
        ]

    def _columns(self, rule: Expectation) -> list[str]:
        condition = str(rule.kwargs.get("row_condition") or "")
        known = self.suite.columns if condition else []
        return [*rule.columns, *(n for n in known if re.search(rf"\b{re.escape(n)}\b", condition))]
