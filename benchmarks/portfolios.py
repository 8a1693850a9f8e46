"""Generated tables of any size, on which nothing is wrong, for the pipeline's benchmarks."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from scipy.special import expit

from tabsra.config import parse_project
from tabsra.data import Dataset, prepare, project_table
from tabsra.data.reader import Sheet

_PIECE_CELLS = 10_000_000


def portfolio(rows: int, columns: int, seed: int = 0) -> pd.DataFrame:
    """Bell-shaped, skewed, counted and categorical inputs, some missing. Ten have an effect."""
    rng = np.random.default_rng(seed)
    frame: dict[str, object] = {"id": np.arange(rows) + seed * 10**9}
    risk = np.full(rows, -2.0)
    for j in range(columns):
        z = rng.normal(size=rows)
        risk += (j < 10) * 0.8 * 0.8**j * (z if j % 3 else np.tanh(z))
        frame[f"x{j}"] = [
            z.round(3),
            np.exp(9 + z).round(2),
            np.where(rng.random(rows) < 0.05, np.nan, (50 + 10 * z).round(1)),
            np.floor(np.exp(z / 1.5)),
            pd.Categorical.from_codes(np.digitize(z, [-1, 0, 0.5, 1.5]), list("abcde")),
        ][j % 5]
    return pd.DataFrame(frame | {"bad": (rng.random(rows) < expit(risk)).astype(int)})


def write_portfolio(path: Path, rows: int, columns: int, seed: int = 0) -> Path:
    """Write one as Parquet, a piece at a time."""
    step = _PIECE_CELLS // columns
    pieces = (
        pa.Table.from_pandas(portfolio(min(step, rows - start), columns, 1000 * seed + i))
        for i, start in enumerate(range(0, rows, step))
    )
    first = next(pieces)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        for piece in chain([first], pieces):
            writer.write_table(piece)
    return path


def dataset(frame: pd.DataFrame, **settings: Any) -> Dataset:
    """Split a generated table as a run does."""
    keys = {"name": "clean", "data": "generated", "target": "bad", "positive": 1, "id": "id"}
    project = parse_project(keys | settings, "the benchmark")
    return prepare(project_table(Sheet(frame), project).frame, project)
