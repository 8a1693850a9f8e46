"""Ending the runs whose process was killed, which Prefect would show as running for ever."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from datetime import timedelta
from pathlib import Path

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import State, StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import PrefectException
from prefect.states import Crashed

from tabsra.flows.owners import ended_owners

TAG = "tabsra"
HEARTBEAT_SECONDS = 30
_SILENCE = timedelta(minutes=3)
_SWEEP_SECONDS = 5
_UNFINISHED = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
_ADVICE = "Whatever was stored is whole. Start the run again to finish it."


@contextmanager
def sweeping(home: Path) -> Iterator[None]:
    """On the built-in server, end each run whose owner is gone, now and while the block runs."""
    stop = threading.Event()

    def sweep_until_stopped() -> None:
        with get_client(sync_client=True) as client:
            while not stop.is_set():
                with suppress(httpx.HTTPError, PrefectException):  # the next sweep tries again
                    _sweep(client, home)
                stop.wait(_SWEEP_SECONDS)

    threading.Thread(target=copy_context().run, args=(sweep_until_stopped,), daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _sweep(client: SyncPrefectClient, home: Path) -> None:
    owners = {owner: {run.name for run in owner.iterdir()} for owner in ended_owners(home)}
    if not owners:
        return
    # Prefect refuses this state to a run that has ended meanwhile.
    crashed: State[None] = Crashed(message=f"The process that ran this was killed. {_ADVICE}")
    runs = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(_UNFINISHED))
    tasks = client.read_task_runs(task_run_filter=TaskRunFilter.model_validate(_UNFINISHED))
    for owner, owned in owners.items():
        lost_runs = [run for run in runs if str(run.id) in owned]
        lost_tasks = [task for task in tasks if str(task.flow_run_id) in owned]
        for task in lost_tasks:
            client.set_task_run_state(task.id, crashed, force=True)
        for run in lost_runs:
            client.set_flow_run_state(run.id, crashed)
        if not lost_runs and not lost_tasks:  # else look again, as tasks are recorded late
            shutil.rmtree(owner, ignore_errors=True)


def watch_heartbeats() -> None:
    """Have the server end each deployed run that falls silent, on whichever machine it ran."""
    automation = AutomationCore(
        name=f"{TAG}: end runs that were killed",
        trigger=EventTrigger.model_validate(
            {
                "posture": Posture.Proactive,
                "match": {"prefect.resource.id": "prefect.flow-run.*"},
                "match_related": {"prefect.resource.id": f"prefect.tag.{TAG}"},
                "for_each": {"prefect.resource.id"},
                "after": {"prefect.flow-run.heartbeat"},
                "expect": {"prefect.flow-run.*"},
                "within": _SILENCE,
            }
        ),
        actions=[
            ChangeFlowRunState(
                state=StateType.CRASHED,
                message=f"The process that ran this was killed, or lost the server. {_ADVICE}",
            )
        ],
    )
    with get_client(sync_client=True) as client:
        if known := client.read_automations_by_name(automation.name):
            client.update_automation(known[0].id, automation)
        else:
            client.create_automation(automation)
