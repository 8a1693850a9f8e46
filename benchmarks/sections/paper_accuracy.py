"""Table 4 of the TabSRA paper: its exact form and its baselines, beside the published figures."""

import numpy as np

from benchmarks import published
from benchmarks.bench import Bench
from benchmarks.findings import Findings, markdown, table
from benchmarks.models import FOREST, LINEAR, MLP, PAPER_FORM, TREE, XGBOOST

MODELS = (PAPER_FORM, LINEAR, TREE, FOREST, MLP, XGBOOST)


def run(bench: Bench) -> Findings:
    rows: dict[str, dict] = {}
    for data in bench.load(published.TABLE_4):
        rows[f"**{data.name}**"] = {m.name: _spread(bench.fold_scores(m, data)) for m in MODELS}
        rows[f"{data.name}, published"] = published.TABLE_4[data.name]
    return Findings({"table-4": markdown(table(rows, "Data"))})


def _spread(scores: np.ndarray) -> str:
    return "–" if np.isnan(scores).any() else f"{scores.mean():.2f} ± {scores.std():.2f}"
