"""How often the checks of a run fail a sound model, and how often they catch a bad grade."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.bench import Bench, log
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.portfolios import dataset, portfolio
from tabsra.assessment.audits import AUDITS, run_audit
from tabsra.assessment.audits.subject import Subject
from tabsra.assessment.baselines import fit_baselines
from tabsra.assessment.comparison import evaluate
from tabsra.assessment.leaks import leak_checks
from tabsra.core.checks import holm_adjusted
from tabsra.model.adapter import GlassBox
from tabsra.scoring.scorer import Scorer

SHARE = "{:.1%}"
GRADE_RUNS = 100
AUDITED: dict[str, Any] = {"protected": ["sex", "age"], "columns": {"x0": {"expect": "increasing"}}}
Clean = tuple[pd.DataFrame, dict[str, Any]]


def run(bench: Bench) -> Findings:
    """Run every check of a run on tables that have no fault, a new one each time."""
    rows, targets = {}, []
    for kind, (make, runs_by_size) in CLEAN.items():
        failures = [
            _failed_checks(*make(_applicants(size, seed), np.random.default_rng(seed)))
            for size, runs in runs_by_size.items()
            for seed in range(100, 100 + runs)
        ]
        which = Counter(id for failed in failures for id in failed)
        log.info("%s: %s", kind, which)
        rows[kind] = {
            "Runs": len(failures),
            "Runs that failed": sum(map(bool, failures)),
            "Checks that failed": ", ".join(f"`{id}` ({n})" for id, n in which.items()) or "none",
        }
        what, share = (
            f"Clean runs that fail a check: {kind.lower()}",
            np.mean([*map(bool, failures)]),
        )
        targets.append(Target(what, float(share), "at most", 0.05, SHARE))
    caught = float(np.mean([_catches_bad_grade(seed) for seed in range(GRADE_RUNS)]))
    targets.append(
        Target("A grade of 2.8% that is predicted at 2% fails", caught, "at least", 0.9, SHARE)
    )
    return Findings({"audit-alarms": markdown(table(rows, "Table"), "{:.0f}")}, targets)


def _applicants(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, rows])
    return portfolio(rows, 12, seed + rows).assign(
        sex=rng.choice(["F", "M"], rows),
        age=rng.integers(18, 80, rows),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 730, rows), "D"),
    )


def _independent(frame: pd.DataFrame, rng: np.random.Generator) -> Clean:
    return frame, AUDITED


def _grouped(frame: pd.DataFrame, rng: np.random.Generator) -> Clean:
    """Give each customer one to twelve rows, a day apart, that differ in one idle input."""
    rows = frame.loc[frame.index.repeat(rng.integers(1, 13, len(frame)))]
    later = pd.to_timedelta(rows.groupby(level=0).cumcount().to_numpy(), "D")
    rows = rows.assign(customer=rows["id"], id=range(len(rows)), day=rows["day"] + later)
    rows["x10"] = rng.normal(size=len(rows))
    return rows.reset_index(drop=True), AUDITED | {"group": "customer"}


def _one_good_in_ten(frame: pd.DataFrame, rng: np.random.Generator) -> Clean:
    kept = frame[(frame["bad"] == 1) | (rng.random(len(frame)) < 0.1)].reset_index(drop=True)
    return kept.assign(w=10 - 9 * kept["bad"]), AUDITED | {"weight": "w"}


#: How each kind of table is made, and the runs per number of independent applicants.
CLEAN = {
    "Independent rows": (_independent, {1_000: 40, 5_000: 40, 20_000: 20}),
    "Customers with like rows": (_grouped, {1_000: 50, 3_000: 50}),
    "One good loan in ten kept": (_one_good_in_ten, {10_000: 50, 40_000: 50}),
}


def _failed_checks(frame: pd.DataFrame, settings: dict[str, Any]) -> list[str]:
    data = dataset(frame, time="day", **settings)
    scorer = Scorer.fit(GlassBox.fit(data.train, data.project), data)
    models = {"tabsra": scorer.model, **(baselines := fit_baselines(data))}
    subject = Subject.of(scorer, baselines, data)
    compared = evaluate({name: m.score(data.test.X) for name, m in models.items()}, data)
    audits = filter(None, (run_audit(name, subject) for name in AUDITS))
    checks = [*leak_checks(data), *compared.checks, *(c for a in audits for c in a.checks)]
    return [c.id for c in holm_adjusted(checks, subject.policy.significance) if c.status == "fail"]


def _catches_bad_grade(seed: int) -> bool:
    """Train where a grade's risk is 2%, and test where it is 2.8%, on 20,000 loans of it."""
    rng, n = np.random.default_rng(seed), 300_000
    grade, is_later = rng.integers(0, 3, n), np.arange(n) >= 0.8 * n
    risk = np.where(is_later & (grade == 0), 0.028, np.take([0.02, 0.06, 0.15], grade))
    frame = pd.DataFrame(
        {
            "id": np.arange(n),
            "grade": np.take([*"abc"], grade),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n) * 5 // n, "D"),
            "bad": (rng.random(n) < risk).astype(int),
        }
    )
    kept, settings = _one_good_in_ten(frame, rng)[0], {"weight": "w", "grades": [0.04, 0.1]}
    return "calibration.grades" in _failed_checks(kept, settings)
