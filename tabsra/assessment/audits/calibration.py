"""Do outcomes happen as often, or come out as high, as the model says?"""

import numpy as np
from scipy import stats
from scipy.special import expit

from tabsra.assessment.audits.grades import (
    REFIT,
    Grade,
    back_test_grades,
    grade_bounds,
    grade_checks,
)
from tabsra.assessment.audits.subject import AuditResult, Scored, Subject
from tabsra.config import Policy
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import number, percent
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import Rate, Z, estimate, mean, too_few_outcomes
from tabsra.data import Dataset, Rows


class CalibrationPoint(Record):
    """Cases with like predictions: what was predicted, and what happened."""

    n: int
    predicted: float
    observed: Estimate


class Calibration(AuditResult):
    """The calibration curve, its slope and intercept, and the back-test per grade."""

    curve: list[CalibrationPoint] = []
    slope: Estimate | None = None
    intercept: Estimate | None = None
    grades: list[Grade] = []


def audit(model: Subject, data: Dataset, policy: Policy) -> Calibration:
    """Regress outcomes on predictions, and back-test each grade with the Jeffreys test."""
    if model.cutoff:
        return assess(model, grade_bounds(model, data), policy)
    result = assess(model, [], policy)
    return result.model_copy(update={"checks": [*result.checks, _range_check(model, data, policy)]})


def assess(model: Scored, bounds: list[float], policy: Policy) -> Calibration:
    """Test calibration on any labelled rows, in grades with these bounds."""
    rows, is_binary = model.rows, model.cutoff is not None
    why = too_few_outcomes(rows, model.predictor.project)
    if why := why or "All cases have the same score." * bool(np.ptp(model.sums) < 1e-6):
        return Calibration(
            checks=[not_assessable("calibration.slope", "Calibration", len(rows), why)]
        )
    slope, intercept = calibration_line(rows, model.sums, is_binary)
    grades = back_test_grades(model, bounds) if is_binary else []
    checks = [
        _slope_check(slope, len(rows), policy),
        _level_check(intercept, model, is_binary, policy),
        *(grade_checks(grades, policy) if grades else []),
    ]
    curve = _curve(model, is_binary)
    return Calibration(checks=checks, curve=curve, slope=slope, intercept=intercept, grades=grades)


def calibration_line(rows: Rows, sums: np.ndarray, is_binary: bool) -> tuple[Estimate, Estimate]:
    """Return the slope, and the intercept with the slope held at 1.

    For regression the intercept is in standard deviations of the outcome.
    """
    scale, centre = (1.0, 0.0) if is_binary else (rows.deviation, rows.y.mean())
    x, y, one = (sums - centre) / scale, (rows.y - centre) / scale, np.ones(len(rows))
    slope = _last_coefficient(np.column_stack([one, x]), x, y, rows, is_binary)
    intercept = _last_coefficient(one[:, None], x, y, rows, is_binary)
    return Estimate(**{k: 1 + v for k, v in slope.model_dump().items()}), intercept


def _last_coefficient(
    design: np.ndarray, offset: np.ndarray, y: np.ndarray, rows: Rows, is_binary: bool
) -> Estimate:
    """Fit by damped Newton steps. Sandwich errors allow for weights and repeat customers."""
    beta = np.zeros(design.shape[1])
    for _ in range(50):
        fitted = expit(design @ beta + offset) if is_binary else design @ beta + offset
        curvature = rows.weight * (fitted * (1 - fitted) if is_binary else 1)
        bread = np.linalg.pinv(design.T * curvature @ design)
        gradients = design * (rows.weight * (y - fitted))[:, None]
        step = bread @ gradients.sum(axis=0)
        beta += step / max(1.0, 2 * np.abs(step).max() * is_binary)
        if np.abs(step).max() < 1e-9:
            break
    influence = np.bincount(np.unique(rows.unit, return_inverse=True)[1], gradients @ bread[-1])
    margin = Z * np.sqrt((influence**2).sum())
    return Estimate(value=beta[-1], low=beta[-1] - margin, high=beta[-1] + margin)


def _p_value(figure: Estimate, ideal: float, limit: float) -> float:
    """No fitted model is ideal, so the test is for more than a third of the limit."""
    error = max((figure.high - figure.value) / Z, 1e-12)
    return float(2 * stats.norm.sf((abs(figure.value - ideal) - limit / 3) / error))


def _slope_check(slope: Estimate, n: int, policy: Policy) -> Check:
    fault = "too cautious" if slope.value > 1 else "too extreme"
    fault = fault if slope.value > 0 else "unrelated to the outcomes, or reversed"
    return judge(
        "calibration.slope",
        "Calibration: spread of the scores",
        value=abs(slope.value - 1),
        at_most=policy.max_slope_error,
        n=n,
        p_value=_p_value(slope, 1, policy.max_slope_error),
        concern=f"The scores are {fault}.",
        fact=f"The calibration slope is {slope.value:.2f}, where 1 is ideal.",
        action=REFIT,
    )


def _level_check(intercept: Estimate, model: Scored, is_binary: bool, policy: Policy) -> Check:
    rows, write = model.rows, percent if is_binary else number
    predicted, observed = (np.average(v, weights=rows.weight) for v in (model.scores, rows.y))
    limit = policy.max_intercept_error if is_binary else policy.max_mean_error
    shift = f" To match, every total would have to move by {intercept.value:+.2f} points."
    return judge(
        "calibration.intercept",
        "Calibration: level of the scores",
        value=abs(intercept.value),
        at_most=limit,
        n=len(rows),
        p_value=_p_value(intercept, 0, limit),
        concern=f"The scores are too {'low' if intercept.value > 0 else 'high'}.",
        fact=f"On average the model predicted {write(predicted)}, and {write(observed)} occurred."
        + shift * is_binary,
        action=REFIT,
    )


def _range_check(model: Scored, data: Dataset, policy: Policy) -> Check:
    """A sum of contributions knows no bounds, so it can predict a negative count."""
    below, above = (model.scores < data.train.y.min()), (model.scores > data.train.y.max())
    return judge(
        "calibration.range",
        "Plausible predictions",
        value=(below | above).mean(),
        at_most=policy.max_implausible,
        n=len(model.rows),
        worst="warn",
        concern="Some predictions may be impossible.",
        fact=f"{percent(below.mean())} are below every outcome in training, and "
        f"{percent(above.mean())} above.",
        action="Bound the predictions where they are used.",
    )


def _curve(model: Scored, is_binary: bool) -> list[CalibrationPoint]:
    rows, points = model.rows, []
    groups = int(np.clip(len(rows) // 30, 1, 10))
    for group in np.array_split(np.argsort(model.scores, kind="stable"), groups):
        y, weight = rows.y[group], rows.weight[group]
        observed = (
            Rate.of(rows.y, rows, group).estimate()
            if is_binary
            else estimate(mean(y, model.weights[:, group]))
        )
        predicted = np.average(model.scores[group], weights=weight)
        points.append(CalibrationPoint(n=len(group), predicted=predicted, observed=observed))
    return points
