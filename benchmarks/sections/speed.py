"""Fit time and explained rows per second. Every ratio is of times taken in this run."""

import numpy as np

from benchmarks import datasets, measure
from benchmarks.bench import Bench, log
from benchmarks.datasets import Dataset, Split
from benchmarks.findings import MEAN, Findings, Target, markdown, with_mean
from benchmarks.models import EBM, TABSRA, XGBOOST, Model

OURS_FIRST, EBM_FIRST = "TabSRALinear, first fold", "EBM, first fold"


def run(bench: Bench) -> Findings:
    sets = bench.load(datasets.MAIN)
    rates = with_mean({data.name: _explain_rates(data.folds[0]) for data in sets})
    seconds = with_mean({data.name: _fit_seconds(data, bench.quick) for data in sets})
    tables = {"fit-time": markdown(seconds), "explain-speed": markdown(rates, "{:,.0f}")}
    return Findings(tables, _targets(seconds.to_dict("index")[MEAN], rates.to_dict("index")[MEAN]))


def _targets(seconds: dict, rates: dict) -> list[Target]:
    below_ebm = seconds[EBM_FIRST] / seconds[OURS_FIRST]
    above_xgboost = seconds[TABSRA.name] / seconds[XGBOOST.name]
    above_shap = rates[TABSRA.name] / rates["TreeSHAP"]
    return [
        Target("Fit time: EBM's over ours", below_ebm, "at least", 25, "{:.1f}×"),
        Target("Fit time: ours over XGBoost's", above_xgboost, "at most", 1, "{:.2f}×"),
        Target(
            "Explained rows a second: ours over TreeSHAP's", above_shap, "at least", 100, "{:.1f}×"
        ),
    ]


def _fit_seconds(data: Dataset, quick: bool) -> dict[str, float]:
    """EBM is too slow to time five times, so it meets our time on the one fold that it fits."""
    log.info("%s: timing the fits", data.name)
    first = data.folds[0]
    return {
        TABSRA.name: _mean_seconds(TABSRA, data),
        XGBOOST.name: _mean_seconds(XGBOOST, data),
        OURS_FIRST: measure.fit(TABSRA, first).seconds,
        EBM_FIRST: np.nan if quick else measure.fit(EBM, first).seconds,
    }


def _mean_seconds(model: Model, data: Dataset) -> float:
    return float(np.mean([measure.fit(model, fold).seconds for fold in data.folds]))


def _explain_rates(split: Split) -> dict[str, float]:
    return {TABSRA.name: _explain_rate(TABSRA, split), "TreeSHAP": _explain_rate(XGBOOST, split)}


def _explain_rate(model: Model, split: Split) -> float:
    """From the raw test frame to contributions: the fastest call in half a second of calls."""
    fitted = measure.fit(model, split).estimator
    seconds: list[float] = []
    while sum(seconds) < 0.5:
        seconds.append(measure.timed(lambda: model.contributions(fitted, split.X_test))[1])
    return len(split.X_test) / min(seconds)
