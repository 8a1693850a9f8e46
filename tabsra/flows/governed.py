"""What every flow has in common: its name, plain refusals, and notifications."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

from prefect import Flow, State, flow
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.runtime import flow_run

from tabsra.core.errors import EXPECTED
from tabsra.flows import publish
from tabsra.flows.notifications import deliver_alerts, report_failure
from tabsra.registry import system_account
from tabsra.registry.history import UNNAMED_USER
from tabsra.workflows.workspace import Workspace

P = ParamSpec("P")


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
