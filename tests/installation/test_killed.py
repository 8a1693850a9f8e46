"""A run whose process was killed ends as Crashed, and no other does."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from tests.support import TABSRA, applicants, eventually, free_port, kill_family, write_project

WAITING_RUN = """
from tabsra.flows.server import connected
from prefect import flow

@flow
def wait(by):
    input()

with connected():
    wait("alive")
"""


@pytest.fixture
def start(tmp_path):
    """Start processes with a Prefect home of their own, and leave none behind."""
    environment = os.environ | {"PREFECT_HOME": str(tmp_path / "home"), "TABSRA_PASSWORD": "secret"}

    def end_group(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def start(*line):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen(
            list(map(str, line)), env=environment, start_new_session=True, **pipes
        )
        stack.callback(end_group, stack.enter_context(process))
        return process

    with ExitStack() as stack:
        yield start


@pytest.fixture
def slow_source():
    """A web server that never answers, which keeps a run in its first task."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(180)
        yield listener


def test_killed_runs_crash_and_a_suspended_one_finishes(tmp_path, start, slow_source, prefect_api):
    address = f"http://127.0.0.1:{slow_source.getsockname()[1]}/data.csv"
    project, port = write_project(tmp_path, applicants(10), data=address), free_port()

    def serve():
        process = start(*TABSRA, "serve", project, "--port", port, "--inventory-port", 0, "--json")
        return process, prefect_api(json.loads(process.stdout.readline())["ui"], "secret")

    def run_by(name):
        return next((r for r in api.all("flow_runs") if r["parameters"]["by"] == name), {})

    def task_states(name):
        run = run_by(name).get("id")
        return [task["state_type"] for task in api.all("task_runs") if task["flow_run_id"] == run]

    def crashes(name):
        state = api.ended(lambda run: run["parameters"]["by"] == name)["state"]
        assert (state["name"], "was killed" in state["message"]) == ("Crashed", True)
        eventually(lambda: "RUNNING" not in task_states(name))

    private = start(*TABSRA, "run", project, "--by", "private")
    with slow_source.accept()[0]:
        private.kill()
    installation, api = serve()
    crashes("private")

    alive = start(sys.executable, "-c", WAITING_RUN)
    joined = start(*TABSRA, "run", project, "--by", "joined")
    eventually(lambda: run_by("alive").get("state_type") == "RUNNING")
    alive.send_signal(signal.SIGSTOP)
    eventually(lambda: task_states("joined") == ["RUNNING"])
    joined.kill()
    crashes("joined")

    deployment = api.deployment("retrain/test")["id"]
    api.post(f"/deployments/{deployment}/create_flow_run", parameters={"by": "served"})
    eventually(lambda: task_states("served") == ["RUNNING"])
    kill_family(installation)
    installation, api = serve()
    crashes("served")

    assert run_by("alive")["state_type"] == "RUNNING"
    alive.send_signal(signal.SIGCONT)
    alive.communicate(b"\n")
    assert run_by("alive")["state_type"] == "COMPLETED"
