"""Each project's four deployments, with its schedules and its trigger on drift."""

from collections.abc import Iterator
from typing import Any, cast

from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from tabsra.flows.monitor import DRIFT_EVENT, monitor, resource_id
from tabsra.flows.operations import decide, score
from tabsra.flows.run import governed_run
from tabsra.lifecycle.workspace import Workspace


def deployments(
    space: Workspace, pool: str | None = None, env: dict[str, str] | None = None
) -> Iterator[RunnerDeployment]:
    """Yield retrain, monitor, score and decide, for `serve` or for a work pool."""
    schedule, own = space.project.schedule, {"project_file": str(space.path)}

    def deployment(
        flow: Flow[..., Any], cron: str | None = None, **options: Any
    ) -> RunnerDeployment:
        scheduled = (
            Cron(cron, timezone=schedule.timezone, parameters={"by": "scheduler"}) if cron else None
        )
        made = flow.to_deployment(
            space.registry.slug,
            parameters=own,
            schedules=[scheduled] if scheduled else [],
            tags=["tabsra", space.registry.slug],
            entrypoint_type=EntrypointType.MODULE_PATH,
            work_pool_name=pool,
            job_variables={"env": env} if pool and env else None,
            paused=False,
            **options,
        )
        return cast(RunnerDeployment, made)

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
