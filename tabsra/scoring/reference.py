"""What a declined case is compared with: a reference group, and a real answer for each input."""

import numpy as np
import pandas as pd

from tabsra.core.records import Record
from tabsra.data import Column, Dataset, Schema, Value
from tabsra.data.bins import mid_ranks, quantities
from tabsra.data.rows import unweighted
from tabsra.model.adapter import Predictor, with_values
from tabsra.scoring.cutoff import Cutoff

#: Scorings per input. One with few answers is tried on more cases, up to a limit.
_PROBES, _PROBE_ROWS, _MAX_CONDITIONING = 4000, 2000, 5
#: The share of all movement that an input must cause in others to be tried for every case.
_CONDITIONS = 0.05
_TIE = 1e-6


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

    def is_best(self, values: pd.Series, column: Column) -> np.ndarray:
        """Mark the values that no real answer betters, on average over the group."""
        risks = np.array(self.risks[str(values.name)])
        is_best = risks <= risks.min() + _TIE
        if not column.grid:
            return np.asarray(values.isin(np.array(column.answers, dtype=object)[is_best]))
        return np.interp(values, column.grid, is_best, left=0, right=0) == 1


def fit_reference(model: Predictor, data: Dataset, cutoff: Cutoff) -> Reference:
    """Describe the training cases that were just approved, or all of them."""
    group = data.train.sample(100_000)
    if model.project.reasons == "near-cutoff":
        margin = cutoff.risk - model.risk(group.X)
        size = min(max(30, len(group) // 20), int((margin >= 0).sum()) or len(group))
        group = group.take(np.lexsort((np.abs(margin), margin < 0))[:size])
    means = np.average(model.sign * model.contributions(group.X), 0, group.weight)
    usual = group.take(unweighted(group.weight))
    risks, conditioning = _probe(model, data.schema, usual.sample(_PROBE_ROWS).X)
    return Reference(
        rows=len(group),
        contributions=dict(zip(group.X, means, strict=True)),
        values={n: _typical(data.schema[n], r, usual.X[n]) for n, r in risks.items()},
        conditioning=conditioning,
        risks=risks,
    )


def with_real_answers(stored: Reference, model: Predictor, schema: Schema) -> Reference:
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
    model: Predictor, schema: Schema, pool: pd.DataFrame
) -> tuple[dict[str, list[float]], list[str]]:
    """Give the same cases each real answer. Return the mean risks and the conditioning inputs."""
    risks, own, others = {}, 0.0, {}
    for position, (name, column) in enumerate(schema.items()):
        if column.values and name not in model.estimator.screened_out_:
            cases = pool.sample(min(len(pool), _PROBES // len(column.answers)), random_state=0)
            parts = model.sign * model.contributions(with_values(cases, name, column.answers))
            parts = parts.reshape(len(column.answers), len(cases), -1)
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
