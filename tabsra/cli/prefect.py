"""Running a flow from the command line."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prefect import Flow


@contextmanager
def prefect_server(*preload: str) -> Iterator[None]:
    """Connect to Prefect. While a private server starts, import the modules that will be needed."""
    # The command reports for itself; Prefect's log still goes to its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from tabsra.flows.server import connected

    with connected() as server:
        for module in preload:
            import_module(module)
        server.wait()
        yield


def result_of(flow: "Flow[..., Any]", **parameters: Any) -> Any:
    """Run a flow and return its result, also where a failed verdict fails the flow run."""
    result = flow(**parameters, return_state=True).result(raise_on_failure=False)
    if isinstance(result, BaseException):
        raise result
    return result
