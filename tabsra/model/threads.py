"""Work on several cores, as whole jobs rather than inside each operation.

The operations here are too small to share out. Worse, the threads that would share them spin while
they wait for each other, so that one busy core slows a fit many times over. With one thread for
each operation, results do not depend on the number of cores either.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")

_libraries = cache(ThreadpoolController)  # finding them takes milliseconds


@contextmanager
def serial_operations() -> Iterator[int]:
    """Run each torch and BLAS operation on one thread. Yield how many torch was allowed."""
    allowed = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield allowed
    finally:
        torch.set_num_threads(allowed)


def run_jobs(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """Return the result of each job, in order."""
    if min(threads, len(jobs)) <= 1:
        return [work(job) for job in jobs]
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        return list(pool.map(work, jobs))
