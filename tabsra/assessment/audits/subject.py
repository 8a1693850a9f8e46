"""What an audit is given, and what it returns."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from tabsra.assessment.baselines import Baseline
from tabsra.assessment.experience import Experience, dispersion_of
from tabsra.config import Policy, Project
from tabsra.core.checks import Check, UnadjustedChecks
from tabsra.core.objectives import Objective
from tabsra.core.records import MIN_REPORTED, Estimate, Record
from tabsra.core.statistics import Rate, bootstrap_weights, mean
from tabsra.data import Dataset, Rows
from tabsra.data.split import inner_holdout
from tabsra.scoring.cutoff import Cutoff
from tabsra.scoring.protocols import Explains, Refits, Scores
from tabsra.scoring.scorer import Scorer

_PROBES, _LEFT_OUT_OF_TWIN = 3, 1 / 3
Model = TypeVar("Model", bound=Scores, covariant=True)


class AuditResult(Record):
    """An audit's checks. Each audit adds the figures that its section of the card shows."""

    checks: UnadjustedChecks


@dataclass(frozen=True, repr=False)
class Scored(Generic[Model]):
    """A model and labelled rows that it has not seen: test rows, or a monitored batch."""

    model: Model
    cutoff: Cutoff | None
    rows: Rows
    #: The dispersion of a count, a cost or a fraction, as it is known from other rows.
    dispersion: float = field(default=0.0, kw_only=True)

    @property
    def project(self) -> Project:
        return self.model.project

    @property
    def policy(self) -> Policy:
        return self.project.policy

    @property
    def objective(self) -> Objective:
        return self.project.objective

    @cached_property
    def totals(self) -> np.ndarray:
        return self.model.total(self.rows.X)

    @cached_property
    def scores(self) -> np.ndarray:
        return np.asarray(self.objective.inverse_link(self.totals))

    @property
    def shift(self) -> float:
        """The part of each total that these rows' outcomes are not expected to bear out."""
        return 0.0

    @cached_property
    def expected(self) -> np.ndarray:
        """The scores that the level of the outcomes is held against."""
        return np.asarray(self.objective.inverse_link(self.totals - self.shift))

    @cached_property
    def declined(self) -> np.ndarray:
        return self.declines(self.totals)

    @cached_property
    def weights(self) -> np.ndarray:
        return bootstrap_weights(self.rows)

    @cached_property
    def experience(self) -> Experience:
        return Experience.of(self.rows, self.expected, self.objective, self.dispersion)

    def observed(self, among: np.ndarray) -> Estimate:
        """Estimate the mean outcome of some rows."""
        if self.objective.is_relative:
            return self.experience.observed(among)
        return self.objective.mean_outcome(self.rows, among, self.weights)

    @cached_property
    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's error, and what is usual: the mean in its decile of like cases.

        Squared errors are alike at like scores, and deviances at like Fisher information.
        """
        rows, scores, objective = self.rows, self.expected, self.objective
        own, likeness = (rows.y - scores - rows.mean(rows.y - scores)) ** 2, scores
        if objective.is_relative:
            own = objective.losses(rows.y, scores)
            precision = objective.slope(scores) ** 2 / np.maximum(
                objective.variance(scores), 1e-300
            )
            likeness = (rows.exposed * precision).astype(np.float32)
        decile = np.searchsorted(np.quantile(likeness, np.arange(1, 10) / 10), likeness)
        total, cases = (np.bincount(decile, rows.weight * v) for v in (own, 1 / rows.exposed))
        return own, total[decile] / cases[decile] / rows.exposed

    def error_ratio(self, among: np.ndarray) -> np.ndarray:
        """Return some rows' errors as a multiple of the usual, followed by the replicates."""
        own, usual = (mean(v[among], self.weights[:, among]) for v in self.errors)
        return np.asarray(own / usual.clip(1e-300))

    def declines(self, totals: np.ndarray) -> np.ndarray:
        """Mark the totals that the cut-off declines; none if there is no cut-off."""
        return self.project.sign * totals > (self.cutoff.risk if self.cutoff else np.inf)

    def bad_rate(self, among: np.ndarray) -> Estimate | None:
        """Estimate the share of adverse outcomes among some rows, unless they are too few."""
        rate = partial(Rate.of, self.project.adverse(self.rows.y), self.rows)
        return rate(among).estimate() if among.sum() >= MIN_REPORTED else None

    def if_enough_outcomes(self, *checks: Check) -> list[Check]:
        """Withdraw these checks if `rows` have too few outcomes to carry them."""
        return self.rows.if_enough_outcomes(self.project, *checks)

    def metric(self, scores: np.ndarray) -> np.ndarray:
        """Return the primary metric of scores for `rows`, followed by its replicates."""
        return self.objective.primary(self.rows.y, scores, self.weights)


@dataclass(frozen=True, repr=False)
class Subject(Scored[Model]):
    """The model under audit, with the work that several audits share."""

    baselines: dict[str, Baseline]
    data: Dataset
    #: The model as it will decide cases.
    scorer: Scorer
    #: For a model from elsewhere, tabsra's own on the same rows.
    challenger: Refits | None = None

    @staticmethod
    def of(
        scorer: Scorer,
        baselines: dict[str, Baseline],
        data: Dataset,
        challenger: Refits | None = None,
    ) -> "Subject[Scores]":
        """Audit on the test rows, or on a sample of them."""
        model, train, objective = scorer.model, data.train, data.project.objective
        rows = data.test.sample(objective.audit_rows)
        known = (
            dispersion_of(train, model.score(train.X), objective) if objective.is_relative else 0
        )
        return Subject(
            model, scorer.cutoff, rows, baselines, data, scorer, challenger, dispersion=known
        )

    @property
    def shift(self) -> float:
        """Test rows have the event rate of their own time, and not the long-run one."""
        return self.model.shift

    def sample(self, cells: int) -> Rows:
        """Draw as many test cases as make about this many cells, and 100 at the least."""
        return self.rows.per_case.sample(max(100, cells // len(self.data.schema)))

    @cached_property
    def importance(self) -> pd.Series:
        """The spread of each input's contributions: the model's own, or else the baseline's."""
        model = self.model if isinstance(self.model, Explains) else self.baselines.get("lr_binned")
        return model.explain(self.rows.sample(1000).X).std() if model else pd.Series(dtype=float)

    @cached_property
    def twin(self: "Subject[Refits]") -> Refits:
        """An independent refit that is also given the `probes`."""
        return self.refit()

    @cached_property
    def probes(self) -> dict[str, str]:
        """Shuffled copies of inputs, by name. What they are credited with is noise."""
        X = self.data.train.sample(5000).X
        richest = X.nunique().clip(upper=50).sort_values(ascending=False, kind="stable")
        return {f"{name}\N{SYMBOL FOR NULL}shuffled": name for name in richest.index[:_PROBES]}

    def with_probes(self, X: pd.DataFrame) -> pd.DataFrame:
        """Add the probes to rows, as `twin` needs."""
        rng = np.random.default_rng(0)
        shuffled = {
            p: X[name].array.take(rng.permutation(len(X))) for p, name in self.probes.items()
        }
        return pd.concat([X, pd.DataFrame(shuffled, X.index)], axis=1)

    def refit(self: "Subject[Refits]", without: str | None = None) -> Refits:
        """Fit a model like `twin`, and leave one input out of it if asked."""
        rows = self.data.train.sample(self.objective.audit_rows)
        if self.model.scorecard:  # which another seed would not change
            rows = rows.take(~inner_holdout(rows, _LEFT_OUT_OF_TWIN))
        X = self.with_probes(rows.X).drop(columns=[without] if without else [])
        return self.model.refit(replace(rows, X=X), self.project.model.seed + 1)
