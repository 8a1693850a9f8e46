"""The two kinds of model from elsewhere, and their files in a version's folder."""

from abc import abstractmethod
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.records import Stored
from tabsra.data.scales import Scale
from tabsra.scoring.protocols import Predicts, Scores

if TYPE_CHECKING:
    from tabsra.external.graph import Graph

RECORD, GRAPH = "model.json", "model.onnx"
#: How far single precision can take a probability past 0 or 1.
_ROUNDING = 1e-5


class Reading(Stored):
    """How a model from elsewhere is read."""

    #: The version's inputs or, for a file, those in the order in which it takes them.
    inputs: list[str]
    scale: Scale | None = None
    spellings: dict[str, dict[str, str]] = {}
    #: The file's outputs that add up to the score, and their classes, if it has any.
    outputs: list[int] = []
    classes: list[str] = []
    #: What was taken for granted, as neither the file nor the project says it.
    assumptions: list[str] = []


@dataclass(frozen=True, repr=False)
class External(Scores):
    """Its scores come first, and are never rounded through the link."""

    project: Project
    reading: Reading

    @abstractmethod
    def score(self, X: pd.DataFrame) -> np.ndarray: ...

    def total(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.project.objective.link(self.score(X)))

    def facts(self) -> dict[str, Any]:
        """Describe it for the card."""
        return self.reading.model_dump(exclude={"format", "spellings"}) | {
            "form": None,
            "shift": 0.0,
        }

    def save(self, folder: Path) -> None:
        (folder / RECORD).write_text(self.reading.model_dump_json(indent=1), encoding="utf-8")


class ScoreColumn(External):
    """A column of the table. What the model read to make it is not known."""

    def score(self, X: pd.DataFrame) -> np.ndarray:
        return self._scale.scores(X[self._scale.column], self.project)

    @property
    def unused(self) -> list[str]:
        return [name for name in self.reading.inputs if name != self._scale.column]

    @property
    def ranks_only(self) -> bool:
        return self._scale.ranks_only

    @property
    def _scale(self) -> Scale:
        assert self.reading.scale is not None
        return self.reading.scale


@dataclass(frozen=True, repr=False)
class OnnxModel(External, Predicts):
    """A file that ONNX Runtime can run."""

    graph: "Graph"
    content: bytes

    def score(self, X: pd.DataFrame) -> np.ndarray:
        objective, outputs = self.project.objective, self.outputs(X)
        if np.isnan(outputs).all():
            return np.full(len(X), np.nan)
        score = outputs[:, self.reading.outputs].sum(axis=1)
        if objective.classes:
            score = np.where(abs(score - 0.5) < 0.5 + _ROUNDING, score.clip(0, 1), score)
        return np.where(objective.can_predict(score), score, np.nan)

    def outputs(self, X: pd.DataFrame) -> np.ndarray:
        return self.graph.run([X[name] for name in self.reading.inputs], self.reading.spellings)

    def facts(self) -> dict[str, Any]:
        return super().facts() | {
            "producer": self.graph.producer,
            "sha256": sha256(self.content).hexdigest(),
        }

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / GRAPH).write_bytes(self.content)


def load_external(folder: Path, project: Project) -> External:
    """Read what `save` wrote."""
    reading = Reading.load(folder / RECORD)
    if reading.scale:
        return ScoreColumn(project, reading)
    from tabsra.external.graph import Graph  # imports ONNX Runtime

    content = (folder / GRAPH).read_bytes()
    return OnnxModel(project, reading, Graph(content, GRAPH), content)
