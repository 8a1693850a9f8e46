"""The back-test of the rating grades: predicted against observed adverse outcomes."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from tabsra.assessment.audits.subject import Scored, Subject
from tabsra.config import Policy
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import percent
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import Rate
from tabsra.data import Dataset
from tabsra.data.rows import unweighted

REFIT = "Do not read the scores as they stand. Retrain on more, or more recent, rows."
_GRADES = 7
#: A grade this many times past its limit warns even where the number of grades could explain it.
_GROSS = 4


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


def grade_bounds(model: Subject, data: Dataset) -> list[float]:
    """Take the project's grades, or else cut the training rows into equal ones."""
    if data.project.grades:
        return sorted(set(data.project.grades))
    rows = data.train.sample(20_000)
    adverse = expit(model.predictor.risk(rows.X.iloc[unweighted(rows.weight)]))
    cuts = np.quantile(adverse, np.arange(1, _GRADES) / _GRADES)
    return sorted({float(f"{cut:.2g}") for cut in cuts} - {0.0, 1.0})


def back_test_grades(model: Scored, bounds: list[float]) -> list[Grade]:
    """Compare each grade's share of adverse outcomes with its mean predicted probability."""
    predicted, happened = map(model.predictor.adverse, (model.scores, model.rows.y))
    grade_of, grades = np.searchsorted(bounds, predicted), []
    for i, (low, high) in enumerate(zip([0, *bounds], [*bounds, 1], strict=True)):
        inside, figures = grade_of == i, {}
        if inside.sum() >= MIN_REPORTED:
            weight = model.rows.weight[inside]
            rate = Rate.of(happened, model.rows, inside)
            mean_pd = np.average(predicted[inside], weights=weight)
            figures = {
                "predicted": mean_pd,
                "observed": rate.estimate(),
                "p_value": rate.p_above(mean_pd),
            }
        grades.append(Grade(grade=i + 1, low=low, high=high, n=inside.sum(), **figures))
    return grades


def grade_checks(grades: list[Grade], policy: Policy) -> list[Check]:
    """Judge the grade that is most clearly riskier than predicted, and the one that is safer."""
    n = sum(g.n for g in grades)
    tested = [
        _Test(g.grade, g.predicted, g.observed.value, g.observed.high, g.p_value)
        for g in grades
        if g.observed and g.predicted is not None and g.p_value is not None
    ]
    if not tested:
        why = "No grade has enough cases for a back-test."
        return [not_assessable("calibration.grades", "Back-test of the rating grades", n, why)]
    return [_grade_check(tested, riskier, n, policy) for riskier in (True, False)]


@dataclass(frozen=True)
class _Test:
    grade: int
    predicted: float
    observed: float
    at_most: float
    p_riskier: float

    def p_value(self, riskier: bool) -> float:
        return self.p_riskier if riskier else 1 - self.p_riskier

    def excess(self, riskier: bool) -> float:
        """Return the share by which the outcomes exceed the prediction, or the reverse."""
        more, less = (self.observed, self.predicted)[:: 1 if riskier else -1]
        return more / max(less, more / 100, 1e-9) - 1


def _grade_check(tested: list[_Test], riskier: bool, n: int, policy: Policy) -> Check:
    """One extra default in a very safe grade is a large excess, yet no evidence of anything."""
    limit = policy.max_grade_excess
    material = [t for t in tested if t.excess(riskier) > limit]
    worst = (
        min(material, key=lambda t: t.p_value(riskier))
        if material
        else max(tested, key=lambda t: t.excess(riskier))
    )
    excess, alone = worst.excess(riskier), worst.p_value(riskier)
    is_grave = alone * (1 if excess > _GROSS * limit else len(tested)) < policy.significance
    side = "riskier" if riskier else "safer"
    check = judge(
        "calibration.grades" if riskier else "calibration.overstated_grades",
        "Back-test of the rating grades" if riskier else "Grades whose risk is overstated",
        value=excess,
        at_most=limit,
        n=n,
        p_value=alone * len(tested),
        worst="fail" if riskier and is_grave else "warn",
        concern=f"A rating grade came out {side} than the model says.",
        fact=f"{'' if material else f'No grade came out {side} than the limit allows. '}In grade "
        f"{worst.grade}, {percent(worst.observed)} of the cases had the adverse outcome, against a "
        f"predicted {percent(worst.predicted)}.",
        action=REFIT if riskier else "Check that such cases are not declined or priced too high.",
    )
    # Shrinkage overstates the safest grade a little, so its whole interval must be past the limit.
    if not riskier and material and worst.at_most * (1 + limit) >= worst.predicted:
        message = f"{check.message} That it is past the limit could be chance."
        return check.model_copy(update={"message": message, "action": ""}).as_note()
    return check
