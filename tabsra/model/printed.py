"""A fitted model of a printed form: how it is written down, and how it scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from tabsra.core.scorecard import Curve, Scorecard, Segment, Switch, Term
from tabsra.model import shapes
from tabsra.model.backfitting import Backfit, Branch
from tabsra.model.columns import BinnedColumn, CategoricalColumn, EncodedColumn
from tabsra.model.encoding import Reading

_NO_CURVE = Curve(segments=[], levels=[])


@dataclass(frozen=True)
class Printed:
    """A scorecard, and the columns that find each cell's level in it."""

    scorecard: Scorecard
    columns: list[EncodedColumn]

    additive, steps = True, 0

    @property
    def intercept(self) -> float:
        return self.scorecard.intercept

    @property
    def size(self) -> tuple[int, int, int]:
        """One head, the most curves of any column, and the lines of the printed table."""
        curves = [self.scorecard.curves(name) for name in self.scorecard.terms]
        lines = sum(len(curve.segments) + len(curve.levels) for own in curves for curve in own)
        return 1, max(map(len, curves), default=1), 1 + lines

    def read(self, values: Mapping[str, pd.Series], n_rows: int, threads: int = 1) -> Reading:
        """Score rows. Attention is constant."""
        answers = {column.name: column.answers(values[column.name]) for column in self.columns}
        parts = [self.scorecard.contribution(name, answers) for name in self.scorecard.terms]
        contributions = np.reshape(parts, (len(parts), n_rows))
        return Reading(contributions, np.ones_like(contributions), np.zeros(n_rows))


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
