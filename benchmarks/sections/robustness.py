"""Figure 6 of the TabSRA paper: how far an explanation moves when its row barely does."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure

from benchmarks import measure
from benchmarks.bench import Bench
from benchmarks.datasets import Split
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.models import LINEAR, PAPER_FORM, TABSRA, XGBOOST, Model
from tabsra.assessment.audits.robustness import NEIGHBOURS
from tabsra.scoring.what_if import Neighbours

EPSILONS = {"HELOC": 0.01, "Credit Card Fraud": 0.001}
MODELS = (LINEAR, TABSRA, PAPER_FORM, XGBOOST)
ROWS = 200  # each has 100 neighbours to explain, and TreeSHAP is slow

Estimates = dict[str, dict[str, np.ndarray]]


def run(bench: Bench) -> Findings:
    estimates = {
        data.name: {m.name: _estimates(m, data.folds[0], EPSILONS[data.name]) for m in MODELS}
        for data in bench.load(EPSILONS)
    }
    medians = {
        data: {model: float(np.median(values)) for model, values in by_model.items()}
        for data, by_model in estimates.items()
    }
    bench.save(_draw(estimates), "lipschitz")
    return Findings({"lipschitz": markdown(table(medians, "Median"))}, _targets(medians["HELOC"]))


def _estimates(model: Model, split: Split, epsilon: float) -> np.ndarray:
    explain = partial(model.contributions, measure.fit(model, split).estimator)
    rows = split.X_test.sample(ROWS, random_state=0).astype(float)
    near = Neighbours.around(rows, split.X_train.std(), epsilon, NEIGHBOURS)
    return near.lipschitz(explain(rows), explain(near.rows))


def _targets(medians: dict[str, float]) -> list[Target]:
    what, ours = "Median Lipschitz estimate on HELOC: ours over", medians[TABSRA.name]
    return [
        Target(
            f"{what} logistic regression's", ours / medians[LINEAR.name], "at most", 2, "{:.2f}×"
        ),
        Target(f"{what} TreeSHAP's", ours / medians[XGBOOST.name], "at most", 0.2, "{:.3f}×"),
    ]


def _draw(estimates: Estimates) -> Figure:
    figure = Figure((9, 2.8), layout="constrained")
    panels = figure.subplots(1, len(estimates), sharey=True)
    for axes, (data, by_model) in zip(panels, estimates.items(), strict=True):
        axes.boxplot(list(by_model.values()), orientation="horizontal", sym=".", widths=0.6)
        axes.set_yticks(range(1, len(by_model) + 1), list(by_model))
        # Not a plain log scale: a tree's estimate is exactly 0 where no neighbour crosses a split.
        axes.set_xscale("symlog", linthresh=0.1, linscale=0.3)
        axes.set(title=f"{data}, ε = {EPSILONS[data]}", xlabel="Local Lipschitz estimate")
        axes.set(xlim=(0, 1.5 * max(map(max, by_model.values()))), ylim=(len(by_model) + 0.5, 0.5))
    return figure
