"""The conditions of a run: its thread limit, its hardware and its library versions."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import joblib
import torch
import xgboost
from threadpoolctl import threadpool_limits

from benchmarks.measure import version

LIBRARIES = (
    *("torch", "catboost", "lightgbm", "xgboost", "interpret"),
    *("sklearn", "pytorch_tabnet", "pandas", "numpy"),
)


@contextmanager
def limited_to(threads: int) -> Iterator[None]:
    """Give every library the same threads: each of the four has its own switch."""
    torch.set_num_threads(threads)
    with (
        threadpool_limits(threads),
        joblib.parallel_config(n_jobs=threads),
        xgboost.config_context(nthread=threads),
    ):
        yield


def describe() -> dict[str, str]:
    versions = ", ".join(f"{library} {version(library)}" for library in LIBRARIES)
    return {
        "Hardware": f"{_processor()}, {joblib.cpu_count()} cores, {platform.system()}",
        "Versions": f"Python {platform.python_version()}, {versions}",
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()
