"""What a section hands back: Markdown tables, and targets that judge themselves."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd
from scipy.stats import gmean

MEAN = "Geometric mean"


@dataclass(frozen=True)
class Target:
    """A measured figure and its bound. `style` is a format string for both."""

    what: str
    figure: float
    side: Literal["at least", "at most"]
    bound: float
    style: str = "{:+.2f}"

    @property
    def met(self) -> bool:
        """Judged before rounding. A figure that is not a number is never met."""
        if self.side == "at least":
            return bool(self.figure >= self.bound)
        return bool(self.figure <= self.bound)


@dataclass(frozen=True)
class Findings:
    """`tables` maps the name of a block in the docs to its Markdown."""

    tables: dict[str, str] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)


def markdown(frame: pd.DataFrame, style: str | dict[str, str] = "{:.2f}") -> str:
    """A table whose first column is the index. `style` formats numbers, overall or by column."""
    styles = style if isinstance(style, dict) else dict.fromkeys(frame.columns, style)
    rows = [
        [str(label), *(_cell(row[c], styles.get(c, "{:.2f}")) for c in frame.columns)]
        for label, row in frame.iterrows()
    ]
    header = [str(frame.index.name or ""), *frame.columns]
    rule = ["---", *("---:" if kind.kind in "if" else "---" for kind in frame.dtypes)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def targets_table(targets: list[Target]) -> str:
    rows = {
        target.what: {
            "Figure": _cell(target.figure, target.style),
            "Target": f"{target.side} {target.style.format(target.bound)}",
            "Result": _result(target),
        }
        for target in targets
    }
    return markdown(table(rows, "What"))


def table(rows: dict, label: str) -> pd.DataFrame:
    """A frame from `{row: {column: value}}`, with `label` over the rows' names."""
    return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name=label))


def with_mean(rows: dict[str, dict[str, float]]) -> pd.DataFrame:
    """A frame with a row for each data set, and last their geometric mean."""
    frame = table(rows, "Data")
    frame.loc[MEAN] = gmean(frame.to_numpy())
    return frame


def _result(target: Target) -> str:
    if pd.isna(target.figure):
        return "not measured"
    return "met" if target.met else "**missed**"


def _cell(value: float | str, style: str) -> str:
    if isinstance(value, str):
        return value
    return "–" if pd.isna(value) else style.format(value)
