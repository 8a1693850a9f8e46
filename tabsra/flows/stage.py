"""What turns a plain function into a stage of a flow."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

import httpx
from prefect import Flow, Task
from prefect.blocks.system import Secret
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext

from tabsra.core.errors import EXPECTED, InputError, UnavailableError
from tabsra.core.files import canonical_json
from tabsra.core.stages import timed
from tabsra.flows.refusals import ChecksFailedError, refusal

P = ParamSpec("P")
R = TypeVar("R")

RETRY_SECONDS = [2.0, 10.0]
#: A task's values hold applicants' rows, so none is hashed, cached or stored.
UNSTORED: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}


def stage(title: str, function: Callable[P, R], retry: bool = False) -> Callable[P, R]:
    """Make a timed Prefect task or, outside a flow, a timed call that needs no server."""

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        with timed(title):
            return function(*args, **kwargs)

    if FlowRunContext.get() is None:
        return run

    @wraps(function)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> R | State[Any]:
        try:
            return run(*args, **kwargs)
        except EXPECTED as error:
            return refusal(error)

    task = Task(
        attempt,
        name=title,
        task_run_name=title,
        retries=len(RETRY_SECONDS) if retry else 0,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_failed_by_chance,
        **UNSTORED,
    )

    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        result = cast(Callable[P, R], task)(*args, **kwargs)
        return cast(R, result.result() if isinstance(result, State) else result)

    return call


def result_of(flow: Flow[..., Any], **parameters: Any) -> Any:
    """Run a flow and return its result, also where a failed verdict fails the flow run."""
    try:
        result = flow(**parameters, return_state=True).result(raise_on_failure=False)
    except httpx.HTTPError as error:
        result = error
    if isinstance(result, httpx.HTTPError):
        raise UnavailableError(
            "The Prefect server stopped answering. Whatever was stored is whole; run the command "
            "again to see it, or to finish."
        ) from result
    if isinstance(result, ChecksFailedError):
        return result.outcome
    if isinstance(result, BaseException):
        raise result
    return result


def read_block(name: str) -> str:
    """Return the value of a Prefect Secret block."""
    try:
        value = cast(Secret[Any], Secret.load(name)).get()
    except ValueError:
        raise InputError(f"The Prefect server has no Secret block named {name!r}.") from None
    return value if isinstance(value, str) else canonical_json(value)


def _failed_by_chance(task: Any, run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, UnavailableError)
