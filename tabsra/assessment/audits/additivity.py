"""How much of the score can be read from the curves, and which inputs interact most?"""

from itertools import combinations

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.core.checks import judge
from tabsra.core.formatting import listing, percent
from tabsra.core.records import Record
from tabsra.scoring.protocols import Explains

_CELLS, _MIN_ROWS, _MAX_CASE_ROWS, _DONORS = 2_500_000, 200, 2000, 4
_CANDIDATES, _SHOWN = 8, 5
#: A smaller share of the score's variance is not worth naming.
_NOTABLE = 0.002


class Interaction(Record):
    """Two inputs whose joint effect is not the sum of their own, and its share of the variance."""

    inputs: tuple[str, str]
    share: float


class Additivity(AuditResult):
    """The share of the score's variance that the curves explain, and the strongest pairs."""

    rows: int
    curve_share: float
    interactions: list[Interaction]


def audit(subject: Subject[Explains]) -> Additivity | None:
    """Add up each case's points on the curves, and compare that with its true total."""
    model = subject.model
    if model.scorecard:
        return None  # every score can be read from its curves
    used = [name for name in subject.data.schema if name not in model.unused]
    size = int(np.clip(_CELLS // (len(used) ** 2 * _DONORS), _MIN_ROWS, _MAX_CASE_ROWS))
    rows = subject.data.train.sample(size)
    X, total = rows.X[used], model.total(rows.X)
    rng, variance = np.random.default_rng(0), float(np.cov(total, aweights=rows.weight))
    donors = rng.choice(len(X), (_DONORS, len(X)), p=rows.weight / rows.weight.sum())
    share, interactions = 1.0, []
    if variance > 1e-12:
        base = _mixed(model, X, donors, [])
        unread, totals, involvement = np.tile(total, (_DONORS, 1)), {}, {}
        for j, name in enumerate(used):
            parts = _mixed(model, X, donors, [name])
            unread -= parts[..., j]
            totals[name], others = parts.sum(axis=2), np.delete(parts - base, j, 2).sum(axis=2)
            involvement[name] = parts[..., j].var(axis=0).mean() + others.var()
        # Each half of the donors estimates the curves; the covariance leaves their noise out.
        halves = unread.reshape(2, -1, len(X)).mean(axis=1)
        unexplained = np.cov(halves, aweights=rows.weight)[0, 1] / variance
        share = round(float(np.clip(1 - unexplained, 0, 1)), 5)
        for a, b in combinations(pd.Series(involvement).nlargest(_CANDIDATES).index, 2):
            both = _mixed(model, X, donors[:1], [a, b]).sum(axis=2)
            twist = both - (totals[a] + totals[b] - base.sum(axis=2))[:1]
            part = np.average(twist[0] ** 2, weights=rows.weight) / 4 / variance
            interactions.append(Interaction(inputs=(a, b), share=part))
    notable = (pair for pair in interactions if pair.share >= _NOTABLE)
    strongest = sorted(notable, key=lambda pair: -pair.share)[:_SHOWN]
    pairs = [" with ".join(map(subject.project.label, pair.inputs)) for pair in strongest[:3]]
    check = judge(
        "additivity.curves",
        "What the curves explain",
        "Share of the variance",
        value=share,
        at_least=subject.policy.min_curve_share,
        n=len(X),
        worst="warn",
        concern="A large part of the score cannot be read from the curves.",
        fact=f"The curves explain {percent(share)} of the variance of the cases’ totals."
        + f" The strongest interaction{'s are' if pairs[1:] else ' is'} {listing(pairs)}."
        * bool(pairs),
        action="Judge the model by the interactions and the sample cases as well as the curves.",
    )
    return Additivity(checks=[check], rows=len(X), curve_share=share, interactions=strongest)


def _mixed(model: Explains, X: pd.DataFrame, donors: np.ndarray, kept: list[str]) -> np.ndarray:
    """Explain cases that keep some inputs and take the rest from donors: (donors, rows, inputs)."""
    own = np.tile(np.arange(len(X)), len(donors))
    mixed = {n: v.array.take(own if n in kept else donors.ravel()) for n, v in X.items()}
    return model.contributions(pd.DataFrame(mixed, copy=False)).reshape(*donors.shape, -1)
