"""The commands and flows as their users run them: whole processes, from start to result."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import pandas as pd

from benchmarks import measure
from benchmarks.bench import Bench, log
from benchmarks.datasets import Dataset
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.models import EBM, XGBOOST
from benchmarks.portfolios import portfolio, write_portfolio
from benchmarks.processes import TABSRA, Command, Usage, tabsra

SIZES = ((1_000, 10), (100_000, 10), (1_000_000, 10), (1_000, 500), (100_000, 500), (1_000_000, 50))
STREAMED_ROWS, STREAMED_COLUMNS = 10_000_000, 20
KILLS = 50
RATIO, GIGABYTES = "{:.2f}×", "{:.2f} GB"
DECIDE = ("--by", "validator", "--reason", "benchmark")


def sizes(bench: Bench) -> Findings:
    """Take a generated table of each size through every command."""
    with _workshop() as folder:
        _trained(folder, 1_000, 5)  # creates Prefect's database, as a machine's first run does
        found = {size: _life_cycle(folder / f"{size[0]}x{size[1]}", *size) for size in SIZES}
    named = {f"{rows:,} × {columns}": commands for (rows, columns), commands in found.items()}
    tables = {"commands": _usage_table({size: dict(c) for size, c in named.items()}, "Command")}
    for name in ("run", "monitor"):
        tables[f"{name}-stages"] = _usage_table(
            {s: c[name].stages for s, c in named.items()}, "Stage"
        )
    small, large = found[100_000, 10], found[1_000_000, 10]
    targets = [
        Target(
            f"Ten times the rows: {what} of `{name}`",
            getattr(large[name], unit) / getattr(small[name], unit),
            "at most",
            11,
            RATIO,
        )
        for name in ("run", "score", "monitor")
        for what, unit in (("time", "seconds"), ("memory", "gigabytes"))
    ]
    peak = found[1_000_000, 50]["run"].gigabytes
    return Findings(
        tables,
        [*targets, Target("Memory of `run` on 1,000,000 × 50", peak, "at most", 4, GIGABYTES)],
    )


def whole_run(bench: Bench) -> Findings:
    """Time `tabsra run` on Credit Default against EBM's fit alone, on the same number of rows."""
    (data,) = bench.load(["Credit Default"])
    with _workshop() as folder:
        tabsra(
            folder,
            "init",
            bench.data.absolute() / "credit_default.csv.gz",
            "--target",
            "default payment next month",
            "--out",
            "p.yaml",
        )
        first = tabsra(folder, "run", "p.yaml")
        (folder / "p-store").rename(folder / "first-store")
        later = tabsra(folder, "run", "p.yaml")
    ebm = measure.fit(EBM, data.folds[0]).seconds
    seconds = {
        "`tabsra run`, the first on a machine, which creates Prefect's database": first.seconds,
        "`tabsra run`, any later one": later.seconds,
        "EBM, the fit alone": ebm,
    }
    frame = table({what: {"Seconds": s} for what, s in seconds.items()}, "Credit Default")
    target = Target(
        "Whole run on Credit Default over EBM's fit", later.seconds / ebm, "at most", 1, RATIO
    )
    return Findings({"whole-run": markdown(frame, "{:.1f}")}, [target])


def streaming(bench: Bench) -> Findings:
    """Score ten million rows with reasons, beside TreeSHAP on trees fitted to the same table."""
    with _workshop() as folder:
        _trained(folder, 50_000, STREAMED_COLUMNS)
        write_portfolio(folder / "large.parquet", STREAMED_ROWS, STREAMED_COLUMNS, seed=2)
        ours = tabsra(
            folder, "score", "p.yaml", "large.parquet", "--out", "s.parquet", "--version", 1
        )
    frame = portfolio(50_000, STREAMED_COLUMNS).drop(columns="id")
    y = frame.pop("bad").to_numpy()
    split = Dataset(
        "streamed", frame.astype(dict.fromkeys(frame.select_dtypes("category"), str)), y
    ).folds[0]
    trees = XGBOOST.fit(split)
    shap = len(split.X_test) / min(
        measure.timed(lambda: XGBOOST.contributions(trees, split.X_test))[1] for _ in range(3)
    )
    rates = {
        "`tabsra score`, start to end": {"Rows a second": STREAMED_ROWS / ours.seconds},
        "TreeSHAP, in memory": {"Rows a second": shap},
    }
    targets = [
        Target("Scoring 10,000,000 rows: memory", ours.gigabytes, "at most", 1.5, GIGABYTES),
        Target(
            "Scoring 10,000,000 rows: speed over TreeSHAP's",
            STREAMED_ROWS / ours.seconds / shap,
            "at least",
            30,
            "{:.1f}×",
        ),
    ]
    return Findings({"streaming": markdown(table(rates, ""), "{:,.0f}")}, targets)


def deployments(bench: Bench) -> Findings:
    """Time each flow as `tabsra serve` runs it: from the request to the run's end."""
    batch, decision = (
        {"data": "batch.parquet"},
        {
            "action": "approve",
            "version": 1,
            "by": "validator",
            "reason": "benchmark",
            "override": True,
        },
    )
    flows = {
        "retrain": {"by": "modeller"},
        "decide": decision,
        "score": batch | {"out": "s.parquet"},
        "monitor": batch,
    }
    seconds: dict[str, dict[str, float]] = {name: {} for name in flows}
    with _workshop() as folder:
        names = {f"p{rows}": rows for rows in (1_000, 100_000)}
        for name, rows in names.items():
            _drafted(folder / name, rows, 10, name)
        with _served([folder / name / f"{name}.yaml" for name in names]) as api:
            for name, rows in names.items():
                for flow, parameters in flows.items():
                    seconds[flow][f"{rows:,} × 10"] = _flow_run(api, f"{flow}/{name}", parameters)
    return Findings({"deployments": markdown(table(seconds, "Flow"), "{:.1f}")})


def kills(bench: Bench) -> Findings:
    """Kill runs at random moments of their stages, and verify the store after each."""
    rng, intact = np.random.default_rng(0), 0
    with _workshop() as folder:
        working = sum(_trained(folder, 2_000, 6).result["timings"].values())
        settings = (folder / "p.yaml").read_text()
        for seed in range(1, KILLS + 1):
            (folder / "p.yaml").write_text(f"{settings}model: {{seed: {seed}}}\n")
            with subprocess.Popen(
                [*TABSRA, "run", "p.yaml"],
                cwd=folder,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            ) as process:
                assert process.stderr is not None
                process.stderr.readline()  # the first stage begins
                time.sleep(rng.uniform(0, 1.25 * working))
                process.kill()
            intact += tabsra(folder, "verify", "p.yaml").result["verdict"] == "pass"
        last = tabsra(folder, "run", "p.yaml").result["version"]
    log.info("%d versions were completed in spite of the kills", last - 2)
    return Findings(
        {},
        [
            Target(
                f"Of {KILLS} killed runs, `verify` passes after",
                intact,
                "at least",
                KILLS,
                "{:.0f}",
            )
        ],
    )


@contextmanager
def _workshop() -> Iterator[Path]:
    """Yield a scratch folder, with a Prefect home of its own."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, PREFECT_HOME=folder):
        yield Path(folder)


def _drafted(folder: Path, rows: int, columns: int, name: str = "p") -> Command:
    folder.mkdir(exist_ok=True)
    write_portfolio(folder / "data.parquet", rows, columns)
    write_portfolio(folder / "batch.parquet", rows, columns, seed=1)
    return tabsra(folder, "init", "data.parquet", "--target", "bad", "--out", f"{name}.yaml")


def _trained(folder: Path, rows: int, columns: int) -> Command:
    _drafted(folder, rows, columns)
    return tabsra(folder, "run", "p.yaml")


def _life_cycle(folder: Path, rows: int, columns: int) -> dict[str, Command]:
    lines = {
        "run": (),
        "approve": (1, *DECIDE, "--override"),
        "score": ("batch.parquet", "--out", "scores.parquet"),
        "explain": ("batch.parquet", "--id", 10**12 + 7),
        "monitor": ("batch.parquet",),
        "versions": (),
        "verify": (),
    }
    done = {"init": _drafted(folder, rows, columns)}
    for name, arguments in lines.items():
        done[name] = tabsra(folder, name, "p.yaml", *arguments)
        log.info("%d × %d, %s: %.1f s", rows, columns, name, done[name].seconds)
    return done


def _usage_table(by_size: dict[str, dict[str, Usage]], label: str) -> str:
    cells = {
        size: {name: f"{u.seconds:.1f} s, {u.gigabytes:.1f}" for name, u in usage.items()}
        for size, usage in by_size.items()
    }
    return markdown(pd.DataFrame(cells).rename_axis(label))


@contextmanager
def _served(projects: list[Path]) -> Iterator[httpx.Client]:
    line = [*TABSRA, "serve", *map(str, projects), "--port", "0", "--inventory-port", "0", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            assert process.stdout is not None
            found = json.loads(process.stdout.readline())
            login = ("tabsra", Path(found["password_file"]).read_text())
            with httpx.Client(base_url=f"{found['ui']}/api", auth=login, timeout=60) as api:
                token = api.get("/csrf-token", params={"client": "bench"}).json()["token"]
                api.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "bench"})
                yield api
        finally:
            process.terminate()


def _flow_run(api: httpx.Client, deployment: str, parameters: object) -> float:
    start = time.perf_counter()
    id = api.get(f"/deployments/name/{deployment}").json()["id"]
    run = (
        api.post(f"/deployments/{id}/create_flow_run", json={"parameters": parameters})
        .raise_for_status()
        .json()
    )
    while run["state_type"] not in ("COMPLETED", "FAILED", "CRASHED"):
        time.sleep(0.25)
        run = api.get(f"/flow_runs/{run['id']}").json()
    if run["state_name"] in ("Failed", "Crashed"):
        raise RuntimeError(f"{deployment}: {run['state']['message']}")
    return time.perf_counter() - start
