"""The three drafted rules about each row, counted without Great Expectations.

A scored batch meets them piece by piece, and importing the library takes longer than scoring most
batches. The tests hold these counts to the library's.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tabsra.data.validation import suite
from tabsra.data.validation.suite import Expectation, RuleResult

_PLAIN_ARGUMENTS = {"column", "mostly", "min_value", "max_value", "value_set"}


def count_rules(frame: pd.DataFrame, rules: Sequence[Expectation]) -> list[RuleResult]:
    """Count the plain rules here, and leave any other to the library."""
    results = [_count(rule, frame) for rule in rules]
    others = [rule for rule, result in zip(rules, results, strict=True) if result is None]
    if others:
        from tabsra.data.validation.engine import run_rules

        results += run_rules(frame, others)
    return list(filter(None, results))


def _count(rule: Expectation, frame: pd.DataFrame) -> RuleResult | None:
    arguments = {key: value for key, value in rule.kwargs.items() if value is not None}
    if not arguments.keys() <= _PLAIN_ARGUMENTS or rule.column not in frame:
        return None
    values = frame[rule.column]
    low, high = arguments.get("min_value", -float("inf")), arguments.get("max_value", float("inf"))
    is_numeric = values.dtype.kind == "f" and {type(low), type(high)} <= {int, float}
    match rule.type:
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
