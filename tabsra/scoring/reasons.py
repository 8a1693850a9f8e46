"""Principal reasons for a decline, by the methods of Regulation B, comment 9(b)(2)-5.

A reason is an input on which the case falls short of a reference group. Attention lets an
input act through the others, so each reason is confirmed by scoring the case again with a real
answer in that input's place. An input that has the best real answer is never a reason.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabsra.data import Schema, Value
from tabsra.model.adapter import Predictor, with_cells
from tabsra.scoring.reference import Reference

MAX_REASONS = 4
#: A shortfall, or the gain from mending it, does not count below this share of the largest.
_NEGLIGIBLE = 0.1


@dataclass(frozen=True)
class Reasons:
    """Per case, up to four inputs by position, the gravest first; -1 where there are fewer."""

    inputs: np.ndarray
    #: How much the risk falls when that input alone takes the value that it is compared with.
    relief: np.ndarray
    #: Marks the cases that trail the reference group in nothing, and are held to the best answers.
    against_best: np.ndarray


def principal_reasons(
    model: Predictor,
    schema: Schema,
    reference: Reference,
    X: pd.DataFrame,
    contributions: np.ndarray,
) -> Reasons:
    """Rank the reasons of declined cases. Only a case that no answer can improve has none."""
    signed = model.sign * contributions
    risk, can_count = signed.sum(axis=1), np.zeros(X.shape, dtype=bool)
    for j, (name, values) in enumerate(X.items()):
        if name in reference.risks:
            can_count[:, j] = ~reference.is_best(values, schema[name])
    shortfall = (signed - np.array([reference.contributions[name] for name in X])) * can_count
    is_conditioning = X.columns.isin(reference.conditioning) & can_count
    relief = np.full(X.shape, np.nan)
    least = _NEGLIGIBLE * shortfall.max(axis=1, keepdims=True, initial=1e-3)
    weight = np.where(shortfall > least, shortfall, 0.0)
    untried = _largest(weight) | is_conditioning
    # A reason that fails its re-scoring makes room for the next, which is then tried too.
    while untried.any():
        relief[untried] = _relief(model, reference.values, X, risk, untried)
        gravity = np.where(is_conditioning, np.fmax(shortfall, relief), shortfall)
        weight = np.where((gravity > least) & ~(relief <= least), gravity, 0.0)
        untried = _largest(weight) & np.isnan(relief)
    against_best = np.asarray(~weight.any(axis=1))
    if (untried := can_count & against_best[:, None]).any():
        relief[untried] = weight[untried] = _relief(
            model, reference.extremes(schema), X, risk, untried
        )
        least = _NEGLIGIBLE * weight.max(axis=1, keepdims=True, initial=1e-3)
        weight[untried & (weight <= least)] = 0
    order = np.argsort(-weight, axis=1, kind="stable")[:, :MAX_REASONS]
    weight, relief = (np.take_along_axis(a, order, 1) for a in (weight, relief))
    return Reasons(np.where(weight > 0, order, -1), np.nan_to_num(relief), against_best)


def _largest(weight: np.ndarray) -> np.ndarray:
    place = min(MAX_REASONS, weight.shape[1])
    return np.asarray((weight >= np.partition(weight, -place)[:, [-place]]) & (weight > 0))


def _relief(
    model: Predictor,
    values: Mapping[str, Value],
    X: pd.DataFrame,
    risk: np.ndarray,
    trials: np.ndarray,
) -> np.ndarray:
    """Score each marked (case, input) again, with that input at its entry in `values`."""
    cases, inputs = np.nonzero(trials)
    changed = with_cells(X.iloc[cases], inputs[:, None] == np.arange(X.shape[1]), values)
    return np.asarray(risk[cases] - model.sign * model.contributions(changed).sum(axis=1))
