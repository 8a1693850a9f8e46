"""A real `tabsra api`, with callers that never pause."""

import json
import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import cycle, groupby
from pathlib import Path

import httpx

from tabsra.registry.events import Approved, RolledBack
from tabsra.workflows.approve import decide
from tests.interfaces.client import PATH
from tests.support import TABSRA, cases_of, eventually

CALLERS = 4


@contextmanager
def service(space):
    line = [*TABSRA, "api", space.path, "--port", "0", "--json"]
    environment = os.environ | {"XDG_CONFIG_HOME": str(space.folder)}
    with subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
    ) as process:
        try:
            yield process, json.loads(process.stdout.readline())
        finally:
            process.kill()


def connect(found):
    key = {"Authorization": f"Bearer {Path(found['key_file']).read_text()}"}
    return httpx.Client(base_url=found["url"], headers=key, timeout=60, trust_env=False)


def test_no_request_fails_on_a_switch_and_no_answer_is_lost_to_a_kill(served):
    answered = [[] for _ in range(CALLERS)]

    def call(own):
        with connect(found) as http, suppress(httpx.TransportError):
            for case in cycle(cases_of()):
                own.append(http.post(PATH, json=case).raise_for_status().json())
        return process.wait(5)  # only the kill may end a caller

    def all_have(version):
        assert not any(caller.done() for caller in callers)
        return all(own and own[-1]["version"] == version for own in answered)

    with ThreadPoolExecutor(CALLERS) as pool, service(served) as (process, found):
        callers = [pool.submit(call, own) for own in answered]
        eventually(lambda: all_have(1))
        decide(served, Approved, 2, "validator", "better", override=True)
        eventually(lambda: all_have(2))
        decide(served, RolledBack, 1, "validator", "complaints")
        eventually(lambda: all_have(1))
        assert "torch" not in Path(f"/proc/{process.pid}/maps").read_text()
        process.kill()
        assert [caller.result() for caller in callers] == [-9] * CALLERS
        said = process.stderr.read().decode()
    assert [line.partition("test: ")[2] for line in said.splitlines()] == [
        "Serving version 2.",
        "Serving version 1.",
    ]
    log = {
        d.answer["decision_id"]: d.answer
        for v in (1, 2)
        for d in served.registry.decisions.after(0, v)
    }
    for own in answered:
        assert [version for version, _ in groupby(answer["version"] for answer in own)] == [1, 2, 1]
        assert [log.get(answer["decision_id"]) for answer in own] == own
    assert found["url"].startswith("http://127.0.0.1:")
    assert stat.S_IMODE(Path(found["key_file"]).stat().st_mode) == 0o600

    with service(served) as (process, again), connect(again) as http:
        first = answered[0][0]
        retry = http.post(PATH, json=cases_of()[0], headers={"X-Request-ID": first["decision_id"]})
        assert retry.json() == first
        process.terminate()
        assert process.wait(30) == 0
