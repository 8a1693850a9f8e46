"""Did the model learn its training rows by heart?"""

import numpy as np

from tabsra.assessment.audits.subject import MAX_TEST_ROWS, AuditResult, Subject
from tabsra.config import Policy
from tabsra.core.checks import judge
from tabsra.core.metrics import skill, skill_name
from tabsra.core.records import Estimate
from tabsra.core.statistics import bootstrap_weights, estimate, p_above
from tabsra.data import Dataset, Rows

_MIN_ROWS, _MIN_EVENTS = 1000, 50


class Overfit(AuditResult):
    """The headline measure on training and on test rows."""

    train: Estimate
    test: Estimate
    train_rows: int
    test_rows: int


def audit(model: Subject, data: Dataset, policy: Policy) -> Overfit:
    """Compare accuracy on rows that the model has and has not seen."""
    rows, is_binary = data.train.sample(MAX_TEST_ROWS), data.project.is_binary
    seen = skill(rows.y, model.predictor.score(rows.X), bootstrap_weights(rows, seed=1), is_binary)
    fresh = _earliest(model.rows, data.summary.split_by == "time")
    unseen = skill(model.rows.y[fresh], model.scores[fresh], model.weights[:, fresh], is_binary)
    which = "test rows" if fresh.all() else "the earliest test rows, which come right after them"
    check = judge(
        "overfit.gap",
        "Overfitting",
        value=seen[0] - unseen[0],
        at_most=policy.max_overfit,
        n=fresh.sum(),
        p_value=p_above(seen - unseen, policy.max_overfit),  # any model has some gap
        concern="The model does better on the rows it learned from than on new ones.",
        fact=f"Its {skill_name(is_binary)} is {seen[0]:.3f} on training rows and {unseen[0]:.3f} "
        f"on {which}.",
        action="Rely on the test figure. Use more rows or fewer inputs, and look at drift.",
    )
    return Overfit(
        checks=model.if_enough_outcomes(check),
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
    y = rows.take(first).one_per_unit().y
    varied = len(y) - np.unique(y, return_counts=True)[1].max()
    return first if varied >= _MIN_EVENTS else everything
