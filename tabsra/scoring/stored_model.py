"""A frozen model behind the model protocols."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.scorecard import Scorecard
from tabsra.runtime.frozen import Frozen, Reading, laid_out
from tabsra.scoring.protocols import Explains


@dataclass(frozen=True, repr=False)
class StoredModel(Explains):
    """It scores and explains, and needs nothing of training."""

    frozen: Frozen
    project: Project
    #: All that training was given, in use or not.
    inputs: list[str]
    shift: float = 0.0

    @property
    def intercept(self) -> float:
        return self.frozen.intercept

    @cached_property
    def scorecard(self) -> Scorecard | None:
        return self.frozen.printed

    @property
    def unused(self) -> list[str]:
        used = set(self.frozen.names)
        return [name for name in self.inputs if name not in used]

    def total(self, X: pd.DataFrame) -> np.ndarray:
        return self.frozen.totals(self._read(X))

    def explain(self, X: pd.DataFrame) -> pd.DataFrame:
        positions = [X.columns.get_loc(name) for name in self.frozen.names]
        return laid_out(self._read(X).contributions, X, positions)

    def _read(self, X: pd.DataFrame) -> Reading:
        return self.frozen.read({name: X[name] for name in self.frozen.names}, len(X))
