"""The choice among the three forms, on training rows that were held out of each."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from tabsra.core.scorecard import FORMS, Form, FormTrial
from tabsra.core.statistics import variance_of_mean
from tabsra.model.preparation import Holdout
from tabsra.model.problem import Problem
from tabsra.model.sample import Outcomes
from tabsra.model.threads import run_jobs

#: A form's loss may be above the best one's by this share of it, and by so many standard errors.
MATERIAL_SHARE, STANDARD_ERRORS = 0.015, 0.5
#: Most of a count's or a cost's deviance is chance, so there it is at most this of what is saved.
MAX_SHARE_OF_SAVED = 0.1
#: Where there is next to no noise, it may always be above by this share of the loss of guessing.
MIN_MARGIN = 0.001
#: A printed form has few values to learn, so more rows would gain it far less than those margins.
MAX_TRIAL_ROWS = 100_000


def try_forms(
    problem: Problem,
    holdout: Holdout,
    attention: list[np.ndarray],
    group: np.ndarray | None,
    threads: int,
) -> dict[Form, FormTrial]:
    """Fit the printed forms to the networks' rows, and compare all on the rows left out.

    Edits are left out too, as attention has none.
    """
    unedited = problem.controls.model_copy(update={"edits": []})

    def unseen_totals(split: tuple[slice, slice]) -> list[np.ndarray]:
        fitted, held = (holdout.order[part] for part in split)
        models = replace(problem, controls=unedited).take(fitted[:MAX_TRIAL_ROWS]).fit()
        return list(map(problem.take(held).totals, models))

    printed = np.concatenate(run_jobs(unseen_totals, holdout.splits, threads), axis=1)
    totals = dict(zip(FORMS, [*printed, np.concatenate(attention)], strict=True))
    held = np.concatenate([holdout.order[part] for _, part in holdout.splits])
    allowed = [form for form in FORMS if form not in problem.controls.forms()]
    return compare_forms(
        totals, problem.outcomes[held], None if group is None else group[held], allowed
    )


def compare_forms(
    totals: Mapping[Form, np.ndarray],
    held: Outcomes,
    group: np.ndarray | None,
    allowed: Collection[str],
) -> dict[Form, FormTrial]:
    """Hold each form's loss against that of the best one that is `allowed`."""
    weight = held.weight
    losses = {form: held.likelihood.losses(held.y, total) for form, total in totals.items()}
    means = {form: np.average(loss, weights=weight) for form, loss in losses.items()}
    best = min((form for form in totals if form in allowed), key=means.__getitem__)
    guessing = held.loss(held.guess())
    material = MATERIAL_SHARE * means[best]
    if held.likelihood.objective.is_relative:
        material = min(material, MAX_SHARE_OF_SAVED * max(0, guessing - means[best]))
    unit, trials = np.arange(len(held)) if group is None else group, {}
    for form in FORMS:
        error = variance_of_mean(losses[form] - losses[best], weight, unit) ** 0.5
        margin = max(material + STANDARD_ERRORS * error, MIN_MARGIN * guessing)
        trials[form] = FormTrial(
            rows=len(held),
            explained=1 - means[form] / (guessing or 1),
            margin=margin / (guessing or 1),
            is_worse=means[form] - means[best] > margin,
        )
    return trials
