"""Figure 7 of the TabSRA paper: a high-risk and a low-risk case, explained."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks import measure
from benchmarks.bench import Bench
from benchmarks.findings import Findings
from benchmarks.models import PAPER_FORM

SETS = ("Credit Default", "Bank Churn")
RISKS = {"high": 0.99, "low": 0.01}  # quantiles of the test rows' scores
GROUP, BARS = 25, 6


def run(bench: Bench) -> Findings:
    figure = Figure((10, 5.5), layout="constrained")
    for panels, data in zip(figure.subplots(2, 2, sharex="row"), bench.load(SETS), strict=True):
        split = data.folds[0]
        fitted = measure.fit(PAPER_FORM, split).estimator
        contributions = PAPER_FORM.contributions(fitted, split.X_test)
        for axes, (risk, quantile) in zip(panels, RISKS.items(), strict=True):
            case = composite(split.X_test.iloc[_by_likeness(contributions, quantile)], data.X)
            _draw(axes, fitted, case, f"{data.name}, {risk} risk")
    figure.supxlabel("Contribution to the log-odds", fontsize="medium")
    bench.save(figure, "cases")
    return Findings()


def composite(rows: pd.DataFrame, real: pd.DataFrame) -> pd.DataFrame:
    """The medians and modes of the first rows: of as many as it takes to match no real row."""
    for size in range(GROUP, len(rows) + 1):
        case = pd.DataFrame([{name: _typical(column) for name, column in rows[:size].items()}])
        if not real.eq(case.iloc[0]).all(axis=1).any():
            return case
    raise ValueError(f"every composite of {GROUP} or more of these {len(rows)} rows is a real row")


def _typical(column: pd.Series) -> object:
    return column.median() if pd.api.types.is_numeric_dtype(column) else column.mode()[0]


def _by_likeness(contributions: np.ndarray, quantile: float) -> np.ndarray:
    """Row positions, from the most to the least like the row at this quantile of the score."""
    anchor = np.argsort(contributions.sum(axis=1))[int(quantile * len(contributions))]
    return np.argsort(np.linalg.norm(contributions - contributions[anchor], axis=1))


def _draw(axes: Axes, fitted: Any, case: pd.DataFrame, title: str) -> None:
    contributions = fitted.explain(case).contributions.iloc[0]
    largest = contributions.abs().nlargest(BARS).index
    bars = {_label(name, case.loc[0, name]): contributions[name] for name in largest}
    bars["All other columns"] = contributions.drop(largest).sum()
    colours = ["tab:red" if value > 0 else "tab:blue" for value in bars.values()]
    axes.barh(list(bars), list(bars.values()), color=colours)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.set_title(f"{title}: {fitted.predict_proba(case)[0, 1]:.1%}")


def _label(name: str, value: object) -> str:
    return f"{name} = {value}" if isinstance(value, str) else f"{name} = {value:,.0f}"
