"""How a fit of a printed form is written down."""

from functools import partial
from itertools import pairwise

import numpy as np

from tabsra.core.scorecard import Curve, Scorecard, Segment, Switch, Term
from tabsra.model import shapes
from tabsra.model.backfitting import Backfit, Branch
from tabsra.model.printed import Printed
from tabsra.runtime.columns import BinnedColumn, CategoricalColumn, EncodedColumn

_NO_CURVE = Curve(segments=[], levels=[])


def write_down(fit: Backfit, used: set[str], mean: float, deviation: float) -> Printed:
    """Give the curves few corners, centre them, and put them on the link's scale."""
    columns, outcomes = (
        [column for name, column in fit.columns.items() if name in used],
        fit.outcomes,
    )
    score, curves = np.zeros(len(outcomes)), {}
    for column in columns:
        branches = fit.branches[column.name]
        mass = np.array([branch.mass for branch in branches])
        has_rows = mass[:, : column.n_knots].sum(axis=0) > 0
        lines, corners = zip(*(_with_few_corners(b, has_rows) for b in branches), strict=True)
        centred = np.array(lines) - (mass * lines).sum() / mass.sum()
        for branch, line in zip(branches, centred, strict=True):
            score[branch.rows] += branch.read(line)
        is_known = mass.any(axis=0) | (np.arange(column.n_slots) < column.n_knots)
        curves[column.name] = map(partial(_curve, column), deviation * centred * is_known, corners)
    scorecard = Scorecard(
        intercept=mean + deviation * outcomes.balance(score),
        terms={column.name: term_of(column, next(curves[column.name])) for column in columns},
        switches=[Switch(input=n, where=where, curve=next(curves[n])) for n, where in fit.switches],
    )
    return Printed(scorecard, columns)


def _with_few_corners(branch: Branch, has_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a branch's values at its slots, and the knots that are needed to draw them."""
    column, knots = branch.column, branch.knots
    line = branch.constrained(branch.curve) * branch.is_kept
    if isinstance(column, BinnedColumn | CategoricalColumn):
        if has_rows.any():  # an empty bin follows its neighbours
            line[knots] = np.interp(column.knots, np.flatnonzero(has_rows), line[knots][has_rows])
        return line, np.ones(column.n_knots, dtype=bool)
    x = np.array(column.knots)
    kept = shapes.corners(x, line[knots], branch.precision[knots])
    line[knots] = np.interp(x, x[kept], line[knots][kept])
    return line, kept


def _curve(column: EncodedColumn, values: np.ndarray, kept: np.ndarray) -> Curve:
    if isinstance(column, CategoricalColumn):
        return Curve(segments=[], levels=values.tolist())
    y = values[: column.n_knots][kept]
    if isinstance(column, BinnedColumn):
        edges, starts, slopes = column.edges, y, np.zeros(len(y))
    else:
        edges = np.array(column.knots)[kept].tolist()
        starts, slopes = np.append(y[0], y), np.pad(np.diff(y) / np.diff(edges), 1)
    pieces = zip(pairwise([None, *edges, None]), starts, slopes, strict=True)
    segments = [Segment(low=low, high=high, value=v, slope=s) for (low, high), v, s in pieces]
    curve = Curve(segments=segments, levels=values[column.n_knots :].tolist())
    return curve if isinstance(column, BinnedColumn) else curve.joined()


def term_of(column: EncodedColumn, curve: Curve = _NO_CURVE) -> Term:
    """Name a column's levels."""
    if not isinstance(column, CategoricalColumn):
        return Term(codes=column.special, curve=curve)
    groups = {level: [level] for level in column.levels}
    for label, level in column.merged.items():
        groups[level].append(label)
    return Term(categories=list(groups.values()), ordered=column.n_knots, curve=curve)
