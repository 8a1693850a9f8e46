"""The global explanations: each input's importance and curve, and each switch's two curves."""

from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from tabsra.assessment.binning import Binning, bin_outcomes, in_order
from tabsra.core.formatting import span, with_unit
from tabsra.core.records import Record
from tabsra.core.scorecard import Scorecard
from tabsra.data import Column, Dataset
from tabsra.scoring.printout import Rule, rules_of
from tabsra.scoring.protocols import Explains
from tabsra.scoring.what_if import with_values

MAX_CURVES = 60
_IMPORTANCE_ROWS, _CURVE_ROWS = 5000, 200
#: An effect whose spread is below this share of the other curve's is next to none.
_OFF = 0.1


class Point(Record):
    """An input's mean contribution at one value, and the band of the middle 80% of cases."""

    label: str
    #: The position on the number line; None for a category, a special code or a missing value.
    x: float | None
    mean: float
    low: float
    high: float


class Effect(Binning):
    """What one input does to the score."""

    label: str
    unit: str
    kind: str
    is_ordered: bool
    gap_share: float
    code_share: float
    #: The usual values, or the number of categories, for a reader.
    span: str
    #: The input's share of all variation in the contributions.
    importance: float
    screened_out: bool
    #: In a printed form, its main curve.
    curve: list[Point]
    #: Categories that the curve leaves out, as they are rare or too many.
    unshown: int


class CurvePair(Record):
    """What one value adds by the main curve, and by a switch's own."""

    label: str
    x: float | None
    main: float
    own: float


class SwitchEffect(Rule):
    """A switch, the share of training cases that count by its curve, and the two curves."""

    label: str
    share: float
    #: The curve that has next to no effect on the training cases, if one has.
    idle: Literal["main", "own"] | None
    points: list[CurvePair]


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
            is_ordered=name in data.project.controls.order,
            gap_share=column.counts[-1] / len(data.train),
            code_share=sum(column.counts[-2 - len(column.bins.special) : -2]) / len(data.train),
            span=_usual_values(column, data.project.about(name).unit),
            importance=share,
            screened_out=name in unused,
            curve=_drawn(model, context, name, column) if is_drawn and column.values else [],
            **dict(bin_outcomes(name, data) if place < MAX_CURVES else Binning()),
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


def _drawn(model: Explains, context: pd.DataFrame, name: str, column: Column) -> list[Point]:
    if not model.scorecard:
        points = curve(model, context, name, column)
        return [
            points[column.values.index(v)] for v in in_order(column.values, name, model.project)
        ]
    exact = _exact(model, model.scorecard, name, column)
    return [Point(label=label, x=x, mean=y[0], low=y[0], high=y[0]) for label, x, y in exact]


def _exact(
    model: Explains, scorecard: Scorecard, name: str, column: Column
) -> list[tuple[str, float | None, np.ndarray]]:
    """Read all of an input's curves at its usual values, at each corner, and before each jump."""
    term, curves, grid = scorecard.terms[name], scorecard.curves(name), column.grid
    xs = set(grid)
    for before, after in (pair for own in curves for pair in pairwise(own.segments)):
        if len(grid) > 2 and after.low is not None and grid[0] < after.low <= grid[-1]:
            jumps = not np.isclose(before.end, after.value)
            xs |= {after.low, *[float(np.nextafter(after.low, -np.inf))] * jumps}
    values = [*sorted(xs), *in_order(column.levels, name, model.project)]
    answers = term.answers(pd.Series(values, dtype=float if column.is_number else object))
    read = np.transpose([own(answers) for own in curves])
    return list(
        zip(
            map(column.show, values), [*sorted(xs), *[None] * len(column.levels)], read, strict=True
        )
    )


def switch_effects(model: Explains, data: Dataset) -> list[SwitchEffect]:
    """Describe the switches of a printed model, on its training rows."""
    if not (scorecard := model.scorecard):
        return []
    rows, found = data.train, list[SwitchEffect]()
    named = {name for switch in scorecard.switches for name in (switch.input, switch.where.input)}
    answers = {name: scorecard.terms[name].answers(rows.X[name]) for name in named}
    for rule in rules_of(scorecard, data.project):
        name, place = rule.input, 1 + sum(earlier.input == rule.input for earlier in found)
        main, own = (scorecard.curves(name)[i](answers[name]).std() for i in (0, place))
        exact = _exact(model, scorecard, name, data.schema[name])
        found.append(
            SwitchEffect(
                **dict(rule),
                label=data.project.label(name),
                share=rows.per_case.mean(scorecard.branches(name, answers) == place),
                idle="main" if main < _OFF * own else "own" if own < _OFF * main else None,
                points=[
                    CurvePair(label=label, x=x, main=y[0], own=y[place]) for label, x, y in exact
                ],
            )
        )
    return found
