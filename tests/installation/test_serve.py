"""One real installation, driven through Prefect's API and through Chromium."""

import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from tabsra.registry.events import Approved, Monitored
from tabsra.workflows.approve import decide
from tabsra.workflows.workspace import Workspace
from tests.support import amend, applicants, command, eventually, program


@pytest.fixture(scope="module")
def webhook():
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", messages
        server.shutdown()


@pytest.fixture(scope="module")
def site(trained_once, tmp_path_factory, serve, prefect_api, webhook):
    """Version 1 is live. A drifted batch, whose labelled rows are in the data, has just arrived."""
    folder = shutil.copytree(trained_once, tmp_path_factory.mktemp("site") / "project")
    space = amend(
        Workspace.open(folder / "project.yaml"),
        monitor={"batches": "batches"},
        schedule={"monitor": "* * * * *"},
        notify="custom-webhook/alerts",
    )
    decide(space, Approved, 1, "validator", "sound", override=True)
    drifted = applicants(1000, seed=2, shift=0.8)
    (folder / "batches").mkdir()
    pd.concat([applicants(), drifted]).to_csv(folder / "data.csv", index=False)
    with serve(space.path, "--port", 0, "--inventory-port", 0) as found:
        password = Path(found["password_file"]).read_text()
        api = prefect_api(found["ui"], password)
        kind = api.http.get("/block_types/slug/custom-webhook").json()["id"]
        schema = api.post(
            "/block_schemas/filter", block_schemas={"block_type_id": {"any_": [kind]}}
        )[0]["id"]
        settings = {
            "name": "test",
            "url": webhook[0],
            "json_data": {"text": "{{subject}} {{body}}"},
        }
        api.post(
            "/block_documents/",
            name="alerts",
            data=settings,
            block_type_id=kind,
            block_schema_id=schema,
        )
        drifted.to_csv(folder / "batches/.next", index=False)
        (folder / "batches/.next").rename(folder / "batches/march.csv")
        yield found | {"space": space, "api": api, "password": password}


def test_drift_on_schedule_retrains_and_a_person_decides(site, webhook):
    api, history = site["api"], site["space"].registry.history
    watched = api.ended(lambda run: run["auto_scheduled"] and run["state_name"] != "Waiting")
    assert (watched["name"], watched["state_name"]) == ("Monitor test", "ChecksFailed")
    monitor = api.deployment("monitor/test")
    api.http.delete(
        f"/deployments/{monitor['id']}/schedules/{monitor['schedules'][0]['id']}"
    ).raise_for_status()

    retrained = api.ended(lambda run: run["deployment_id"] and run["parameters"].get("after_drift"))
    assert (retrained["name"], retrained["state_name"]) == ("Train test", "Warnings")
    assert [(v.status, v.run.by) for v in history().versions] == [
        ("approved", "modeller"),
        ("candidate", "drift alert"),
    ]
    assert len(history().of(Monitored)) == 1
    assert any("alert on march.csv" in message for message in webhook[1])

    api.run("decide/test", action="approve", version=2, by="validator", reason="better")
    assert history().live == 2
    api.run("decide/test", action="roll back", version=1, by="validator", reason="complaints")
    assert [version.status for version in history().versions] == ["approved", "superseded"]

    assert (
        api.run("score/test", data="batches/march.csv", out="scores.csv")["state_name"]
        == "Completed"
    )
    assert set(pd.read_csv(site["space"].folder / "scores.csv")["version"]) == {1}
    shown = json.dumps([api.all(kind) for kind in ("flow_runs", "task_runs", "logs", "artifacts")])
    assert "Audit fairness" in shown
    assert "TypeError" not in shown
    assert not any(secret in shown for secret in ("C0-0", "C2-0", site["password"]))


def test_a_refusal_or_a_failed_check_does_not_look_like_a_crash(site):
    api, folder = site["api"], site["space"].folder
    applicants(100).assign(debt=None).to_csv(folder / "broken.csv", index=False)
    runs = {
        "a person (`by`) and a `reason`": api.run(
            "decide/test", action="reject", version=1, by="validator", reason=" "
        ),
        "debt has no usable value": api.run("score/test", data="broken.csv", out="no.csv"),
        "Cannot read": api.run("monitor/test", data="absent.csv"),
    }
    assert [run["state_name"] for run in runs.values()] == ["Failed", "ChecksFailed", "Failed"]
    artifacts = api.all("artifacts")
    for words, run in runs.items():
        assert words in run["state"]["message"]
        shown = [a["data"] for a in artifacts if a["flow_run_id"] == run["id"]]
        assert [words in text.replace("\\", "") for text in shown] == [True]
    eventually(lambda: any("absent.csv" in log["message"] for log in api.all("logs")))
    said = [log["message"] for log in api.all("logs")] + [a["data"] for a in artifacts]
    said += [state["message"] or "" for state in eventually(api.states)]
    assert [text for text in said if re.search(r"Traceback|(?i:exception)|\s--\w", text)] == []


def test_the_form_needs_a_name(site):
    path = f"/deployments/{site['api'].deployment('retrain/test')['id']}/create_flow_run"
    for parameters in ({}, {"by": ""}):
        assert site["api"].http.post(path, json={"parameters": parameters}).status_code == 409


def test_chromium_starts_a_run_from_the_form_and_opens_its_card(site):
    deployment = site["api"].deployment("retrain/test")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        login = {"username": "tabsra", "password": site["password"], "origin": site["inventory"]}
        context = browser.new_context(
            http_credentials=login, viewport={"width": 1200, "height": 760}
        )
        page, hosts = context.new_page(), set()
        context.on(
            "request",
            lambda request: (
                hosts.add(httpx.URL(request.url).host) if request.url.startswith("http") else None
            ),
        )

        page.goto(site["ui"])
        page.locator("input[type=password]").fill(f"tabsra:{site['password']}")
        page.keyboard.press("Enter")
        page.wait_for_url("**/dashboard*")
        page.goto(f"{site['ui']}/v2/deployments/deployment/{deployment['id']}/run")
        expect(page.get_by_text("Someone else must approve the version")).to_be_visible()
        page.get_by_role("textbox", name="by", exact=True).fill("data engineer")

        def submitted():  # a busy SQLite answers 503, and a person would click again
            with page.expect_response("**/create_flow_run") as answer:
                page.get_by_role("button", name="Submit").click()
            return answer.value.ok

        eventually(submitted)
        run = site["api"].ended(lambda run: run["parameters"].get("by") == "data engineer")
        page.goto(f"{site['ui']}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
        page.get_by_text("test-card-verdict").first.click()
        link = page.get_by_role("link", name="Open the PDF")
        expect(link).to_be_visible()
        with context.expect_event(
            "response", lambda r: "card.pdf?sha256=" in r.url and r.status == 200
        ) as opened:
            link.click()
        newest = site["space"].registry.history().versions[-1]
        assert (
            context.request.get(opened.value.url).body()
            == site["space"].registry.path(newest.run, "card.pdf").read_bytes()
        )
        page.goto(site["inventory"])
        expect(page.get_by_text("Version 1 is live")).to_be_visible()
        page.get_by_role("link", name="Interactive").click()
        expect(page.get_by_text("Model score").first).to_be_visible(timeout=30_000)
        assert hosts == {"127.0.0.1"}


def test_the_ui_and_the_inventory_need_the_password_and_serve_reports_only(site):
    assert all(site[name].startswith("http://127.0.0.1:") for name in ("ui", "inventory"))
    assert Path(site["password_file"]).stat().st_mode & 0o077 == 0
    for url in (
        f"{site['ui']}/api/admin/version",
        site["inventory"],
        f"{site['inventory']}/test/versions/1/card.pdf",
    ):
        assert httpx.get(url, auth=("tabsra", "wrong")).status_code == 401
        assert httpx.get(url, auth=("tabsra", site["password"])).status_code == 200
    hidden = ("model.safetensors", "private/data.parquet", "project.yaml", "..%2F..%2Fregistry.db")
    for name in hidden:
        assert (
            httpx.get(
                f"{site['inventory']}/test/versions/1/{name}", auth=("tabsra", site["password"])
            ).status_code
            == 404
        )


def test_a_command_joins_the_installation(site):
    done = command("run", site["space"].path, "--by", "joined", "--json")
    assert (done.returncode, json.loads(done.stdout)["is_new"]) == (0, False)
    assert eventually(
        lambda: [r for r in site["api"].all("flow_runs") if r["parameters"].get("by") == "joined"]
    )
