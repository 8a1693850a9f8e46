"""Generated tables with known truths, and short cuts through the pipeline."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.special import expit

from tabsra.assessment.audits import run_audit
from tabsra.assessment.audits.subject import Subject
from tabsra.assessment.baselines import fit_baselines
from tabsra.config import parse_project
from tabsra.core.checks import holm_adjusted
from tabsra.data import prepare, project_table
from tabsra.data.reader import Sheet
from tabsra.model.adapter import GlassBox
from tabsra.registry.events import AlertRaised
from tabsra.scoring.scorer import Scorer
from tabsra.workflows.run import run_project
from tabsra.workflows.workspace import Workspace

ROOT = Path(__file__).parents[1]
ATTENTION = {"form": "attention"}
EVENT = AlertRaised(findings=["any"])
TABSRA = [sys.executable, "-m", "tabsra"]


def applicants(n=4000, seed=0, shift=0.0):
    """Risk rises with debt and falls with income; `noise` and `sex` play no part."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "case": [f"C{seed}-{i:06}" for i in range(n)],
            "debt": rng.normal(40 + 10 * shift, 10, n).round(1),
            "income": rng.lognormal(10, 0.5, n).round(2),
            "home": rng.choice(["Own", "Rent", "Other"], n, p=[0.5, 0.4, 0.1]),
            "late": rng.poisson(0.7, n),
            "noise": rng.normal(size=n).round(3),
            "sex": rng.choice(["F", "M"], n),
        }
    )
    return with_outcome(frame, true_risk(frame), seed)


def true_risk(frame):
    return (
        -1.9
        + 0.1 * (frame["debt"] - 40)
        - 1.4 * (np.log(frame["income"]) - 10)
        + 0.7 * (frame["home"] == "Rent")
        + 0.4 * frame["late"]
    )


def with_outcome(frame, log_odds, seed=0):
    drawn = np.random.default_rng([seed, 1]).random(len(frame)) < expit(log_odds)
    return frame.assign(bad=drawn.astype(int))


BATCH = applicants(60, seed=3).drop(columns="bad")


def dated(frame):
    days = np.arange(len(frame)) * 700 // len(frame)
    return frame.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))


def loan_months(loans=400, months=12, seed=0, staggered=False):
    """One row per loan and month. Only the month and the balance change within a loan."""
    frame = applicants(loans, seed).rename(columns={"case": "ref"})
    start = np.arange(loans) * 60 // loans * staggered
    frame = frame.assign(start=start).loc[np.repeat(np.arange(loans), months)]
    age = np.tile(np.arange(months), loans)
    month = np.datetime64("2018-01") + (frame.pop("start").to_numpy() + age)
    balance = np.random.default_rng(seed).normal(size=len(frame))
    return frame.assign(month=month.astype("datetime64[us]"), balance=balance).reset_index(
        drop=True
    )


def gaussians(n=6000, seed=0):
    return pd.DataFrame(
        np.random.default_rng(seed).normal(size=(n, 5)), columns=[f"x{i}" for i in range(1, 6)]
    )


def policies(n=20_000, seed=0):
    """Claims grow with `power`, in town and for the young; `noise` and `sex` play no part."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "policy": [f"P{seed}-{i:06}" for i in range(n)],
            "power": rng.normal(90, 25, n).round(1),
            "licence": rng.uniform(0, 40, n).round(1),
            "area": rng.choice(["Town", "Country", "Coast"], n, p=[0.4, 0.4, 0.2]),
            "noise": rng.normal(size=n).round(3),
            "sex": rng.choice(["F", "M"], n),
        }
    )
    # Policies in town are shorter, which would mislead whatever ignored the exposure.
    years = rng.uniform(0.1, 1, n) * np.where(frame["area"] == "Town", 0.5, 1)
    return frame.assign(years=years.round(3))


def true_total(frame):
    return (
        -1.2
        + 0.012 * (frame["power"] - 90)
        + 0.9 * np.exp(-frame["licence"] / 6)
        + 0.5 * (frame["area"] == "Town")
    )


def draw(objective, total, years, seed=0):
    """Draw counts, costs or fractions whose mean follows `total` on the scale of the link."""
    rng = np.random.default_rng([seed, 3])
    if objective == "fraction":
        mean = expit(2 * total + 1)
        return np.where(
            rng.random(len(mean)) < 0.4,
            rng.random(len(mean)) < mean,
            rng.beta(3 * mean, 3 - 3 * mean),
        )
    if objective == "gamma":
        return (rng.gamma(1.5, 1000 / 1.5, len(total)) * np.exp(total)).round(2) + 0.01
    claims = rng.poisson(np.exp(total) * years)
    return claims if objective == "poisson" else rng.gamma(claims, 1000).round(2)


def insured(objective, n=20_000, seed=0):
    """Return policies with an outcome `y` of this kind, and their project's settings."""
    frame = policies(n, seed)
    frame["y"] = draw(objective, true_total(frame), frame["years"], seed)
    exposure = {"exposure": "years"} if objective in ("poisson", "tweedie") else {"drop": "years"}
    return frame, {"objective": objective, "id": "policy", "protected": "sex", **exposure}


def settings_for(frame, **settings):
    target = {"target": "bad", "positive": 1} if "bad" in frame else {"target": "y"}
    return {"name": "test", "data": "data.csv", **target, **settings}


def project_for(frame, **settings):
    return parse_project(settings_for(frame, **settings), "the test")


def dataset(frame, **settings):
    project = project_for(frame, **settings)
    return prepare(project_table(Sheet(frame), project).frame, project)


def subject(frame, **settings):
    data = dataset(frame, **settings)
    scorer = Scorer.fit(GlassBox.fit(data.train, data.project), data)
    return Subject.of(scorer, fit_baselines(data), data)


def with_test_outcomes(model, log_odds):
    """Keep the model, and let the test rows' outcomes follow another truth."""
    y = with_outcome(model.rows.X, log_odds, seed=7)["bad"].to_numpy(dtype=float)
    return replace(model, rows=replace(model.rows, y=y))


def statuses(name, model):
    result = run_audit(name, model)
    checks = holm_adjusted(result.checks if result else [], 0.05)
    return {check.id: "note" if check.note else check.status for check in checks}


def write_project(folder, frame, **settings):
    folder.mkdir(parents=True, exist_ok=True)
    frame.to_csv(folder / "data.csv", index=False)
    (folder / "project.yaml").write_text(json.dumps(settings_for(frame, **settings)))
    return folder / "project.yaml"


def amend(space, **settings):
    space.path.write_text(json.dumps(json.loads(space.path.read_text()) | settings))
    return Workspace.open(space.path)


def train(project_file, by="modeller"):
    return run_project(Workspace.open(project_file), by)


def evidence_of(outcome):
    return json.loads(outcome.evidence.read_text(), parse_constant=pytest.fail)


def checks_of(outcome):
    return {check["id"]: check for check in evidence_of(outcome)["checks"]}


def _matches(line, values, lines):
    """Follow the sheet "How to score"."""
    listed = lines.loc[lines["kind"].isin(["code", "category"]), "value"].map(
        lambda v: str(v).lower()
    )
    text = values.map(lambda v: f"{v:g}" if isinstance(v, float) else str(v).lower())
    if line.kind == "range":
        return (
            values.notna()
            & ~text.isin(listed)
            & ~(values < line.at_least)
            & ~(values >= line.below)
        )
    if line.kind == "other":
        return values.notna() & ~text.isin(listed)
    return values.isna() if line.kind == "missing" else text == str(line.value).lower()


def total_by_workbook(path, cases):
    sheets = pd.read_excel(path, sheet_name=None)
    model, card = sheets["Model"].set_index("key")["value"], sheets["Scorecard"]
    total = pd.Series(float(model["base"]), cases.index)
    for name, lines in card.groupby("input"):
        curve = pd.Series(0, cases.index)
        for rule in sheets["Switches"].query("input == @name")[::-1].itertuples():
            curve[_matches(rule, cases[rule.by], card[card["input"] == rule.by])] = rule.switch
        for line in lines.itertuples():
            slope = line.slope * (cases[name] - line.at_least) if line.slope else 0
            total += (line.adds + slope + 0 * total).where(
                _matches(line, cases[name], lines) & (curve == line.switch), 0
            )
    return total, model


def command(*arguments, **options):
    line = [*TABSRA, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=400, **options)


def _lacking(why):
    """Skip a test that lacks what it needs. CI has it all, so there the test fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def public_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        _lacking(f"the public data set {name} is not beside the checkout")
    return path


def overwrite(path, content):
    path.chmod(0o644)
    path.write_bytes(content)


def program(name, *also_in):
    """Find a program that `make test` installs."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, also_in), os.environ["PATH"]]))
    if not found:
        _lacking(f"{name} is not installed")
    return found


def kill_family(process):
    """Kill a process and all that it started, as a power cut would."""
    family = [process := psutil.Process(process.pid), *process.children(recursive=True)]
    for member in family:
        member.kill()
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))


_GIVEN_PORTS = set()


def free_port():
    """Find a port that is free, and was not given out before: its server may not be up yet."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        if port in _GIVEN_PORTS:
            return free_port()
    _GIVEN_PORTS.add(port)
    return port


def eventually(find, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.5)
    return found


def watch(space, batch, **options):
    """Monitor one batch without a server. It needs the `events` fixture."""
    from tabsra.flows.monitor import monitor

    batch.to_csv(space.folder / "batch.csv", index=False)
    (outcome,) = monitor.fn(str(space.path), "batch.csv", **options)
    return outcome


def cases_of(n=60, seed=3, shift=0.0):
    """Return applications as a caller would send them, with all that two versions need."""
    frame = applicants(n, seed, shift).drop(columns="bad")
    return frame.assign(savings=frame["noise"] * 100).to_dict("records")
