"""Fits, times and scores a model on a split. Peers' outputs are cached; times never are."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score

from benchmarks.datasets import Split, generate
from benchmarks.models import Model

METRICS = {"AUC": roc_auc_score, "AP": average_precision_score, "R²": r2_score}


@dataclass(frozen=True)
class Outputs:
    """What a model says of the test rows: probabilities or predictions, and contributions."""

    predictions: np.ndarray
    contributions: np.ndarray | None = None


@dataclass(frozen=True)
class Fit:
    estimator: Any
    seconds: float


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


@cache
def fit(model: Model, split: Split) -> Fit:
    """Fit once in a run, however many sections use the result."""
    _warm_up(model)
    return Fit(*timed(lambda: model.fit(split)))


@cache
def _warm_up(model: Model) -> None:
    """Pay for imports and worker processes before any clock starts."""
    data = generate("Few rows")
    model.fit(replace(data, X=data.X[["c0", "u"]]).holdout(200))


def outputs(model: Model, split: Split, folder: Path, *, explain: bool = False) -> Outputs:
    """The model's outputs on the test rows; a peer's are kept in `folder`."""
    if model.library is None:
        return _outputs(model, fit(model, split).estimator, split, explain)
    path = _path(model, split, folder, explain)
    if not path.exists():
        _save(_outputs(model, model.fit(split), split, explain), path)
    with np.load(path) as stored:
        return Outputs(**stored)


def is_cached(
    model: Model, splits: Iterable[Split], folder: Path, *, explain: bool = False
) -> bool:
    return all(_path(model, split, folder, explain).exists() for split in splits)


def score(split: Split, predictions: np.ndarray) -> float:
    """The split's metric, in points."""
    return 100 * METRICS[split.metric](split.y_test, predictions)


@cache
def version(library: str) -> str:
    """The installed version of an importable package, under whichever name it was distributed."""
    names = _distributions().get(library)
    return metadata.version(names[0]) if names else "not installed"


_distributions = cache(metadata.packages_distributions)


def predict(fitted: Any, split: Split) -> np.ndarray:
    """The test rows' predictions, or their probabilities."""
    X = split.X_test
    return fitted.predict(X) if split.regression else fitted.predict_proba(X)[:, 1]


def _outputs(model: Model, fitted: Any, split: Split, explain: bool) -> Outputs:
    contributions = model.contributions(fitted, split.X_test) if explain else None
    return Outputs(predict(fitted, split), contributions)


def _path(model: Model, split: Split, folder: Path, explain: bool) -> Path:
    assert model.library, "the product's outputs are never cached"
    settings = sorted(model.settings.items())
    key = repr((_fingerprint(split), model.name, settings, version(model.library), explain))
    return folder / f"{joblib.hash(key)}.npz"


@cache
def _fingerprint(split: Split) -> str:
    sides = [(split.X_train, split.y_train), (split.X_test, split.y_test)]
    rows = [pd.util.hash_pandas_object(X.assign(_target=y)).to_numpy() for X, y in sides]
    return joblib.hash(rows)


def _save(found: Outputs, path: Path) -> None:
    """Rename into place, so that an interrupted run leaves no half-written entry."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft.npz")
    np.savez(draft, **{name: array for name, array in vars(found).items() if array is not None})
    draft.replace(path)
