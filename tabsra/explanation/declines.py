"""The reasons that would be sent out, over all declined test cases."""

import numpy as np

from tabsra.dataset import Dataset
from tabsra.decisions import Scorer, principal_reasons
from tabsra.explanation.cases import show
from tabsra.records import SMALLEST_GROUP, Record

_MOST_ROWS, _SHOWN = 20_000, 8


class ReasonUse(Record):
    """How often one input is a reason, as shares of the declines."""

    wording: str
    reference: str
    first: float
    anywhere: float


class Declines(Record):
    """The commonest reasons, and how often the first one held when scored again."""

    n: int
    confirmed: float
    reasons: list[ReasonUse]


def summarise_declines(scorer: Scorer, data: Dataset) -> Declines | None:
    """Give reasons to a sample of the test cases that are declined, if there are enough."""
    model, X = scorer.model, data.test.sample(_MOST_ROWS).X
    if not (scorer.cutoff and scorer.reference):
        return None
    X = X[scorer.cutoff.declines(model.risk(X))]
    if len(X) < SMALLEST_GROUP:
        return None
    found = principal_reasons(model, scorer.reference, X, model.contributions(X))
    uses = [
        ReasonUse(
            wording=scorer.wording(name := X.columns[j]),
            reference=show(scorer, name, scorer.reference.values.get(name)),
            first=(found.inputs[:, 0] == j).mean(),
            anywhere=(found.inputs == j).any(axis=1).mean(),
        )
        for j in np.unique(found.inputs[found.inputs >= 0])
    ]
    # Being the first reason counts four times as much as being a later one.
    commonest = sorted(uses, key=lambda use: -use.anywhere - 3 * use.first)[:_SHOWN]
    return Declines(n=len(X), confirmed=(found.relief[:, 0] > 0).mean(), reasons=commonest)
