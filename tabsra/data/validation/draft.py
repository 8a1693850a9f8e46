"""A first expectation suite, drawn from a table for a person to review."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from tabsra.config import Project
from tabsra.data.schema import quantities
from tabsra.data.validation import suite
from tabsra.data.validation.suite import Expectation, Suite

_MAX_CATEGORIES = 100


def draft_suite(frame: pd.DataFrame, project: Project, inputs: Sequence[str]) -> Suite:
    """Expect later tables to be like this one. Small departures warn; gross ones are critical."""
    rules = [
        _rule(suite.COLUMNS, "warning", column_set=list(frame.columns), exact_match=True),
        _rule(suite.ROWS, "warning", min_value=int(len(frame) * 0.9)),
        _rule(suite.ROWS, "critical", min_value=len(frame) // 2),
        *_target_rules(frame[project.target], project),
    ]
    for name in inputs:
        rules += _column_rules(frame[name], project.special.get(name, ()))
    return Suite(name=project.name, expectations=rules)


def _rule(type: str, severity: Any, **kwargs: object) -> Expectation:
    return Expectation(type=type, kwargs=kwargs, severity=severity)


def _target_rules(target: pd.Series, project: Project) -> Iterator[Expectation]:
    if project.positive:
        values = sorted(target.dropna().unique())
        # Beside `negative`, the rows of a new value are left out. Without it, none can be.
        severity = "warning" if project.negative else "critical"
        yield _rule(suite.CATEGORIES, severity, column=target.name, value_set=values)
    else:
        yield from _column_rules(target, ())


def _column_rules(values: pd.Series, special: Sequence[float]) -> Iterator[Expectation]:
    name, is_number = values.name, pd.api.types.is_numeric_dtype(values)
    yield _rule(suite.EXISTS, "critical", column=name)
    yield _rule(suite.TYPE, "critical", column=name, type_="float64" if is_number else "str")
    filled = math.floor(values.notna().mean() * 100) / 100
    if filled > 0.05:
        yield _rule(suite.FILLED, "warning", column=name, mostly=round(filled - 0.05, 2))
    if is_number and len(x := quantities(values, special)):
        for severity, margin, mostly in (("warning", 0.1, 0.99), ("critical", 2.0, 0.8)):
            low, high = _widened(x.min(), x.max(), margin)
            yield _rule(
                suite.RANGE, severity, column=name, min_value=low, max_value=high, mostly=mostly
            )
    elif not is_number and values.nunique() <= _MAX_CATEGORIES:
        yield from _category_rules(values)


def _category_rules(values: pd.Series) -> Iterator[Expectation]:
    """List no value that is one applicant's alone, and make room for such values instead."""
    counts = values.value_counts()
    known, room = sorted(counts.index[counts > 1]), 3 * (counts == 1).sum() / max(1, counts.sum())
    for severity, mostly in (("warning", 0.99), ("critical", 0.5)) if room < 0.25 else ():
        mostly = round(float(mostly - room), 3)
        yield _rule(suite.CATEGORIES, severity, column=values.name, value_set=known, mostly=mostly)


def _widened(low: float, high: float, margin: float) -> tuple[float, float]:
    """Widen a range by a share of its span, to round numbers, and never across zero."""
    span = (high - low) or abs(high) or 1.0
    decimals = 1 - math.floor(math.log10(span))
    unit = 10.0**-decimals
    wide_low = round(math.floor((low - margin * span) / unit) * unit, decimals)
    wide_high = round(math.ceil((high + margin * span) / unit) * unit, decimals)
    return (max(wide_low, 0.0) if low >= 0 else wide_low), wide_high
