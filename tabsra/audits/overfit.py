"""Did the model learn its training rows by heart?"""

from tabsra.audits.subject import MOST_TEST_ROWS, AuditResult, Subject
from tabsra.dataset import Dataset
from tabsra.evaluation.metrics import skill, skill_name
from tabsra.evaluation.uncertainty import bootstrap_weights, estimate, p_above
from tabsra.project import Policy
from tabsra.records import Estimate, judge


class Overfit(AuditResult):
    """The headline measure on training and on test rows."""

    train: Estimate
    test: Estimate
    train_rows: int
    test_rows: int


def audit(model: Subject, data: Dataset, policy: Policy) -> Overfit:
    """Compare accuracy on rows that the model has and has not seen."""
    rows, is_binary = data.train.sample(MOST_TEST_ROWS), data.project.is_binary
    seen = skill(rows.y, model.predictor.score(rows.X), bootstrap_weights(rows, seed=1), is_binary)
    unseen = model.skill(model.scores)
    later = "" if rows.time is None else ", which are later, so change over time can add to a gap"
    check = judge(
        "overfit.gap",
        "Overfitting",
        value=seen[0] - unseen[0],
        at_most=policy.max_overfit,
        n=len(model.rows),
        p_value=p_above(seen - unseen, policy.max_overfit),  # any model has some gap
        concern="The model does clearly better on the rows it learned from than on new ones.",
        fact=f"Its {skill_name(is_binary)} is {seen[0]:.3f} on training rows and {unseen[0]:.3f} "
        f"on test rows{later}.",
        action="Rely on the test figure. Use more rows or fewer inputs, and look at drift.",
    )
    return Overfit(
        checks=[check],
        train=estimate(seen, most=1),
        test=estimate(unseen, most=1),
        train_rows=len(rows),
        test_rows=len(model.rows),
    )
