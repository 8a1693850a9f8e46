"""Cross-validation and the search for settings as Prefect tasks, here or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from tabsra.dataset import Dataset
from tabsra.evaluation.tuning import FoldScore, Settings, Tuning, score_fold, tune
from tabsra.lifecycle.cluster import dask_client
from tabsra.progress import timed
from tabsra.project import Project

_score_fold = task(
    score_fold,
    name="Score a fold",
    task_run_name="Score fold {fold}",
    cache_policy=NO_CACHE,
    persist_result=False,
)


def tuned(data: Dataset) -> tuple[Project, Tuning | None]:
    """Return the project with the settings that won, and how they were chosen."""
    project = data.project
    if not (project.model.trials or project.model.folds):
        return project, None
    with timed("Cross-validate and tune"), _runner(project.dask) as runner:

        def run(jobs: Sequence[tuple[Settings, int]]) -> list[FoldScore]:
            common = {"rows": data.train, "project": project}
            futures = [
                runner.submit(_score_fold, common | {"settings": s, "fold": f}) for s, f in jobs
            ]
            return [future.result() for future in futures]

        tuning = tune(project, run)
    return project.model_copy(
        update={"model": project.model.model_copy(update=tuning.chosen)}
    ), tuning


@contextmanager
def _runner(dask: str | None) -> Iterator[TaskRunner[Any]]:
    if not dask:
        with ThreadPoolTaskRunner(max_workers=1) as threads:
            yield threads
        return
    with dask_client(dask) as client:
        from prefect_dask import DaskTaskRunner

        with DaskTaskRunner(
            address=client.scheduler.address, client_kwargs={"security": client.security}
        ) as runner:
            yield runner
