"""The one place that runs Great Expectations."""

import logging
from collections.abc import Iterator, Sequence

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation import Expectation as GXExpectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from tabsra.core.errors import InputError
from tabsra.data.validation.suite import Expectation, RuleResult

# Its log can quote cells, and all that matters comes back in the result.
logging.getLogger("great_expectations").propagate = False
logging.getLogger("great_expectations").addHandler(logging.NullHandler())

#: Counts only: the default format copies offending cells into the result.
_COUNTS_ONLY = {"result_format": "BASIC", "partial_unexpected_count": 0}
_MAX_COLUMNS, _MAX_CELLS = 16, 1_000_000


def run_rules(frame: pd.DataFrame, rules: Sequence[Expectation]) -> list[RuleResult]:
    """Validate a frame, and return the results in the rules' order."""
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str"))
    context = gx.get_context(mode="ephemeral")  # one per call: a shared one is not thread-safe
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("table").add_dataframe_asset("rows")
    definition = asset.add_batch_definition_whole_dataframe("all")
    found: dict[int, gx.core.ExpectationValidationResult] = {}
    for part, positions in _narrow_parts(frame, rules):
        suite = gx.ExpectationSuite(name="run")
        # Set directly, as adding them one by one compares each rule with all the others.
        suite.expectations = [_compile(rules[position], position) for position in positions]
        batch = definition.get_batch({"dataframe": part})
        results = batch.validate(suite, result_format=_COUNTS_ONLY).results
        found |= {r.expectation_config.meta["position"]: r for r in results if r.expectation_config}
    return [_result(rules[position], found[position]) for position in sorted(found)]


def _result(rule: Expectation, found: gx.core.ExpectationValidationResult) -> RuleResult:
    # Where a metric failed, this is keyed by the metric. Its message may quote a cell.
    if found.exception_info and found.exception_info.get("raised_exception", True):
        return RuleResult(rule, None)
    counts = found.result
    judged = (counts.get("element_count") or 0) - (counts.get("missing_count") or 0)
    return RuleResult(rule, bool(found.success), counts.get("unexpected_count"), judged)


def _narrow_parts(
    frame: pd.DataFrame, rules: Sequence[Expectation]
) -> Iterator[tuple[pd.DataFrame, list[int]]]:
    """Pair rules with the few columns that they need, as the library copies a frame per rule."""
    width = max(1, min(_MAX_COLUMNS, _MAX_CELLS // max(1, len(frame))))
    part_of = {name: position // width for position, name in enumerate(frame)}
    parts: dict[int | None, list[int]] = {}
    for position, rule in enumerate(rules):
        is_per_value = rule.type.startswith("expect_column_values_")
        is_local = is_per_value and "row_condition" not in rule.kwargs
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
