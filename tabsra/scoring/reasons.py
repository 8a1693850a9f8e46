"""Principal reasons for a decline, by the methods of Regulation B, comment 9(b)(2)-5.

A reason is an input on which the case falls short of a reference group. Attention lets an
input act through the others, so each reason is confirmed by scoring the case again with a real
answer in that input's place. An input that has the best real answer is never a reason.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tabsra.core.records import Record
from tabsra.data import Column, Dataset, Schema, Value
from tabsra.data.rows import unweighted
from tabsra.data.schema import mid_ranks, quantities
from tabsra.scoring.cutoff import Cutoff
from tabsra.scoring.protocols import Explains
from tabsra.scoring.what_if import with_cells, with_values

#: Scorings per input. One with few answers is tried on more cases, up to a limit.
_PROBES, _PROBE_ROWS, _MAX_CONDITIONING = 4000, 2000, 5
#: The share of all movement that an input must cause in others to be tried for every case.
_CONDITIONS = 0.05
_TIE = 1e-6
MAX_REASONS = 4
#: A shortfall, or the gain from mending it, does not count below this share of the largest.
_NEGLIGIBLE = 0.1


class Reference(Record):
    """The group that declined cases are compared with."""

    rows: int
    #: The group's mean contribution to the risk, per input.
    contributions: dict[str, float]
    #: Each input's most typical real answer that is no worse than the average real answer.
    values: dict[str, Value]
    #: Inputs that switch or scale others. They can drive a decision and contribute nothing.
    conditioning: list[str]
    #: The group's mean risk at each of an input's `Column.answers`. Format 1 has none.
    risks: dict[str, list[float]] = {}

    def extremes(self, schema: Schema, worst: bool = False) -> dict[str, Value]:
        """Return each input's best real answer, or its worst."""
        choose = np.argmax if worst else np.argmin
        return {name: schema[name].answers[choose(risks)] for name, risks in self.risks.items()}

    def standards(self, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return these inputs' mean contributions, and which are conditioning: (inputs, 1)."""
        usual = np.reshape([self.contributions[name] for name in names], (-1, 1))
        return usual, np.isin(names, self.conditioning)[:, None]

    def can_count(self, values: pd.Series, column: Column) -> np.ndarray:
        """Mark the values that may be a reason."""
        if values.name not in self.risks:
            return np.zeros(len(values), dtype=bool)
        return ~self.is_best(values, column)

    def is_best(self, values: pd.Series, column: Column) -> np.ndarray:
        """Mark the values that no real answer betters, on average over the group."""
        risks = np.array(self.risks[str(values.name)])
        is_best = risks <= risks.min() + _TIE
        if not column.grid:
            return np.asarray(values.isin(np.array(column.answers, dtype=object)[is_best]))
        # A number between two of the grid's is among the best if both are.
        x, ends = values.to_numpy(float), np.pad(is_best, 1)
        after, before = (
            np.searchsorted(column.grid, x) + 1,
            np.searchsorted(column.grid, x, "right"),
        )
        return np.asarray(ends[before] & ends[after])


def fit_reference(model: Explains, data: Dataset, cutoff: Cutoff) -> Reference:
    """Describe the training cases that were just approved, or all of them."""
    group = data.train.sample(100_000)
    if model.project.reasons == "near-cutoff":
        margin = cutoff.risk - model.risk(group.X)
        size = min(max(30, len(group) // 20), int((margin >= 0).sum()) or len(group))
        group = group.take(np.lexsort((np.abs(margin), margin < 0))[:size])
    means = np.average(model.project.sign * model.contributions(group.X), 0, group.weight)
    usual = group.take(unweighted(group.weight))
    risks, conditioning = _probe(model, data.schema, usual.sample(_PROBE_ROWS).X)
    return Reference(
        rows=len(group),
        contributions=dict(zip(group.X, means, strict=True)),
        values={n: _typical(data.schema[n], r, usual.X[n]) for n, r in risks.items()},
        conditioning=conditioning,
        risks=risks,
    )


def with_real_answers(stored: Reference, model: Explains, schema: Schema) -> Reference:
    """Migrate format 1, which has no `risks`, and whose values may be missing or a code."""
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({n: _like_training(column, rng) for n, column in schema.items()})
    risks, _ = _probe(model, schema, cases)
    values = {
        name: stored.values[name]
        if stored.values[name] in schema[name].answers
        else _typical(schema[name], risks[name], cases[name])
        for name in risks
    }
    return stored.model_copy(update={"values": values, "risks": risks})


def _probe(
    model: Explains, schema: Schema, pool: pd.DataFrame
) -> tuple[dict[str, list[float]], list[str]]:
    """Give the same cases each real answer. Return the mean risks and the conditioning inputs."""
    risks, own, others = {}, 0.0, {}
    for position, (name, column) in enumerate(schema.items()):
        if column.values and name not in model.unused:
            cases = pool.sample(min(len(pool), _PROBES // len(column.answers)), random_state=0)
            parts = model.contributions(with_values(cases, name, column.answers))
            parts = model.project.sign * parts.reshape(len(column.answers), len(cases), -1)
            risks[name] = parts.sum(axis=2).mean(axis=1).tolist()
            moves = parts - parts.mean(axis=0)
            own += np.abs(moves[..., position]).mean()
            others[name] = np.abs(moves.sum(axis=2) - moves[..., position]).mean()
    strongest = sorted(others, key=lambda name: -others[name])[:_MAX_CONDITIONING]
    return risks, [name for name in strongest if others[name] > _CONDITIONS * own]


def _typical(column: Column, risks: list[float], known: pd.Series) -> Value:
    """Take the median or mode of the `known` real answers, unless that is a handicap in itself."""
    if column.grid and len(ordered := np.sort(quantities(known, column.bins.special))):
        distance = np.abs(mid_ranks(ordered, column.grid) - 0.5)
        average = np.interp(ordered, column.grid, risks).mean()
    else:
        shares = np.array([(known == value).mean() for value in column.answers]) + 1e-9
        distance, average = -shares, np.average(risks, weights=shares)
    return column.answers[np.lexsort((distance, np.array(risks) > average + _TIE))[0]]


def _like_training(column: Column, rng: np.random.Generator) -> pd.Series:
    """Draw real answers about as often as training had them."""
    steps = rng.permutation((np.arange(_PROBE_ROWS) + 0.5) / _PROBE_ROWS)
    answers = column.answers or [None]
    if column.grid:
        ends = np.convolve(column.ranks, [0.5, 0.5], "valid")[: len(answers) - 1]
    else:
        counts = np.cumsum(column.counts[: len(answers)]) + 1e-9
        ends = counts[:-1] / counts[-1]
    drawn = [answers[i] for i in np.searchsorted(ends, steps)]
    return pd.Series(drawn, dtype=float if column.is_number else "category")


@dataclass(frozen=True)
class Reasons:
    """Per case, up to four inputs by position, the gravest first; -1 where there are fewer."""

    inputs: np.ndarray
    #: How much the risk falls when that input alone takes the value that it is compared with.
    relief: np.ndarray
    #: Marks the cases that trail the reference group in nothing, and are held to the best answers.
    against_best: np.ndarray


class Shortfalls:
    """How far cases trail the reference group in each input. Arrays are (inputs, cases)."""

    def __init__(self, excess: np.ndarray, can_count: np.ndarray, conditioning: np.ndarray) -> None:
        self.size = np.where(can_count, excess, 0.0)
        self.least = _least(self.size)
        self.is_conditioning = conditioning & can_count

    def weights(self, relief: np.ndarray) -> np.ndarray:
        """Weigh each input as a reason. It is none, and 0, unless mending it brings `relief`."""
        gravity = np.where(self.is_conditioning, np.maximum(self.size, relief), self.size)
        return np.where(np.minimum(gravity, relief) > self.least, gravity, 0.0)


def weights_against_best(relief: np.ndarray) -> np.ndarray:
    """Weigh the inputs of cases that trail the group in nothing, by what the best answer gains."""
    return np.where(relief > _least(relief), relief, 0.0)


def _least(amounts: np.ndarray) -> np.ndarray:
    return _NEGLIGIBLE * np.maximum(amounts.max(0), 1e-3)


def principal_reasons(
    model: Explains,
    schema: Schema,
    reference: Reference,
    X: pd.DataFrame,
    contributions: np.ndarray,
) -> Reasons:
    """Rank the reasons of declined cases. Only a case that no answer can improve has none."""
    signed = model.project.sign * contributions.T
    risk, can_count = signed.sum(0), np.array([reference.can_count(X[n], schema[n]) for n in X])
    usual, conditioning = reference.standards(list(X))
    shortfalls = Shortfalls(signed - usual, can_count, conditioning)
    relief = np.where(shortfalls.is_conditioning, 0, np.inf)  # infinite until it is tried
    untried = _largest(weight := shortfalls.weights(relief)) | shortfalls.is_conditioning
    # A reason that fails its re-scoring makes room for the next, which is then tried too.
    while untried.any():
        relief[untried] = _relief(model, reference.values, X, risk, untried)
        untried = _largest(weight := shortfalls.weights(relief)) & np.isinf(relief)
    against_best, relief = np.asarray(~weight.any(0)), np.nan_to_num(relief, posinf=0)
    if (untried := can_count & against_best).any():
        relief[untried] = _relief(model, reference.extremes(schema), X, risk, untried)
        weight = np.where(against_best, weights_against_best(relief * untried), weight)
    order = np.argsort(-weight, axis=0, kind="stable")[:MAX_REASONS]
    weight, relief = (np.take_along_axis(a, order, 0) for a in (weight, relief))
    return Reasons(np.where(weight > 0, order, -1).T, relief.T, against_best)


def _largest(weight: np.ndarray) -> np.ndarray:
    place = min(MAX_REASONS, len(weight))
    return np.asarray((weight >= np.partition(weight, -place, 0)[-place]) & (weight > 0))


def _relief(
    model: Explains,
    values: Mapping[str, Value],
    X: pd.DataFrame,
    risk: np.ndarray,
    trials: np.ndarray,
) -> np.ndarray:
    """Score each marked (input, case) again, with that input at its entry in `values`."""
    inputs, cases = np.nonzero(trials)
    changed = with_cells(X.iloc[cases], inputs[:, None] == np.arange(X.shape[1]), values)
    return np.asarray(risk[cases] - model.project.sign * model.contributions(changed).sum(axis=1))
