"""How good the probabilities are as they come, with no recalibration."""

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss

from benchmarks import datasets
from benchmarks.bench import Bench
from benchmarks.datasets import Dataset
from benchmarks.findings import Findings, markdown, table
from benchmarks.models import TABSRA, XGBOOST, Model


def run(bench: Bench) -> Findings:
    sets = [data for data in bench.load(datasets.MAIN + datasets.CHECK) if data.metric != "R²"]
    rows = {data.name: _row(bench, data) for data in sets}
    return Findings({"calibration": markdown(table(rows, "Data"), "{:#.3g}")})


def slope(y: np.ndarray, probabilities: np.ndarray) -> float:
    """The outcome regressed on the log-odds: 1 is calibrated, and less is overconfident."""
    log_odds = logit(probabilities.clip(1e-7, 1 - 1e-7))[:, None]
    return float(LogisticRegression(C=np.inf, tol=1e-8).fit(log_odds, y).coef_.item())


def _row(bench: Bench, data: Dataset) -> dict[str, float]:
    y = np.concatenate([fold.y_test for fold in data.folds])
    pooled = {"ours": _pooled(bench, TABSRA, data), "XGBoost": _pooled(bench, XGBOOST, data)}
    measures = {"Log loss": log_loss, "Brier": brier_score_loss, "Slope": slope}
    return {
        f"{name}, {whose}": measure(y, probabilities)
        for name, measure in measures.items()
        for whose, probabilities in pooled.items()
    }


def _pooled(bench: Bench, model: Model, data: Dataset) -> np.ndarray:
    return np.concatenate([bench.outputs(model, f).predictions for f in data.folds], dtype=float)
