"""The one place that runs Great Expectations."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation import Expectation as GXExpectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from tabsra.errors import InputError
from tabsra.validation.suite import Expectation

# Its log can quote cells, and all that matters comes back in the result.
logging.getLogger("great_expectations").propagate = False
logging.getLogger("great_expectations").addHandler(logging.NullHandler())

#: Counts only: the default format copies offending cells into the result.
_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}
_MOST_COLUMNS, _MOST_CELLS = 16, 1_000_000


@dataclass(frozen=True)
class Breach:
    """An expectation that the data does not meet, and in how many rows, where that is known."""

    rule: Expectation
    rows: int | None


def find_breaches(frame: pd.DataFrame, rules: Sequence[Expectation]) -> list[Breach]:
    """Validate a frame, and return the rules that it breaks in their own order."""
    context = gx.get_context(mode="ephemeral")  # one per call: a shared one is not thread-safe
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("table").add_dataframe_asset("rows")
    definition = asset.add_batch_definition_whole_dataframe("all")
    failed: dict[int, int | None] = {}
    for part, positions in _narrow_parts(frame, rules):
        suite = gx.ExpectationSuite(name="run")
        # Set directly, as adding them one by one compares each rule with all the others.
        suite.expectations = [_compile(rules[position], position) for position in positions]
        outcome = definition.get_batch({"dataframe": part}).validate(
            suite, result_format=_COUNTS_ONLY
        )
        failed |= {
            result.expectation_config.meta["position"]: result.result.get("unexpected_count")
            for result in outcome.results
            if result.expectation_config and not result.success
        }
    return [Breach(rules[position], failed[position]) for position in sorted(failed)]


def _narrow_parts(
    frame: pd.DataFrame, rules: Sequence[Expectation]
) -> Iterator[tuple[pd.DataFrame, list[int]]]:
    """Pair rules with the few columns that they need, as the library copies a frame per rule."""
    width = max(1, min(_MOST_COLUMNS, _MOST_CELLS // max(1, len(frame))))
    part_of = {name: position // width for position, name in enumerate(frame)}
    parts: dict[int | None, list[int]] = {}
    for position, rule in enumerate(rules):
        is_local = (
            rule.type.startswith("expect_column_values_") and "row_condition" not in rule.kwargs
        )
        parts.setdefault(part_of.get(rule.column) if is_local else None, []).append(position)
    for part, positions in parts.items():
        yield frame if part is None else frame.iloc[:, part * width : (part + 1) * width], positions


def _compile(rule: Expectation, position: int) -> GXExpectation:
    try:
        meta = {"position": position}
        return ExpectationConfiguration(rule.type, dict(rule.kwargs), meta).to_domain_obj()
    except (GreatExpectationsError, ValueError) as error:
        detail = " ".join(str(error).split())
        raise InputError(f"The suite's `{rule.type}` is not a valid rule: {detail}") from error
