"""One decision at a time: from Python, from the command line, over HTTP, and as exports."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import xgboost

from benchmarks import datasets, machine, measure
from benchmarks.bench import Bench, log
from benchmarks.datasets import Split
from benchmarks.findings import Findings, Target, markdown, with_mean
from benchmarks.models import XGBOOST
from benchmarks.processes import TABSRA, tabsra, workshop
from tabsra import load_scorer
from tabsra.export.onnx import onnxruntime

CASES, CONNECTIONS, SECONDS, EXPORTED_ROWS = 200, 32, 5, 2000
DECLINE, APPROVAL, SHAP, BARE = (
    "A decline with reasons",
    "An approval",
    "TreeSHAP",
    "`inplace_predict`",
)
OURS, EMPTY = "Requests a second", "Empty endpoint"
#: For wrk: send the lines of a file in turn, and print the results as JSON.
_LOAD = """
local requests, sent = {}, 0
function init(args)
  for line in io.lines(args[1]) do requests[#requests + 1] = wrk.format("POST", nil, nil, line) end
end
function request() sent = sent + 1 return requests[sent % #requests + 1] end
function done(s, latency)
  local e = s.errors
  print(string.format("[%f, %f, %f, %d]", s.requests / s.duration * 1e6, latency:percentile(50),
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"""
_EMPTY = """
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from tabsra.api.service import run
from tabsra.core.network import listen

async def empty(request):
    return Response(b"{}", media_type="application/json")

listener, url = listen("127.0.0.1", 0)
print('{"url": "%s"}' % url, flush=True)
run(Starlette(routes=[Route("/models/{name}/decisions", empty, methods=["POST"])]), listener)
"""


def run(bench: Bench) -> Findings:
    single, served, exported = {}, {}, {}
    for data in bench.load(datasets.MAIN):
        log.info("%s: single decisions", data.name)
        split = data.folds[0]
        cases = json.loads(split.X_test.head(EXPORTED_ROWS).to_json(orient="records"))
        with workshop() as folder:
            _approved(folder, split)
            with machine.limited_to(1):
                single[data.name] = _own_microseconds(folder, cases) | _peer_microseconds(split)
            single[data.name]["`tabsra score`, ms"] = 1000 * _command_seconds(folder, split)
            served[data.name] = _service(folder, cases)
            exported[data.name] = _exports(folder, split.X_test.head(EXPORTED_ROWS))
    one, load = with_mean(single), with_mean(served)
    ours, http = one.iloc[-1], load.iloc[-1]
    targets = [
        Target(
            "One decline with reasons: TreeSHAP's time over ours",
            ours[SHAP] / ours[DECLINE],
            "at least",
            15,
            "{:.1f}×",
        ),
        Target(
            "The same: ours over XGBoost's bare score",
            ours[DECLINE] / ours[BARE],
            "at most",
            1,
            "{:.2f}×",
        ),
        Target(
            "Requests a second: the service's over an empty endpoint's",
            http[OURS] / http[EMPTY],
            "at least",
            0.5,
            "{:.2f}×",
        ),
    ]
    tables = {
        "one-decision": markdown(one, "{:,.0f}"),
        "service": markdown(load, dict.fromkeys([OURS, EMPTY], "{:,.0f}")),
        "exports": markdown(with_mean(exported)),
    }
    return Findings(tables, targets)


def _approved(folder: Path, split: Split) -> None:
    split.X_train.assign(outcome=split.y_train).to_parquet(folder / "data.parquet")
    settings = {"name": "p", "data": "data.parquet", "target": "outcome", "positive": 1}
    (folder / "p.yaml").write_text(json.dumps(settings | {"model": {"form": "attention"}}))
    tabsra(folder, "run", "p.yaml")
    tabsra(
        folder, "approve", "p.yaml", 1, "--by", "validator", "--reason", "benchmark", "--override"
    )


def _microseconds(call: Callable[[Any], Any], each: Sequence[Any]) -> float:
    """The mean over the arguments, in the fastest of five rounds."""
    rounds = [measure.timed(lambda: list(map(call, each)))[1] for _ in range(5)]
    return 1e6 * min(rounds) / len(each)


def _own_microseconds(folder: Path, cases: list[dict[str, Any]]) -> dict[str, float]:
    decide = load_scorer(folder / "p.yaml").decide
    return {
        title: _microseconds(decide, [c for c in cases if decide(c)["decision"] == kind][:CASES])
        for title, kind in {DECLINE: "decline", APPROVAL: "approve"}.items()
    }


def _peer_microseconds(split: Split) -> dict[str, float]:
    """XGBoost gets each row with its categories coded."""
    peer = measure.fit(XGBOOST, split).estimator
    booster, coded = (
        peer.model.get_booster()[: peer.model.best_iteration + 1],
        peer._coded(split.X_test.head(CASES)),
    )
    booster.set_param("nthread", 1)
    numbers = coded.apply(lambda x: x.cat.codes if x.dtype == "category" else x)
    rows = list(numbers.to_numpy(np.float32)[:, None])
    frames, matrix = (
        [coded.iloc[[i]] for i in range(CASES)],
        partial(xgboost.DMatrix, enable_categorical=True),
    )
    shap = partial(booster.predict, pred_contribs=True, validate_features=False)
    return {
        SHAP: _microseconds(shap, list(map(matrix, frames))),
        "TreeSHAP, from a frame": _microseconds(lambda frame: shap(matrix(frame)), frames),
        BARE: _microseconds(
            lambda row: booster.inplace_predict(row, validate_features=False), rows
        ),
    }


def _command_seconds(folder: Path, split: Split) -> float:
    split.X_test.head(1).to_csv(folder / "one.csv", index=False)
    line = [*TABSRA, "score", "p.yaml", "one.csv", "--out", "scores.csv"]
    runs = (
        measure.timed(lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True))
        for _ in range(3)
    )
    return min(seconds for _, seconds in runs)


def _service(folder: Path, cases: list[dict[str, Any]]) -> dict[str, float]:
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    (folder / "load.lua").write_text(_LOAD)
    with _serving(folder, [*TABSRA, "api", "p.yaml", "--port", "0", "--json"]) as url:
        (rate, median, slow), (_, alone, slow_alone) = (
            _load(folder, url, n) for n in (CONNECTIONS, 1)
        )
    with _serving(folder, [sys.executable, "-c", _EMPTY]) as url:
        empty, _, _ = _load(folder, url, CONNECTIONS)
    return {
        OURS: rate,
        EMPTY: empty,
        "p50": median,
        "p99": slow,
        "p50, one caller": alone,
        "p99, one caller": slow_alone,
    }


@contextmanager
def _serving(folder: Path, line: list[str]) -> Iterator[str]:
    keyed = os.environ | {"TABSRA_API_KEY": "benchmark"}
    with subprocess.Popen(line, cwd=folder, env=keyed, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            url = json.loads(process.stdout.readline())["url"]
            time.sleep(1)
            yield f"{url}/models/p/decisions"
        finally:
            process.terminate()


def _load(folder: Path, url: str, connections: int) -> tuple[float, float, float]:
    """Return the requests a second, and the median and 99th percentile in milliseconds."""
    options = [
        "-t1",
        f"-c{connections}",
        f"-d{SECONDS}s",
        "-sload.lua",
        "-HAuthorization: Bearer benchmark",
    ]
    said = subprocess.check_output(
        ["wrk", *options, url, "--", "cases.jsonl"], cwd=folder, text=True
    )
    rate, median, slow, errors = json.loads(said.splitlines()[-1])
    if errors:
        raise RuntimeError(f"{errors} requests failed")
    return rate, median / 1000, slow / 1000


def _exports(folder: Path, cases: pd.DataFrame) -> dict[str, float]:
    """Seconds to export, and to score the cases with the file."""
    found = {
        f"Write {kind}": tabsra(folder, "export", "p.yaml", "--out", f"m.{kind.lower()}").seconds
        for kind in ("ONNX", "SQL")
    }
    session = onnxruntime.InferenceSession(folder / "m.onnx")
    kinds = {i.name: float if "double" in i.type else str for i in session.get_inputs()}
    feed = {name: np.asarray(cases[name], kind) for name, kind in kinds.items()}
    found["ONNX Runtime"] = measure.timed(lambda: session.run(None, feed))[1]
    with duckdb.connect() as database:
        database.register("cases", cases)
        query = (folder / "m.sql").read_text()
        found["DuckDB"] = measure.timed(lambda: database.execute(query).df())[1]
    return found | {"SQL, megabytes": len(query) / 1e6}
