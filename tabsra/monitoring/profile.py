"""What a version's inputs, scores and contributions were like in training; nobody's row."""

from pathlib import Path

import numpy as np
import pandas as pd

from tabsra.core.records import Record
from tabsra.data import Distribution, Rows, Value
from tabsra.data.rows import unweighted
from tabsra.monitoring.breakage import MissingSegments, find_missing_segments
from tabsra.scoring.scorer import Scorer

_FILE = "baseline.json"
_MAX_INPUT_ROWS, _MAX_OUTPUT_ROWS, _MAX_CELLS, _SPREAD = 200_000, 50_000, 5_000_000, 50


class TrainingProfile(Record):
    """The reference for drift in the inputs, the score and the contributions."""

    inputs: dict[str, Distribution]
    score: Distribution
    mean_score: float
    contributions: dict[str, Distribution]
    #: Per input, values that stand for its whole distribution; each column is drawn by itself.
    values: dict[str, list[Value]]
    segments: MissingSegments = {}

    @classmethod
    def fit(cls, scorer: Scorer, train: Rows) -> "TrainingProfile":
        """Describe the population that the training rows stand for."""
        population = train.sample(_MAX_INPUT_ROWS)
        population = population.take(unweighted(population.weight))
        sample = population.sample(min(_MAX_OUTPUT_ROWS, _MAX_CELLS // len(scorer.schema)))
        X, unit = sample.X, sample.groups
        contributions, scores = outputs(scorer, X)
        return cls(
            inputs={
                name: Distribution.fit(values, scorer.schema[name].bins.special, population.groups)
                for name, values in population.X.items()
            },
            score=Distribution.fit(scores, unit=unit),
            mean_score=scores.mean(),
            contributions={
                name: Distribution.fit(c, unit=unit) for name, c in contributions.items()
            },
            values={name: quantile_values(values) for name, values in X.items()},
            segments=find_missing_segments(X, scorer.schema),
        )

    def save(self, folder: Path) -> None:
        """Write it beside the model."""
        (folder / _FILE).write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "TrainingProfile":
        """Read what `save` wrote."""
        return cls.model_validate_json((folder / _FILE).read_bytes())


def outputs(scorer: Scorer, X: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """Return contributions and scores, rounded so that the last bits cannot cross a bin's edge."""
    explanation = scorer.model.explain(X)
    total = explanation.intercept + explanation.contributions.sum(axis=1)
    parts = explanation.contributions[
        [n for n in X if n not in scorer.model.estimator.screened_out_]
    ]
    return _coarse(parts), _coarse(scorer.model.to_score(total))


def quantile_values(values: pd.Series) -> list[Value]:
    """Pick values at even steps through a sorted column, gaps included."""
    ordered = values.replace([np.inf, -np.inf], np.nan).sort_values()
    picked = ordered.iloc[((np.arange(_SPREAD) + 0.5) * len(ordered) / _SPREAD).astype(int)]
    return [None if pd.isna(value) else value for value in picked.tolist()]


def _coarse(values: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
    return values.astype(np.float32).astype(float).round(5)
