"""Table 1 of the feature-attention paper: five informative columns among a hundred."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.metrics import accuracy_score, roc_auc_score

from benchmarks import models, published
from benchmarks.bench import Bench, log
from benchmarks.datasets import Dataset, Split
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.models import ATTENTION, SHALLOW_FOREST, TABSRA, XGBOOST, Model

SEEDS, INFORMATIVE = range(5), 5
FOUND = "Informative in top five"


def _mean_attention(fitted: Any, X: pd.DataFrame) -> np.ndarray:
    return fitted.attention(X).to_numpy().mean(axis=0)


def _mean_contribution(model: Model) -> Callable[[Any, pd.DataFrame], np.ndarray]:
    return lambda fitted, X: np.abs(model.contributions(fitted, X)).mean(axis=0)


# How each model ranks the columns. For the paper's three models, these are the paper's ways.
IMPORTANCE: dict[Model, Callable[[Any, pd.DataFrame], np.ndarray]] = {
    models.LINEAR: lambda fitted, X: np.abs(fitted[-1].coef_.ravel()),
    SHALLOW_FOREST: lambda fitted, X: fitted[-1].feature_importances_,
    models.MLP_ATTENTION: _mean_attention,
    ATTENTION: _mean_attention,
    models.SPARSE_ATTENTION: _mean_attention,
    TABSRA: _mean_contribution(TABSRA),
    XGBOOST: _mean_contribution(XGBOOST),
}


def run(bench: Bench) -> Findings:
    problems = [generate(seed) for seed in SEEDS]
    means = {model.name: _mean_figures(model, problems) for model in IMPORTANCE}
    printed = pd.DataFrame(published.TABLE_1, ["Accuracy, published", "AUC, published"]).T
    style = {"Accuracy": "{:.3f}", "AUC": "{:.3f}", FOUND: "{:.1f}"}
    frame = table(means, "Model").join(printed)
    return Findings({"table-1": markdown(frame, style)}, _targets(means))


def generate(seed: int) -> tuple[Split, np.ndarray]:
    """The table, and which of its columns are informative."""
    settings = {"n_informative": INFORMATIVE, "n_redundant": 0, "random_state": seed}
    values, y = make_classification(1300, 100, **settings)
    # Shuffling comes last, so the same seed gives the same values with those columns first.
    in_order, _ = make_classification(1300, 100, shuffle=False, **settings)
    informative = np.isin(values[0], in_order[:, :INFORMATIVE])
    data = Dataset(f"Wide {seed}", pd.DataFrame(values).add_prefix("x"), y)
    return data.holdout(1000), informative


def informative_in_top(importance: np.ndarray, informative: np.ndarray) -> int:
    """A tie counts against the informative column."""
    return int(informative[np.lexsort((informative, -importance))[:INFORMATIVE]].sum())


def _mean_figures(model: Model, problems: list[tuple[Split, np.ndarray]]) -> dict:
    log.info("Wide tables, %s", model.name)
    return pd.DataFrame([_figures(model, *problem) for problem in problems]).mean().to_dict()


def _figures(model: Model, split: Split, informative: np.ndarray) -> dict[str, float]:
    fitted = model.fit(split)
    probabilities = fitted.predict_proba(split.X_test)[:, 1]
    return {
        "Accuracy": accuracy_score(split.y_test, probabilities > 0.5),
        "AUC": roc_auc_score(split.y_test, probabilities),
        FOUND: informative_in_top(IMPORTANCE[model](fitted, split.X_test), informative),
    }


def _targets(means: dict[str, dict[str, float]]) -> list[Target]:
    over_forest = means[ATTENTION.name]["AUC"] - means[SHALLOW_FOREST.name]["AUC"]
    over_xgboost = means[TABSRA.name]["AUC"] - means[XGBOOST.name]["AUC"]
    found = means[ATTENTION.name][FOUND]
    attention, linear = "Wide table, feature attention:", "Wide table, TabSRALinear:"
    return [
        Target(f"{attention} AUC minus the forest's", over_forest, "at least", 0, "{:+.3f}"),
        Target(f"{attention} informative columns in top five", found, "at least", 4.5, "{:.1f}"),
        Target(f"{linear} AUC minus XGBoost's", over_xgboost, "at least", -0.01, "{:+.3f}"),
    ]
