"""Is the model overfitted to its training rows?"""

import numpy as np

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.core.checks import judge, not_assessable
from tabsra.core.records import Estimate
from tabsra.core.statistics import bootstrap_weights, estimate, p_above
from tabsra.data import Rows
from tabsra.scoring.protocols import Scores

_MIN_ROWS, _MIN_EVENTS = 1000, 50


class Overfit(AuditResult):
    """The primary metric on training and on test rows."""

    train: Estimate
    test: Estimate
    train_rows: int
    test_rows: int


def audit(subject: Subject[Scores]) -> AuditResult:
    """Compare accuracy on rows that the model has and has not seen."""
    project, objective = subject.project, subject.objective
    if project.model.is_external and project.model.unseen in (None, "all"):
        why = "No rows are known to be among those that the model learned from."
        return AuditResult(checks=[not_assessable("overfit.gap", "Overfitting", 0, why)])
    rows = subject.data.train.sample(objective.audit_rows)
    seen = objective.primary(rows.y, subject.model.score(rows.X), bootstrap_weights(rows, seed=1))
    fresh = _earliest(subject.rows, subject.data.summary.split_by == "time")
    y, scores = subject.rows.y[fresh], subject.scores[fresh]
    unseen = objective.primary(y, scores, subject.weights[:, fresh])
    which = "test rows" if fresh.all() else "the earliest test rows, which come right after them"
    limit = project.accuracy_limit(subject.policy.max_overfit, seen[0])
    p_value = p_above(seen - unseen, limit)  # any model has some gap
    check = judge(
        "overfit.gap",
        "Overfitting",
        f"{objective.metric_name} lost from training to test",
        value=seen[0] - unseen[0],
        at_most=limit,
        n=fresh.sum(),
        p_value=p_value,
        # A forest all but learns its rows by heart, and need be no worse on new ones for that.
        worst="warn" if project.model.is_external else project.status_past_limit(p_value),
        concern="The model does better on the training rows than on new ones.",
        fact=f"Its {objective.metric_name} is {seen[0]:.3f} on training rows and {unseen[0]:.3f} "
        f"on {which}.",
        action="Rely on the test figure. "
        + project.remedy("Use more rows or fewer inputs, and look at drift."),
    )
    return Overfit(
        checks=subject.if_enough_outcomes(check),
        train=estimate(seen, most=1),
        test=estimate(unseen, most=1),
        train_rows=len(rows),
        test_rows=fresh.sum(),
    )


def _earliest(rows: Rows, by_time: bool) -> np.ndarray:
    """Mark the first quarter of dated rows, if that is enough. Any later loss is ageing."""
    everything = np.ones(len(rows), dtype=bool)
    if rows.time is None or not by_time:
        return everything
    first = np.asarray(rows.time.rank(method="min") <= max(_MIN_ROWS, len(rows) / 4))
    return first if rows.take(first).count_rarer() >= _MIN_EVENTS else everything
