"""What a model can do, from least to most. Governance knows a model only through these."""

from typing import Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.checks import Check, not_assessable
from tabsra.core.scorecard import Scorecard
from tabsra.data import Rows


@runtime_checkable
class Scores(Protocol):
    """It has a score for each row of its project's table."""

    project: Project

    def totals(self, rows: Rows) -> np.ndarray:
        """Return the scores on the scale of the link: log-odds, or the predicted quantity."""

    @property
    def shift(self) -> float:
        """What was added to every total after fitting, to meet a long-run event rate."""
        return 0.0

    def scores(self, rows: Rows) -> np.ndarray:
        """Return the event's probability, or the predicted quantity."""
        return np.asarray(self.project.objective.inverse_link(self.totals(rows)))

    def scores_before_shift(self, rows: Rows) -> np.ndarray:
        """Return the scores as they were fitted, to hold against outcomes of the same time."""
        return np.asarray(self.project.objective.inverse_link(self.totals(rows) - self.shift))


@runtime_checkable
class Predicts(Scores, Protocol):
    """It can score any inputs, and so changed ones too."""

    def total(self, X: pd.DataFrame) -> np.ndarray:
        """Return the scores on the scale of the link."""

    def totals(self, rows: Rows) -> np.ndarray:
        return self.total(rows.X)

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.project.objective.inverse_link(self.total(X)))

    def risk(self, X: pd.DataFrame) -> np.ndarray:
        """Return the totals, signed so that more is worse for the case."""
        return self.project.sign * self.total(X)

    @property
    def unused(self) -> list[str]:
        """The inputs that have no effect, and need not be given."""
        return []


@runtime_checkable
class Explains(Predicts, Protocol):
    """Its total is the intercept plus one contribution per input."""

    @property
    def intercept(self) -> float: ...

    @property
    def scorecard(self) -> Scorecard | None:
        """The whole model, if it can be printed."""
        return None

    def explain(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the contributions, with the columns and the index of `X`."""

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.explain(X))

    def explain_without_pull(self, X: pd.DataFrame, name: str) -> pd.DataFrame:
        """Return the contributions, less any effect that `name` has on all the others alike."""
        return self.explain(X)


@runtime_checkable
class Refits(Explains, Protocol):
    """It can also be trained again, with the same settings."""

    def refit(self, rows: Rows, seed: int, project: Project | None = None) -> Self:
        """Fit the same form again, under another project's controls if one is given."""


def lacking(ability: type, id: str, title: str) -> Check:
    """Report a check that needs more than the model can do."""
    verbs: dict[type, str] = {
        Predicts: "score changed cases",
        Explains: "explain its scores",
        Refits: "be refitted",
    }
    return not_assessable(id, title, 0, f"This needs a model that can {verbs[ability]}.")
