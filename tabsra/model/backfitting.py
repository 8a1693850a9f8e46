"""The fit of the two printed forms: shape-constrained curves, improved in turn.

A *branch* is one curve of an input, with the rows that it applies to. The main branch has the rows
that no switch takes.
"""

import math
from collections.abc import Iterator, Mapping
from copy import copy
from functools import cache
from itertools import islice, takewhile
from typing import Self

import numpy as np
import pandas as pd

from tabsra.core.scorecard import Condition, branch_of
from tabsra.model import shapes
from tabsra.model.additive import MAX_STEP, PRIOR_FLOOR, VARIANCES, Effect, log_evidence
from tabsra.model.encoding import ranks, slot_totals
from tabsra.model.sample import Outcomes
from tabsra.runtime.columns import EncodedColumn

#: The shares of a Newton step in the first sweeps, in which every curve is monotone and stays.
WARM_UP = (0.25, 0.5, 0.7)
CLEAR_TREND = 3.0  # standard errors
MAX_SWEEPS = 15
CONVERGED = 1e-3  # the relative fall in the loss over a sweep
MIN_EVIDENCE = 0.7  # the log Bayes factor that keeps an input in the model
MIN_SHARE = 2.5e-3  # and its least share of all that the curves explain
MAX_WIDE_CELLS = 5_000_000  # beyond which cells are held in small types, which are slower to read
_FLAT_PRIOR = np.ones(len(VARIANCES))


class Branch(Effect):
    """A curve that is shrunk, as an `Effect` is, and then held to its `runs`.

    A switch's curve is shrunk towards the ``main`` one, and has the same mean on its own rows. So
    it says only how the two inputs act together.
    """

    min_spike_evidence = shapes.TURN_COST

    def __init__(
        self,
        column: EncodedColumn,
        slot: np.ndarray,
        amount: np.ndarray,
        weight: np.ndarray,
        rows: np.ndarray | slice,
        main: "Branch | None",
    ) -> None:
        self.rows, self.main, slot, amount = rows, main, slot[rows], amount[rows]
        self.mass = slot_totals(slot, amount, weight[rows], column.n_slots)
        super().__init__(column, self.mass + 1e-9, slot, amount)
        self.knots, self.precision = slice(column.n_knots), self.mass + 1e-9
        self.runs = shapes.RISING if column.direction >= 0 else shapes.FALLING
        self.is_barred = False
        #: The direction that it keeps unless the rows clearly say otherwise, if it has one.
        self.expected: list[shapes.Run] | None = None
        self.may_turn, self.least_evidence, self.gain = False, -np.inf, 0.0

    def estimate(
        self, observed: np.ndarray, precision: np.ndarray, prior: np.ndarray
    ) -> np.ndarray:
        base, knots = self.main.curve if self.main else np.zeros(len(observed)), self.knots
        self.precision, self.evidence = precision, 0.0
        observed = observed - np.average(observed - base, weights=precision)
        if self.spike_variance:
            # The smooth part is weighed against spikes alone, so theirs is for the whole effect.
            of_spikes = log_evidence(np.sqrt(precision) * (observed - base), precision)
            self.spike_evidence = of_spikes[VARIANCES.searchsorted(self.spike_variance)]
        curve = base + self.smooth(observed - base, precision, _FLAT_PRIOR if self.main else prior)
        if self.column.n_knots > 1 and not self.column.direction:
            self.runs = self._runs(observed[knots], curve[knots], precision[knots])
        curve = self.constrained(curve)
        self.gain = shapes.misfit(observed, base, precision) - shapes.misfit(
            observed, curve, precision
        )
        self.evidence = min(self.evidence, self.gain)
        return curve if self.is_kept else base

    @property
    def is_kept(self) -> bool:
        return self.evidence >= self.least_evidence and not self.is_barred

    def _runs(
        self, observed: np.ndarray, smooth: np.ndarray, precision: np.ndarray
    ) -> list[shapes.Run]:
        runs = self.expected or shapes.monotone_run(smooth, precision)
        bends = shapes.misfit(smooth, shapes.project(smooth, precision, runs), precision) > 0.5
        return (
            shapes.find_runs(observed, precision, self.expected)
            if self.may_turn and bends
            else runs
        )

    def follow_trend(self, residual: np.ndarray, curvature: np.ndarray) -> None:
        """Expect the direction in which the residuals trend with the input's rank, if clearly."""
        pull, precision = (
            slot_totals(self.slot, self.amount, d, len(self.curve))[self.knots]
            for d in (residual, curvature)
        )
        rank = ranks(precision) - 0.5
        if abs(trend := rank @ pull) > CLEAR_TREND * np.sqrt(rank**2 @ precision):
            self.expected = shapes.RISING if trend > 0 else shapes.FALLING

    def constrained(self, curve: np.ndarray) -> np.ndarray:
        """Return the nearest curve with the branch's shape, and its bound on missing values."""
        curve, knots = curve.copy(), self.knots
        if self.column.n_knots > 1:
            curve[knots] = shapes.project(curve[knots], self.precision[knots], self.runs)
        if sign := self.column.missing_bound:
            curve[-1] = sign * (sign * curve[self.precision > 1e-8]).max(
                initial=-np.inf if self.mass.any() else 0
            )
        return curve


class Backfit:
    """The branches of every input, and the rows' scores under them."""

    def __init__(
        self, columns: list[EncodedColumn], values: Mapping[str, pd.Series], outcomes: Outcomes
    ) -> None:
        self.outcomes, self.columns = outcomes, {column.name: column for column in columns}
        self.answers = cache(lambda name: self.columns[name].answers(values[name]))
        self.cells = {}
        for column in columns:
            slot, amount = column.locate(values[column.name])
            if len(slot) * len(columns) > MAX_WIDE_CELLS:
                slot, amount = (
                    slot.astype(np.min_scalar_type(column.n_slots)),
                    amount.astype(np.float32),
                )
            self.cells[column.name] = slot, amount
        self.switches: list[tuple[str, Condition]] = []
        self.branches = {name: [self._branch(name, slice(None), None)] for name in self.columns}
        self.score = outcomes.guess()
        self.first_loss = self.loss()

    def copy(self) -> Self:
        """Return a fit that can go on without changing this one."""
        twin = copy(self)
        twin.score, twin.switches, twin.branches = self.score.copy(), [*self.switches], {}
        for name, branches in self.branches.items():
            twin.branches[name] = own = [copy(branch) for branch in branches]
            for branch in own:
                branch.curve, branch.main = branch.curve.copy(), branch.main and own[0]
        return twin

    def loss(self) -> float:
        return self.outcomes.loss(self.score)

    def start(self) -> None:
        """Fit monotone curves, so that a turn must show what other inputs cannot explain."""
        derivatives = self.outcomes.derivatives(self.score)
        for (main,) in self.branches.values():
            main.follow_trend(*derivatives)
        for share in WARM_UP:
            self.sweep(list(self.branches), share)

    def converge(self) -> None:
        """Let curves turn and inputs leave, the weakest first, until the loss settles."""
        for _ in range(MAX_SWEEPS):
            mains = [branches[0] for branches in self.branches.values()]
            least = max(MIN_EVIDENCE, MIN_SHARE * sum(main.gain for main in mains))
            for main in mains:
                main.may_turn, main.least_evidence = True, least
            before = self.loss()
            self.sweep(self.weakest_first())
            if before - self.loss() < CONVERGED * before + 1e-6 * self.first_loss:
                break

    def prune(self) -> None:
        """Take out each input that rescaled curves of the others can stand in for.

        A sweep holds the others fixed, so two copies of one input would each seem to be needed.
        """
        spare = takewhile(lambda found: found[1] < MIN_EVIDENCE, self._eliminated(set()))
        if names := [name for name, _ in spare]:
            self._bar(names)
            self.converge()

    def keep_at_most(self, most: int, needed: set[str]) -> None:
        """Bar the inputs that have left already, and then the weakest, a few at a time."""
        while True:
            kept = self.used() | needed
            excess = max(0, len(kept) - most)
            weakest = [name for name, _ in islice(self._eliminated(needed), math.ceil(excess / 3))]
            self._bar([*(n for n in self.branches if n not in kept), *weakest])
            if not excess:
                return
            self.converge()

    def _eliminated(self, needed: set[str]) -> Iterator[tuple[str, float]]:
        """Regress the outcomes on the curves, and yield them by backward elimination.

        Each comes with the log likelihood that it adds to those that remain.
        """
        mains = [main for (main,) in self.branches.values() if main.is_kept]
        residual, curvature = self.outcomes.derivatives(self.score)
        parts, root = np.ones((1 + len(mains), len(residual)), np.float32), np.sqrt(curvature)
        for part, main in zip(parts, mains, strict=False):
            part[:] = main.read(main.curve)
        parts *= root
        information = (parts @ parts.T).astype(float)
        information += np.diag(1e-4 * information.diagonal() + 1e-9)
        pull = parts @ (residual / root).astype(np.float32) + information[:, :-1].sum(axis=1)
        kept = np.ones(len(parts), dtype=bool)
        is_free = np.array([*(main.column.name not in needed for main in mains), False])
        while (kept & is_free).any():
            covariance, gains = np.linalg.inv(information[np.ix_(kept, kept)]), np.zeros(len(kept))
            gains[kept] = (covariance @ pull[kept]).clip(0) ** 2 / covariance.diagonal() / 2
            weakest = np.where(kept & is_free, gains, np.inf).argmin()
            kept[weakest] = False
            yield mains[weakest].column.name, gains[weakest]

    def _bar(self, names: list[str]) -> None:
        for name in names:
            self.branches[name][0].is_barred = True
        self.sweep(names)

    def weakest_first(self) -> list[str]:
        return sorted(self.branches, key=lambda name: self.branches[name][0].evidence)

    def sweep(self, names: list[str], share: float = 1.0) -> None:
        """Take a Newton step in each of these inputs' curves, and then in the intercept."""
        prior = PRIOR_FLOOR + np.sum([own[0].belief for own in self.branches.values()], axis=0)
        for name in names:
            residual, curvature = self.outcomes.derivatives(self.score)
            for branch in self.branches[name]:
                rows = branch.rows
                self.score[rows] += branch.improve(residual[rows], curvature[rows], prior, share)
        residual, curvature = self.outcomes.derivatives(self.score)
        self.score += np.clip(residual.sum() / curvature.sum(), -MAX_STEP, MAX_STEP)

    def used(self) -> set[str]:
        """Return the inputs that have a curve or a switch, or that a switch reads."""
        curved = (name for name, (main, *others) in self.branches.items() if others or main.is_kept)
        return {*curved, *(where.input for _, where in self.switches)}

    def add_switch(self, name: str, where: Condition) -> None:
        """Give the main branch's rows that meet a condition a curve of their own, and fit both."""
        self.switches.append((name, where))
        which = branch_of([own for input, own in self.switches if input == name], self.answers)
        old, *others = self.branches[name]
        main = self._branch(name, np.flatnonzero(which == 0), None)
        main.least_evidence = old.least_evidence
        new = self._branch(name, np.flatnonzero(which == len(others) + 1), main)
        for branch in (main, new):
            branch.curve, branch.may_turn = old.curve.copy(), True
            branch.expected = old.expected or [(slice(None), old.runs[0][1])]
        for branch in others:
            branch.main = main
        self.branches[name] = [main, *others, new]
        self.sweep([name, where.input, name])

    def _branch(self, name: str, rows: np.ndarray | slice, main: Branch | None) -> Branch:
        return Branch(self.columns[name], *self.cells[name], self.outcomes.weight, rows, main)
