"""The commands as processes, on the private server that each starts for itself."""

import json
import os
import re
import shutil
import signal
import site
import subprocess
import sys
import venv

import httpx
import psutil
import pytest

from tabsra.flows.server import Server, connected, using
from tests.support import (
    ROOT,
    TABSRA,
    amend,
    applicants,
    command,
    evidence_of,
    free_port,
    program,
    train,
)


def test_the_wheel_tells_the_demo_outside_the_checkout_and_reaches_only_loopback(tmp_path):
    source, scripts = tmp_path / "source", tmp_path / "venv/bin"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "tabsra-demo*"))
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", source],
        check=True,
        capture_output=True,
    )
    venv.create(tmp_path / "venv")
    # The libraries are shared with this environment; its editable tabsra is not.
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "libraries.pth").write_text(
        site.getsitepackages()[0]
    )
    wheel = next(source.glob("dist/*.whl"))
    subprocess.run(
        [
            scripts / "python",
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--ignore-installed",
            wheel,
        ],
        check=True,
    )
    shutil.rmtree(source)

    trace = [
        program("strace"),
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg,bind",
        "-o",
        "calls",
    ]
    environment = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith(("PREFECT", "DO_NOT", "GX_", "PYTHON"))
    }
    environment["PREFECT_HOME"] = str(tmp_path / "home")
    done = subprocess.run(
        [*trace, scripts / "tabsra", "demo", "--json"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (tmp_path / result["report"]).read_bytes().startswith(b"%PDF")
    calls = (tmp_path / "calls").read_text()
    assert set(re.findall(r'inet_addr\("(.*?)"|AF_INET6, "(.*?)"', calls)) <= {
        ("127.0.0.1", ""),
        ("", "::1"),
    }
    assert "127.0.0.1" in calls
    assert "htons(53)" not in calls

    evidence = json.loads((tmp_path / result["evidence"]).read_text())
    assert result["verdict"] == "warn"
    assert evidence["model"]["form"] == "switches"
    assert evidence["features"]["employment"]["conditions"] == ["debt_to_income", "cash_buffer"]
    assert evidence["features"]["channel"]["drift"]["drifted"]
    story = " ".join(text for text, _ in result["steps"])
    assert "January: verdict pass" in story
    assert "February: verdict fail" in story


def test_the_private_server_is_closed_to_other_users_and_to_web_pages():
    with connected() as server:
        server.wait()
        url, login = f"{server.api_url}/admin/version", tuple(server.auth.split(":"))
        assert httpx.get(url).status_code == 401
        from_a_page = httpx.get(url, auth=login, headers={"Origin": "http://page.invalid"})
        assert (
            from_a_page.status_code,
            from_a_page.headers.get("access-control-allow-origin"),
        ) == (200, None)
        assert (
            httpx.post(f"{server.api_url}/flows/", json={"name": "x"}, auth=login).status_code
            == 403
        )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"NO_PROXY": "bank.invalid"}, ["bank.invalid,127.0.0.2"] * 2),
        ({"no_proxy": "bank.invalid"}, ["bank.invalid,127.0.0.2"] * 2),
        ({"no_proxy": "a", "NO_PROXY": "b,127.0.0.2"}, ["a,127.0.0.2", "b,127.0.0.2"]),
        ({"NO_PROXY": "*"}, ["*"] * 2),
        ({}, ["localhost,127.0.0.2"] * 2),
    ],
)
def test_our_server_joins_the_hosts_that_need_no_proxy(monkeypatch, given, expected):
    others = {name: value for name, value in os.environ.items() if name.lower() != "no_proxy"}
    monkeypatch.setattr(os, "environ", others | given)
    with using(Server("http://127.0.0.2:1/api", None)):
        assert [os.environ["no_proxy"], os.environ["NO_PROXY"]] == expected


def test_exit_statuses_and_json(space):
    applicants(1000, shift=1).to_csv(space.folder / "batch.csv", index=False)
    failed = command(
        "monitor", "project.yaml", "batch.csv", "--version", 1, "--json", cwd=space.folder
    )
    assert (failed.returncode, json.loads(failed.stdout)["verdict"]) == (3, "fail")
    refused = command("run", amend(space, drop=["dept"]).path)
    assert refused.returncode == 2
    assert refused.stderr.endswith("Did you mean 'debt'?\n")
    assert "Traceback" not in failed.stderr + refused.stderr


def test_a_configured_server_that_is_away_is_reported(space):
    address = f"http://127.0.0.1:{free_port()}/api"
    done = command("run", space.path, env=os.environ | {"PREFECT_API_URL": address})
    assert (done.returncode, f"{address} does not answer" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("stage", "how", "status"),
    [("Audit fairness", signal.SIGINT, 130), ("Write the model card", signal.SIGKILL, -9)],
)
def test_a_stopped_run_leaves_nothing_behind(space, quick_reports, stage, how, status):
    space = amend(space, model={"seed": 1})
    with subprocess.Popen(
        [*TABSRA, "run", space.path], stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if stage in line)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(how)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    assert children
    assert [p for p in psutil.wait_procs(children, timeout=20)[1] if p.status() != "zombie"] == []
    assert (space.registry.faults(), len(space.registry.history().versions)) == ([], 1)
    assert train(space.path).version == 2
    assert list((space.registry.root / ".staging").iterdir()) == []


def test_a_search_on_a_dask_cluster_gives_the_same_model(space, tmp_path, quick_reports):
    amend(space, model={"trials": 2, "folds": 2})
    here = train(shutil.copytree(space.folder, tmp_path / "copy") / "project.yaml")
    done = command("run", amend(space, dask="local").path, "--json")
    assert done.returncode == 0, done.stderr
    there = json.loads((tmp_path / json.loads(done.stdout)["evidence"]).read_text())
    assert there["tuning"] == evidence_of(here)["tuning"]
    assert there["metrics"]["tabsra"] == evidence_of(here)["metrics"]["tabsra"]


def test_losing_the_server_in_mid_run_ends_in_a_message(space):
    space = amend(space, model={"seed": 1})
    at_once = os.environ | {"PREFECT_CLIENT_MAX_RETRIES": "0"}
    with subprocess.Popen(
        [*TABSRA, "run", space.path], stderr=subprocess.PIPE, text=True, env=at_once
    ) as process:
        next(line for line in process.stderr if "Audit fairness" in line)
        for server in psutil.Process(process.pid).children():
            server.kill()
        errors = process.stderr.read()
    assert (process.returncode, "stopped answering" in errors, "Traceback" in errors) == (
        2,
        True,
        False,
    ), errors
    assert space.registry.faults() == []
