"""The card's explanations: each input's importance and curve, and three synthetic cases."""

import numpy as np
import pandas as pd

from tabsra.core.formatting import span, with_unit
from tabsra.core.records import MIN_REPORTED, Record
from tabsra.data import Column, Dataset, Value
from tabsra.scoring.cases import Case, explain_case
from tabsra.scoring.protocols import Explains
from tabsra.scoring.scorer import Scorer
from tabsra.scoring.what_if import with_values

MAX_CURVES = 60
_IMPORTANCE_ROWS, _CURVE_ROWS = 5000, 200
_POOL, _CANDIDATES, _BLENDED = 5000, 12, 2 * MIN_REPORTED + 1


class Point(Record):
    """An input's mean contribution at one value, and the band of the middle 80% of cases."""

    label: str
    #: The position on the number line; None for a category, a special code or a missing value.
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


def global_effects(model: Explains, data: Dataset) -> dict[str, Effect]:
    """Describe each input on training rows, the most important first."""
    rows = data.train.sample(_IMPORTANCE_ROWS)
    contributions = model.contributions(rows.X)
    centred = contributions - np.average(contributions, 0, rows.weight)
    spread = pd.Series(np.average(np.abs(centred), 0, rows.weight), rows.X.columns)
    importance = (spread / (spread.sum() or 1)).sort_values(ascending=False, kind="stable")
    context, unused = rows.sample(_CURVE_ROWS).X, set(model.unused)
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


def curve(model: Explains, context: pd.DataFrame, name: str, column: Column) -> list[Point]:
    """Give the same cases each value in turn, and record the input's own contribution."""
    own = model.explain(with_values(context, name, column.values))[name]
    by_value = own.to_numpy().reshape(len(column.values), -1)
    low, high = np.quantile(by_value, [0.1, 0.9], axis=1)
    positions = [*column.grid, *[None] * len(column.levels)]
    points = zip(column.values, positions, by_value.mean(axis=1), low, high, strict=True)
    return [Point(label=column.show(v), x=x, mean=m, low=lo, high=hi) for v, x, m, lo, hi in points]


def sample_cases(scorer: Scorer, data: Dataset) -> dict[str, Case]:
    """Explain a high-risk, a borderline and a low-risk case, each the median of similar rows."""
    model, pool = scorer.model, data.train.one_per_unit().sample(_POOL).X
    used = pool.drop(columns=model.unused)
    contributions, risks = model.contributions(pool), model.risk(pool)
    low, middle, high = np.quantile(risks, [0.05, 0.5, 0.95])
    if scorer.cutoff:
        middle = scorer.cutoff.risk
        low, high = min(low, middle - 1), max(high, middle + 1)
    cases, columns = {}, {name: values.to_numpy() for name, values in used.items()}
    for title, aim in {"high": high, "borderline": middle, "low": low}.items():
        anchors = np.argsort(np.abs(risks - aim))[: _CANDIDATES * 10 : 10]
        distances = (((contributions - contributions[a]) ** 2).sum(axis=1) for a in anchors)
        groups = [np.argsort(d)[:_BLENDED] for d in distances]
        blends = pool.iloc[:0].reindex(range(len(groups)))  # unused inputs stay empty
        for name, values in columns.items():
            blended = [_blend(values[group], data.schema[name]) for group in groups]
            blends[name] = pd.array(blended, pool[name].dtype)
        nearest = np.abs(model.risk(blends) - aim).argmin()
        cases[title] = explain_case(scorer, blends.iloc[[nearest]])
    return cases


def _blend(values: np.ndarray, column: Column) -> Value:
    """Return the printable value that lies nearest to the middle of several rows' values."""
    if column.grid:
        plain = values[np.isfinite(values) & ~np.isin(values, column.bins.special)]
        if 2 * len(plain) > len(values) or (len(plain) and not column.levels):
            return column.grid[np.abs(np.subtract(column.grid, np.median(plain))).argmin()]
    votes = [(pd.isna(values) if v is None else values == v).sum() for v in column.levels]
    return column.levels[np.argmax(votes)] if votes else None
