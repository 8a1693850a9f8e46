"""What a model can do, from least to most. Governance knows a model only through these."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.checks import Check, not_assessable
from tabsra.core.scorecard import Form, Scorecard
from tabsra.data import Rows


class Scores(ABC):
    """It has a score for each case as that case is. Where it gives none, that is NaN."""

    project: Project

    @abstractmethod
    def total(self, X: pd.DataFrame) -> np.ndarray:
        """Return the scores on the scale of the link: log-odds, or the predicted quantity."""

    def score(self, X: pd.DataFrame) -> np.ndarray:
        """Return the event's probability, or the predicted quantity."""
        return np.asarray(self.project.objective.inverse_link(self.total(X)))

    def risk(self, X: pd.DataFrame) -> np.ndarray:
        """Return the totals, signed so that more is worse for the case."""
        return self.project.sign * self.total(X)

    def score_before_shift(self, X: pd.DataFrame) -> np.ndarray:
        """Return the scores as they were fitted, to hold against outcomes of the same time."""
        if not self.shift:
            return self.score(X)
        return np.asarray(self.project.objective.inverse_link(self.total(X) - self.shift))

    @property
    def shift(self) -> float:
        """What was added to every total after fitting, to meet a long-run event rate."""
        return 0.0

    @property
    def unused(self) -> list[str]:
        """The inputs that need not be given."""
        return []

    @property
    def ranks_only(self) -> bool:
        """Whether it claims no probabilities, so that those in its scores were fitted by tabsra."""
        return False


class Predicts(Scores):
    """It works its scores out from the inputs, and so can score changed cases too."""


class Explains(Predicts):
    """Its total is the intercept plus one contribution per input."""

    @property
    @abstractmethod
    def intercept(self) -> float: ...

    @property
    def scorecard(self) -> Scorecard | None:
        """The whole model, if it can be printed."""
        return None

    @abstractmethod
    def explain(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the contributions, with the columns and the index of `X`."""

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.explain(X))

    def explain_without_pull(self, X: pd.DataFrame, name: str) -> pd.DataFrame:
        """Return the contributions, less any effect that `name` has on all the others alike."""
        return self.explain(X)


class Refits(Explains):
    """It can also be trained again, with the same settings."""

    @property
    @abstractmethod
    def form(self) -> Form: ...

    @abstractmethod
    def refit(
        self, rows: Rows, seed: int, project: Project | None = None, form: Form | None = None
    ) -> Self:
        """Fit it again: under another project's controls, or in another form, if one is given."""


def lacking(ability: type, id: str, title: str) -> Check:
    """Report a check that needs more than the model can do."""
    whys: dict[type, str] = {
        Predicts: "score changed cases, which a column of scores cannot",
        Explains: "explain its scores, which one from elsewhere cannot",
        Refits: "be refitted, which one from elsewhere cannot",
    }
    why = f"This needs a model that can {whys[ability]}."
    return not_assessable(id, title, 0, why, "Ask the model’s maker for this evidence.")
