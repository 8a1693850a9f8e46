"""Prefect's Slack block, on a real server, against a mock that succeeds, fails and hangs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from tabsra.flows import notifications
from tabsra.flows.monitor import monitor
from tabsra.flows.run import governed_run
from tabsra.flows.server import connected
from tabsra.registry.alerts import undelivered
from tabsra.registry.events import Approved
from tabsra.workflows.approve import decide
from tests.support import amend, applicants


@pytest.fixture(scope="module")
def slack():
    from prefect.blocks.notifications import SlackWebhook

    mock = SimpleNamespace(answer=200, received=[], released=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if mock.answer is None:
                mock.released.wait()
                return
            mock.received += [message] * (mock.answer == 200)
            self.send_response(mock.answer)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, connected() as prefect:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        prefect.wait()
        # The block hands its address to Apprise, which here waits for a day.
        SlackWebhook(url=f"json://127.0.0.1:{server.server_port}/?rto=86400").save("risk", True)
        yield mock
        mock.released.set()
        server.shutdown()


@pytest.fixture
def watched(space, slack, quick_reports):
    space = amend(space, notify="slack-webhook/risk", monitor={"batches": "in"})
    decide(space, Approved, 1, "validator", "sound", override=True)
    (space.folder / "in").mkdir()
    slack.received.clear()
    return space


def run(flow, space, **parameters):
    return flow(str(space.path), **parameters, return_state=True).name


@pytest.mark.parametrize("answer", [200, 500, None], ids=["succeeds", "fails", "hangs"])
def test_an_alert_is_sent_until_it_has_arrived_once(watched, slack, answer, monkeypatch):
    applicants(1000, 2, shift=0.8).to_csv(watched.folder / "in/march.csv", index=False)
    slack.answer = answer
    with monkeypatch.context() as patch:
        patch.setattr(notifications, "PATIENCE_SECONDS", 30 if answer else 1)
        assert run(monitor, watched) == "ChecksFailed"
    assert bool(undelivered(watched.registry.history())) == (answer != 200)
    slack.answer = 200
    assert [run(monitor, watched) for _ in range(2)] == ["Waiting", "Waiting"]
    alerts = [m["message"] for m in slack.received if m["title"] == "test: alert on march.csv"]
    assert ["debt" in message for message in alerts] == [True]
    assert undelivered(watched.registry.history()) == []


def test_the_news_of_a_failed_run_is_sent_again_too(watched, slack):
    (watched.folder / "data.csv").unlink()
    slack.answer = 500
    assert run(governed_run, watched, by="scheduler") == "Failed"
    slack.answer = 200
    run(monitor, watched)
    assert ["data.csv" in message["message"] for message in slack.received] == [True]
