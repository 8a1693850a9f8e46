"""Figures 3 to 5 of the TabSRA paper: two columns, before and after reinforcement."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from benchmarks.bench import Bench
from benchmarks.datasets import Dataset
from benchmarks.findings import Findings
from benchmarks.models import PAPER_FORM

COLOURS = ListedColormap(["#440154", "#e6b800"])
# Several heads would each have a reinforced vector and a line of their own.
ONE_HEAD = replace(PAPER_FORM, settings=PAPER_FORM.settings | {"n_heads": 1})


def run(bench: Bench) -> Findings:
    rng = np.random.default_rng(0)
    figure = Figure((10, 6), layout="constrained")
    problems = [_switch(rng), _chain_link(rng), _moons()]
    for (above, below), data in zip(figure.subplots(2, 3).T, problems, strict=True):
        _draw(above, below, data)
    bench.save(figure, "reinforced")
    return Findings()


def _switch(rng: np.random.Generator) -> Dataset:
    """Equation 5: x2 counts only where x1 is positive."""
    x1, x2 = points = rng.normal(size=(2, 7_500))
    return _dataset("Equation 5", points.T, 5 * x1 - 5 * x2 * (x1 > 0) > 0)


def _chain_link(rng: np.random.Generator) -> Dataset:
    """Two interlocked rings from above: one shows its face, and the other its edge."""
    edge_on = rng.random(1_000) < 0.5
    angle = rng.uniform(0, 2 * np.pi, len(edge_on))
    points = np.column_stack([np.where(edge_on, 0, np.cos(angle)), np.sin(angle) + edge_on])
    return _dataset("Chain link", rng.normal(points, 0.05), edge_on)


def _moons() -> Dataset:
    return _dataset("Two moons", *make_moons(10_000, noise=0.1, random_state=0))


def _dataset(name: str, points: np.ndarray, y: np.ndarray) -> Dataset:
    return Dataset(name, pd.DataFrame(points, columns=["x1", "x2"]), y.astype(int))


def _draw(above: Axes, below: Axes, data: Dataset) -> None:
    split = data.folds[0]
    fitted = ONE_HEAD.fit(split)
    reinforced = np.asarray(fitted.reinforce(data.X))
    accuracy = fitted.score(split.X_test, split.y_test)
    _scatter(above, data.X.to_numpy(), data.y)
    above.set(title=data.name, xlabel="$x_1$", ylabel="$x_2$")
    _scatter(below, reinforced, data.y)
    below.set(title=f"Reinforced: test accuracy {accuracy:.1%}", xlabel="$o_1$", ylabel="$o_2$")
    _boundary(below, reinforced, fitted.decision_function(data.X))


def _scatter(axes: Axes, points: np.ndarray, y: np.ndarray) -> None:
    axes.scatter(points[:, 0], points[:, 1], c=y, cmap=COLOURS, s=4, linewidths=0)


def _boundary(axes: Axes, reinforced: np.ndarray, scores: np.ndarray) -> None:
    """The score is linear in the reinforced vector, so least squares recovers the model's line."""
    design = np.column_stack([reinforced, np.ones(len(scores))])
    (*beta, intercept) = np.linalg.lstsq(design, scores)[0]
    x, y = -intercept * np.array(beta) / np.dot(beta, beta)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())  # the line must not stretch the view
    axes.axline((x, y), (x - beta[1], y + beta[0]), color="tab:green")
