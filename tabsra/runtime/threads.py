"""Work on several cores, as whole jobs rather than inside each operation.

The operations here are too small to share out. Worse, the threads that would share them spin while
they wait for each other, so that one busy core slows the work many times over. With one thread for
each operation, results do not depend on the number of cores either.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Result = TypeVar("Result")


@cache
def _blas() -> ThreadpoolController:
    """Find NumPy's and SciPy's libraries, which takes milliseconds."""
    import scipy.linalg  # noqa: F401, which loads SciPy's

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[int]:
    """Run each matrix product on one thread. Yield how many were allowed."""
    with _blas().limit(limits=1) as limit:
        yield limit.get_original_num_threads().get("blas") or 1


def in_threads(
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    threads: int,
    start: Callable[[], object] | None = None,
) -> list[Result]:
    """Return the result of each job, in order. Each new thread first calls `start`."""
    if min(threads, len(jobs)) <= 1:
        return [work(job) for job in jobs]
    with ThreadPoolExecutor(threads, initializer=start) as pool:
        return list(pool.map(work, jobs))
