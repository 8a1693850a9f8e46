"""The two forms that can be printed whole: their fit from start to end, and their scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from tabsra.config.controls import Controls, RequiredSwitch
from tabsra.core.errors import InputError
from tabsra.core.scorecard import Answers, Curve, Scorecard, Segment, Switch, Term
from tabsra.model import shapes
from tabsra.model.backfitting import Backfit, Branch
from tabsra.model.columns import BinnedColumn, CategoricalColumn, EncodedColumn
from tabsra.model.edits import condition_of, edited
from tabsra.model.encoding import Reading, Sample
from tabsra.model.inputs import as_numbers
from tabsra.model.switch_search import Search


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
        return self.read_answers(
            {c.name: answers_of(c, values[c.name]) for c in self.columns}, n_rows
        )

    def read_answers(self, answers: Mapping[str, Answers], n_rows: int) -> Reading:
        parts = [self.scorecard.contribution(name, answers) for name in self.scorecard.terms]
        contributions = np.reshape(parts, (len(parts), n_rows))
        return Reading(contributions, np.ones_like(contributions), np.zeros(n_rows))


def answers_of(column: EncodedColumn, values: pd.Series) -> Answers:
    """Read a column's raw cells."""
    if isinstance(column, CategoricalColumn):
        return Answers(np.full(len(values), np.nan), column.locate(values)[0])
    return Answers.of_numbers(as_numbers(values), column.special)


@dataclass(frozen=True)
class Problem:
    """What the printed forms are fitted to, and under which rules."""

    columns: list[EncodedColumn]
    sample: Sample
    answers: dict[str, Answers]
    controls: Controls
    max_switches: int
    #: The mean and the deviation that were taken out of the target.
    units: tuple[float, float]

    def fit(self, rows: np.ndarray | slice = slice(None)) -> Iterator[Printed]:
        """Yield the scorecard of some rows and then, if asked again, that with switches."""
        answers = {name: cells.take(rows) for name, cells in self.answers.items()}
        fit = Backfit(self.columns, self.sample[rows], answers)
        fit.start()
        fit.converge()
        fit.prune()
        most, needed = self.controls.max_inputs or len(self.columns), self.controls.needed
        while len(
            spare := [n for n in fit.weakest_first() if n in fit.used() - needed]
        ) > most - len(needed):
            for name in spare[: max(1, (len(spare) + len(needed) - most) // 3)]:
                fit.drop(name)
            for name in set(fit.branches) - fit.used() - needed:
                fit.drop(name)
            fit.sweep(fit.weakest_first())
        yield self._printed(fit)

        def allowed(name: str, by: str) -> bool:
            is_banned = any(ban.covers(name, by) for ban in self.controls.forbid_switches)
            return not is_banned and (
                most >= len(self.columns) or len({name, by, *needed, *search.fit.used()}) <= most
            )

        search = Search(fit, allowed)
        for rule in self.controls.require_switches:
            self._require(search, rule)
        search.run(self.max_switches)
        if search.fit.switches:
            search.fit.converge()
        yield self._printed(search.fit)

    def unseen_totals(self, fitted: np.ndarray, held: np.ndarray) -> list[np.ndarray]:
        """Fit both forms to some rows, and score others on the scale of the sample's target."""
        answers = {name: cells.take(held) for name, cells in self.answers.items()}
        models = ((m.intercept, m.read_answers(answers, len(held))) for m in self.fit(fitted))
        return [
            (b + own.contributions.sum(axis=0) - self.units[0]) / self.units[1] for b, own in models
        ]

    def _require(self, search: Search, rule: RequiredSwitch) -> None:
        by, switch = search.fit.columns[rule.by], f"The switch of {rule.input!r} by {rule.by!r}"
        if rule.is_range or rule.values:
            where = condition_of(rule, rule.by, _term(by, Curve(segments=[], levels=[])))
            is_ordered = isinstance(by, CategoricalColumn) and any(
                level < by.n_knots for level in where.levels
            )
            if by.direction and (where.is_range or is_ordered):
                raise InputError(f"{switch} would break `monotone` for {rule.by!r}.")
            inside = where.holds(search.fit.answers[rule.by])[
                search.fit.branches[rule.input][0].rows
            ]
            if inside.all() or not inside.any():
                raise InputError(f"{switch} has no training rows on one side of its condition.")
            search.fit.add_switch(rule.input, where)
        elif found := search.best(rule.input, [rule.by]).where:
            search.fit = search.switched(rule.input, found)
        else:
            why = "it is monotone" if by.direction else "too few training rows differ in it"
            raise InputError(f"{switch} cannot be made, as {why}.")

    def _printed(self, fit: Backfit) -> Printed:
        """Write the curves down: with few corners, centred, in the target's units, and edited."""
        (mean, deviation), used = self.units, fit.used() | self.controls.needed
        columns = [column for column in self.columns if column.name in used]
        sample, curves = fit.sample, {}
        score = np.zeros(len(sample))
        for column in columns:
            branches = fit.branches[column.name]
            lines = [_with_few_corners(branch) for branch in branches]
            pairs = list(zip(branches, lines, strict=True))
            centre = sum(b.mass @ line for b, (line, _) in pairs) / fit.sample.weight.sum()
            is_known = (sum(b.mass for b in branches) > 0) | (
                np.arange(column.n_slots) < column.n_knots
            )
            for branch, (line, _) in pairs:
                score[branch.rows] += branch.read(line - centre)
            curves[column.name] = [
                _curve(column, deviation * (line - centre) * is_known, kept) for line, kept in lines
            ]
        scorecard = Scorecard(
            intercept=mean
            + deviation
            * sample.objective.shift_to(
                np.average(sample.y, weights=sample.weight), score, sample.weight
            ),
            terms={column.name: _term(column, curves[column.name].pop(0)) for column in columns},
            switches=[
                Switch(input=n, where=where, curve=curves[n].pop(0)) for n, where in fit.switches
            ],
        )
        return Printed(edited(scorecard, self.controls.edits, fit.columns), columns)


def _with_few_corners(branch: Branch) -> tuple[np.ndarray, np.ndarray]:
    """Return a branch's values at its slots, and the knots that are needed to draw them."""
    column, knots = branch.column, branch.knots
    line = branch.constrained(branch.curve) * branch.is_kept
    if isinstance(column, BinnedColumn | CategoricalColumn):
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


def _term(column: EncodedColumn, curve: Curve) -> Term:
    if not isinstance(column, CategoricalColumn):
        return Term(codes=column.special, curve=curve)
    groups = {level: [level] for level in column.levels}
    for label, level in column.merged.items():
        groups[level].append(label)
    return Term(categories=list(groups.values()), ordered=column.n_knots, curve=curve)
