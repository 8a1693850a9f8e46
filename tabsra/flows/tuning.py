"""Cross-validation and the search for settings as Prefect tasks, here or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from prefect import Task

from tabsra.assessment.tuning import FoldScore, Runner, Settings, Tuning, score_fold, tune
from tabsra.config import Project
from tabsra.core.stages import timed
from tabsra.data import Dataset
from tabsra.flows.stage import UNSTORED, stage
from tabsra.workflows.cluster import dask_client

_TITLE = "Score a fold"


def tuned(data: Dataset) -> tuple[Project, Tuning | None]:
    """Return the project with the settings that won, and how they were chosen."""
    project = data.project
    if not (project.model.trials or project.model.folds):
        return project, None
    with (_on_cluster if project.dask else _here)(data) as run:
        tuning = tune(project, run)
    model = project.model.model_copy(update=tuning.chosen)
    return project.model_copy(update={"model": model}), tuning


@contextmanager
def _here(data: Dataset) -> Iterator[Runner]:
    score = stage(_TITLE, score_fold)
    yield lambda jobs: [score(data.train, data.project, *job) for job in jobs]


@contextmanager
def _on_cluster(data: Dataset) -> Iterator[Runner]:
    score = Task(score_fold, name=_TITLE, task_run_name=_TITLE, **UNSTORED)
    common = {"rows": data.train, "project": data.project}
    with timed(_TITLE), dask_client(str(data.project.dask)) as client:
        from prefect_dask import DaskTaskRunner

        with DaskTaskRunner(
            address=client.scheduler.address, client_kwargs={"security": client.security}
        ) as runner:

            def run(jobs: Sequence[tuple[Settings, int]]) -> list[FoldScore]:
                futures = [
                    runner.submit(score, common | {"settings": s, "fold": f}) for s, f in jobs
                ]
                return [future.result() for future in futures]

            yield run
