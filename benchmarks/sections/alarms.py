"""How often audits and monitoring cry wolf on clean data, and how often they find real drift."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, log
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.portfolios import portfolio
from tabsra.audits import AUDITS, Subject, run_audit
from tabsra.dataset import Dataset, prepare, project_table
from tabsra.decisions import Scorer, choose_cutoff
from tabsra.evaluation import evaluate
from tabsra.monitoring.baseline import Baseline
from tabsra.monitoring.shift import measure_shift
from tabsra.monitoring.tolerance import validate_batch
from tabsra.project import parse_project
from tabsra.records import settle
from tabsra.table import Sheet
from tabsra.training import Predictor, fit_baselines
from tabsra.validation import draft_suite
from tabsra.validation.leaks import leak_checks

SHARE = "{:.1%}"
#: Runs per table size, and batches per batch size.
AUDIT_RUNS = {1_000: 40, 5_000: 40, 20_000: 20}
QUIET_BATCHES = {200: 60, 2_000: 60, 200_000: 20}
DRIFTED_BATCHES = 60
COLUMNS, REFERENCE_ROWS = 50, 25_000


def audits(bench: Bench) -> Findings:
    """Run every check of a run on tables that have no fault, a new one each time."""
    rows = {}
    for size, runs in AUDIT_RUNS.items():
        failures = [_failed_checks(size, seed) for seed in range(100, 100 + runs)]
        which = Counter(id for failed in failures for id in failed)
        log.info("%d rows: %s", size, which)
        rows[f"{size:,}"] = {
            "Runs": runs,
            "Runs that failed": sum(map(bool, failures)),
            "Checks that failed": ", ".join(f"`{id}` ({n})" for id, n in which.items()) or "none",
        }
    frame = table(rows, "Rows")
    share = frame["Runs that failed"].sum() / frame["Runs"].sum()
    target = Target("Runs on clean data that fail any check", share, "at most", 0.05, SHARE)
    return Findings({"audit-alarms": markdown(frame, "{:.0f}")}, [target])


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


def _dataset(frame: pd.DataFrame, **settings: Any) -> Dataset:
    keys = {"name": "clean", "data": "generated", "target": "bad", "positive": 1, "id": "id"}
    project = parse_project(keys | settings, "the benchmark")
    return prepare(project_table(Sheet(frame), project).frame, project)


def _failed_checks(rows: int, seed: int) -> list[str]:
    rng = np.random.default_rng([seed, rows])
    frame = portfolio(rows, 12, seed + rows).assign(
        sex=rng.choice(["F", "M"], rows),
        age=rng.integers(18, 80, rows),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 730, rows), "D"),
    )
    data = _dataset(
        frame, protected=["sex", "age"], time="day", columns={"x0": {"expect": "increasing"}}
    )
    model, baselines, policy = (
        Predictor.fit(data.train, data.project),
        fit_baselines(data),
        data.project.policy,
    )
    subject = Subject.of(model, choose_cutoff(model, data.train), baselines, data)
    scores = {"tabsra": model.score(data.test.X)} | {
        n: b.score(data.test.X) for n, b in baselines.items()
    }
    results = filter(None, (run_audit(name, subject) for name in AUDITS))
    checks = [*leak_checks(data, policy), *evaluate(scores, data, policy).checks]
    checks += [check for result in results for check in result.checks]
    return [check.id for check in settle(checks, policy.significance) if check.status == "fail"]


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
    "3% new gaps": ("x20", _first(0.03, np.nan)),
    "2% of a new category": ("x24", _first(0.02, "new")),
}


class _Watch:
    """What monitoring does to a batch, without its reports."""

    def __init__(self) -> None:
        frame = portfolio(REFERENCE_ROWS, COLUMNS)
        self.data = data = _dataset(frame)
        self.scorer = Scorer(Predictor.fit(data.train, data.project), data.schema, None, None)
        self.baseline = Baseline.fit(self.scorer, data.train)
        self.suite = draft_suite(
            project_table(Sheet(frame), data.project).frame, data.project, list(data.schema)
        )

    def alarms(self, batch: pd.DataFrame) -> bool:
        typed = self.scorer.read(Sheet(batch), {})
        checks = validate_batch(typed, self.suite, self.data.schema, self.data.project).checks()
        checks += measure_shift(self.scorer, self.baseline, self.scorer.inputs(typed.frame)).checks
        return any(check.status != "pass" for check in checks)

    def power(self, name: str, change: Callable[[pd.Series], pd.Series]) -> dict[str, float]:
        ours, theirs = [], []
        for seed in range(DRIFTED_BATCHES):
            batch = _batch(1000, seed)
            batch[name] = change(batch[name])
            ours.append(
                measure_shift(self.scorer, self.baseline, self.scorer.inputs(batch))
                .inputs[name]
                .drifted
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
