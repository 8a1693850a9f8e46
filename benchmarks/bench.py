"""What every section is given: the data, the peers' cache, and the mode of the run."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from benchmarks import datasets, measure
from benchmarks.datasets import Dataset, Split
from benchmarks.findings import table
from benchmarks.models import Model

log = logging.getLogger("benchmarks")


@dataclass(frozen=True)
class Bench:
    """A quick run fits no slow peer, and leaves the docs alone."""

    data: Path
    cache: Path
    docs: Path
    quick: bool = False

    def load(self, names: Iterable[str]) -> list[Dataset]:
        return [datasets.load(name, self.data) for name in names]

    def outputs(self, model: Model, split: Split, *, explain: bool = False) -> measure.Outputs:
        return measure.outputs(model, split, self.cache, explain=explain)

    def skips(self, model: Model, splits: Iterable[Split], *, explain: bool = False) -> bool:
        if not (self.quick and model.slow):
            return False
        return not measure.is_cached(model, splits, self.cache, explain=explain)

    def fold_scores(self, model: Model, data: Dataset) -> np.ndarray:
        """The test score on each fold, in points; NaN where a quick run skips the model."""
        if self.skips(model, data.folds):
            return np.full(len(data.folds), np.nan)
        scores = [measure.score(f, self.outputs(model, f).predictions) for f in data.folds]
        log.info("%s, %s: %.2f", data.name, model.name, np.mean(scores))
        return np.array(scores)

    def mean_scores(self, models: Sequence[Model], sets: Sequence[Dataset]) -> pd.DataFrame:
        rows = {d.name: {m.name: self.fold_scores(m, d).mean() for m in models} for d in sets}
        return table(rows, "Data")

    def save(self, figure: Figure, name: str) -> None:
        path = (self.cache if self.quick else self.docs) / "figures" / f"{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=110)
        # A palette makes the file a third of the size, and the repository keeps every version.
        Image.open(path).convert("RGB").quantize(256).save(path)
        log.info("Drew %s", path)
