"""The stages of a workflow: announced, timed and, inside a flow, run as its tasks."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

#: Told each stage's title as it starts.
listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda title: None)
#: Runs a stage, given its title, its work, and whether an outage is worth a retry.
executor: ContextVar[Callable[[str, Callable[[], Any], bool], Any]] = ContextVar(
    "executor", default=lambda title, work, retry: work()
)
_timings: ContextVar[dict[str, float] | None] = ContextVar("timings", default=None)


def stage(title: str, function: Callable[P, R], retry: bool = False) -> Callable[P, R]:
    """Make a function a stage. Its arguments are bound first, so no executor ever sees them."""

    def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        return executor.get()(title, lambda: timed(title)(function)(*args, **kwargs), retry)

    return call


@contextmanager
def setting(variable: ContextVar[R], value: R) -> Iterator[R]:
    """Set a context variable for as long as the block runs."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def timing() -> AbstractContextManager[Any]:
    """Collect the seconds that each stage inside the block takes, by its title."""
    return setting(_timings, {})


@contextmanager
def timed(title: str) -> Iterator[None]:
    """Announce a stage, and record its time."""
    listener.get()(title)
    start = time.perf_counter()
    yield
    if (timings := _timings.get()) is not None:
        timings[title] = round(timings.get(title, 0) + time.perf_counter() - start, 2)
