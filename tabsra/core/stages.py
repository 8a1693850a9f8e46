"""Which stage is running and how long each took, for progress bars and for the evidence."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: Told each stage's title as it starts.
listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=lambda title: None)
_timings: ContextVar[dict[str, float] | None] = ContextVar("timings", default=None)


@contextmanager
def timing() -> Iterator[dict[str, float]]:
    """Collect the seconds that each stage inside the block takes."""
    timings: dict[str, float] = {}
    token = _timings.set(timings)
    try:
        yield timings
    finally:
        _timings.reset(token)


@contextmanager
def timed(title: str) -> Iterator[None]:
    """Announce a stage, and record its time."""
    listener.get()(title)
    start = time.perf_counter()
    yield
    if (timings := _timings.get()) is not None:
        timings[title] = round(timings.get(title, 0) + time.perf_counter() - start, 2)
