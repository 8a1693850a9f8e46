"""The global explanation: how much each input matters, and its curve in its own units."""

import numpy as np
import pandas as pd

from tabsra.core.formatting import span, with_unit
from tabsra.core.records import Record
from tabsra.data import Column, Dataset
from tabsra.model.adapter import Predictor, with_values

MAX_CURVES = 60
_IMPORTANCE_ROWS, _CURVE_ROWS = 5000, 200


class Point(Record):
    """An input's mean contribution at one value, and the band of the middle 80% of cases."""

    label: str
    #: The position on the number line; None for a category, a special code or a gap.
    x: float | None
    mean: float
    low: float
    high: float


class Effect(Record):
    """What one input does to the score."""

    label: str
    unit: str
    kind: str
    gap_share: float
    code_share: float
    #: The usual values, or the number of categories, for a reader.
    span: str
    #: The input's share of all variation in the contributions.
    importance: float
    screened_out: bool
    curve: list[Point]
    #: Categories that the curve leaves out, as they are rare or too many.
    unshown: int


def global_effects(model: Predictor, data: Dataset) -> dict[str, Effect]:
    """Describe each input on training rows, the most important first."""
    rows = data.train.sample(_IMPORTANCE_ROWS)
    contributions = model.contributions(rows.X)
    centred = contributions - np.average(contributions, 0, rows.weight)
    spread = pd.Series(np.average(np.abs(centred), 0, rows.weight), rows.X.columns)
    importance = (spread / (spread.sum() or 1)).sort_values(ascending=False, kind="stable")
    context, unused = rows.sample(_CURVE_ROWS).X, set(model.estimator.screened_out_)
    effects = {}
    for place, (name, share) in enumerate(importance.items()):
        column, is_drawn = data.schema[name], place < MAX_CURVES and name not in unused
        effects[name] = Effect(
            label=data.project.label(name),
            unit=data.project.about(name).unit,
            kind=column.bins.kind,
            gap_share=column.counts[-1] / len(data.train),
            code_share=sum(column.counts[-2 - len(column.bins.special) : -2]) / len(data.train),
            span=_usual_values(column, data.project.about(name).unit),
            importance=share,
            screened_out=name in unused,
            curve=curve(model, context, name, column) if is_drawn and column.values else [],
            unshown=column.unshown,
        )
    return effects


def _usual_values(column: Column, unit: str) -> str:
    if not column.is_number:
        n = len(column.bins.common) + len(column.bins.rare)
        return f"{n:,} categor{'y' if n == 1 else 'ies'}"
    ends = [column.show(value) for value in column.grid[:1] + column.grid[1:][-1:]]
    return with_unit(span(*ends) if len(ends) == 2 else "".join(ends), unit)


def curve(model: Predictor, context: pd.DataFrame, name: str, column: Column) -> list[Point]:
    """Give the same cases each value in turn, and record the input's own contribution."""
    own = model.explain(with_values(context, name, column.values)).contributions[name]
    by_value = own.to_numpy().reshape(len(column.values), -1)
    low, high = np.quantile(by_value, [0.1, 0.9], axis=1)
    positions = [*column.grid, *[None] * len(column.levels)]
    points = zip(column.values, positions, by_value.mean(axis=1), low, high, strict=True)
    return [Point(label=column.show(v), x=x, mean=m, low=lo, high=hi) for v, x, m, lo, hi in points]
