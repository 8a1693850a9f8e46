"""Is there a kind of case on which the model is much worse than on the rest?"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Policy
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import listing, number, percent
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import Rate, estimate, mean, p_above, p_differs
from tabsra.data import Dataset
from tabsra.data.bins import printable

_MIN_ROWS, _SMALLEST_SEGMENT = 400, 30
_MAX_INPUTS, _MAX_TO_SEARCH, _PER_SEARCH = 60, 10_000, 2
_ID, _TITLE = "segments.weakest", "Weak segments"


class Segment(Record):
    """A segment that one half of the test rows pointed to, measured on the other half."""

    rule: str
    n: int
    predicted: float
    observed: Estimate
    #: Mean error beyond that of the other cases, in standard deviations of the outcome.
    bias: float
    #: Squared error as a multiple of that of all cases with like predictions.
    error_ratio: float
    p_value: float
    past_limit: bool
    confirmed: bool


class Segments(AuditResult):
    """The segments that looked weakest, and whether fresh rows bore that out."""

    segments: list[Segment] = []


@dataclass(frozen=True)
class _Condition:
    holds: np.ndarray
    if_true: str
    if_false: str


def audit(model: Subject, data: Dataset, policy: Policy) -> Segments:
    """Grow shallow trees on the errors of half the test rows; test their nodes on the rest."""
    rows = model.rows
    finds = (rows.unit >> np.uint64(32)) % np.uint64(2) == 0
    conditions = list(_conditions(model, data))
    if len(rows) < _MIN_ROWS or not conditions or finds.all() or not finds.any():
        why = f"The search takes {_MIN_ROWS} test rows, of many customers, and inputs that vary."
        return Segments(checks=[not_assessable(_ID, _TITLE, len(rows), why)])
    residual = (rows.y - model.scores) / rows.deviation
    residual -= np.average(residual, weights=rows.weight)
    usual = _usual_error(residual, model.scores, rows.weight)
    candidates = dict(_search(conditions, residual, finds, rows.weight, both_ways=True))
    candidates |= _search(conditions, residual**2 - usual, finds, rows.weight, both_ways=False)
    testable = {
        rule: inside & ~finds
        for rule, inside in candidates.items()
        if rows.count_units(inside & ~finds) >= _SMALLEST_SEGMENT
    }
    segments = [
        _measure(rule, inside, residual, usual, len(testable), model, policy)
        for rule, inside in testable.items()
    ]
    segments.sort(key=lambda segment: (not segment.past_limit, segment.p_value))
    check = _check(segments, int((~finds).sum()), data, policy)
    return Segments(checks=model.if_enough_outcomes(check), segments=segments)


def _conditions(model: Subject, data: Dataset) -> Iterator[_Condition]:
    spread = model.predictor.explain(model.rows.sample(1000).X).contributions.std()
    for name in spread.nlargest(_MAX_INPUTS).index:
        bins, label = data.schema[name].bins, data.project.label(name)
        codes, ranges = bins.codes(model.rows.X[name]), len(bins.edges) + 1
        is_flag = len(bins.edges) == 1 and len(data.schema[name].grid) == 2
        for at in dict.fromkeys(map(printable, [] if is_flag else bins.edges)):
            below = np.asarray(model.rows.X[name] < float(at.replace(",", ""))) & (codes < ranges)
            otherwise = " (or missing, or a code)" * bool((codes >= ranges).any())
            yield _Condition(below, f"{label} is below {at}", f"{label} is {at} or more{otherwise}")
        for code in np.unique(
            codes[codes >= ranges] if bins.kind == "number" and not is_flag else codes
        ):
            value = bins.names[code]
            yield _Condition(codes == code, f"{label} is {value}", f"{label} is not {value}")


def _usual_error(residual: np.ndarray, scores: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Uncertain cases have large errors by nature; give each row that of its decile."""
    decile = np.searchsorted(np.quantile(scores, np.arange(1, 10) / 10), scores)
    squares, mass = np.bincount(decile, weight * residual**2), np.bincount(decile, weight)
    return np.asarray(squares[decile] / mass[decile])


def _search(
    conditions: list[_Condition],
    signal: np.ndarray,
    finds: np.ndarray,
    weight: np.ndarray,
    both_ways: bool,
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the rule and the rows of the tree nodes where the signal stands out most."""
    chosen = np.flatnonzero(finds)[:_MAX_TO_SEARCH]
    grown = DecisionTreeRegressor(
        max_depth=2, min_samples_leaf=max(2 * _SMALLEST_SEGMENT, len(chosen) // 50), random_state=0
    ).fit(np.column_stack([c.holds[chosen] for c in conditions]), signal[chosen], weight[chosen])
    tree = grown.tree_

    def nodes(
        node: int, rule: list[str], inside: np.ndarray
    ) -> Iterator[tuple[float, str, np.ndarray]]:
        if rule and inside.mean() <= 0.5:
            level = tree.value[node].item() * np.sqrt(tree.n_node_samples[node])
            yield abs(level) if both_ways else level, listing(rule), inside
        if tree.children_left[node] >= 0:
            split = conditions[tree.feature[node]]
            yield from nodes(
                tree.children_left[node], [*rule, split.if_false], inside & ~split.holds
            )
            yield from nodes(
                tree.children_right[node], [*rule, split.if_true], inside & split.holds
            )

    ranked = sorted(nodes(0, [], np.ones(len(signal), bool)), key=lambda found: -found[0])
    return ((rule, inside) for level, rule, inside in islice(ranked, _PER_SEARCH) if level > 0)


def _measure(
    rule: str,
    inside: np.ndarray,
    residual: np.ndarray,
    usual: np.ndarray,
    tests: int,
    model: Subject,
    policy: Policy,
) -> Segment:
    weights = model.weights[:, inside]
    bias = mean(residual[inside], weights)
    ratio = mean(residual[inside] ** 2, weights) / mean(usual[inside], weights).clip(1e-12)
    p_bias = p_differs(bias)
    if model.cutoff:  # with few events the bootstrap sees too little variance
        rate = Rate.of(model.rows.y, model.rows, inside)
        due = float(np.clip(rate.value - bias[0] * model.rows.deviation, 0, 1))
        p_bias = max(p_bias, 2 * min(rate.p_above(due), rate.p_below(due)))
    p_values = 2 * tests * np.array([p_bias, p_above(ratio, 1)])
    material = [abs(bias[0]) > policy.max_segment_bias, ratio[0] > policy.max_segment_error_ratio]
    p_value = min(1.0, p_values[material].min() if any(material) else p_values.min())
    return Segment(
        rule=rule,
        n=inside.sum(),
        predicted=np.average(model.scores[inside], weights=weights[0]),
        observed=rate.estimate() if model.cutoff else estimate(mean(model.rows.y[inside], weights)),
        bias=bias[0],
        error_ratio=ratio[0],
        p_value=p_value,
        past_limit=any(material),
        confirmed=any(material) and p_value < policy.significance,
    )


def _check(segments: list[Segment], n: int, data: Dataset, policy: Policy) -> Check:
    if not segments:
        return not_assessable(_ID, _TITLE, n, "No segment was large enough to be tested.")
    worst, write = segments[0], percent if data.project.is_binary else number
    by_bias = abs(worst.bias) / policy.max_segment_bias >= (
        worst.error_ratio / policy.max_segment_error_ratio
    )
    found = (
        f"Where {worst.rule}, it predicts {write(worst.predicted)} and "
        f"{write(worst.observed.value)} "
        f"occurred; its squared error there is {worst.error_ratio:.1f} times the usual."
    )
    return judge(
        _ID,
        _TITLE,
        value=abs(worst.bias) if by_bias else worst.error_ratio,
        at_most=policy.max_segment_bias if by_bias else policy.max_segment_error_ratio,
        n=worst.n,
        p_value=worst.p_value,
        worst="fail" if worst.confirmed else "warn",
        concern="The model does badly on one kind of case.",
        fact=found if worst.past_limit else "On fresh rows, no suspect segment is past the limits.",
        action="Send such cases to a person, or add inputs or rows that describe them.",
    )
