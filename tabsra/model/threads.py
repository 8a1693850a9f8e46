"""The runtime's threads, for jobs that use torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from tabsra.runtime.threads import Job, Result, in_threads, serial_blas


@contextmanager
def serial_operations() -> Iterator[int]:
    """Run each torch and BLAS operation on one thread. Yield how many torch was allowed."""
    allowed = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with serial_blas():
            yield allowed
    finally:
        torch.set_num_threads(allowed)


def run_jobs(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """Return the result of each job, in order."""
    return in_threads(work, jobs, threads, lambda: torch.set_num_threads(1))
