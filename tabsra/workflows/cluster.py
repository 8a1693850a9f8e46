"""The connection to a Dask cluster."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tabsra.core.errors import InputError, UnavailableError


@contextmanager
def dask_client(address: str) -> Iterator[Any]:
    """Connect to a scheduler or, for `local`, start one process per core on loopback."""
    try:
        from distributed import Client, LocalCluster
    except ImportError as error:
        raise InputError("`dask` needs tabsra's `dask` extra.") from error
    with ExitStack() as stack:
        target: Any = address
        if address == "local":
            local = LocalCluster(
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                # Dask's messages are pickles, which no other user of the machine may send.
                security=True,
                silence_logs=50,
            )
            target = stack.enter_context(local)
        try:
            client = Client(target, timeout=15)
        except (OSError, ValueError) as error:
            raise UnavailableError(f"The Dask scheduler at {address} does not answer.") from error
        yield stack.enter_context(client)
