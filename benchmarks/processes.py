"""The time and peak memory of a real `tabsra` process, stage by stage."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil

TABSRA = [sys.executable, "-m", "tabsra"]
START = "Start"


@dataclass
class Usage:
    """Wall seconds, and the peak gigabytes of the process and its children together."""

    seconds: float = 0.0
    gigabytes: float = 0.0


@dataclass
class Command(Usage):
    stages: dict[str, Usage] = field(default_factory=dict)
    result: dict[str, Any] = field(default_factory=dict)


@contextmanager
def workshop() -> Iterator[Path]:
    """Yield a scratch folder, with a Prefect home of its own."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, PREFECT_HOME=folder):
        yield Path(folder)


def tabsra(folder: Path, *arguments: object) -> Command:
    """Run a command to its end. Its progress lines say which stage the samples belong to."""
    done = Command(stages={START: Usage()})
    line, current = [*TABSRA, *map(str, arguments), "--json"], [done.stages[START]]
    start = last = time.perf_counter()
    with subprocess.Popen(
        line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout is not None
        assert process.stderr is not None
        threading.Thread(target=_watch, args=(process, current), daemon=True).start()
        for said in process.stderr:
            if said.endswith("...\n"):
                current[-1].seconds += -last + (last := time.perf_counter())
                current.append(done.stages.setdefault(said[:-4], Usage()))
        output = process.stdout.read()
    if process.returncode not in (0, 3):
        raise RuntimeError(f"`tabsra {arguments[0]}` ended with {process.returncode}: {said}")
    current[-1].seconds += time.perf_counter() - last
    done.seconds, done.result = time.perf_counter() - start, json.loads(output)
    done.gigabytes = max(stage.gigabytes for stage in done.stages.values())
    return done


def gigabytes(process: psutil.Process, children: list[psutil.Process]) -> float:
    """Add up the resident memory of a process and those of its children that still run."""
    total = process.memory_info().rss
    for child in children:
        with suppress(psutil.Error):
            total += child.memory_info().rss
    return float(total / 1e9)


def _watch(process: "subprocess.Popen[str]", current: list[Usage]) -> None:
    with suppress(psutil.Error):
        watched, children, samples = psutil.Process(process.pid), list[psutil.Process](), 0
        while process.returncode is None:
            children = children if samples % 25 else watched.children(recursive=True)
            now, samples = gigabytes(watched, children), samples + 1
            current[-1].gigabytes = max(current[-1].gigabytes, now)
            time.sleep(0.02)
