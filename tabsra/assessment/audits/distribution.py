"""How are the scores spread, how well do they sort cases, and has that spread moved?"""

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.core.checks import Check, judge, not_assessable
from tabsra.core.records import MIN_REPORTED, Record
from tabsra.core.statistics import equal_bands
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
    train = subject.data.train.sample(subject.objective.audit_rows)
    scores = subject.model.score(train.X), subject.scores
    before, now = (subject.objective.rounded(each, 6) for each in scores)
    tail = min(0.5, max(0.005, MIN_REPORTED / len(before)))
    low, high = np.quantile(before, [tail, 1 - tail])
    bars = int(np.clip(len(now) // _ROWS_PER_BAR, _BANDS, _MAX_BARS))
    edges = np.linspace(low, high if high > low else low + 1e-6, bars + 1)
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
    mass = np.histogram(scores.clip(edges[0], edges[-1]), edges, weights=rows.per_case.weight)[0]
    return list(mass / mass.sum())


def _gains(subject: Subject[Scores], scores: np.ndarray) -> list[Band]:
    """Cut the cases into bands of like weight, from the adverse end."""
    rows, has_events = subject.rows, bool(subject.objective.classes)
    adverse, share = subject.project.adverse(rows.y), rows.weight / rows.weight.sum()
    bands, rate = equal_bands(-subject.project.sign * scores, rows.weight), rows.mean(adverse)
    reached = np.cumsum([(share[i].sum(), share[i] @ adverse[i]) for i in bands], axis=0)
    return [
        Band(
            low=scores[band].min(),
            high=scores[band].max(),
            n=len(band),
            predicted=rows.mean(scores, band),
            observed=rows.mean(rows.y, band),
            cumulative_share=cases,
            captured=events / rate if has_events else None,
            lift=rows.mean(adverse, band) / rate if has_events else None,
        )
        for band, (cases, events) in zip(bands, reached, strict=True)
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
        action="Find the inputs that drifted, and plan for the test cases’ "
        + ("approval rate." if subject.cutoff else "scores."),
    )
