"""Principal reasons for a decline, by the methods of Regulation B, comment 9(b)(2)-5.

A reason is an input on which the case falls short of a reference group. Attention lets an
input act through the others, so each reason is confirmed by scoring the case again with
that input at the group's value.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabsra.dataset import Column, Dataset, Value
from tabsra.dataset.bins import mid_ranks, quantities
from tabsra.decisions.cutoff import Cutoff
from tabsra.records import Record
from tabsra.training import Predictor, with_values

MOST_REASONS = 4
#: A shortfall is no principal reason below this share of the case's largest one.
_NEGLIGIBLE = 0.1
_PROBE_ROWS = 100


class Reference(Record):
    """The group that declined cases are compared with."""

    rows: int
    #: The group's mean contribution to the risk, per input.
    contributions: dict[str, float]
    #: The most typical value of each input at which the group is no worse off than it is.
    values: dict[str, Value]
    #: Inputs that switch or scale others. They can drive a decision and contribute nothing.
    conditioning: list[str]


@dataclass(frozen=True)
class Reasons:
    """Per case, up to four inputs by position, the gravest first; -1 where there are fewer."""

    inputs: np.ndarray
    shortfall: np.ndarray
    #: How much the risk falls when that input alone takes the reference value.
    relief: np.ndarray


def fit_reference(
    model: Predictor, data: Dataset, cutoff: Cutoff, conditioning: Collection[str]
) -> Reference:
    """Describe the training cases that were just approved, or all of them."""
    group = data.train.sample(100_000)
    if model.project.reasons == "near-cutoff":
        margin = cutoff.risk - model.risk(group.X)
        size = min(max(30, len(group) // 20), int((margin >= 0).sum()) or len(group))
        group = group.take(np.lexsort((np.abs(margin), margin < 0))[:size])
    means = np.average(model.sign * model.contributions(group.X), 0, group.weight)
    probe, unused = group.sample(_PROBE_ROWS).X, set(model.estimator.screened_out_)
    return Reference(
        rows=len(group),
        contributions=dict(zip(group.X, means, strict=True)),
        values={
            name: _typical_value(model, probe, group.X[name], column)
            for name, column in data.schema.items()
            if column.values and name not in unused
        },
        conditioning=list(conditioning),
    )


def principal_reasons(
    model: Predictor, reference: Reference, X: pd.DataFrame, contributions: np.ndarray
) -> Reasons:
    """Rank the reasons of declined cases. Each case gets at least one."""
    signed = model.sign * contributions
    shortfall = signed - np.array([reference.contributions[name] for name in X])
    is_conditioning = X.columns.isin(reference.conditioning)
    relief = np.full(shortfall.shape, np.nan)
    least = _NEGLIGIBLE * shortfall.max(axis=1, keepdims=True, initial=1e-3)
    weight = np.where(shortfall > least, shortfall, 0.0)
    untried = _largest(weight) | is_conditioning
    # A reason that fails its re-scoring makes room for the next, which is then tried too.
    while untried.any():
        relief[untried] = _relief(model, reference, X, signed.sum(axis=1), untried)
        gravity = np.where(is_conditioning, np.fmax(shortfall, relief), shortfall)
        weight = np.where((gravity > least) & ~(relief <= 1e-4), gravity, 0.0)
        untried = _largest(weight) & np.isnan(relief)
    unexplained = np.flatnonzero(~weight.any(axis=1))
    weight[unexplained, shortfall[unexplained].argmax(axis=1)] = 1.0
    order = np.argsort(-weight, axis=1, kind="stable")[:, :MOST_REASONS]
    weight, shortfall, relief = (
        np.take_along_axis(a, order, 1) for a in (weight, shortfall, relief)
    )
    return Reasons(np.where(weight > 0, order, -1), shortfall, np.nan_to_num(relief))


def _largest(weight: np.ndarray) -> np.ndarray:
    place = min(MOST_REASONS, weight.shape[1])
    return np.asarray((weight >= np.partition(weight, -place)[:, [-place]]) & (weight > 0))


def _relief(
    model: Predictor, reference: Reference, X: pd.DataFrame, risk: np.ndarray, trials: np.ndarray
) -> np.ndarray:
    """Score each marked (case, input) again, with that input at its reference value."""
    cases, inputs = np.nonzero(trials)
    changed = {}
    for j, (name, values) in enumerate(X.items()):
        changed[name] = values.array.take(cases)
        if name in reference.values:
            changed[name][inputs == j] = reference.values[name]
    after = model.sign * model.contributions(pd.DataFrame(changed, copy=False)).sum(axis=1)
    return np.asarray(risk[cases] - after)


def _typical_value(
    model: Predictor, probe: pd.DataFrame, known: pd.Series, column: Column
) -> Value:
    """Take the median or the mode of the `known` values, unless that is a handicap in itself."""
    values = column.values
    risks = model.risk(with_values(probe, str(known.name), values)).reshape(len(values), -1).mean(1)
    shares = np.array([(known.isna() if v is None else known == v).mean() for v in column.levels])
    distance = -shares
    if column.grid:  # a code or a gap is typical only if most cases have it
        ordered = np.sort(quantities(known, column.bins.special))
        from_median = np.abs(mid_ranks(ordered, column.grid) - 0.5)
        distance = np.concatenate([from_median, np.where(shares > 0.5, -shares, 1.0)])
    is_handicap = risks > max(model.risk(probe).mean(), risks.min()) + 1e-6
    return values[np.lexsort((distance, is_handicap))[0]]
