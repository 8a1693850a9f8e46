"""Counterfactuals: the smallest realistic change that would reverse a decision."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabsra.data import Column, Schema, Value
from tabsra.scoring.cutoff import Cutoff
from tabsra.scoring.protocols import Predicts

MAX_CHANGES = 3
#: Effort is the share of training cases that a change moves past. A new category counts as
#: much as passing a third of them, and each further input adds a little.
_CATEGORY_EFFORT, _INPUT_EFFORT = 1 / 3, 0.1
_BEAM, _MAX_INPUTS = 24, 12


@dataclass(frozen=True)
class Counterfactual:
    """New values for a few inputs, and the score that the model then gives."""

    changes: dict[str, Value]
    score: float


@dataclass(frozen=True)
class _Move:
    changes: tuple[tuple[str, Value], ...] = ()
    effort: float = 0.0

    def then(self, other: "_Move") -> "_Move":
        changes = tuple(sorted(self.changes + other.changes, key=lambda change: change[0]))
        return _Move(changes, round(self.effort + other.effort, 9))


def nearest_counterfactual(
    model: Predicts, schema: Schema, cutoff: Cutoff, case: pd.DataFrame
) -> Counterfactual | None:
    """Search changes to one, two and three inputs, scoring each; None if none reverses.

    Only values that are common in training are tried. Protected and fixed inputs, missing values
    and special codes stay as they are.
    """
    start = model.risk(case)
    declined = cutoff.declines(start)[0]
    steps = list(_single_moves(model, schema, case))
    moves, found = steps, list[tuple[_Move, float]]()
    for size in range(1, MAX_CHANGES + 1):
        if not moves:
            break
        risks = model.risk(_applied(case, moves))
        flipped = cutoff.declines(risks) != declined
        found += [(moves[i], risks[i]) for i in np.flatnonzero(flipped)]
        progress = np.where(flipped, 0, (start - risks) * (1 if declined else -1))
        if size == 1:
            steps = _helpful(steps, progress)
        budget = min((move.effort for move, _ in found), default=np.inf)
        moves = _extended(_promising(moves, progress), steps, budget)
    if not found:
        return None
    best, risk = min(found, key=lambda pair: pair[0].effort)
    score = model.project.objective.inverse_link(model.project.sign * risk)
    return Counterfactual(dict(best.changes), float(score))


def _single_moves(model: Predicts, schema: Schema, case: pd.DataFrame) -> Iterator[_Move]:
    project = model.project
    unused = {*project.protected, *model.unused}
    for name, column in schema.items():
        now = case[name].iloc[0]
        if not (name in unused or project.about(name).fixed or _is_unknown(now, column)):
            for value, effort in _alternatives(now, column):
                yield _Move(((name, value),), effort + _INPUT_EFFORT)


def _is_unknown(value: Value, column: Column) -> bool:
    return bool(pd.isna(value) or value in column.bins.special or value in (np.inf, -np.inf))


def _alternatives(now: Value, column: Column) -> list[tuple[Value, float]]:
    if not column.grid:
        return [(v, _CATEGORY_EFFORT) for v in column.levels if isinstance(v, str) and v != now]
    here = np.interp(float(now or 0), column.grid, column.ranks)
    pairs = zip(column.grid, column.ranks, strict=True)
    return [(value, abs(rank - here)) for value, rank in pairs if value != now]


def _applied(case: pd.DataFrame, moves: list[_Move]) -> pd.DataFrame:
    now = case.iloc[0].to_dict()
    return pd.DataFrame([now | dict(move.changes) for move in moves]).astype(case.dtypes)


def _helpful(steps: list[_Move], progress: np.ndarray) -> list[_Move]:
    """Keep the steps that help, of the inputs that can help most."""
    names = [step.changes[0][0] for step in steps]
    best = pd.Series(progress).groupby(names).max().nlargest(_MAX_INPUTS).index
    return [s for s, n, gain in zip(steps, names, progress, strict=True) if gain > 0 and n in best]


def _promising(moves: list[_Move], progress: np.ndarray) -> list[_Move]:
    """Keep the moves that get furthest, and those that get furthest for their effort."""
    efficiency = progress / np.array([move.effort for move in moves])
    chosen = np.union1d(np.argsort(-progress)[: _BEAM // 3], np.argsort(-efficiency)[:_BEAM])
    return [moves[i] for i in chosen if progress[i] > 0]


def _extended(moves: list[_Move], steps: list[_Move], budget: float) -> list[_Move]:
    longer = (
        move.then(step)
        for move in moves
        for step in steps
        if move.effort + step.effort < budget and step.changes[0][0] not in dict(move.changes)
    )
    return list(dict.fromkeys(longer))
