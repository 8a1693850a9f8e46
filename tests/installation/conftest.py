import base64
import json
import signal
import subprocess
from contextlib import contextmanager

import httpx
import psutil
import pytest

from tests.support import TABSRA, eventually


class Patient(httpx.Client):
    """Ask again while SQLite is busy, as Prefect's own client does."""

    def send(self, *arguments, **options):
        send = super().send
        return eventually(lambda: (r := send(*arguments, **options)).status_code != 503 and r)


class Prefect:
    """The few calls of Prefect's REST API that these tests need."""

    def __init__(self, url, password):
        self.url = url
        token = base64.b64encode(f"tabsra:{password}".encode()).decode()
        self.http = Patient(
            base_url=f"{url}/api", headers={"Authorization": f"Basic {token}"}, timeout=60
        )
        csrf = self.http.get("/csrf-token", params={"client": "test"}).json()["token"]
        self.http.headers.update({"Prefect-Csrf-Token": csrf, "Prefect-Csrf-Client": "test"})

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def all(self, kind):
        pages = (self.post(f"/{kind}/filter", offset=200 * page, limit=200) for page in range(10))
        return [item for page in pages for item in page]

    def states(self):
        """Return every run's state, or None while Prefect lists a run that has none yet."""
        states = [run["state"] for run in self.all("flow_runs") + self.all("task_runs")]
        return states if all(states) else None

    def deployment(self, name):
        return self.http.get(f"/deployments/name/{name}").raise_for_status().json()

    def ended(self, matches):
        def find():
            runs = (run for run in self.all("flow_runs") if matches(run))
            return next(
                (r for r in runs if r["state_type"] in ("COMPLETED", "FAILED", "CRASHED")), None
            )

        return eventually(find)

    def run(self, name, **parameters):
        made = self.post(
            f"/deployments/{self.deployment(name)['id']}/create_flow_run", parameters=parameters
        )
        return self.ended(lambda run: run["id"] == made["id"])


@pytest.fixture(scope="session")
def prefect_api():
    return Prefect


@pytest.fixture(scope="session")
def running():
    """Run a server until the block ends, then check that Ctrl-C leaves none of its processes."""

    @contextmanager
    def run(line, **options):
        with subprocess.Popen(list(map(str, line)), text=True, **options) as process:
            try:
                yield process
            finally:
                family = psutil.Process(process.pid).children(recursive=True)
                process.send_signal(signal.SIGINT)
                _, left = psutil.wait_procs([psutil.Process(process.pid), *family], timeout=60)
                for survivor in left:
                    survivor.kill()
        assert left == []

    return run


@pytest.fixture(scope="session")
def serve(running):
    @contextmanager
    def serve(*arguments, **options):
        with running(
            [*TABSRA, "serve", *arguments, "--json"], stdout=subprocess.PIPE, **options
        ) as process:
            yield json.loads(process.stdout.readline())

    return serve
