"""What an audit is given, and what it returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tabsra.assessment.baselines import Baseline
from tabsra.core.checks import Check, UnadjustedChecks
from tabsra.core.metrics import skill
from tabsra.core.records import Record
from tabsra.core.statistics import bootstrap_weights, if_enough_outcomes
from tabsra.data import Dataset, Rows
from tabsra.model.adapter import Predictor
from tabsra.scoring.cutoff import Cutoff
from tabsra.scoring.reference import fit_reference
from tabsra.scoring.scorer import Scorer

#: Bounds on the work of the audits. The card states them.
MAX_TEST_ROWS, MAX_REFIT_ROWS = 50_000, 50_000
_PROBES = 3


class AuditResult(Record):
    """An audit's checks. Each audit adds the figures that its section of the card shows."""

    checks: UnadjustedChecks


@dataclass(frozen=True, repr=False)
class Scored:
    """A model and labelled rows that it has not seen: test rows, or a monitored batch."""

    predictor: Predictor
    cutoff: Cutoff | None
    rows: Rows

    @cached_property
    def sums(self) -> np.ndarray:
        """The model's log-odds or predictions for `rows`."""
        return self.predictor.sum(self.rows.X)

    @cached_property
    def scores(self) -> np.ndarray:
        """The model's scores for `rows`."""
        return np.asarray(self.predictor.to_score(self.sums))

    @cached_property
    def declined(self) -> np.ndarray:
        """Which of `rows` the cut-off declines; none for regression."""
        return self.declines(self.sums)

    @cached_property
    def weights(self) -> np.ndarray:
        """Bootstrap weights for `rows`."""
        return bootstrap_weights(self.rows)

    def declines(self, sums: np.ndarray) -> np.ndarray:
        """Mark the sums that the cut-off declines."""
        if self.cutoff is None:
            return np.zeros(len(sums), dtype=bool)
        return self.cutoff.declines(self.predictor.sign * sums)

    def if_enough_outcomes(self, *checks: Check) -> list[Check]:
        """Withdraw these checks if `rows` have too few outcomes to carry them."""
        return if_enough_outcomes(checks, self.rows, self.predictor.project)

    def skill(self, scores: np.ndarray) -> np.ndarray:
        """Return the AUC or R² of scores for `rows`, followed by its replicates."""
        return skill(self.rows.y, scores, self.weights, self.predictor.project.is_binary)


@dataclass(frozen=True, repr=False)
class Subject(Scored):
    """The model under audit, with the work that several audits share."""

    baselines: dict[str, Baseline]
    data: Dataset

    @classmethod
    def of(
        cls, model: Predictor, cutoff: Cutoff | None, baselines: dict[str, Baseline], data: Dataset
    ) -> "Subject":
        """Audit on the test rows, or on a sample of them."""
        return cls(model, cutoff, data.test.sample(MAX_TEST_ROWS), baselines, data)

    @cached_property
    def scorer(self) -> Scorer:
        """The model as it will decide cases, with its reference group."""
        reference = fit_reference(self.predictor, self.data, self.cutoff) if self.cutoff else None
        return Scorer(self.predictor, self.data.schema, self.cutoff, reference)

    def sample(self, cells: int) -> Rows:
        """Draw as many test rows as make about this many cells, and 100 at the least."""
        return self.rows.sample(max(100, cells // len(self.data.schema)))

    @cached_property
    def twin(self) -> Predictor:
        """An independent refit, from another seed, that is also given the `probes`."""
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

    def refit(self, without: str | None = None) -> Predictor:
        """Fit a model like `twin`, and leave one input out of it if asked."""
        rows, project = self.data.train.sample(MAX_REFIT_ROWS), self.predictor.project
        X = self.with_probes(rows.X).drop(columns=[without] if without else [])
        return Predictor.fit(replace(rows, X=X), project, random_state=project.model.seed + 1)
