"""How often monitoring raises a false alarm, and how often it finds real drift."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.bench import Bench
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.portfolios import dataset, portfolio
from tabsra.data import Rows, project_table
from tabsra.data.reader import Sheet
from tabsra.data.validation import draft_suite
from tabsra.model.adapter import GlassBox
from tabsra.monitoring.drift import TrainingProfile, measure_shift
from tabsra.monitoring.outcomes import batch_rows
from tabsra.monitoring.rules import BatchRules
from tabsra.scoring.scorer import Scorer

SHARE = "{:.1%}"
#: Batches per batch size.
QUIET_BATCHES = {200: 60, 2_000: 60, 200_000: 20}
DRIFTED_BATCHES = 60
COLUMNS, REFERENCE_ROWS = 50, 25_000


def drift(bench: Bench) -> Findings:
    """Hold fresh batches, with and without a planted change, against one model of 50 inputs."""
    watch = _Watch()
    quiet: dict[str, dict[str, Any]] = {
        f"{rows:,}": {
            "Batches": f"{n}",
            "tabsra: batches with any alarm": np.mean(
                [watch.alarms(_batch(rows, s)) for s in range(n)]
            ),
            **watch.evidently_alarms(rows),
        }
        for rows, n in QUIET_BATCHES.items()
    }
    found = {name: watch.power(*change) for name, change in CHANGES.items()}
    targets = [
        *(
            Target(
                f"Quiet batches of {size} rows with an alarm",
                row["tabsra: batches with any alarm"],
                "at most",
                0.05,
                SHARE,
            )
            for size, row in quiet.items()
        ),
        *(
            Target(f"Drift found: {name.lower()}", row["tabsra"], "at least", 0.95, SHARE)
            for name, row in found.items()
        ),
    ]
    tables = {
        "drift-alarms": table(quiet, "Rows"),
        "drift-power": table(found, "Change in one column"),
    }
    return Findings({name: markdown(frame, SHARE) for name, frame in tables.items()}, targets)


def _batch(rows: int, seed: int) -> pd.DataFrame:
    return (
        portfolio(rows, COLUMNS, 1 + seed + rows)
        .drop(columns=["id", "bad"])
        .astype(dict.fromkeys([f"x{j}" for j in range(4, COLUMNS, 5)], str))
    )


def _first(share: float, value: object) -> Callable[[pd.Series], pd.Series]:
    return lambda values: values.mask(np.arange(len(values)) < share * len(values), value)


CHANGES: dict[str, tuple[str, Callable[[pd.Series], pd.Series]]] = {
    "Half a standard deviation": ("x20", lambda values: values + 0.5),
    "The same, with 1% wild outliers": ("x20", lambda values: _first(0.01, -1e9)(values + 0.5)),
    "3% newly missing": ("x20", _first(0.03, np.nan)),
    "2% of a new category": ("x24", _first(0.02, "new")),
}


class _Watch:
    """What monitoring does to a batch, without its reports."""

    def __init__(self) -> None:
        frame = portfolio(REFERENCE_ROWS, COLUMNS)
        self.data = data = dataset(frame)
        self.scorer = Scorer(GlassBox.fit(data.train, data.project), data.schema, None, None)
        self.profile = TrainingProfile.fit(self.scorer, data.train)
        self.suite = draft_suite(
            project_table(Sheet(frame), data.project).frame, data.project, list(data.schema)
        )

    def _rows(self, batch: pd.DataFrame) -> Rows:
        return batch_rows(self.scorer, batch, None)

    def alarms(self, batch: pd.DataFrame) -> bool:
        typed = self.scorer.read(Sheet(batch), {})
        checks = BatchRules(self.scorer, self.suite, self.profile).validate(typed).checks()
        checks += measure_shift(self.scorer, self.profile, self._rows(typed.frame)).checks
        return any(check.status != "pass" for check in checks)

    def power(self, name: str, change: Callable[[pd.Series], pd.Series]) -> dict[str, float]:
        ours, theirs = [], []
        for seed in range(DRIFTED_BATCHES):
            batch = _batch(1000, seed)
            batch[name] = change(batch[name])
            ours.append(
                measure_shift(self.scorer, self.profile, self._rows(batch)).inputs[name].drifted
            )
            theirs += self._evidently(batch[[name]])
        return {"tabsra": float(np.mean(ours)), "Evidently's defaults": float(np.mean(theirs))}

    def evidently_alarms(self, rows: int) -> dict[str, float]:
        flags = np.array([self._evidently(_batch(rows, s)) for s in range(QUIET_BATCHES[rows])])
        return {
            "Evidently's defaults: batches with a flagged column": flags.any(axis=1).mean(),
            "Evidently's defaults: columns flagged": flags.mean(),
        }

    def _evidently(self, batch: pd.DataFrame) -> list[bool]:
        """Apply the test that Evidently's reports would choose, without drawing them."""
        from evidently.legacy.calculations.stattests.registry import get_stattest
        from evidently.legacy.core import ColumnType

        flags = []
        for name, values in batch.items():
            is_number = self.data.schema[name].is_number
            kind = ColumnType.Numerical if is_number else ColumnType.Categorical
            samples = [
                v.dropna().astype(float if is_number else object)
                for v in (self.data.train.X[name], values)
            ]
            flags.append(bool(get_stattest(*samples, kind, None)(*samples, kind, None).drifted))
        return flags
