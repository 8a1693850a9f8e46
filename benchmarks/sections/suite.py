"""The headline: error and fit time over default CatBoost's, on sixteen public tables."""

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks import datasets, measure
from benchmarks.bench import Bench, log
from benchmarks.datasets import Dataset, Split
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.models import CATBOOST, TABSRA

MAX_ROWS_FOR_EVERY_FOLD = 6000
KINDS = {"binary": datasets.BINARY_SUITE, "regression": datasets.REGRESSION_SUITE}
BOUNDS = {"binary": 0.98, "regression": 0.97}
ERROR, TIME, RATIO = "Error ratio", "Time ratio", "{:.3f}×"


def run(bench: Bench) -> Findings:
    names = [name for kind in KINDS.values() for name in kind]
    frame = table({name: _row(datasets.load_suite(name, bench.data)) for name in names}, "Data")
    targets = _targets(frame)
    for kind, own in KINDS.items():
        frame.loc[f"Geometric mean, {kind}"] = frame.loc[list(own), [ERROR, TIME]].apply(gmean)
    styles = {"Rows": "{:,.0f}", "Error": "{:.4g}", "CatBoost’s error": "{:.4g}", ERROR: "{:.3f}"}
    return Findings({"suite": markdown(frame, styles)}, targets)


def error(split: Split, predictions: np.ndarray) -> float:
    """One minus the AUC, or the RMSE."""
    if split.regression:
        return float(root_mean_squared_error(split.y_test, predictions))
    return float(1 - roc_auc_score(split.y_test, predictions))


def _row(data: Dataset) -> dict[str, float]:
    log.info("%s: fitting beside CatBoost", data.name)
    folds = data.folds if len(data.y) <= MAX_ROWS_FOR_EVERY_FOLD else data.folds[:1]
    found = []
    for model in (TABSRA, CATBOOST):
        fits = {fold: measure.fit(model, fold) for fold in folds}
        errors = [error(fold, measure.predict(fit.estimator, fold)) for fold, fit in fits.items()]
        found.append((np.mean(errors), np.mean([fit.seconds for fit in fits.values()])))
    (own, seconds), (peer, peer_seconds) = np.array(found)
    return {
        "Rows": len(data.y),
        "Error": own,
        "CatBoost’s error": peer,
        ERROR: own / peer,
        "Seconds": seconds,
        "CatBoost’s seconds": peer_seconds,
        TIME: seconds / peer_seconds,
    }


def _targets(frame: pd.DataFrame) -> list[Target]:
    ratios, what = frame[ERROR], "error over CatBoost's"
    return [
        *(
            Target(
                f"Suite, {kind}: {what}", gmean(ratios[list(own)]), "at most", BOUNDS[kind], RATIO
            )
            for kind, own in KINDS.items()
        ),
        Target("Suite: tables won, of 16", int((ratios < 1).sum()), "at least", 12, "{:.0f}"),
        Target(
            f"Suite: {what} on the worst ({ratios.idxmax()})", ratios.max(), "at most", 1.15, RATIO
        ),
        Target("Suite: fit time over CatBoost's", gmean(frame[TIME]), "at most", 0.2, "{:.2f}×"),
    ]
