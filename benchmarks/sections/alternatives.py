"""The search for less discriminatory alternatives: its power, its false claims, and its peer."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.bench import Bench, log
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.portfolios import dataset
from tabsra.assessment.audits.alternatives import Alternatives, audit
from tabsra.assessment.audits.subject import Subject
from tabsra.data import Dataset, Rows
from tabsra.model.adapter import GlassBox
from tabsra.scoring.scorer import Scorer
from tabsra.workflows.run import run_project
from tabsra.workflows.workspace import Workspace

SHARE, ROWS, RUNS = "{:.0%}", 20_000, 40
STRENGTHS, BOUNDS = (1.25, 1.5, 2, 3, 5), (0.09, 0.06, 0.03)
PROTECTED = ["sex", "race", "age", "marital-status", "native-country"]
PEERS: dict[str, Callable[[], Any]] = {
    "logistic regression": lambda: LogisticRegression(max_iter=300),
    "boosted trees": lambda: HistGradientBoostingClassifier(random_state=0),
}
#: Per kind of table: the group's extra risk, its shortfall in income, and its shift in the proxy.
TABLES = {
    "A needless proxy": (0.5, 0.0, 4.0),
    "No gap": (0.0, 0.0, 0.0),
    "No gap, and a proxy without effect": (0.0, 0.0, 4.0),
    "A gap from a needed input": (0.0, 0.4, 0.0),
}


def run(bench: Bench) -> Findings:
    """Search on generated tables, and on Adult beside Fairlearn's exponentiated gradient."""
    planted = {kind: _claims(*truth) for kind, truth in TABLES.items()}
    (adult,) = bench.load(["Adult"])
    frame = adult.X.drop(columns="fnlwgt").assign(bad=1 - adult.y, id=np.arange(len(adult.y)))
    data = dataset(frame, protected="sex", cutoff={"probability": 0.5})
    ours, frontiers = (
        _our_frontier(data),
        {name: _peer_frontier(make, data) for name, make in PEERS.items()},
    )
    accuracy, ratio = ours["The alternative that the card offers"].values()
    rows = {f"tabsra: {name.lower()}": point for name, point in ours.items()}
    for peer, points in frontiers.items():
        rows |= {f"Fairlearn on {peer}: {name}": point for name, point in points.items()}
    claimed = max(planted[kind]["Claims one"] for kind in TABLES if kind.startswith("No gap"))
    targets = [
        Target(
            "Alternatives: a needless proxy is dropped",
            planted["A needless proxy"]["Drops the proxy"],
            "at least",
            0.9,
            SHARE,
        ),
        Target("Alternatives: claims on data without a gap", claimed, "at most", 0.05, SHARE),
        *(
            Target(
                f"Adult: ratio less that of Fairlearn on {peer}, at the same accuracy",
                ratio - _ratio_at(accuracy, points),
                "at least",
                0,
            )
            for peer, points in frontiers.items()
        ),
        Target(
            "Adult: a run with the search over one without",
            _slowdown(frame),
            "at most",
            2,
            "{:.2f}×",
        ),
    ]
    tables = {
        "alternatives": markdown(table(planted, "Table"), SHARE),
        "fairlearn": markdown(table(rows, "Model"), {"Accuracy": "{:.2%}", "Ratio": "{:.3f}"}),
    }
    return Findings(tables, targets)


def applicants(extra_risk: float, shortfall: float, shift: float, seed: int) -> pd.DataFrame:
    """Draw two groups, and an input `proxy` that says nothing but which one a case is in."""
    rng = np.random.default_rng(seed)
    trails, (income, debt, late, proxy) = rng.random(ROWS) < 0.4, rng.normal(size=(4, ROWS))
    income -= shortfall * trails
    risk = -0.5 - income + debt + 0.7 * late + extra_risk * trails
    columns = {"income": income, "debt": debt, "late": late, "proxy": proxy + shift * trails}
    others = {"id": np.arange(ROWS), "group": np.where(trails, "B", "A")}
    return pd.DataFrame(columns | others).assign(bad=1 * (rng.random(ROWS) < expit(risk)))


def _searched(data: Dataset) -> tuple[Subject[Any], Alternatives]:
    subject = Subject.of(Scorer.fit(GlassBox.fit(data.train, data.project), data), {}, data)
    return subject, audit(subject)


def _claims(extra_risk: float, shortfall: float, shift: float) -> dict[str, float]:
    settings: dict[str, Any] = {"protected": "group", "cutoff": {"approval_rate": 0.4}}
    frames = (applicants(extra_risk, shortfall, shift, seed) for seed in range(RUNS))
    found = [_searched(dataset(frame, **settings))[1] for frame in frames]
    changes = [a.change for result in found for a in result.tested if a.confirmed]
    return {
        "Searches": sum(bool(result.gaps) for result in found) / RUNS,
        "Claims one": len(changes) / RUNS,
        "Drops the proxy": sum(change.drop == ("proxy",) for change in changes) / RUNS,
        "Uses a penalty": sum(bool(change.penalty) for change in changes) / RUNS,
    }


def _point(approved: np.ndarray, rows: Rows) -> dict[str, float]:
    """Measure decisions, or the chances of a randomised one."""
    women = np.asarray(rows.protected["sex"] == "Female")
    right = np.where(rows.y == 0, approved, 1 - approved)
    return {"Accuracy": right.mean(), "Ratio": approved[women].mean() / approved[~women].mean()}


def _our_frontier(data: Dataset) -> dict[str, dict[str, float]]:
    subject, found = _searched(data)
    offered = next(alternative for alternative in found.tested if alternative.confirmed)
    assert offered.change.penalty is not None
    points = {"No penalty": _point(1.0 - subject.declined, data.test)}
    penalties = {
        f"Penalty {s:g}": offered.change.penalty.model_copy(update={"strength": s})
        for s in STRENGTHS
    }
    for name, penalty in (
        {"The alternative that the card offers": offered.change.penalty} | penalties
    ).items():
        project = data.project.model_copy(update={"fairness_penalty": penalty})
        model = subject.model.refit(data.train, 0, project)
        cut = np.quantile(model.risk(data.train.X), subject.scorer.cutoff.training_approval_rate)  # type: ignore[union-attr]
        points[name] = _point(1.0 * (model.risk(data.test.X) <= cut), data.test)
    return points


def _peer_frontier(make: Callable[[], Any], data: Dataset) -> dict[str, dict[str, float]]:
    from fairlearn.reductions import DemographicParity, ExponentiatedGradient

    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer(
        (one_hot, make_column_selector(dtype_include="category")), remainder=StandardScaler()
    )
    X, unseen, good = (
        encoder.fit_transform(data.train.X),
        encoder.transform(data.test.X),
        1 - data.train.y,
    )
    points = {"no constraint": _point(make().fit(X, good).predict(unseen), data.test)}
    for bound in BOUNDS:
        peer = ExponentiatedGradient(make(), DemographicParity(difference_bound=bound))
        peer.fit(X, good, sensitive_features=data.train.protected["sex"])
        chance = sum(w * peer.predictors_[i].predict(unseen) for i, w in peer.weights_.items() if w)
        points[f"bound {bound:g}"] = _point(np.asarray(chance), data.test)
        log.info("Fairlearn, bound %g: %s", bound, points[f"bound {bound:g}"])
    return points


def _ratio_at(accuracy: float, points: dict[str, dict[str, float]]) -> float:
    """Read a frontier at an accuracy. Above its best, it has the ratio of its most accurate."""
    frame = pd.DataFrame(points).T.sort_values("Accuracy")
    return float(np.interp(accuracy, frame["Accuracy"], frame["Ratio"]))


def _slowdown(frame: pd.DataFrame) -> float:
    """Time whole runs in this process, without its start, after one that loads the libraries."""
    seconds = []
    for ratio in (0, 0, 0.9):
        with TemporaryDirectory() as folder:
            frame.to_parquet(Path(folder, "adult.parquet"))
            settings = {
                "name": "adult",
                "data": "adult.parquet",
                "target": "bad",
                "positive": 1,
                "id": "id",
            }
            more = {"protected": PROTECTED, "policy": {"min_unsearched_ratio": ratio}}
            (path := Path(folder, "project.yaml")).write_text(json.dumps(settings | more))
            start = time.perf_counter()
            run_project(Workspace.open(path), "benchmark")
            seconds.append(time.perf_counter() - start)
    return seconds[2] / seconds[1]
