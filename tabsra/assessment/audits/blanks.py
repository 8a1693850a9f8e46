"""Can a declined applicant get approved by leaving fields empty?"""

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import Subject
from tabsra.config import Policy
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.formatting import count, listing, percent
from tabsra.core.statistics import Rate
from tabsra.data import Rows
from tabsra.model.adapter import with_cells
from tabsra.scoring.scorer import APPROVE, REFER, Scorer

_SEARCH_ROWS, _CANDIDATES = 300, 12
_ID, _TITLE = "stress.blanks", "Stress: fields left empty"


def blank_check(model: Subject, policy: Policy) -> Check:
    """Find the one or two inputs whose absence turns most declines into approvals."""
    rows, scorer = model.rows.take(model.declined), model.scorer
    if not len(rows):
        return not_assessable(_ID, _TITLE, 0, "No test case is declined.")
    sample = rows.sample(_SEARCH_ROWS)
    used = rows.X.columns.drop(model.predictor.estimator.screened_out_)
    alone = {name: _gain(scorer, sample, [name]) for name in used}
    first, *others = sorted(alone, key=alone.__getitem__, reverse=True)[:_CANDIDATES]
    options = [[first], *([first, other] for other in others)]
    blanked = max(options, key=lambda names: _gain(scorer, sample, names))
    decisions = _decide(scorer, rows.X, blanked)
    approved, referred = (np.asarray(decisions == kind) for kind in (APPROVE, REFER))
    rate = Rate.of(approved, rows)
    return judge(
        _ID,
        _TITLE,
        value=rate.value,
        at_most=policy.max_blank_approvals,
        n=len(rows),
        p_value=rate.p_above(policy.max_blank_approvals),
        worst="warn",
        concern="Leaving fields empty pays.",
        fact=f"With {listing(map(model.data.project.label, blanked))} empty, {approved.sum():,} of "
        f"{count(len(rows), 'declined test case')} would be approved ({percent(rate.value, 0)}"
        f"{', weighted' if model.data.project.weight else ''}), and {referred.sum():,} referred "
        "to a person. The search found no two inputs that gain more.",
        action="If an applicant can withhold such an input, set `required: true` for it under "
        "`columns`.",
    )


def _gain(scorer: Scorer, rows: Rows, names: list[str]) -> tuple[float, ...]:
    decisions = _decide(scorer, rows.X, names)
    return tuple(rows.weight[decisions == kind].sum() for kind in (APPROVE, REFER))


def _decide(scorer: Scorer, X: pd.DataFrame, names: list[str]) -> pd.Categorical:
    blank = with_cells(X, np.tile(X.columns.isin(names), (len(X), 1)), dict.fromkeys(names))
    return scorer.decisions(blank, scorer.model.sum(blank))
