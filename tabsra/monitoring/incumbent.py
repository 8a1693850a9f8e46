"""A batch under the model and under the incumbent, side by side."""

from dataclasses import replace

from tabsra.assessment.audits.subject import Scored
from tabsra.assessment.incumbent import SideBySide, side_by_side
from tabsra.core.checks import judge
from tabsra.core.formatting import percent
from tabsra.core.statistics import Rate
from tabsra.data.scales import Scale
from tabsra.monitoring.outcomes import CardFigures
from tabsra.scoring.protocols import Scores


def beside_incumbent(batch: Scored[Scores], scale: Scale, tested: CardFigures) -> SideBySide:
    """Compare the two. The lack of the incumbent's column, or of outcomes, is only a note."""
    rows = batch.rows.sample(batch.objective.audit_rows)
    found = side_by_side(replace(batch, rows=rows), scale, batch.rows, {})
    checks = [c.as_note() if c.status == "not_assessable" else c for c in found.checks]
    if rows.incumbent is not None:
        usual, now = (
            tested.incumbent_unscored / tested.test_rows,
            Rate(found.unscored / len(rows), len(rows)),
        )
        limit = usual + batch.policy.max_fault_rise
        checks.append(
            judge(
                "incumbent.unscored",
                "Cases without the incumbent’s score",
                "Share of cases",
                value=now.value,
                at_most=limit,
                n=len(rows),
                p_value=now.p_above(limit),
                worst="warn",
                concern="The comparison with the incumbent leaves out more cases than on the card.",
                fact=f"{scale.column} is missing, or holds no known score or grade, in "
                f"{percent(now.value)} of the cases, against {percent(usual)} of the test cases.",
                action="Check the export, and whether the incumbent’s scale has changed.",
            )
        )
    return found.model_copy(update={"checks": checks})
