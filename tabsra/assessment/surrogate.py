"""A glass box fitted to the scores of a model from elsewhere, to show what seems to drive them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from tabsra.assessment.audits import relevance
from tabsra.assessment.audits.relevance import Conditioning, InputRole
from tabsra.assessment.audits.subject import Subject
from tabsra.config import ModelSettings, Project
from tabsra.config.controls import Controls
from tabsra.core.checks import Check, UnadjustedChecks, note
from tabsra.core.formatting import listing, percent
from tabsra.core.objectives import Squared
from tabsra.core.records import Estimate, Record
from tabsra.core.statistics import estimate
from tabsra.data import Rows
from tabsra.scoring.cutoff import approvals_at
from tabsra.scoring.protocols import Explains, Scores
from tabsra.scoring.scorer import Scorer

_MAX_SURROGATE_ROWS = 20_000
#: Below this R², its curves say little of the model.
_FAITHFUL = 0.8
#: Below this R² of the form with switches, attention is worth ten times the time.
_ENOUGH = 0.9


class Surrogate(Record):
    """How near it comes on the test rows, and the inputs that seem to condition others."""

    rows: int
    #: The R² of the model's scores, and the rank correlation of the two.
    fidelity: Estimate
    rank_correlation: float
    is_faithful: bool
    #: The share of the model's declines that it would decline too, if it declined as many.
    same_declines: float | None
    conditioning: dict[str, Conditioning]
    checks: UnadjustedChecks


def fit_surrogate(
    subject: Subject[Scores], fit: Callable[[Rows, Project], Explains]
) -> tuple[Explains, Surrogate, dict[str, InputRole]]:
    """Fit to the training rows' scores, under the model's own link and none of the controls."""
    data, project = subject.data.without_scores, subject.project
    settings = {
        "positive": [],
        "objective_name": "fraction" if project.positive else project.objective.name,
        "monotone": {},
        "controls": Controls(order=project.controls.order),
        "points": None,
    }
    train, test = (
        replace(rows, X=rows.X[list(data.schema)], y=subject.model.score(rows.X))
        for rows in (subject.data.train.sample(_MAX_SURROGATE_ROWS), subject.rows)
    )
    for form in ("switches", "attention"):
        settings["model"] = ModelSettings(form=form, seed=project.model.seed)
        model = fit(train, imitating := project.model_copy(update=settings))
        if Squared().primary(train.y, model.score(train.X), train.weight[None])[0] >= _ENOUGH:
            break
    data = replace(data, train=train, test=test, project=imitating)
    found = relevance.audit(
        Subject(model, None, test, {}, data, Scorer(model, data.schema, None, None))
    )
    scores, same = model.score(test.X), None
    fidelity = estimate(Squared().primary(test.y, scores, subject.weights), most=1)
    if subject.declined.any():
        approved = approvals_at(test.mean(~subject.declined), project.sign * scores, test.weight)
        same = 1 - test.mean(approved, subject.declined)
    surrogate = Surrogate(
        rows=len(train),
        fidelity=fidelity,
        rank_correlation=np.nan_to_num(pd.Series(scores).corr(pd.Series(test.y), "spearman")),
        is_faithful=fidelity.value >= _FAITHFUL,
        same_declines=same,
        conditioning=found.conditioning,
        checks=[_note(fidelity.value, found.inputs, len(test), project)],
    )
    return model, surrogate, found.inputs


def _note(fidelity: float, roles: dict[str, InputRole], n: int, project: Project) -> Check:
    message = (
        f"A glass box that was fitted to the scores explains {percent(max(fidelity, 0))} "
        "of their variance."
    )
    if fidelity < _FAITHFUL:
        message += " That is too little to rely on its curves."
    elif names := [project.label(name) for name, role in roles.items() if role.conditions]:
        message += (
            f" In it, {listing(names, 4)} change{'s' * (not names[1:])} how much other "
            "inputs count."
        )
    return note("surrogate.fidelity", "What seems to drive the scores", n, message)
