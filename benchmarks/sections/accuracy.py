"""Five-fold accuracy of the default model beside XGBoost and EBM."""

from collections.abc import Sequence

import pandas as pd

from benchmarks import datasets
from benchmarks.bench import Bench
from benchmarks.datasets import Dataset
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.models import EBM, LINEAR, TABSRA, XGBOOST

MISSING = "TabSRALinear − XGBoost"


def main_sets(bench: Bench) -> Findings:
    sets = bench.load(datasets.MAIN)
    scores = bench.mean_scores([TABSRA, XGBOOST, EBM], sets)
    mean, gaps = scores.mean(skipna=False), _gaps(scores)
    targets = [
        Target(f"Six main sets: mean AUC minus {p}'s", mean[TABSRA.name] - mean[p], "at least", 0)
        for p in (XGBOOST.name, EBM.name)
    ]
    worst = f"Six main sets: AUC minus XGBoost's on the worst ({gaps.idxmin()})"
    targets.append(Target(worst, gaps.min(), "at least", -0.3))
    scores.loc["Mean"] = mean
    return Findings({"accuracy": _table(scores, sets)}, targets)


def check_sets(bench: Bench) -> Findings:
    sets = bench.load(datasets.CHECK)
    scores = bench.mean_scores([TABSRA, XGBOOST], sets)
    targets = [
        Target(f"{data.name}: {data.metric} minus XGBoost's", gap, "at least", -1)
        for data, gap in zip(sets, _gaps(scores), strict=True)
    ]
    return Findings({"check": _table(scores, sets)}, targets)


def categorical_tables(bench: Bench) -> Findings:
    sets = [datasets.generate(name) for name in datasets.RECIPES]
    scores = bench.mean_scores([TABSRA, XGBOOST, LINEAR], sets)
    gaps = _gaps(scores)
    worst = f"Categorical tables: score minus XGBoost's on the worst ({gaps.idxmin()})"
    target = Target(worst, gaps.min(), "at least", -1)
    return Findings({"categorical": _table(scores, sets)}, [target])


def _gaps(scores: pd.DataFrame) -> pd.Series:
    return scores[TABSRA.name] - scores[XGBOOST.name]


def _table(scores: pd.DataFrame, sets: Sequence[Dataset]) -> str:
    shapes = {
        data.name: {"Rows": len(data.X), "Columns": data.X.shape[1], "Metric": data.metric}
        for data in sets
    }
    frame = (
        table(shapes, "Data").reindex(scores.index).join(scores.assign(**{MISSING: _gaps(scores)}))
    )
    return markdown(frame, {"Rows": "{:,.0f}", "Columns": "{:.0f}", MISSING: "{:+.2f}"})
