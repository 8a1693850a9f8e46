"""The commands and flows as their users run them: whole processes, from start to result."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import httpx
import pandas as pd

from benchmarks import measure
from benchmarks.bench import Bench, log
from benchmarks.datasets import Dataset
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.models import EBM, XGBOOST
from benchmarks.portfolios import portfolio, write_portfolio
from benchmarks.processes import TABSRA, Command, Usage, tabsra, workshop
from tabsra.registry.events import CaseExplained
from tabsra.workflows.monitor import MonitoringRound
from tabsra.workflows.workspace import Workspace

SIZES = ((1_000, 10), (100_000, 10), (1_000_000, 10), (1_000, 500), (100_000, 500), (1_000_000, 50))
STREAMED_ROWS, STREAMED_COLUMNS = 10_000_000, 20
RATIO, GIGABYTES = "{:.2f}×", "{:.2f} GB"
DECIDE = ("--by", "validator", "--reason", "benchmark")


def sizes(bench: Bench) -> Findings:
    """Take a generated table of each size through every command."""
    with workshop() as folder:
        _trained(folder, 1_000, 5)  # creates Prefect's database, as a machine's first run does
        found = {size: _life_cycle(folder / f"{size[0]}x{size[1]}", *size) for size in SIZES}
    named = {f"{rows:,} × {columns}": commands for (rows, columns), commands in found.items()}
    tables = {"commands": _usage_table({size: dict(c) for size, c in named.items()}, "Command")}
    for name in ("run", "monitor"):
        tables[f"{name}-stages"] = _usage_table(
            {s: c[name].stages for s, c in named.items()}, "Stage"
        )
    peak = found[1_000_000, 50]["run"].gigabytes
    wide = found[1_000, 500]["run"].seconds / found[1_000, 10]["run"].seconds
    targets = [
        Target("A run on 1,000 × 500 over one on 1,000 × 10", wide, "at most", 1.7, RATIO),
        Target("Memory of `run` on 1,000,000 × 50", peak, "at most", 4, GIGABYTES),
    ]
    return Findings(tables, targets)


def whole_run(bench: Bench) -> Findings:
    """Time `tabsra run` on Credit Default against EBM's fit alone, a new card and a preview."""
    (data,) = bench.load(["Credit Default"])
    with workshop() as folder:
        source = bench.data.absolute() / "credit_default.csv.gz"
        tabsra(folder, "init", source, "--target", "default payment next month", "--out", "p.yaml")
        first = tabsra(folder, "run", "p.yaml").seconds
        (folder / "p-store").rename(folder / "first-store")
        later = tabsra(folder, "run", "p.yaml").seconds
        _amend(folder / "p.yaml", "card: {owner: Retail credit risk}")
        card = tabsra(folder, "run", "p.yaml").seconds
        preview = tabsra(folder, "preview", "p.yaml").seconds
    ebm = measure.fit(EBM, data.folds[0]).seconds
    seconds = {
        "`tabsra run`, the first on a machine, which creates Prefect's database": first,
        "`tabsra run`, any later one": later,
        "`tabsra run`, after a change to the card's text": card,
        "`tabsra preview`": preview,
        "EBM, the fit alone": ebm,
    }
    frame = table({what: {"Seconds": s} for what, s in seconds.items()}, "Credit Default")
    targets = [
        Target("Whole run on Credit Default over EBM's fit", later / ebm, "at most", 0.25, RATIO),
        Target("A new card over a whole run", card / later, "at most", 0.4, RATIO),
        Target("A preview over a whole run", preview / later, "at most", 0.4, RATIO),
    ]
    return Findings({"whole-run": markdown(frame, "{:.1f}")}, targets)


def streaming(bench: Bench) -> Findings:
    """Score ten million rows with reasons, beside TreeSHAP on trees fitted to the same table."""
    with workshop() as folder:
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
    batch = {"data": "batch.parquet"}
    decision = {"action": "approve", "version": 1, "by": "v", "reason": "r", "override": True}
    flows = {
        "retrain": {"by": "modeller"},
        "decide": decision,
        "score": batch | {"out": "s.parquet"},
        "monitor": batch,
    }
    seconds: dict[str, dict[str, float]] = {name: {} for name in flows}
    with workshop() as folder:
        names = {f"p{rows}": rows for rows in (1_000, 100_000)}
        for name, rows in names.items():
            _drafted(folder / name, rows, 10, name)
        with _served([folder / name / f"{name}.yaml" for name in names]) as api:
            for name, rows in names.items():
                for flow, parameters in flows.items():
                    seconds[flow][f"{rows:,} × 10"] = _flow_run(api, f"{flow}/{name}", parameters)
    return Findings({"deployments": markdown(table(seconds, "Flow"), "{:.1f}")})


def history(bench: Bench) -> Findings:
    """Time a ledger write and an idle scheduled monitor, on a short record and on a long one."""
    event, written, idle = CaseExplained(data_sha256="0" * 64, out_sha256="1" * 64), [], []
    with workshop() as folder:
        _trained(folder, 1_000, 10)
        tabsra(folder, "approve", "p.yaml", 1, *DECIDE, "--override")
        _amend(folder / "p.yaml", "monitor: {batches: in, outcomes: batch.parquet}")
        (folder / "in").mkdir()
        space = Workspace.open(folder / "p.yaml")
        with _served([space.path]) as api:
            for batches in (40, 400):
                _monitor_without_pages(space, batches)
                idle.append(min(_flow_run(api, "monitor/p", {}) for _ in range(3)))
        space = Workspace.open(_drafted(folder / "ledger", 1_000, 10).result["project"])
        for entries in (100, 100_000):
            with space.registry.writing() as ledger:
                while ledger.next_number <= entries:
                    ledger.append(event, 1, "benchmark")
            write = partial(space.registry.record, event, 1, "benchmark")
            written.append(median(measure.timed(write)[1] for _ in range(21)))
    log.info("Seconds per write: %s; per idle monitor: %s", written, idle)
    write_ratio, idle_ratio = written[1] / written[0], idle[1] / idle[0]
    targets = [
        Target("A ledger write at 100,000 entries over 100", write_ratio, "at most", 2, RATIO),
        Target("An idle monitor at 400 batches over one at 40", idle_ratio, "at most", 3, RATIO),
    ]
    return Findings({}, targets)


def _monitor_without_pages(space: Workspace, batches: int) -> None:
    """Store so many batches. Laying out their reports would take most of the time."""
    for seed in range(batches):
        write_portfolio(space.folder / f"in/{seed:03}.parquet", 200, 10, 1 + seed)
    with (
        patch("tabsra.report.pdf.write_report", lambda text, path, branding: path.touch()),
        patch("tabsra.report.interactive.interactive_page", return_value=""),
    ):
        MonitoringRound(space, "benchmark").run()


def _amend(project: Path, line: str) -> None:
    project.write_text(f"{project.read_text()}{line}\n")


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
