"""Does the model hold up from one period to the next?"""

from datetime import date

import numpy as np

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import listing
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import bootstrap_weights, estimate, p_above
from tabsra.data import Rows
from tabsra.scoring.protocols import Scores

_TRAINING_PERIODS, _TEST_PERIODS = 6, 4
_ID, _TITLE = "stability.periods", "Stability over time"


class Period(Record):
    """Accuracy on the rows of one stretch of time."""

    first: date
    last: date
    is_test: bool
    n: int
    skill: Estimate
    predicted: float
    observed: float


class Stability(AuditResult):
    """The primary metric per period; training periods are there for comparison."""

    periods: list[Period] = []


def audit(subject: Subject[Scores]) -> Stability:
    """Cut the rows into periods of like size, and compare the weakest test period with the rest."""
    n = len(subject.rows)
    if subject.rows.time is None:
        dates = subject.data.summary.date_columns
        lack = "No `time` column is declared" if dates else "The table has no dates"
        why = f"{lack}, so it is unknown whether the model holds up over time."
        action = f"Name {listing(dates, 3, 'or')} under `time`." if dates else "Rely on monitoring."
        check = not_assessable(_ID, _TITLE, n, why, action)
        return Stability(checks=[check if dates else check.as_note()])
    earlier = _periods(subject, subject.data.train.sample(20_000), _TRAINING_PERIODS, is_test=False)
    later = _periods(subject, subject.rows, _TEST_PERIODS, is_test=True)
    why = "The test rows do not span two periods with enough outcomes to compare."
    check = _check(later, subject) if len(later) > 1 else not_assessable(_ID, _TITLE, n, why)
    periods = [period for period, _ in earlier + later]
    if subject.data.summary.split_by == "time":
        return Stability(checks=[check], periods=periods)
    why = "No date keeps each customer on one side, so the test rows are not later ones."
    if subject.project.model.marker:
        why = "A column marks the test rows, so they need not be later ones."
    later_cases = not_assessable("stability.later", "Test on later cases", n, why).as_note()
    return Stability(checks=[check, later_cases], periods=periods)


def _periods(
    subject: Subject[Scores], rows: Rows, most: int, is_test: bool
) -> list[tuple[Period, np.ndarray]]:
    assert rows.time is not None
    fewest, days = subject.policy.min_period_rows, rows.time.dt.normalize()
    pieces = int(np.clip(len(rows) // (2 * fewest), 1, most))
    period_of = ((days.rank() - 1) * pieces // len(rows)).to_numpy()
    found = []
    for index in np.unique(period_of):
        part, dates = rows.take(period_of == index), days[period_of == index]
        if len(part) >= fewest and not part.too_few_outcomes(subject.project):
            scores = subject.model.score_before_shift(part.X)
            draws = subject.objective.primary(part.y, scores, bootstrap_weights(part, int(index)))
            period = Period(
                first=dates.min().date(),
                last=dates.max().date(),
                is_test=is_test,
                n=len(part),
                skill=estimate(draws, most=1),
                predicted=part.mean(scores),
                observed=part.mean(part.y),
            )
            found.append((period, draws))
    return found


def _check(periods: list[tuple[Period, np.ndarray]], subject: Subject[Scores]) -> Check:
    (weakest, own), *others = sorted(periods, key=lambda found: found[1][0])
    # A lasting decay must not be measured against the later periods that share it.
    earlier = [draws for period, draws in others if period.first < weakest.first]
    rest = np.mean(earlier or [draws for _, draws in others], axis=0)
    last = periods[-1][0]
    ending = "" if last is weakest else f" In the last period it is {last.skill.value:.3f}."
    p_value = p_above(rest - own) * len(periods)
    return judge(
        _ID,
        _TITLE,
        f"{subject.objective.metric_name} lost in the weakest period",
        value=rest[0] - own[0],
        at_most=subject.project.accuracy_limit(subject.policy.max_period_drop, rest[0]),
        n=weakest.n,
        p_value=p_value,
        worst=subject.project.status_past_limit(p_value),
        concern="Accuracy does not hold up over time.",
        fact=f"In the weakest test period, {weakest.first} to {weakest.last}, the "
        f"{subject.objective.metric_name} is {own[0]:.3f}, against {rest[0]:.3f} in "
        f"{'those before it' if earlier else 'the others'}.{ending}",
        action="Find out what changed then. If it lasts, plan to retrain often.",
    )
