"""What every flow has in common: its name, its tasks, plain refusals and notifications."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, cast

import httpx
from prefect import Flow, State, Task, flow
from prefect.blocks.system import Secret
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.runtime import flow_run
from prefect.utilities.annotations import quote

from tabsra.core.errors import EXPECTED, InputError, UnavailableError
from tabsra.core.files import canonical_json
from tabsra.core.stages import executor, setting
from tabsra.flows import publish
from tabsra.flows.notifications import deliver_alerts, report_failure
from tabsra.flows.publish import ChecksFailedError, refusal
from tabsra.registry.access import system_account
from tabsra.registry.rules import UNNAMED_USER
from tabsra.workflows.workspace import Workspace

P = ParamSpec("P")
RETRY_SECONDS = [2.0, 10.0]


def governed(name: str, verb: str) -> Callable[[Callable[P, Any]], Flow[P, Any]]:
    """Make a flow of a function that takes a `project_file`. Runs are named 'Train loans'."""

    def run_name() -> str:
        parameters = flow_run.get_parameters()
        version = f" v{parameters['version']}" if parameters.get("version") else ""
        space = _space(parameters)
        what = space.project.name if space else Path(parameters["project_file"]).stem
        return f"{verb} {what}{version}".replace("{", "(").replace("}", ")")

    def decorate(body: Callable[P, Any]) -> Flow[P, Any]:
        @wraps(body)
        def run(*args: P.args, **kwargs: P.kwargs) -> Any:
            if FlowRunContext.get() is None:
                return body(*args, **kwargs)
            space = _space(flow_run.get_parameters())
            try:
                with setting(executor, as_task):
                    return body(*args, **kwargs)
            except EXPECTED as error:
                return publish.refused(space, error)
            finally:
                if space:
                    deliver_alerts(space)

        hooks: dict[str, Any] = {"on_failure": [_on_failure], "on_crashed": [_on_failure]}
        return flow(name=name, flow_run_name=run_name, persist_result=False, **hooks)(run)

    return decorate


def starter(by: str) -> str:
    """Name who starts a run. The server's own account says nothing of who used its form."""
    context = FlowRunContext.get()
    is_deployed = context and context.flow_run and context.flow_run.deployment_id
    return by.strip() or (UNNAMED_USER if is_deployed else system_account())


def _on_failure(flow: Flow[..., Any], run: FlowRun, state: State[Any]) -> None:
    if space := _space(run.parameters):
        report_failure(space, run.name, str(state.name), state.message or "")


def _space(parameters: dict[str, Any]) -> Workspace | None:
    with suppress(*EXPECTED):
        return Workspace.open(parameters["project_file"])
    return None


def as_task(title: str, work: Callable[[], Any], retry: bool) -> Any:
    """Run a stage as a task. It has no arguments, as Prefect would walk through every one."""

    def attempt() -> Any:
        try:
            return quote(work())
        except EXPECTED as error:
            return refusal(error)

    result = Task(
        attempt,
        name=title,
        task_run_name=title,
        retries=len(RETRY_SECONDS) if retry else 0,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_failed_by_chance,
        # A task's values hold applicants' rows, so none is hashed, cached or stored.
        cache_policy=NO_CACHE,
        persist_result=False,
    )()
    return (result.result() if isinstance(result, State) else result).unquote()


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
        return result.result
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
