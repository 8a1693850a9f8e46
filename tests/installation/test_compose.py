"""infra/compose.yaml, with each service's own command and settings run as a plain process."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from ruamel.yaml import YAML

from tabsra.flows.crashes import HEARTBEAT_SECONDS
from tabsra.registry.events import Approved
from tabsra.workflows.approve import decide
from tabsra.workflows.workspace import Workspace
from tests.support import (
    ROOT,
    applicants,
    cases_of,
    eventually,
    free_port,
    kill_family,
    write_project,
)

DOCKERFILE = (ROOT / "infra/Dockerfile").read_text()
SERVICES = YAML(typ="safe").load(ROOT / "infra/compose.yaml")["services"]


def test_the_image_is_not_root_and_only_loopback_ports_are_published():
    assert re.findall(r"^USER (\w+)", DOCKERFILE, re.MULTILINE) == ["tabsra"]
    copied = [
        name
        for line in re.findall(r"^COPY (.*) \S+$", DOCKERFILE, re.MULTILINE)
        for name in line.split()
    ]
    assert [name for name in copied if not (ROOT / name).exists()] == []
    assert {port.split(":")[0] for s in SERVICES.values() for port in s.get("ports", ())} == {
        "127.0.0.1"
    }


@contextmanager
def to_be_killed(line, **options):
    with subprocess.Popen(line, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_family(process)


def state_after_killing(worker, api):
    """Kill the worker in mid-run, with the automation's minutes of patience cut to seconds."""
    (watch,) = (found for found in api.all("automations") if "killed" in found["name"])
    assert watch["trigger"]["within"] >= 3 * HEARTBEAT_SECONDS
    hasty = {key: watch[key] for key in ("name", "actions")}
    hasty["trigger"] = watch["trigger"] | {"within": 10}
    api.http.put(f"/automations/{watch['id']}", json=hasty).raise_for_status()
    deployment = api.deployment("retrain/test")["id"]
    id = api.post(f"/deployments/{deployment}/create_flow_run", parameters={"by": "engineer"})["id"]
    beats = {
        "event": {"name": ["prefect.flow-run.heartbeat"]},
        "resource": {"id": [f"prefect.flow-run.{id}"]},
    }
    eventually(lambda: api.post("/events/filter", filter=beats)["events"])
    kill_family(worker)
    return api.ended(lambda run: run["id"] == id)["state"]


def test_the_services_train_a_version_through_the_work_pool_and_notice_a_killed_worker(
    tmp_path, postgres, running, prefect_api, monkeypatch
):
    database, ui, inventory, decisions = postgres(), free_port(), free_port(), free_port()
    places = {
        r"\$\{TABSRA_(PASSWORD|API_KEY).*?\}": "secret",
        r"(?<!\d)4400(?!\d)": str(decisions),
        r"://tabsra:\$\{POSTGRES.*": database.removeprefix("postgresql"),
        r"//server:|0\.0\.0\.0": lambda found: (
            "//127.0.0.1:" if "server" in found[0] else "127.0.0.1"
        ),
        r"(?<!\d)(4200|4300)(?!\d)": lambda found: str(ui if found[0] == "4200" else inventory),
        "/home/tabsra": str(tmp_path),
    }

    def local(text):
        for pattern, value in places.items():
            text = re.sub(pattern, value, str(text))
        return text

    def start(name, how=running):
        program, *arguments = map(local, SERVICES[name]["command"])
        settings = dict(re.findall(r"(\w+)=(\S+)", DOCKERFILE)) | SERVICES[name]["environment"]
        environment = os.environ | {key: local(value) for key, value in settings.items()}
        line = [Path(sys.executable).with_name(program), *arguments]
        return stack.enter_context(
            how(
                line,
                env=environment,
                cwd=tmp_path,
                stdout=subprocess.PIPE if name in ("inventory", "api") else None,
            )
        )

    def is_healthy():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{ui}/api/health").is_success

    project = write_project(
        tmp_path, applicants(800), storage={"credentials": "env:TABSRA_REGISTRY"}
    )
    with ExitStack() as stack:
        start("server")
        eventually(is_healthy)
        worker = start("worker", to_be_killed)
        assert "Prefect UI" in start("inventory").stdout.readline()
        api = prefect_api(f"http://127.0.0.1:{ui}", "secret")
        run = api.run("retrain/test", by="engineer")
        assert (run["work_pool_name"], run["state"]["message"][:10]) == ("tabsra", "Version 1:")
        card = httpx.get(
            f"http://127.0.0.1:{inventory}/test/versions/1/card.pdf", auth=("tabsra", "secret")
        )
        assert card.content.startswith(b"%PDF")

        monkeypatch.setenv("TABSRA_REGISTRY", database)
        assert b"No version is approved" in os.fsencode(start("api").stdout.readline())
        decide(Workspace.open(project), Approved, 1, "validator", "sound", override=True)
        service, key = f"http://127.0.0.1:{decisions}", {"Authorization": "Bearer secret"}
        eventually(lambda: httpx.get(f"{service}/health").is_success)
        answer = httpx.post(f"{service}/models/test/decisions", json=cases_of()[0], headers=key)
        assert answer.json()["version"] == 1

        with Workspace.open(project).registry.exclusive("training"):  # the next run waits for it
            state = state_after_killing(worker, api)
        assert (state["name"], "was killed" in state["message"]) == ("Crashed", True)
    assert Workspace.open(project).version(1).run.by == "engineer"
