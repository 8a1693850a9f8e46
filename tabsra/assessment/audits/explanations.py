"""Can the explanations be trusted: are they faithful, repeatable, short and sensible?"""

from typing import cast

import numpy as np
import pandas as pd

from tabsra.assessment.audits.directions import DirectionTest, audit_directions
from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.config import Policy
from tabsra.core.checks import Check, judge
from tabsra.core.formatting import count, percent
from tabsra.core.records import Estimate
from tabsra.core.statistics import Rate, bootstrap_weights, estimate, mean, p_above
from tabsra.data import Rows
from tabsra.scoring.protocols import Explains, Predicts, Refits, lacking

_CELLS, _MAX_EXPLAINED_ROWS = 40_000, 1000
_RANKS, _DONORS = 6, 8


class Directions(AuditResult):
    """What can be said of any model that scores changed cases."""

    rows: int
    directions: list[DirectionTest]


class Explanations(Directions):
    """Also faithfulness, agreement with a refit, and brevity."""

    #: Mean move of the score when a case's first, second, ... ranked input is replaced.
    move_by_rank: list[float]
    faithful: Estimate | None
    agreement: Estimate
    same_top_input: Estimate
    top_four_share: Estimate
    inputs_for_most: int


def audit(subject: Subject[Predicts]) -> Directions:
    """Test the directions and, if the model has any, its explanations."""
    rows = subject.sample(_CELLS).sample(_MAX_EXPLAINED_ROWS)
    tests, checks = audit_directions(subject, rows)
    directions = Directions(checks=checks, rows=len(rows), directions=tests)
    if isinstance(subject.model, Refits):
        return _explanations(cast(Subject[Refits], subject), rows, directions)
    untested = lacking(Explains, "explanations.model", "Audit of explanations")
    return directions.model_copy(update={"checks": [untested, *checks]})


def _explanations(subject: Subject[Refits], rows: Rows, found: Directions) -> Explanations:
    """Rank each case's inputs by how far their contribution lies from its mean, and test that."""
    X, n, weights = rows.X, len(rows), bootstrap_weights(rows)
    own = _centred(subject.model.contributions(X))
    other = _centred(subject.twin.contributions(subject.with_probes(X)))[:, : X.shape[1]]
    ranking = np.argsort(-np.abs(own), axis=1, kind="stable")
    moves = _moves_by_rank(subject, X, ranking[:, :_RANKS])
    scorecard = subject.model.scorecard  # without switches, it cannot be unfaithful
    half = 0 if scorecard and not scorecard.switches else moves.shape[1] // 2
    faithful = Rate.of(moves[:, :half].sum(1) >= moves[:, -half:].sum(1), rows) if half else None
    both, a, b = (mean(p.sum(axis=1), weights) for p in (own * other, own**2, other**2))
    agreement = both / np.maximum(np.sqrt(a * b), 1e-300)
    sizes = np.take_along_axis(np.abs(own) + 1e-12, ranking, 1).cumsum(axis=1)
    carried = sizes / sizes[:, -1:]
    top_four = mean(carried[:, :4][:, -1], weights)
    inputs_for_most = int(np.median((carried < 0.8).sum(axis=1) + 1))
    return Explanations(
        checks=[
            *([_faithfulness_check(faithful, half, n, subject)] if faithful else []),
            _agreement_check(agreement, n, subject),
            _brevity_check(top_four, inputs_for_most, n, subject.policy),
            *found.checks,
        ],
        rows=n,
        move_by_rank=moves.mean(axis=0).tolist(),
        faithful=faithful.estimate() if faithful else None,
        agreement=estimate(agreement, -1, 1),
        same_top_input=Rate.of(ranking[:, 0] == np.abs(other).argmax(axis=1), rows).estimate(),
        top_four_share=estimate(top_four, 0, 1),
        inputs_for_most=inputs_for_most,
        directions=found.directions,
    )


def _centred(contributions: np.ndarray) -> np.ndarray:
    return np.asarray(contributions - contributions.mean(axis=0))


def _moves_by_rank(subject: Subject[Refits], X: pd.DataFrame, ranking: np.ndarray) -> np.ndarray:
    """Replace one ranked input at a time by other cases' values, and score the case again."""
    case = np.tile(np.arange(len(X)), _DONORS)
    donor, before = np.random.default_rng(0).permutation(case), subject.model.total(X)
    moves = []
    for chosen in ranking.T:
        mixed = {
            name: values.array.take(np.where(chosen[case] == j, donor, case))
            for j, (name, values) in enumerate(X.items())
        }
        after = subject.model.total(pd.DataFrame(mixed, copy=False)).reshape(_DONORS, -1)
        moves.append(np.abs(after - before).mean(axis=0))
    return np.column_stack(moves)


def _faithfulness_check(faithful: Rate, half: int, n: int, subject: Subject[Refits]) -> Check:
    return judge(
        "explanations.faithfulness",
        "Faithful explanations",
        "Share of cases",
        value=faithful.value,
        at_least=subject.policy.min_faithfulness,
        n=n,
        p_value=faithful.p_below(subject.policy.min_faithfulness),
        concern="The inputs that the explanations stress are often not those that matter.",
        fact=f"In {percent(faithful.value, 0)} of cases, changing the top "
        f"{count(half, 'input')} of the explanation moves the score at least as much as changing "
        f"the next {half}.",
        action="Do not give these explanations to applicants until the cause is known.",
    )


def _agreement_check(agreement: np.ndarray, n: int, subject: Subject[Refits]) -> Check:
    most = subject.objective.audit_rows
    rows = "these rows" if len(subject.data.train) <= most else f"{most:,} of these rows"
    how = f"trained on {rows} from another random start"
    if subject.model.scorecard:
        how = f"fitted to two thirds of {rows}"
    return judge(
        "explanations.agreement",
        "Repeatable explanations",
        "Correlation with a second model",
        value=agreement[0],
        at_least=subject.policy.min_refit_agreement,
        n=n,
        p_value=p_above(-agreement, -subject.policy.min_refit_agreement),
        concern="The explanations owe much to the luck of training.",
        fact=f"Their correlation with those of a second model, {how}, is {agreement[0]:.2f}.",
        action="Drop inputs that duplicate each other, or train on more rows.",
    )


def _brevity_check(top_four: np.ndarray, inputs_for_most: int, n: int, policy: Policy) -> Check:
    return judge(
        "explanations.brevity",
        "Short explanations",
        "Share that four inputs carry",
        value=top_four[0],
        at_least=policy.min_top_four_share,
        n=n,
        p_value=p_above(-top_four, -policy.min_top_four_share),
        concern="Four reasons cannot do justice to a decision.",
        fact=f"The leading inputs, up to four, carry {percent(top_four[0], 0)} of a typical "
        f"explanation; it takes {inputs_for_most} to carry 80%.",
        action="Use fewer inputs, or give applicants more than four reasons.",
    )
