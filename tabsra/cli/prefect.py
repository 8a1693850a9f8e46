"""Running a flow from the command line."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module


@contextmanager
def prefect_server(*preload: str) -> Iterator[None]:
    """Connect to Prefect. While a private server starts, import the modules that will be needed."""
    # The command reports for itself; Prefect's log still goes to its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_INTERNAL_LOGGING_LEVEL", "CRITICAL")
    logging.raiseExceptions = False
    from tabsra.flows.server import connected

    with connected() as server:
        for module in preload:
            import_module(module)
        server.wait()
        yield
