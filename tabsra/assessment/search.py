"""The search for less discriminatory alternatives. It sees training rows only.

A *gap* is a pair of protected groups, and its *ratio* is the one's approval rate over the other's.
Every trial approves the same share of cases as the model does.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
import pandas as pd

from tabsra.assessment.audits.disparities import Disparities, pairs
from tabsra.assessment.audits.subject import Subject
from tabsra.config.model import FairnessPenalty
from tabsra.core.records import Record
from tabsra.core.statistics import Rate
from tabsra.data import Rows
from tabsra.data.protected import penalised_weights, protected_groups
from tabsra.data.split import inner_holdout
from tabsra.scoring.cutoff import approvals_at
from tabsra.scoring.protocols import Refits, Scores

MAX_GAPS, _MAX_ROWS, _HELD = 3, 24_000, 1 / 3
#: How many inputs are tried for the first that is dropped, for the second, and for the third.
_WIDTHS = (3, 1, 1)
#: The least share of the gap in risk that an input must carry to be tried.
_SUSPECT = 0.1
STRENGTHS = (1.25, 1.5, 1.75, 2.0, 2.5, 3.0)
#: A change in a ratio that is too small to be worth one more step, or to count as harm.
SLIGHT = 0.03


class Gap(Record):
    """The two groups of one column whose approval rates differ most clearly."""

    column: str
    group: str
    against: str
    ratio: float

    def members(self, rows: Rows, subject: Subject[Scores]) -> tuple[np.ndarray, np.ndarray]:
        """Mark the rows of the group that trails, and of that which leads."""
        groups = protected_groups(rows.protected[self.column], subject.data.train, subject.project)
        return np.asarray(groups == self.group), np.asarray(groups == self.against)


class Change(Record):
    """How an alternative differs from the project's glass box."""

    drop: tuple[str, ...] = ()
    penalty: FairnessPenalty | None = None


class Trial(Record):
    """One model that was tried. Its AUC is on training rows that it was not fitted to."""

    change: Change
    auc: float
    #: One for each gap.
    ratios: list[float]


def find_gaps(subject: Subject[Scores]) -> list[Gap] | None:
    """Return each column's clearest gap, the clearest first; None if none could be found."""
    train = replace(subject, rows=subject.data.train.sample(subject.objective.audit_rows))
    policy, rates = (
        subject.policy,
        {name: Disparities(train, name).rates["approved"] for name in train.rows.protected},
    )
    tests = sum(len(own) * (len(own) - 1) // 2 for own in rates.values())
    if not (tests and policy.min_unsearched_ratio):
        return None
    clearest: list[tuple[float, Gap]] = []
    for column, own in rates.items():
        trailing = [
            (
                _distance(low, high),
                Gap(column=column, group=group, against=best, ratio=low.value / high.value),
            )
            for (group, low), (best, high) in pairs(own, sign=1)
            if low.value < policy.min_unsearched_ratio * high.value
            and low.p_differs(high) * tests < policy.significance
        ]
        clearest += sorted(trailing, key=itemgetter(0))[-1:]
    return [gap for _, gap in sorted(clearest, key=itemgetter(0), reverse=True)]


def _distance(low: Rate, high: Rate) -> float:
    pooled = (low.value * low.n + high.value * high.n) / (low.n + high.n)
    return float(
        (high.value - low.value) / np.sqrt(pooled * (1 - pooled) * (1 / low.n + 1 / high.n))
    )


def parity(ratio: np.ndarray | float) -> np.ndarray:
    """Fold a ratio, so that turning a gap around is no gain."""
    return np.asarray(np.minimum(ratio, 1 / np.maximum(ratio, 1e-9)))


@dataclass(frozen=True, repr=False)
class _Fitted:
    trial: Trial
    #: Per gap, each input's part in the difference between the groups' mean risks.
    parts: list[pd.Series]


class Search:
    """Drops the inputs that carry a gap, one after another, and then adds rising penalties."""

    def __init__(self, subject: Subject[Scores], glass_box: Refits, gaps: list[Gap]) -> None:
        assert subject.cutoff is not None
        self.subject, self.glass_box, self.gaps = subject, glass_box, gaps
        self.project, self.rate = subject.project, subject.cutoff.training_approval_rate
        self.rows = subject.data.train.sample(_MAX_ROWS)
        self.held, self._fitted = inner_holdout(self.rows, _HELD), dict[Change, _Fitted]()
        self.inputs = list(subject.data.without_scores.schema)
        self.members = [gap.members(self.rows, subject) for gap in gaps]
        #: The model's stand-in. One from elsewhere may have seen these rows, so its AUC is the
        #: challenger's.
        self.standard = self._fit(Change()).trial
        if subject.challenger:
            ratios = self._ratios(subject.model.risk(self.rows.X))
            self.standard = self.standard.model_copy(update={"ratios": ratios})
        start = Change(drop=tuple(name for name in self.inputs if name in self.project.protected))
        for position in range(min(len(gaps), MAX_GAPS)) if start.drop != tuple(self.inputs) else ():
            self._penalise(self._drop(start, position), position)

    @property
    def trials(self) -> list[Trial]:
        """All that were tried and read no protected column, but for the model itself."""
        protected = set(self.project.protected).intersection(self.inputs)
        return [
            fitted.trial
            for change, fitted in self._fitted.items()
            if protected <= set(change.drop) and (self.subject.challenger or change != Change())
        ]

    def shortlist(self) -> Iterator[tuple[Trial, int]]:
        """Yield the clearly better trials, each with its gap: dropping first, then penalising."""
        least = self.project.policy.min_alternative_gain
        better = [
            (trial, position)
            for trial in self.trials
            for position in [int(self._gains(trial)[:MAX_GAPS].argmax())]
            if self._is_eligible(trial) and self._gains(trial)[position] >= least
        ]
        better.sort(key=lambda found: -self._merit(*found))
        penalised = [found for found in better if found[0].change.penalty]
        yield from [found for found in better if not found[0].change.penalty][:1]
        yield from penalised[:1]
        yield from sorted(penalised[1:], key=lambda found: -found[0].auc)[:1]

    def _drop(self, start: Change, position: int) -> Change:
        """Go on past a drop that gains nothing, as a second proxy may have taken over."""
        best = last = self._fit(start)
        for width in _WIDTHS:
            parts, dropped = last.parts[position], last.trial.change.drop
            parts = parts[parts > _SUSPECT * parts.clip(lower=0).sum()]
            suspects = parts.drop(list(self.project.controls.needed), errors="ignore").nlargest(
                width
            )
            if self._is_closed(best.trial, position) or len(dropped) + 1 == len(self.inputs):
                break
            tried = [
                self._fit(Change(drop=tuple(sorted([*dropped, name])))) for name in suspects.index
            ]
            if not (eligible := [fitted for fitted in tried if self._is_eligible(fitted.trial)]):
                break
            last = max(eligible, key=lambda fitted: self._merit(fitted.trial, position))
            best = max(best, last, key=lambda fitted: self._merit(fitted.trial, position))
        return best.trial.change

    def _penalise(self, base: Change, position: int) -> None:
        gap, trial = self.gaps[position], self._fit(base).trial
        first = trial.ratios[position]
        for strength in () if self.project.fairness_penalty else STRENGTHS:
            if self._is_closed(trial, position) or not self._is_accurate(trial):
                return
            penalty = FairnessPenalty(**gap.model_dump(exclude={"ratio"}), strength=strength)
            trial = self._fit(Change(drop=base.drop, penalty=penalty)).trial
            if strength > STRENGTHS[0] and trial.ratios[position] - first < SLIGHT / 3:
                return  # the inputs give the penalty nothing to work with

    def _fit(self, change: Change) -> _Fitted:
        if change not in self._fitted:
            project, rows, held = self.project, self.rows, self.held
            fit = rows.take(~held)
            fit = replace(fit, X=fit.X[[name for name in self.inputs if name not in change.drop]])
            if change.penalty:
                weight = penalised_weights(fit, change.penalty, self.subject.data.train, project)
                fit = replace(fit, weight=weight)
            is_slow = self.glass_box.form == "attention" and project.model.has_forms
            model = self.glass_box.refit(
                fit, project.model.seed, form="switches" if is_slow else None
            )
            parts = project.sign * model.explain(rows.X[fit.X.columns])
            risk, y = parts.sum(axis=1).to_numpy(), project.adverse(rows.y)
            auc = project.objective.primary(y[held], risk[held], rows.weight[held][None])[0]
            trial = Trial(change=change, auc=auc, ratios=self._ratios(risk))
            self._fitted[change] = _Fitted(
                trial, [parts[a].mean() - parts[b].mean() for a, b in self.members]
            )
        return self._fitted[change]

    def _ratios(self, risk: np.ndarray) -> list[float]:
        """These need no outcomes, so all rows count."""
        approved, mean = approvals_at(self.rate, risk, self.rows.weight), self.rows.mean
        return [mean(approved, a) / max(mean(approved, b), 1e-9) for a, b in self.members]

    def _gains(self, trial: Trial) -> np.ndarray:
        return parity(np.array(trial.ratios)) - parity(np.array(self.standard.ratios))

    def _merit(self, trial: Trial, position: int) -> float:
        """Prefer the simpler of two trials that gain about as much."""
        return float(self._gains(trial)[position] - SLIGHT * len(trial.change.drop))

    def _is_accurate(self, trial: Trial) -> bool:
        """A penalty can be set to any loss, so it keeps a margin that the test rows can show."""
        limit = self.project.policy.max_alternative_loss / (2 if trial.change.penalty else 1)
        return self.standard.auc - trial.auc <= limit

    def _is_eligible(self, trial: Trial) -> bool:
        return self._is_accurate(trial) and self._gains(trial).min() > -SLIGHT

    def _is_closed(self, trial: Trial, position: int) -> bool:
        return trial.ratios[position] > 1 - SLIGHT
