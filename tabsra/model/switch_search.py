"""The greedy search for switches, on two-way histograms of the residuals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tabsra.core.records import MIN_REPORTED
from tabsra.core.scorecard import ON_SCALE, Condition
from tabsra.model.backfitting import Backfit
from tabsra.runtime.columns import BinnedColumn, CategoricalColumn, EncodedColumn

RANGES, LEVELS = 10, 20  # the most bins of each kind, in a histogram of one column
MAX_SWITCHED = 40  # only so many inputs, the strongest, are tried for a second curve
MIN_ROWS, MIN_ROW_SHARE = 3 * MIN_REPORTED, 0.01  # on each side of a condition
MAX_ROWS = 100_000  # enough to find any switch that matters
MIN_GAIN_SHARE = 1e-3  # of the fall in the loss that all the curves bring
DIGIT_COST = math.log(10)  # the log likelihood that each digit of a threshold must gain
_VARIANCES = np.array([0.01, 0.05, 0.25, 1.25])[:, None, None]


class Candidate(NamedTuple):
    """A condition, and the log Bayes factor for a second curve under it."""

    evidence: float
    where: Condition | None


@dataclass(frozen=True)
class _Histogram:
    """One column's coarse bins: ranges of its scale, its commonest levels, and all the rest."""

    bin: np.ndarray  # for each row
    n_ranges: int
    #: The cuts of its scale, and then its single levels.
    conditions: list[Condition]
    n_cuts: int
    #: Marks the bins that meet each condition: (conditions, bins).
    members: np.ndarray

    @classmethod
    def of(cls, column: EncodedColumn, slot: np.ndarray) -> "_Histogram":
        name = column.name
        rows, k = np.bincount(slot, minlength=column.n_slots), column.n_knots
        below = rows[:k].cumsum() - rows[:k]
        # Capped, so that one very common value does not use up the ranges.
        capped = np.minimum(rows[:k], len(slot) / RANGES)
        rank = (capped.cumsum() - capped) * RANGES // max(1, capped.sum())
        is_start = (np.diff(rank, prepend=-1) > 0) | (k <= RANGES)
        starts = np.flatnonzero(is_start & ((below > 0) | (np.arange(k) == 0)))
        common = k + np.argsort(-rows[k:], kind="stable")[:LEVELS]
        common = common[rows[common] >= MIN_REPORTED]
        bin_of = np.full(column.n_slots, len(starts) + len(common))
        bin_of[:k] = starts.searchsorted(np.arange(k), "right") - 1
        bin_of[common] = len(starts) + np.arange(len(common))
        bins, first = np.arange(len(starts) + len(common) + 1), _first_level(column)
        found = []
        for position, knot in enumerate(starts[1:] if column.is_free else [], 1):
            lower, upper = _cut(column, knot)
            found += [(lower, bins < position), (upper, (bins >= position) & (bins < len(starts)))]
        n_cuts = len(found)
        for level in common if not column.missing_bound else []:
            if not (isinstance(column, CategoricalColumn) and level == len(column.levels)):
                found.append((Condition(input=name, levels=[level - first]), bins == bin_of[level]))
        members = np.array([marks for _, marks in found], dtype=float).reshape(-1, len(bins))
        return cls(bin_of.take(slot), len(starts), [where for where, _ in found], n_cuts, members)

    @property
    def width(self) -> int:
        return self.members.shape[1]


def _first_level(column: EncodedColumn) -> int:
    return 0 if isinstance(column, CategoricalColumn) else column.n_knots


def _cut(column: EncodedColumn, knot: int) -> tuple[Condition, Condition]:
    """Return the conditions of lying below a knot, and of lying at or above it."""
    name = column.name
    if isinstance(column, CategoricalColumn):
        levels = list(range(column.n_knots))
        return Condition(input=name, levels=levels[:knot]), Condition(
            input=name, levels=levels[knot:]
        )
    at = column.edges[knot - 1] if isinstance(column, BinnedColumn) else column.knots[knot]
    return Condition(input=name, high=at), Condition(input=name, low=at)


class Search:
    """Adds switches to a fit.

    Given the inputs in use, `allowed` tells if one may switch by another.
    """

    def __init__(self, fit: Backfit, allowed: Callable[[set[str], str, str], bool]) -> None:
        self.fit, self.allowed = fit, allowed
        n = len(fit.outcomes)
        #: The rows that the histograms count.
        self.rows = np.sort(np.random.default_rng(0).choice(n, min(n, MAX_ROWS), replace=False))
        self.histograms = {
            name: _Histogram.of(column, fit.cells[name][0][self.rows])
            for name, column in fit.columns.items()
        }

    def run(self, most: int) -> None:
        """Add the best switch while the data clearly calls for one, and it matters.

        Evidence seldom grows as switches are added, so only the leading input is searched anew.
        """
        names = self.fit.weakest_first()[::-1][:MAX_SWITCHED]
        tried = len(names) * sum(len(h.conditions) for h in self.histograms.values()) / 2
        best = dict.fromkeys(names, Candidate(np.inf, None))
        fresh: set[str] = set()
        while len(self.fit.switches) < most:
            name = max(best, key=lambda name: best[name].evidence)
            evidence, where = best[name]
            if evidence < math.log(1 + tried):
                break
            if name not in fresh or where is None:
                allowed = partial(self.allowed, self.fit.used(), name)
                best[name] = self.best(name, list(filter(allowed, self.histograms)))
                fresh.add(name)
                continue
            trial, before = self.switched(name, where), self.fit.loss()
            if before - trial.loss() > MIN_GAIN_SHARE * (self.fit.first_loss - before):
                self.fit, fresh = trial, set()
            else:
                best[name] = Candidate(-np.inf, None)

    def switched(self, name: str, where: Condition) -> Backfit:
        """Return the fit with one more switch, whose threshold is first moved to its best place."""
        trial = self.fit.copy()
        trial.add_switch(name, where)
        if where.is_range and not isinstance(trial.columns[where.input], BinnedColumn):
            better = self._refined(trial, name, where)
            if better != where:
                trial = self.fit.copy()
                trial.add_switch(name, better)
        return trial

    def best(self, name: str, others: list[str]) -> Candidate:
        """Find the condition under which the residuals differ most along an input."""
        own, is_open = self.histograms[name], np.zeros(len(self.fit.outcomes), dtype=bool)
        is_open[self.fit.branches[name][0].rows] = True
        weights = self.fit.outcomes[self.rows].derivatives(self.fit.score[self.rows])
        # The rows of earlier switches go to a spare bin.
        own_bin, width = np.where(is_open[self.rows], own.bin, own.width), own.width + 1
        others = [by for by in others if by != name and self.histograms[by].conditions]
        tables, inside, candidates = {}, [], []
        for by in others:
            other = self.histograms[by]
            cell, size = other.bin * width + own_bin, other.width * width
            sums = [np.bincount(cell, weight, size) for weight in (*weights, None)]
            tables[by] = np.reshape(sums, (3, other.width, width))[..., :-1]
            inside.append(other.members @ tables[by])
            candidates += other.conditions
        if not candidates:
            return Candidate(-np.inf, None)
        total = tables[others[0]].sum(axis=1, keepdims=True)
        evidence = self._evidence(np.concatenate(inside, axis=1), total, own.n_ranges)
        if np.isneginf(evidence.max()):
            return Candidate(-np.inf, None)
        where = candidates[evidence.argmax()]
        other = self.histograms[where.input]
        if where not in other.conditions[other.n_cuts :]:
            return Candidate(evidence.max(), where)
        return self._grown(where, tables[where.input], own.n_ranges)

    def _grown(self, where: Condition, table: np.ndarray, n_ranges: int) -> Candidate:
        """Add levels to a condition on one, while each pays for being named."""
        other, total = self.histograms[where.input], table.sum(axis=1, keepdims=True)
        singles, sums = other.conditions[other.n_cuts :], other.members[other.n_cuts :] @ table
        chosen = [singles.index(where)]
        best = self._evidence(sums[:, chosen], total, n_ranges)[0]
        while True:
            inside = sums + sums[:, chosen].sum(axis=1, keepdims=True)
            evidence = (
                self._evidence(inside, total, n_ranges) - len(chosen) * math.log(len(singles)) / 2
            )
            evidence[chosen] = -np.inf
            if evidence.max() <= best:
                levels = sorted(singles[i].levels[0] for i in chosen)
                return Candidate(best, Condition(input=where.input, levels=levels))
            best = evidence.max()
            chosen.append(int(evidence.argmax()))

    def _evidence(self, inside: np.ndarray, total: np.ndarray, n_ranges: int) -> np.ndarray:
        """Weigh a difference between the two sides, in each bin by itself or as a trend.

        Both arrays hold the residuals, curvatures and rows: (3, conditions, bins of the input).
        """
        (pull, own, rows), (other_pull, other, other_rows) = inside, total - inside
        own, other = own + 1e-9, other.clip(0) + 1e-9
        precision, gap = own * other / (own + other), pull / own - other_pull / other
        share = precision / precision.sum(axis=1, keepdims=True)
        gap -= (share * gap).sum(axis=1, keepdims=True)
        ratio = _VARIANCES * precision
        by_bin = (precision * gap**2 * ratio / (1 + ratio) - np.log1p(ratio)).sum(axis=2)
        rank = np.linspace(-1.5, 1.5, n_ranges)
        weight = precision[:, :n_ranges]
        rank = rank - (weight @ rank / (weight.sum(axis=1) + 1e-30))[:, None]
        information = (weight * rank**2).sum(axis=1) + 1e-9
        ratio = _VARIANCES[:, 0] * information
        signal = (weight * rank * gap[:, :n_ranges]).sum(axis=1) ** 2 / information
        as_trend = signal * ratio / (1 + ratio) - np.log1p(ratio)
        rows, other_rows = rows.sum(axis=1), other_rows.sum(axis=1)
        # Of two equal descriptions, the one with fewer rows inside is the exception to the rule.
        evidence = np.maximum(by_bin, as_trend).max(axis=0) / 2
        evidence -= 1e-6 * (1 + np.abs(evidence)) * (rows > other_rows)
        return np.where(
            np.minimum(rows, other_rows) >= self._least(len(self.rows)), evidence, -np.inf
        )

    def _least(self, n_rows: int) -> float:
        """Return how many of so many rows each side of a condition needs."""
        return max(MIN_ROWS * self.fit.outcomes.design_effect, MIN_ROW_SHARE * n_rows)

    def _refined(self, trial: Backfit, name: str, where: Condition) -> Condition:
        """Try every threshold between the two fitted curves, and round the best as far as pays."""
        (main, *_, new), outcomes = trial.branches[name], trial.outcomes
        rows = np.concatenate([main.rows, new.rows])
        gap = new.curve - main.curve
        step = np.concatenate([main.read(gap), -new.read(gap)])
        residual, curvature = (d[rows] for d in outcomes.derivatives(trial.score))
        gain = residual * step - curvature * step**2 / 2
        gain[len(main.slot) :] *= -1  # now what each row gains by being inside
        answers = trial.answers(where.input).take(rows)
        on_scale = answers.level == ON_SCALE
        order = answers.number[on_scale].argsort()
        x, is_below = answers.number[on_scale][order], where.low is None
        below = np.append(0, gain[on_scale][order].cumsum()) * (1 if is_below else -1)
        n_inside = np.arange(len(x) + 1) if is_below else np.arange(len(x), -1, -1)
        below[np.minimum(n_inside, len(rows) - n_inside) < self._least(len(outcomes))] = -np.inf
        starts = np.flatnonzero(np.diff(x, prepend=-np.inf))
        best, coarsest = (
            float(x[starts[below[starts].argmax()]]),
            -math.ceil(math.log10(np.ptp(x) or 1)),
        )
        options = [round(best, coarsest + digits) + 0.0 for digits in range(16)] + [best]
        worth = below[x.searchsorted(options)] - DIGIT_COST * np.arange(len(options))
        return where.model_copy(update={"high" if is_below else "low": options[worth.argmax()]})
