"""The card's three synthetic cases, each a blend of similar training rows."""

import numpy as np
import pandas as pd

from tabsra.core.records import MIN_REPORTED
from tabsra.data import Column, Dataset, Value
from tabsra.scoring.cases import Case, explain_case
from tabsra.scoring.scorer import Scorer

_POOL, _CANDIDATES, _BLENDED = 5000, 12, 2 * MIN_REPORTED + 1


def sample_cases(scorer: Scorer, data: Dataset) -> dict[str, Case]:
    """Explain a high-risk, a borderline and a low-risk case, each the median of similar rows."""
    model, pool = scorer.glass_box, data.train.one_per_unit().sample(_POOL).X
    used = pool.drop(columns=model.unused)
    contributions, risks = model.contributions(pool), model.risk(pool)
    low, middle, high = np.quantile(risks, [0.05, 0.5, 0.95])
    if scorer.cutoff:
        middle = scorer.cutoff.risk
        low, high = min(low, middle - 1), max(high, middle + 1)
    cases, columns = {}, {name: values.to_numpy() for name, values in used.items()}
    for title, aim in {"high": high, "borderline": middle, "low": low}.items():
        anchors = np.argsort(np.abs(risks - aim))[: _CANDIDATES * 10 : 10]
        distances = (((contributions - contributions[a]) ** 2).sum(axis=1) for a in anchors)
        groups = [np.argsort(d)[:_BLENDED] for d in distances]
        blends = pool.iloc[:0].reindex(range(len(groups)))  # unused inputs stay empty
        for name, values in columns.items():
            blended = [_blend(values[group], data.schema[name]) for group in groups]
            blends[name] = pd.array(blended, pool[name].dtype)
        nearest = np.abs(model.risk(blends) - aim).argmin()
        cases[title] = explain_case(scorer, blends.iloc[[nearest]])
    return cases


def _blend(values: np.ndarray, column: Column) -> Value:
    """Return the printable value that lies nearest to the middle of several rows' values."""
    if column.grid:
        plain = values[np.isfinite(values) & ~np.isin(values, column.bins.special)]
        if 2 * len(plain) > len(values) or (len(plain) and not column.levels):
            return column.grid[np.abs(np.subtract(column.grid, np.median(plain))).argmin()]
    votes = [(pd.isna(values) if v is None else values == v).sum() for v in column.levels]
    return column.levels[np.argmax(votes)] if votes else None
