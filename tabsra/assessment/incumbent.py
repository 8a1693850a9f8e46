"""The model beside the one in use today: on the test rows, or on a monitored batch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tabsra.assessment.audits.subject import Scored
from tabsra.assessment.comparison import (
    Difference,
    difference,
    estimates,
    of_ranks,
    rival_check,
    standings,
)
from tabsra.assessment.swaps import SwapSet, swap_set
from tabsra.core.checks import Check, UnadjustedChecks, judge, not_assessable
from tabsra.core.formatting import count
from tabsra.core.records import Estimate, Record
from tabsra.data import Dataset, Rows, Schema
from tabsra.data.scales import Scale
from tabsra.scoring.cutoff import approvals_at
from tabsra.scoring.protocols import Scores

_ID, _NAME = "incumbent.skill", "the incumbent"
_TITLE = f"Comparison with {_NAME}"
_MAX_LINK_ROWS = 20_000


class SideBySide(Record):
    """Both models on the cases that the incumbent has scored."""

    scale: Scale
    #: The key of the primary metric.
    metric: str
    rows: int
    #: The cases without its score.
    unscored: int
    own: dict[str, Estimate] = {}
    metrics: dict[str, Estimate] = {}
    differences: dict[str, Difference] = {}
    #: The model is `better` or `worse` on the primary metric, or `level`. Empty without outcomes.
    standing: str = ""
    swaps: SwapSet | None = None
    checks: UnadjustedChecks

    def primary(self) -> tuple[float, float] | None:
        """Return the primary metric of the model and of the incumbent, if there are outcomes."""
        return (
            (self.own[self.metric].value, self.metrics[self.metric].value) if self.metrics else None
        )


def side_by_side(scored: Scored[Scores], scale: Scale, known: Rows, schema: Schema) -> SideBySide:
    """Test the difference in accuracy if there are outcomes, and cross the decisions."""
    project, rows, least = scored.project, scored.rows, scored.policy.min_batch_rows
    theirs = (
        np.full(len(rows), np.nan)
        if rows.incumbent is None
        else scale.scores(rows.incumbent, project)
    )
    usable = ~np.isnan(theirs)
    outline = {
        "scale": scale,
        "metric": project.objective.metric,
        "unscored": len(rows) - usable.sum(),
    }
    if (n := usable.sum()) < least:
        why = f"{scale.column} has a score for {count(n, 'case')}, and it takes {least}."
        return SideBySide(**outline, rows=n, checks=[not_assessable(_ID, _TITLE, n, why)])
    labelled = rows.take(final := usable & ~np.isnan(rows.y))
    why = (
        labelled.too_few_outcomes(project)
        if len(labelled) >= least
        else "Too few outcomes are known."
    )
    compared = replace(rows, y=np.full(len(rows), np.nan)).take(usable) if why else labelled
    scored, theirs = replace(scored, rows=compared), theirs[usable if why else final]
    swaps = None
    if scored.cutoff:
        was = approvals_at(compared.mean(~scored.declined), project.sign * theirs, compared.weight)
        swaps = swap_set(scored, was, known, schema)
    outline |= {"rows": len(compared), "swaps": swaps}
    if why:
        return SideBySide(**outline, checks=[not_assessable(_ID, _TITLE, len(labelled), why)])
    objective, ours = project.objective, scored.model.score(compared.X)
    ours = scored.expected if scored.shift else ours
    own, other = (objective.metrics(compared.y, s, scored.weights) for s in (ours, theirs))
    other = of_ranks(other) if scale.ranks_only else other
    own = of_ranks(own) if scored.model.ranks_only else own
    gaps, key = {name: own[name] - other[name] for name in own if name in other}, objective.metric
    (standing,) = standings({_NAME: gaps[key]}, project.policy).values()
    return SideBySide(
        **outline,
        own=estimates(own, objective),
        metrics=estimates(other, objective),
        differences={name: difference(gap) for name, gap in gaps.items()},
        standing=standing,
        checks=[rival_check(_ID, _NAME, own[key], other[key], standing, project, len(compared))],
    )


def stand_in_check(model: Scores, scale: Scale, data: Dataset) -> Iterator[Check]:
    """Look for an input that all but repeats the incumbent, as a price that it has set does."""
    project, rows = data.project, data.train.sample(_MAX_LINK_ROWS)
    assert rows.incumbent is not None
    rank, links = pd.Series(scale.scores(rows.incumbent, project)).rank().dropna(), {}
    for name in data.without_scores.schema.keys() - set(model.unused) if rank.var() else ():
        codes = data.schema[name].bins.codes(rows.X[name])[rank.index]
        links[name] = np.sqrt(rank.groupby(codes).transform("mean").var() / rank.var())
    if links:
        name, limit = max(sorted(links), key=links.__getitem__), project.policy.max_incumbent_link
        yield judge(
            "incumbent.inputs",
            "Inputs that repeat the incumbent",
            "Correlation ratio of the closest",
            value=links[name],
            at_most=limit,
            n=len(rank),
            worst="warn",
            concern="The model may lean on the incumbent, which could then not be retired.",
            fact=f"The input that is closest to {project.label(scale.column)} is "
            f"{project.label(name)}: {links[name]:.2f} on a scale from 0 to 1.",
            action=f"Find out whether {name} is set from the incumbent’s score. If so: "
            + project.remedy("Add it to `drop`."),
        )
