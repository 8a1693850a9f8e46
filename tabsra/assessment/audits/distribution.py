"""How are the scores spread, how well do they sort cases, and has that spread moved?"""

from itertools import pairwise

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import MAX_TEST_ROWS, AuditResult, Subject
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.records import MIN_REPORTED, Record
from tabsra.data import Distribution, Rows
from tabsra.data.drift import ColumnDrift, measure_drift
from tabsra.scoring.protocols import Scores

_BANDS, _MAX_BARS, _ROWS_PER_BAR = 10, 30, 50
_ID, _TITLE = "distribution.psi", "Stability of the score"


class Band(Record):
    """One row of the gains table. Shares are weighted, and run from the adverse end."""

    low: float
    high: float
    n: int
    predicted: float
    observed: float
    cumulative_share: float
    #: The share of all adverse outcomes up to here, and this band's rate over that of all.
    captured: float | None
    lift: float | None


class ScoreDistribution(AuditResult):
    """A histogram of the training and the test scores, the gains table, and the PSI."""

    centres: list[float]
    train: list[float]
    test: list[float]
    gains: list[Band]
    psi: float | None


def audit(subject: Subject[Scores]) -> ScoreDistribution:
    """Compare the test scores with the training scores, and tabulate outcomes by score."""
    train = subject.data.train.sample(MAX_TEST_ROWS)
    before, now = subject.model.scores(train).round(6), subject.scores.round(6)
    tail = min(0.5, max(0.005, MIN_REPORTED / len(before)))
    low, high = np.quantile(before, [tail, 1 - tail])
    bars = int(np.clip(len(now) // _ROWS_PER_BAR, _BANDS, _MAX_BARS))
    edges = np.linspace(low, max(high, low + 1e-6), bars + 1)
    known, test = Distribution.fit(pd.Series(before), unit=train.groups), pd.DataFrame({"": now})
    drift = measure_drift({"": known}, test, subject.policy, unit=subject.rows.groups).get("")
    return ScoreDistribution(
        checks=[_check(drift, len(now), subject)],
        centres=((edges[1:] + edges[:-1]) / 2).tolist(),
        train=_histogram(before, train, edges),
        test=_histogram(now, subject.rows, edges),
        gains=_gains(subject, now),
        psi=drift and drift.psi,
    )


def _histogram(scores: np.ndarray, rows: Rows, edges: np.ndarray) -> list[float]:
    mass = np.histogram(scores.clip(edges[0], edges[-1]), edges, weights=rows.weight)[0]
    return list(mass / mass.sum())


def _gains(subject: Subject[Scores], scores: np.ndarray) -> list[Band]:
    """Cut the cases into bands of like weight. Equal scores stay in one band."""
    rows, has_events = subject.rows, bool(subject.objective.classes)
    order = np.argsort(-subject.project.sign * scores, kind="stable")
    scores, y, weight = scores[order], rows.y[order], rows.weight[order]
    share, adverse = weight.cumsum() / weight.sum(), weight * subject.project.adverse(y)
    rate = adverse.sum() / weight.sum()
    steps, ends = np.flatnonzero(np.diff(scores)) + 1, [0]
    for end in steps[np.diff(np.floor(share[steps - 1] * _BANDS + 1e-9), prepend=0) > 0]:
        if min(end - ends[-1], len(y) - end) >= MIN_REPORTED:
            ends.append(end)
    return [
        Band(
            low=scores[a:b].min(),
            high=scores[a:b].max(),
            n=b - a,
            predicted=np.average(scores[a:b], weights=weight[a:b]),
            observed=np.average(y[a:b], weights=weight[a:b]),
            cumulative_share=share[b - 1],
            captured=adverse[:b].sum() / adverse.sum() if has_events else None,
            lift=adverse[a:b].sum() / weight[a:b].sum() / rate if has_events else None,
        )
        for a, b in pairwise([*ends, len(y)])
    ]


def _check(drift: ColumnDrift | None, n: int, subject: Subject[Scores]) -> Check:
    if drift is None:
        return not_assessable(_ID, _TITLE, n, "There are too few test rows to compare the scores.")
    return judge(
        _ID,
        _TITLE,
        "PSI",
        value=drift.psi,
        at_most=subject.policy.min_drift_psi,
        n=n,
        p_value=drift.p_value,
        worst="warn",
        concern="The test cases score differently from the training cases.",
        fact=f"The population stability index (PSI) of the score is {drift.psi:.3f}.",
        action="Find the inputs that drifted, and plan for the test cases’ approval rate.",
    )
