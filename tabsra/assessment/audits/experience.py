"""Do the outcomes add up to what was expected: in each decile, and for each value of an input?"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import AuditResult, Scored, Subject
from tabsra.assessment.experience import GAP
from tabsra.core.checks import Check, judge, not_assessable, note
from tabsra.core.formatting import count, percent, span
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import equal_bands
from tabsra.data import Bins, Column, Rows
from tabsra.scoring.protocols import Scores

_MAX_INPUTS = 60
#: The largest outcomes are noted from this share of the total, and this multiple of their due.
_HEAVY_SHARE, _HEAVY_MULTIPLE = 0.1, 5
_MEND = (
    "Some cases’ outcomes are far from what the model expects.",
    "Do not price or provision such cases by the model as it is. Add inputs or rows that describe "
    "them, or relax a control that binds them.",
)
#: Per check: what its groups are formed by, what a gap means, and what to do about it.
_WORDS = {
    "deciles": ("decile", *_MEND),
    "inputs": ("input", *_MEND),
    "exposure": (
        "exposure",
        "Outcomes are not in proportion to the exposure, as the model takes them to be.",
        "Find out whether an outcome can change the exposure, as a claim that ends a policy does. "
        "Rely on expected totals only for a like mix of exposures.",
    ),
}


class Cell(Record):
    """Some cases' outcomes beside their predictions: as totals, and per unit of `volume`."""

    label: str
    n: int
    #: Their exposure or, without one, their weighted number.
    volume: float
    actual: float
    expected: float
    observed: float
    predicted: float
    ratio: Estimate


class ActualAgainstExpected(AuditResult):
    """All cases, their deciles of the score, and the bins of each input and of the exposure."""

    #: The outcomes' variance over the variance function, which every interval here allows for.
    dispersion: float
    overall: Cell | None = None
    deciles: list[Cell] = []
    inputs: dict[str, list[Cell]] = {}
    exposure: list[Cell] = []


def audit(subject: Subject[Scores]) -> ActualAgainstExpected | None:
    """Tabulate actual over expected. Events, and quantities of any sign, have no such ratio."""
    if not subject.objective.is_relative:
        return None
    leading = subject.importance.sort_values(ascending=False, kind="stable").index
    found = assess_experience(subject, {name: subject.data.schema[name] for name in leading})
    checks = [*found.checks, *_large_outcomes(subject.data.train)]
    return found.model_copy(update={"checks": checks})


def assess_experience(
    subject: Scored[Scores], schema: Mapping[str, Column]
) -> ActualAgainstExpected:
    """Test any labelled rows by decile, and by the bins of the first inputs of `schema`."""
    rows, write, dispersion = subject.rows, subject.objective.write, subject.experience.dispersion
    if why := rows.too_few_outcomes(subject.project):
        check = not_assessable("experience.inputs", "Actual against expected", len(rows), why)
        return ActualAgainstExpected(checks=[check], dispersion=dispersion)
    scores = subject.objective.rounded(subject.expected, 6)
    deciles = [
        (span(write(scores[band].min()), write(scores[band].max())), band)
        for band in equal_bands(scores, rows.weight)
    ]
    bins = {n: list(_bins(rows.X[n], schema[n].bins, rows)) for n in list(schema)[:_MAX_INPUTS]}
    label, exposure = subject.project.label, pd.Series(rows.exposed)
    by_input = [(f"{label(n)} is {value}", inside) for n in bins for value, inside in bins[n]]
    by_score = [(f"the score is {value}", band) for value, band in deciles]
    checks, periods = (
        [_check("deciles", by_score, subject), _check("inputs", by_input, subject)],
        [],
    )
    if (name := subject.project.exposure) and np.ptp(exposure):
        periods = list(_bins(exposure, Bins.fit(exposure), rows))
        by_exposure = [(f"{label(name)} is {value}", inside) for value, inside in periods]
        checks.append(_check("exposure", by_exposure, subject, can_fail=False))
    return ActualAgainstExpected(
        checks=checks,
        dispersion=dispersion,
        overall=_cell("All", np.arange(len(rows)), subject),
        deciles=[_cell(*decile, subject) for decile in deciles],
        inputs={name: [_cell(*each, subject) for each in found] for name, found in bins.items()},
        exposure=[_cell(*each, subject) for each in periods],
    )


def _bins(values: pd.Series, bins: Bins, rows: Rows) -> Iterator[tuple[str, np.ndarray]]:
    codes = bins.codes(values)
    for code, label in enumerate(bins.names):
        if rows.count_units(inside := np.flatnonzero(codes == code)) >= MIN_REPORTED:
            yield label, inside


def _cell(label: str, inside: np.ndarray, subject: Scored[Scores]) -> Cell:
    rows, volume = subject.rows, subject.rows.volume[inside]
    return Cell(
        label=label,
        n=len(inside),
        volume=volume.sum(),
        actual=volume @ rows.y[inside],
        expected=volume @ subject.expected[inside],
        observed=rows.mean(rows.y, inside),
        predicted=rows.mean(subject.expected, inside),
        ratio=subject.experience.ratio(inside).estimate(),
    )


def _check(
    key: str, sets: list[tuple[str, np.ndarray]], subject: Scored[Scores], can_fail: bool = True
) -> Check:
    """Judge the material gap that is hardest to put down to chance, or else the widest."""
    rows, policy, experience = subject.rows, subject.policy, subject.experience
    scale, (by, concern, action) = subject.objective.gap_scale, _WORDS[key]
    id, title = f"experience.{key}", f"Actual against expected, by {by}"
    limit, least = policy.max_segment_excess, policy.min_group_cases
    tested = [
        (*experience.gap(inside, limit * policy.calibration_margin), where, inside)
        for where, inside in sets
        if rows.count_units(inside) >= least and len(inside) < len(rows)
    ]
    if len(tested) < 2:
        why = f"No two groups of {least} or more cases can be told apart."
        return not_assessable(id, title, len(rows), why).as_note()
    material, widest = [t for t in tested if t[0] > limit], max(tested, key=lambda t: t[0])
    gap, p_value, where, inside = min(material, key=lambda t: t[1], default=widest)
    cell, write, p_value = (
        _cell("", inside, subject),
        subject.objective.write,
        p_value * len(tested),
    )
    is_clear = p_value <= policy.significance
    return judge(
        id,
        title,
        f"{GAP}{scale}",
        value=gap,
        at_most=limit,
        n=cell.n,
        p_value=p_value,
        worst="fail" if is_clear and can_fail else "warn",
        concern=concern if is_clear else f"None of {len(tested)} groups is clearly off.",
        fact=f"{'Where' if material else 'The widest gap is within the limit: where'} {where}, "
        f"it predicts {write(cell.predicted)} and {write(cell.observed)} occurred. Actual over "
        f"expected is {cell.ratio.value:.2f} there, and {experience.ratio().value:.2f} overall"
        + (f", which is a gap of {percent(gap, 0)}{scale}." if scale else "."),
        action=action if is_clear else "",
    )


def _large_outcomes(rows: Rows) -> Iterator[Check]:
    """Remark on a total that a few cases decide."""
    totals = rows.volume * rows.y
    share, n = np.sort(totals)[-MIN_REPORTED:].sum() / totals.sum(), int((totals > 0).sum())
    if share > max(_HEAVY_SHARE, _HEAVY_MULTIPLE * MIN_REPORTED / n):
        yield note(
            "experience.large_outcomes",
            "A few large outcomes",
            len(rows),
            f"Of {count(n, 'training row')} with an outcome above zero, the {MIN_REPORTED} "
            f"largest make up {percent(share, 0)} of the total. The level of the predictions, and "
            "every test of it, hangs on such cases.",
            "Consider capping the outcomes in the data, and adding a load for the excess.",
        )
