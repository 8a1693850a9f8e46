"""Figures of a fitted estimator, for a notebook."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tabsra.core.formatting import count, exact, listing, number, number_range
from tabsra.core.scorecard import Scorecard, Term
from tabsra.model.encoding import Encoding
from tabsra.runtime.columns import BinnedColumn, CategoricalColumn, EncodedColumn, StandardColumn
from tabsra.runtime.frozen import Frozen

COLOURS = ("#17406d", "#d98a00", "#555555", "#5aa7d6")
PER_ROW, MAX_LEVELS, MAX_STEPS, CONTEXT_ROWS = 3, 12, 12, 200


class Series(NamedTuple):
    """One curve: its name in the legend, and its values along the numbers and at the levels."""

    name: str
    line: pd.Series
    levels: pd.Series


def printed_series(scorecard: Scorecard, name: str) -> Iterator[Series]:
    """Yield an input's exact curves. The flat ends are drawn for a tenth of the range."""
    term, names = scorecard.terms[name], ["main curve"]
    for where in (switch.where for switch in scorecard.switches if switch.input == name):
        levels = np.take(_level_names(scorecard.terms[where.input]), where.levels)
        values = number_range(where.low, where.high) if where.is_range else listing(levels, 3, "or")
        names.append(f"{where.input}: {values}")
    edges = [
        s.low for curve in scorecard.curves(name) for s in curve.segments[1:] if s.low is not None
    ] or [0.0]
    spare = np.ptp(edges) / 10 or 1.0
    for title, curve in zip(names, scorecard.curves(name), strict=True):
        x = pd.Series([end for s in curve.segments for end in (s.low, s.high)], dtype=float)
        x = x.fillna({0: min(edges) - spare}).fillna(max(edges) + spare)
        levels = pd.Series(curve.levels, _level_names(term))
        yield Series(title, pd.Series(curve.path, x, float), levels[levels != 0])


def _level_names(term: Term | EncodedColumn) -> list[str]:
    if isinstance(term, CategoricalColumn):
        return [*term.levels, "(other)", "(missing)"]
    if isinstance(term, Term) and term.categories is not None:
        return [*(", ".join(group) for group in term.categories), "(other)", "(missing)"]
    return [
        *(f"code {exact(c)}" for c in (term.codes if isinstance(term, Term) else term.special)),
        "(missing)",
    ]


def average_series(model: Frozen, encoding: Encoding, name: str) -> Iterator[Series]:
    """Yield an input's mean contribution, with each other input drawn as often as in training."""
    rng, index = np.random.default_rng(0), model.names.index(name)
    column, span = encoding.columns[index], encoding.spans[index]
    slots, amounts, x = (
        np.arange(span.start, span.stop),
        np.zeros(column.n_slots),
        np.array(column.knots),
    )
    if isinstance(column, StandardColumn):
        z = np.linspace(-2, 2, 9)
        slots, amounts, x = (
            np.r_[[span.start] * len(z), slots[1:]],
            np.r_[z, amounts[1:]],
            x + z * column.deviation,
        )
    drawn = [
        s.start + rng.choice(s.stop - s.start, CONTEXT_ROWS, p=encoding.share[s])
        for s in encoding.spans
    ]
    slot = np.tile(drawn, len(slots))
    amount = np.zeros(slot.shape, dtype=np.float32)
    slot[index], amount[index] = slots.repeat(CONTEXT_ROWS), amounts.repeat(CONTEXT_ROWS)
    own = model.read_located((slot, amount), slot.shape[1]).contributions[index]
    means, names = own.reshape(len(slots), -1).mean(axis=1), _level_names(column)
    if isinstance(column, BinnedColumn):
        names = [*map(number_range, [None, *column.edges], [*column.edges, None]), *names]
    n_line = len(means) - len(names)
    levels = pd.Series(means[n_line:], names)
    yield Series("average", pd.Series(means[:n_line], x[:n_line]), levels[levels != 0])


def curves_figure(panels: Mapping[str, list[Series]], unit: str) -> Figure:
    """Draw one panel for each input."""
    shape = math.ceil(len(panels) / PER_ROW) or 1, min(PER_ROW, len(panels)) or 1
    figure, grid = _figure(*shape, figsize=(4.2 * shape[1], 3 * shape[0]), squeeze=False)
    for axes, (name, curves) in zip(grid.flat, panels.items(), strict=False):
        (_draw_levels if curves[0].line.empty else _draw_lines)(axes, curves, unit)
        axes.set_title(name, parse_math=False)
        for text in axes.legend(fontsize="small").get_texts() if curves[1:] else ():
            text.set_parse_math(False)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    return figure


def _draw_lines(axes: Axes, curves: list[Series], unit: str) -> None:
    for position, curve in enumerate(curves):
        axes.plot(
            curve.line,
            label=curve.name,
            color=COLOURS[position % len(COLOURS)],
            ls="--" if position else "-",
        )
    axes.axhline(0, color="grey", linewidth=0.5)
    axes.set_ylabel(unit)
    axes.set_xlabel(
        ", ".join(f"{name}: {value:+.3g}" for name, value in curves[0].levels.items()), size="small"
    )


def _draw_levels(axes: Axes, curves: list[Series], unit: str) -> None:
    names = curves[0].levels.index.union(curves[-1].levels.index, sort=False)[:MAX_LEVELS]
    for position, curve in enumerate(curves):
        values = [curve.levels.get(name, 0.0) for name in names]
        axes.plot(
            values,
            range(len(names)),
            "s" if position else "o",
            label=curve.name,
            color=COLOURS[position % len(COLOURS)],
        )
    _label_rows(axes, list(names), unit)
    axes.axvline(0, color="grey", linewidth=0.5)


def waterfall_figure(
    intercept: float, contributions: pd.Series, values: pd.Series, unit: str
) -> Figure:
    """Draw one case's largest contributions, each from where the one above it ends."""
    ranked = contributions[contributions != 0].sort_values(key=abs, ascending=False)
    steps, rest = ranked.iloc[:MAX_STEPS].tolist(), ranked.iloc[MAX_STEPS:]
    labels = [f"{name} = {values[name]}" for name in ranked.index[:MAX_STEPS]]
    if len(rest):
        steps, labels = [*steps, rest.sum()], [*labels, count(len(rest), "other input")]
    totals = intercept + np.cumsum([0, *steps])
    figure, axes = _figure(figsize=(8, 1.5 + 0.3 * len(steps)))
    bars = axes.barh(
        range(1, len(totals)), steps, left=totals[:-1], color=[COLOURS[int(s > 0)] for s in steps]
    )
    axes.bar_label(
        bars, [f"{'+' * (step > 0)}{number(step, 3)}" for step in map(float, steps)], padding=3
    )
    axes.plot(totals[[0, -1]], [0, len(totals)], "o", color=COLOURS[2])
    _label_rows(
        axes, [f"intercept: {number(intercept)}", *labels, f"total: {number(totals[-1])}"], unit
    )
    axes.use_sticky_edges = False
    axes.margins(x=0.15)
    return figure


def _label_rows(axes: Axes, labels: list[str], unit: str) -> None:
    axes.set_yticks(range(len(labels)), labels, parse_math=False)
    axes.invert_yaxis()
    axes.set_xlabel(unit)


def _figure(*shape: int, **options: object) -> tuple:
    """Use pyplot, which teaches a notebook to show figures, but leave none open to show twice."""
    figure, axes = pyplot.subplots(*shape, layout="constrained", **options)  # type: ignore[call-overload]
    pyplot.close(figure)
    return figure, axes
