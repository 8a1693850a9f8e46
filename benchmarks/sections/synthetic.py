"""Table 3 of the TabSRA paper: does an explanation name the columns that made the outcome?"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks import measure, published
from benchmarks.bench import Bench
from benchmarks.datasets import Dataset, Split
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.models import LINEAR, PAPER_FORM, TABNET, TABSRA, XGBOOST, Model

COLUMNS = ["x1", "x2", "x3", "x4", "x5"]
ENCODINGS = {"learned": TABSRA, "standard": PAPER_FORM}
MODELS = (*ENCODINGS.values(), LINEAR, TABNET, XGBOOST)
MEASURES = ("R²", "Precision")


@dataclass(frozen=True)
class Problem:
    """Precision counts the `judged` test rows, in which the first `ranked` columns compete."""

    outcome: Callable[[pd.DataFrame], pd.Series]
    judged: Callable[[pd.DataFrame], pd.Series]
    relevant: tuple[int, ...]
    ranked: int
    bounds: tuple[float, float]


PROBLEMS = {
    "Synthetic 1": Problem(
        lambda X: 5 * X.x1 - 5 * X.x2, lambda X: X.x1.notna(), (0, 1), 5, (99.95, 99.95)
    ),
    "Synthetic 2": Problem(
        lambda X: X.x1**2 * (X.x1 < 0), lambda X: X.x1 <= 0, (0,), 5, (99.9, 99.79)
    ),
    "Synthetic 3": Problem(
        lambda X: 5 * (X.x1 - X.x2) * (X.x5 < 0) + 5 * (X.x3 - X.x4) * (X.x5 > 0),
        lambda X: X.x5 <= 0,
        (0, 1),
        4,
        (99.72, 99.75),
    ),
}


def run(bench: Bench) -> Findings:
    found = {name: _measure_all(bench, name) for name in PROBLEMS}
    rows = {
        f"{name}: {model}": _row(figures, published.TABLE_3[name].get(model))
        for name, by_model in found.items()
        for model, figures in by_model.items()
    }
    targets = [target for name in PROBLEMS for target in _targets(name, found[name])]
    return Findings({"table-3": markdown(table(rows, "Data and model"))}, targets)


def precision(contributions: np.ndarray, relevant: tuple[int, ...]) -> float:
    """The percentage of each row's k largest contributions that belong to the k relevant columns.

    A tie counts against the relevant column, or an all-zero explanation would score 100.
    """
    is_relevant = np.isin(np.arange(contributions.shape[1]), relevant)
    order = np.lexsort((np.broadcast_to(is_relevant, contributions.shape), -np.abs(contributions)))
    return 100 * float(is_relevant[order[:, : len(relevant)]].mean())


def generate(name: str) -> Split:
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 5)), columns=COLUMNS)
    return Dataset(name, X, PROBLEMS[name].outcome(X).to_numpy(), "R²").holdout(24_000)


def _measure_all(bench: Bench, name: str) -> dict[str, tuple[float, float]]:
    split = generate(name)
    models = [model for model in MODELS if not bench.skips(model, [split], explain=True)]
    return {model.name: _measure(bench, model, PROBLEMS[name], split) for model in models}


def _measure(bench: Bench, model: Model, problem: Problem, split: Split) -> tuple[float, float]:
    found = bench.outputs(model, split, explain=True)
    assert found.contributions is not None
    judged = found.contributions[problem.judged(split.X_test).to_numpy(), : problem.ranked]
    return measure.score(split, found.predictions), precision(judged, problem.relevant)


def _row(here: tuple[float, float], paper: tuple[float, float] | None) -> dict[str, float]:
    names = [*MEASURES, *(f"{name}, published" for name in MEASURES)]
    return dict(zip(names, [*here, *(paper or (np.nan, np.nan))], strict=True))


def _targets(name: str, found: dict[str, tuple[float, float]]) -> list[Target]:
    return [
        Target(f"{name}, {encoding} encoding: {what}", figure, "at least", bound, "{:.3f}")
        for encoding, model in ENCODINGS.items()
        for what, figure, bound in zip(
            ("R²", "precision"), found[model.name], PROBLEMS[name].bounds, strict=True
        )
    ]
