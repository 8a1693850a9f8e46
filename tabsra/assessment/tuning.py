"""Cross-validation and the search for settings, both inside the training rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.records import Record
from tabsra.data import Rows
from tabsra.scoring.protocols import Predicts

Settings = dict[str, Any]
#: Trials are asked for this many at a time, however many workers there are, so that a cluster
#: gives the same result as one machine.
_BATCH = 4
_SEARCH_FOLDS = 3


class FoldScore(Record):
    """Accuracy on one fold of a model that was fitted on the others."""

    skill: float
    loss: float


class Tuning(Record):
    """The settings that won, their folds, and what the project's own settings scored."""

    trials: int
    chosen: Settings
    folds: list[FoldScore]
    mean: float
    untuned_skill: float


#: Scores each (settings, fold) job, in order: here, or on a cluster.
Runner = Callable[[Sequence[tuple[Settings, int]]], list[FoldScore]]


def score_fold(
    fit: Callable[..., Predicts], rows: Rows, project: Project, settings: Settings, fold: int
) -> FoldScore:
    """Fit on all folds but one. A customer's rows share a fold."""
    held = (rows.unit >> np.uint64(20)) % np.uint64(folds_of(project)) == fold
    test = rows.take(held)
    if len(np.unique(test.y)) < 2:
        raise InputError(
            f"One of {folds_of(project)} folds has one outcome only. Use fewer `folds`."
        )
    scores = fit(rows.take(~held), project, **settings).score(test.X)
    return FoldScore(
        skill=project.objective.primary(test.y, scores, test.weight[None])[0],
        loss=np.average(project.objective.losses(test.y, scores), weights=test.weight),
    )


def tune(project: Project, run: Runner) -> Tuning:
    """Cross-validate the project's settings, and keep them unless a trial has a lower loss."""

    def cross_validate(candidates: list[Settings]) -> list[list[FoldScore]]:
        k = folds_of(project)
        scores = run([(settings, fold) for settings in candidates for fold in range(k)])
        return [scores[start : start + k] for start in range(0, len(scores), k)]

    tried: list[tuple[Settings, list[FoldScore]]] = [({}, cross_validate([{}])[0])]
    if project.model.trials:
        study = _study(project.model.seed)
        for done in range(0, project.model.trials, _BATCH):
            trials = [study.ask() for _ in range(min(_BATCH, project.model.trials - done))]
            candidates = [_suggest(trial, project) for trial in trials]
            results = cross_validate(candidates)
            for trial, settings, folds in zip(trials, candidates, results, strict=True):
                study.tell(trial, _loss(folds))
                tried.append((settings, folds))
    chosen, folds = min(tried, key=lambda candidate: _loss(candidate[1]))
    best, own = (np.mean([fold.skill for fold in each]) for each in (folds, tried[0][1]))
    return Tuning(trials=len(tried) - 1, chosen=chosen, folds=folds, mean=best, untuned_skill=own)


def folds_of(project: Project) -> int:
    """Return the number of folds in a cross-validation."""
    return project.model.folds or _SEARCH_FOLDS


def _loss(folds: list[FoldScore]) -> float:
    return float(np.mean([fold.loss for fold in folds]))


def _study(seed: int) -> Any:
    try:
        import optuna
    except ImportError as error:
        raise InputError("`model.trials` needs tabsra's `tuning` extra.") from error
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=8))


def _suggest(trial: Any, project: Project) -> Settings:
    """Search what the project file leaves open."""
    settings = {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.08, log=True),
        "weight_decay": trial.suggest_float("weight_decay", 0.0001, 0.3, log=True),
        "n_heads": trial.suggest_categorical("n_heads", [2, 4, 8]),
    }
    return {key: value for key, value in settings.items() if getattr(project.model, key) is None}
