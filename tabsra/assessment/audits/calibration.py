"""Calibration: the slope and the intercept of the scores, and a back-test of the rating grades."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit

from tabsra.assessment.audits.subject import AuditResult, Scored, Subject
from tabsra.config import Policy
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import percent
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import Rate, Z
from tabsra.data.rows import unweighted
from tabsra.scoring.protocols import Scores

REFIT = "Do not read the scores as they stand. Retrain on more, or more recent, rows."
_GRADES = 7


class CalibrationPoint(Record):
    """Cases with like predictions: what was predicted, and what happened."""

    n: int
    predicted: float
    observed: Estimate


class Grade(Record):
    """One rating grade's back-test. Grades too small to show have counts only."""

    grade: int
    low: float
    high: float
    n: int
    predicted: float | None = None
    observed: Estimate | None = None
    #: The Jeffreys test of more adverse outcomes than predicted; near 1 if there are fewer.
    p_value: float | None = None


class Calibration(AuditResult):
    """The calibration curve, its slope and intercept, and the back-test per grade."""

    curve: list[CalibrationPoint] = []
    slope: Estimate | None = None
    intercept: Estimate | None = None
    grades: list[Grade] = []


def audit(subject: Subject[Scores]) -> Calibration:
    """Regress outcomes on predictions, and back-test each grade with the Jeffreys test."""
    if subject.model.ranks_only:
        why = "The scores rank cases, and state no probability that could be tested."
        mend = (
            "Ask their maker for the odds. Those of points go under `points`; for "
            "percentages, set `model.scale: percent`."
        )
        return Calibration(
            checks=[not_assessable("calibration.slope", "Calibration", 0, why, mend)]
        )
    if subject.cutoff:
        return assess_calibration(subject, grade_bounds(subject))
    result = assess_calibration(subject, [])
    return result.model_copy(update={"checks": [*result.checks, _range_check(subject)]})


def assess_calibration(subject: Scored[Scores], bounds: list[float]) -> Calibration:
    """Test calibration on any labelled rows, in grades with these bounds."""
    rows, why = subject.rows, subject.rows.too_few_outcomes(subject.project)
    if why := why or "All cases have the same score." * bool(np.ptp(subject.totals) < 1e-6):
        check = not_assessable("calibration.slope", "Calibration", len(rows), why)
        return Calibration(checks=[check])
    slope, intercept = subject.objective.calibration(rows, subject.totals - subject.shift)
    if subject.objective.is_relative:
        slope = subject.experience.widened(slope)
    grades = back_test_grades(subject, bounds) if subject.cutoff else []
    checks = [_slope_check(slope, subject), level_check(intercept, subject)]
    checks += grade_checks(grades, subject.policy) if grades else []
    curve = list(_curve(subject))
    return Calibration(checks=checks, curve=curve, slope=slope, intercept=intercept, grades=grades)


def _p_value(figure: Estimate, ideal: float, margin: float) -> float:
    """Test whether a figure is further than `margin` from its ideal value."""
    error = max((figure.high - figure.value) / Z, 1e-12)
    return float(2 * stats.norm.sf((abs(figure.value - ideal) - margin) / error))


def _slope_check(slope: Estimate, subject: Scored[Scores]) -> Check:
    limit = subject.policy.max_slope_error
    p_value = _p_value(slope, 1, limit * subject.policy.calibration_margin)
    fault = "too cautious" if slope.value > 1 else "too extreme"
    fault = fault if slope.value > 0 else "unrelated to the outcomes, or reversed"
    return judge(
        "calibration.slope",
        "Calibration: spread of the scores",
        "Distance of the slope from 1",
        value=abs(slope.value - 1),
        at_most=limit,
        n=len(subject.rows),
        p_value=p_value,
        worst=subject.project.status_past_limit(p_value),
        concern=f"The scores are {fault}.",
        fact=f"The calibration slope is {slope.value:.2f}, where 1 is ideal.",
        action=REFIT,
    )


def level_check(intercept: Estimate, subject: Scored[Scores]) -> Check:
    """Test the mean score against the mean outcome."""
    rows, write, policy = subject.rows, subject.objective.write, subject.policy
    predicted, observed = (rows.mean(v) for v in (subject.expected, rows.y))
    limit, per_unit = getattr(policy, subject.objective.intercept_limit), ""
    measure, distance = "Distance of the intercept from 0", abs(intercept.value)
    p_value = _p_value(intercept, 0, margin := limit * policy.calibration_margin)
    more = f" To match, every total would have to move by {intercept.value:+.2f} log-odds."
    more *= bool(subject.cutoff)
    if subject.objective.is_multiplicative:
        ratio, per_unit = subject.experience.ratio(), " per unit of exposure"
        measure, distance = "Distance of actual over expected from 1", abs(ratio.value - 1)
        p_value = ratio.p_outside(1 - margin, 1 + margin)
        more = f" Actual over expected, the balance, is {ratio.value:.3f}."
    return judge(
        "calibration.intercept",
        "Calibration: level of the scores",
        measure,
        value=distance,
        at_most=limit,
        n=len(rows),
        p_value=p_value,
        worst=subject.project.status_past_limit(p_value),
        concern=f"The scores are too {'low' if intercept.value > 0 else 'high'}.",
        fact=f"On average the model predicted {write(predicted)}"
        f"{per_unit * bool(subject.project.exposure)}, and {write(observed)} occurred.{more}",
        action=REFIT,
    )


def _range_check(subject: Subject[Scores]) -> Check:
    """Count the predictions outside the range of the training outcomes."""
    known = subject.data.train.y
    below, above = subject.scores < known.min(), subject.scores > known.max()
    is_negative = known.min() >= 0 > subject.scores.min()
    return judge(
        "calibration.range",
        "Plausible predictions",
        "Share of predictions",
        value=(below | above).mean(),
        at_most=subject.policy.max_implausible,
        n=len(subject.rows),
        worst="warn",
        concern="Some predictions lie beyond all that was seen."
        if subject.objective.is_relative
        else "Some predictions may be impossible.",
        fact=f"{percent(below.mean())} are below every outcome in training, and "
        f"{percent(above.mean())} above.",
        action="Bound the predictions where they are used."
        + " The other choices of `objective` never predict below 0."
        * bool(is_negative and not subject.project.model.is_external),
    )


def _curve(subject: Scored[Scores]) -> Iterator[CalibrationPoint]:
    rows, scores = subject.rows, subject.expected
    for group in np.array_split(np.argsort(scores, kind="stable"), np.clip(len(rows) // 30, 1, 10)):
        predicted, observed = rows.mean(scores, group), subject.observed(group)
        yield CalibrationPoint(n=len(group), predicted=predicted, observed=observed)


def grade_bounds(subject: Subject[Scores]) -> list[float]:
    """Take the project's grades, or else cut the training rows into equal ones."""
    if subject.project.grades:
        return sorted(set(subject.project.grades))
    rows = subject.data.train.sample(20_000)
    adverse = expit(
        subject.project.sign * subject.model.total(rows.take(unweighted(rows.weight)).X)
    )
    cuts = np.quantile(adverse, np.arange(1, _GRADES) / _GRADES)
    return sorted({float(f"{cut:.2g}") for cut in cuts} - {0.0, 1.0})


def back_test_grades(subject: Scored[Scores], bounds: list[float]) -> list[Grade]:
    """Compare each grade's share of adverse outcomes with its mean predicted probability."""
    predicted, happened = map(subject.project.adverse, (subject.expected, subject.rows.y))
    rows, grades = subject.rows, []
    grade_of = np.searchsorted(bounds, subject.project.adverse(subject.scores))
    for i, (low, high) in enumerate(zip([0, *bounds], [*bounds, 1], strict=True)):
        inside, figures = grade_of == i, {}
        if inside.sum() >= MIN_REPORTED:
            rate, due = Rate.of(happened, rows, inside), rows.mean(predicted, inside)
            figures = {"predicted": due, "observed": rate.estimate(), "p_value": rate.p_above(due)}
        grades.append(Grade(grade=i + 1, low=low, high=high, n=inside.sum(), **figures))
    return grades


def grade_checks(grades: list[Grade], policy: Policy) -> list[Check]:
    """Judge the grade that is most clearly riskier than predicted, and the one that is safer."""
    n = sum(g.n for g in grades)
    if not any(g.observed for g in grades):
        why = "No grade has enough cases for a back-test."
        return [not_assessable("calibration.grades", "Back-test of the rating grades", n, why)]
    return [_grade_check(list(_tests(grades, r)), r, n, policy) for r in (True, False)]


class _Test(NamedTuple):
    grade: int
    predicted: float
    observed: Estimate
    #: The share by which the outcomes exceed the prediction, or the reverse.
    excess: float
    p_value: float


def _tests(grades: list[Grade], riskier: bool) -> Iterator[_Test]:
    for g in grades:
        if g.observed and g.predicted is not None and g.p_value is not None:
            more, less = (g.observed.value, g.predicted)[:: 1 if riskier else -1]
            excess, p = more / max(less, more / 100, 1e-9) - 1, g.p_value
            yield _Test(g.grade, g.predicted, g.observed, excess, p if riskier else 1 - p)


def _grade_check(tested: list[_Test], riskier: bool, n: int, policy: Policy) -> Check:
    """Judge the grade with the least p-value among those past the limit, or else the widest."""
    limit, side = policy.max_grade_excess, "riskier" if riskier else "safer"
    material, widest = [t for t in tested if t.excess > limit], max(tested, key=lambda t: t.excess)
    worst = min(material, key=lambda t: t.p_value, default=widest)
    n_tests = 1 if worst.excess > policy.gross_grade_multiple * limit else len(tested)
    check = judge(
        "calibration.grades" if riskier else "calibration.overstated_grades",
        "Back-test of the rating grades" if riskier else "Grades whose risk is overstated",
        "Observed over predicted, less 1" if riskier else "Predicted over observed, less 1",
        value=worst.excess,
        at_most=limit,
        n=n,
        p_value=worst.p_value * len(tested),
        worst="fail" if riskier and worst.p_value * n_tests < policy.significance else "warn",
        concern=f"A rating grade came out {side} than the model says.",
        fact=f"{'' if material else f'No grade came out {side} than the limit allows. '}In grade "
        f"{worst.grade}, {percent(worst.observed.value)} of the cases had the adverse outcome, "
        f"against a predicted {percent(worst.predicted)}.",
        action=REFIT if riskier else "Check that such cases are not declined or priced too high.",
    )
    # Shrinkage overstates the safest grade a little, so its whole interval must be past the limit.
    if not riskier and material and worst.observed.high * (1 + limit) >= worst.predicted:
        message = f"{check.message} That it is past the limit could be chance."
        return check.model_copy(update={"message": message, "action": ""}).as_note()
    return check
