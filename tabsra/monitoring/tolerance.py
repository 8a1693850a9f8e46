"""A version's expectations, applied to a batch that is smaller and has no target."""

from collections.abc import Collection

import pandas as pd
from scipy import stats

from tabsra.project import Project
from tabsra.table import Table
from tabsra.validation import Suite, Validation, suite
from tabsra.validation.gate import validate_rules
from tabsra.validation.suite import Expectation

#: The share of the policy's chance of a false alarm that the data rules may use.
_BUDGET = 0.1


def validate_batch(
    table: Table, own: Suite, inputs: Collection[str], project: Project
) -> Validation:
    """Apply the rules about inputs, each loosened by what chance does to a sample this size."""
    # A batch is read by the model's schema, so a wrong type shows as unreadable cells.
    rules = [
        r
        for r in own.expectations
        if r.column in inputs and r.type not in (suite.TYPE, suite.EXISTS)
    ]
    level = _BUDGET * project.policy.significance / max(1, len(rules))
    present = [Expectation(type=suite.EXISTS, kwargs={"column": name}) for name in inputs]
    sizes = table.frame.get(project.group, pd.Series()).value_counts()
    per_customer = (sizes**2).sum() / sizes.sum() if len(sizes) else 1
    tolerant = [_tolerant(rule, table.frame, level, per_customer) for rule in rules]
    return validate_rules(
        Table(table.frame.filter(list(inputs)), table.unreadable), present + tolerant, project
    )


def _tolerant(
    rule: Expectation, frame: pd.DataFrame, level: float, per_customer: float
) -> Expectation:
    """A customer's rows may all break a rule together, so they count as one."""
    if "mostly" not in rule.kwargs or rule.column not in frame:
        return rule
    n = len(frame) if rule.type == suite.FILLED else frame[rule.column].count()
    n = round(n / per_customer)
    allowed = stats.binom.isf(level, n, 1 - rule.kwargs["mostly"])
    return rule.changed(mostly=max(0.0, 1 - (allowed + 0.5) / max(n, 1)))
