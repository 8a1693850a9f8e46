"""Each project's four deployments, with its schedules and its trigger on drift."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import ObjectAlreadyExists
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from tabsra.flows.crashes import HEARTBEAT_SECONDS, TAG
from tabsra.flows.monitor import DRIFT_EVENT, monitor, resource_id
from tabsra.flows.operations import decide, score
from tabsra.flows.run import governed_run
from tabsra.flows.server import REPORTS_URL
from tabsra.workflows.workspace import Workspace


def deploy_to_runner(space: Workspace, runner: Runner) -> Iterator[str]:
    """Let this process take the project's runs. Yield each deployment's name."""
    for deployment in _deployments(space):
        runner.add_deployment(deployment)
        yield deployment.full_name


def deploy_to_pool(space: Workspace, pool: str) -> Iterator[str]:
    """Leave the runs to a pool's workers. A pool that does not exist is made, of processes."""
    template = ProcessWorker.get_default_base_job_template()
    new = WorkPoolCreate(name=pool, type="process", base_job_template=template)
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(new)
    env = {name: os.environ[name] for name in (REPORTS_URL,) if name in os.environ}
    env["PREFECT_FLOWS_HEARTBEAT_FREQUENCY"] = str(HEARTBEAT_SECONDS)
    for deployment in _deployments(space, work_pool_name=pool, job_variables={"env": env}):
        deployment.apply()
        yield deployment.full_name


def _deployments(space: Workspace, **where: Any) -> Iterator[RunnerDeployment]:
    schedule, own = space.project.schedule, {"project_file": str(space.path)}

    def deployment(flow: Flow[..., Any], cron: str | None = None, **options: Any) -> Any:
        by = {"by": "scheduler"}
        return flow.to_deployment(
            space.registry.slug,
            parameters=own,
            schedules=[Cron(cron, timezone=schedule.timezone, parameters=by)] if cron else [],
            tags=[TAG, space.registry.slug],
            entrypoint_type=EntrypointType.MODULE_PATH,
            paused=False,
            **where,
            **options,
        )

    on_drift = DeploymentEventTrigger(
        name=f"{space.registry.slug}: retrain on drift",
        enabled=schedule.retrain_on_drift,
        expect={DRIFT_EVENT},
        match={"prefect.resource.id": resource_id(space)},
        parameters={"by": "drift alert", "after_drift": True},
    )
    yield deployment(governed_run, schedule.retrain, triggers=[on_drift])
    yield deployment(monitor, schedule.monitor)
    yield deployment(score)
    yield deployment(decide)
