"""Whom a batch approves, overall and per protected group, beside the version's test rows."""

from typing import Any

from tabsra.dataset import Rows
from tabsra.dataset.protected import FEWEST_PER_GROUP, protected_groups
from tabsra.decisions import Scorer
from tabsra.evaluation.uncertainty import Rate
from tabsra.records import Estimate, Record
from tabsra.table import fold


class GroupApprovals(Record):
    """One group's approval rate in a batch and, if the card gives it, in the test rows."""

    column: str
    name: str
    n: int
    approved: Estimate
    tested: float | None


class Approvals(Record):
    """The approval rate of the test rows, and the groups that are large enough to be shown."""

    tested: float
    groups: list[GroupApprovals]


def approvals(scorer: Scorer, rows: Rows, card: dict[str, Any]) -> Approvals | None:
    """Count approvals by each protected column that the batch has. Regression has none."""
    if scorer.cutoff is None:
        return None
    project, audits, found = scorer.model.project, card["audits"], []
    columns, X = list(rows.protected), rows.X
    approved = ~scorer.cutoff.declines(scorer.model.risk(X if columns else X.head(0)))
    for column in columns:
        groups = protected_groups(rows.protected[column], rows, project)
        before = {fold(g["name"]): g["approved"] for g in audits["fairness"]["groups"][column]}
        found += [
            GroupApprovals(
                column=column,
                name=name,
                n=n,
                approved=Rate.of(approved, rows, groups == name).estimate(),
                tested=(before.get(fold(name)) or {}).get("value"),
            )
            for name, n in groups.value_counts().items()
            if n >= FEWEST_PER_GROUP
        ]
    chosen = next(outcome for outcome in audits["cutoff"]["outcomes"] if outcome["chosen"])
    return Approvals(tested=chosen["approved"]["value"], groups=found)
