"""Is there a kind of case on which the model is much worse than on the rest?"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from tabsra.assessment.audits.subject import AuditResult, Scored, Subject
from tabsra.assessment.experience import GAP
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import listing
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import Rate, deviation, mean, p_above, p_differs
from tabsra.data.schema import printable
from tabsra.scoring.protocols import Explains, Scores

_MAX_INPUTS, _PER_SEARCH = 60, 2
#: The share of the most rows that an audit may use, among which segments are looked for.
_SEARCHED = 0.2
_ID, _TITLE = "segments.weakest", "Weak segments"


class Segment(Record):
    """A segment that one half of the test rows pointed to, measured on the other half."""

    rule: str
    n: int
    predicted: float
    observed: Estimate
    #: Mean error beyond that of the other cases, in standard deviations of the outcome.
    bias: float
    #: For a count, a cost or a fraction, which is judged by this instead: its `Experience.gap`.
    gap: float | None
    #: Squared error, or else deviance, as a multiple of that of all like cases.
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


def audit(subject: Subject[Scores]) -> Segments:
    """Grow shallow trees on the errors of half the test rows; test their nodes on the rest."""
    rows = subject.rows
    finds = (rows.unit >> np.uint64(32)) % np.uint64(2) == 0
    fewest = 4 * subject.policy.min_period_rows
    conditions = list(_conditions(subject))
    if len(rows) < fewest or not conditions or finds.all() or not finds.any():
        why = f"The search takes {fewest} test rows, of many customers, and inputs that vary."
        return Segments(checks=[not_assessable(_ID, _TITLE, len(rows), why)])
    residual = (rows.y - subject.expected) / deviation(rows)
    residual -= rows.mean(residual)
    own, usual = subject.errors
    surplus = (own - usual) / (rows.mean(usual) or 1)
    candidates = dict(_search(conditions, residual, finds, subject, both_ways=True))
    candidates |= _search(conditions, surplus, finds, subject, both_ways=False)
    testable = {
        rule: inside & ~finds
        for rule, inside in candidates.items()
        if rows.count_units(inside & ~finds) >= subject.policy.min_group_cases
    }
    segments = [
        _measure(rule, inside, residual, len(testable), subject)
        for rule, inside in testable.items()
    ]
    segments.sort(key=lambda segment: (not segment.past_limit, segment.p_value))
    check = _check(segments, int((~finds).sum()), subject)
    return Segments(checks=subject.if_enough_outcomes(check), segments=segments)


def _conditions(subject: Subject[Scores]) -> Iterator[_Condition]:
    for name in subject.importance.nlargest(_MAX_INPUTS).index:
        bins, label = subject.data.schema[name].bins, subject.project.label(name)
        codes, ranges = bins.codes(subject.rows.X[name]), len(bins.edges) + 1
        is_flag = len(bins.edges) == 1 and len(subject.data.schema[name].grid) == 2
        for at in dict.fromkeys(map(printable, [] if is_flag else bins.edges)):
            below = np.asarray(subject.rows.X[name] < float(at.replace(",", ""))) & (codes < ranges)
            otherwise = " (or missing, or a code)" * bool((codes >= ranges).any())
            yield _Condition(below, f"{label} is below {at}", f"{label} is {at} or more{otherwise}")
        is_scale = bins.kind == "number" and not is_flag
        for code in np.unique(codes[codes >= ranges] if is_scale else codes):
            value = bins.names[code]
            yield _Condition(codes == code, f"{label} is {value}", f"{label} is not {value}")


def _search(
    conditions: list[_Condition],
    signal: np.ndarray,
    finds: np.ndarray,
    subject: Scored[Scores],
    both_ways: bool,
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the rule and the rows of the tree nodes where the signal stands out most."""
    most = int(_SEARCHED * subject.objective.audit_rows)
    chosen, weight = np.flatnonzero(finds)[:most], subject.rows.weight
    leaf = max(2 * subject.policy.min_group_cases, len(chosen) // 50)
    grown = DecisionTreeRegressor(max_depth=2, min_samples_leaf=leaf, random_state=0).fit(
        np.column_stack([c.holds[chosen] for c in conditions]), signal[chosen], weight[chosen]
    )
    tree = grown.tree_

    def nodes(node: int, rule: list[str], inside: np.ndarray) -> Iterator[tuple[Any, ...]]:
        if rule and inside.mean() <= 0.5:
            level = tree.value[node].item() * np.sqrt(tree.n_node_samples[node])
            yield abs(level) if both_ways else level, listing(rule), inside
        if (left := tree.children_left[node]) >= 0:
            split, right = conditions[tree.feature[node]], tree.children_right[node]
            sides = (left, split.if_false, ~split.holds), (right, split.if_true, split.holds)
            for child, words, holds in sides:
                still_needed = rule if (holds & ~inside).any() else []
                yield from nodes(child, [*still_needed, words], inside & holds)

    ranked = sorted(nodes(0, [], np.ones(len(signal), bool)), key=lambda found: -found[0])
    return ((rule, inside) for level, rule, inside in islice(ranked, _PER_SEARCH) if level > 0)


def _measure(
    rule: str, inside: np.ndarray, residual: np.ndarray, tests: int, subject: Subject[Scores]
) -> Segment:
    weights, policy = subject.weights[:, inside], subject.policy
    bias, ratio = mean(residual[inside], weights), subject.error_ratio(inside)
    gap, p_bias = None, p_differs(bias)
    if subject.objective.is_relative:
        gap, p_bias = subject.experience.gap(inside)
    if subject.objective.classes:  # with few events the bootstrap sees too little variance
        rate = Rate.of(subject.rows.y, subject.rows, inside)
        due = float(np.clip(rate.value - bias[0] * deviation(subject.rows), 0, 1))
        p_bias = max(p_bias, 2 * min(rate.p_above(due), rate.p_below(due)))
    p_values = 2 * tests * np.array([p_bias, p_above(ratio, 1)])
    _, off, limit = _offness(bias[0], gap, subject)
    material = [off > limit, ratio[0] > policy.max_segment_error_ratio]
    p_value = min(1.0, p_values[material].min() if any(material) else p_values.min())
    return Segment(
        rule=rule,
        n=inside.sum(),
        predicted=np.average(subject.expected[inside], weights=weights[0]),
        observed=subject.observed(inside),
        bias=bias[0],
        gap=gap,
        error_ratio=ratio[0],
        p_value=p_value,
        past_limit=any(material),
        confirmed=any(material) and p_value < subject.policy.significance,
    )


def _offness(bias: float, gap: float | None, subject: Subject[Scores]) -> tuple[str, float, float]:
    """Return the measure of how far a segment's level is off, its value and its limit."""
    if gap is None:
        return "Bias, in standard deviations", abs(bias), subject.policy.max_segment_bias
    return GAP + subject.objective.gap_scale, gap, subject.policy.max_segment_excess


def _check(segments: list[Segment], n: int, subject: Subject[Scores]) -> Check:
    if not segments:
        return not_assessable(_ID, _TITLE, n, "No segment was large enough to be tested.")
    worst, write = segments[0], subject.objective.write
    measure, off, max_bias = _offness(worst.bias, worst.gap, subject)
    max_ratio = subject.policy.max_segment_error_ratio
    by_bias = off / max_bias >= worst.error_ratio / max_ratio
    error = "deviance" if subject.objective.is_relative else "squared error"
    scorecard = subject.model.scorecard if isinstance(subject.model, Explains) else None
    is_additive = bool(scorecard and not scorecard.switches)
    found = f"Where {worst.rule}, it predicts {write(worst.predicted)} and "
    found += f"{write(worst.observed.value)} occurred"
    if worst.error_ratio > 1:
        found += f"; its {error} there is {worst.error_ratio:.1f} times that of like scores"
    return judge(
        _ID,
        _TITLE,
        measure if by_bias else f"{error.capitalize()} over the usual",
        value=off if by_bias else worst.error_ratio,
        at_most=max_bias if by_bias else max_ratio,
        n=worst.n,
        p_value=worst.p_value,
        worst="fail" if worst.confirmed else "warn",
        concern="The model does badly on one kind of case.",
        fact=f"{found}."
        if worst.past_limit
        else "On fresh rows, no suspect segment is past the limits.",
        action="Send such cases to a person, or add inputs or rows that describe them."
        + " A scorecard lets no inputs act together: try `model.form: switches`." * is_additive,
    )
