"""The service's contract: what it refuses, what it logs, and which version it serves."""

import json
import sqlite3
import stat

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tabsra.api import following
from tabsra.api.contract import MAX_BYTES, MAX_CASES
from tabsra.core.errors import UnavailableError
from tabsra.registry.alerts import open_alerts
from tabsra.registry.events import Approved, RolledBack
from tabsra.workflows.approve import decide
from tests.interfaces.client import KEY, PATH, Client
from tests.support import cases_of, overwrite

CASES = cases_of()
CASE = CASES[0]


def logged(space, version=1):
    return list(space.registry.decisions.after(0, version))


def test_an_answer_is_in_a_private_log_with_only_the_fields_that_the_project_knows(client, served):
    answer = client.decide(CASE | {"name": "A Secret"}).json()
    (entry,) = logged(served)
    assert (entry.case, entry.answer, answer["version"]) == (CASE, answer, 1)
    files = list(served.registry.decisions.path.parent.glob("decisions.db*"))
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert not any(b"Secret" in file.read_bytes() for file in files)


@pytest.mark.parametrize("header", [{}, {"Authorization": "Bearer kez"}, {"Authorization": "key"}])
def test_only_health_needs_no_key(client, served, header):
    assert client.post(json=CASE, headers=header).status_code == 401
    found = [client.get(path, headers=header) for path in ("/metrics", "/openapi.json", "/health")]
    assert [response.status_code for response in found] == [401, 401, 200]
    assert logged(served) == []


@pytest.mark.parametrize(
    ("body", "case", "field"),
    [
        (CASE | {"debt": "s3cret"}, None, "debt"),
        (CASE | {"debt": True}, None, "debt"),
        (CASE | {"debt": float("nan")}, None, "debt"),
        (CASE | {"home": ["s3cret"]}, None, "home"),
        (CASE | {"home": "s3cret" * 200}, None, "home"),
        (CASE | {"case": {"s3cret": 1}}, None, "case"),
        ([CASE, {key: value for key, value in CASE.items() if key != "income"}], 2, "income"),
        (["s3cret"], 1, None),
        ("s3cret", None, None),
    ],
)
def test_a_422_names_the_field_and_echoes_no_value(client, served, body, case, field):
    response = client.post(content=json.dumps(body))
    (fault,) = response.json()["faults"]
    assert (response.status_code, fault.get("case"), fault["field"]) == (422, case, field)
    assert "s3cret" not in response.text
    assert logged(served) == []


def test_broken_and_oversized_bodies_are_refused(client):
    async def endless():
        for _ in range(100):
            yield b" " * (MAX_BYTES // 4)

    bodies = [
        b'{"debt": s3cret',
        b"",
        b"\xff",
        b"[" * 10_000,
        endless(),
        json.dumps([CASE] * (MAX_CASES + 1)),
    ]
    found = [client.post(content=body) for body in bodies]
    assert [response.status_code for response in found] == [422] * 4 + [413] * 2
    assert "s3cret" not in found[0].text
    assert client.decide(CASE, "a b").json()["faults"][0]["field"] == "X-Request-ID"
    assert client.together("POST", "/models/other/decisions", {"json": CASE})[0].status_code == 404
    assert (client.decide([]).json(), len(client.decide([CASE] * MAX_CASES).json())) == (
        [],
        MAX_CASES,
    )


def test_a_repeated_id_gets_the_first_answer_also_after_a_switch_and_a_restart(client, served):
    case = {key: value for key, value in CASE.items() if key != "savings"} | {"late": 2**60 + 1}
    twice = {"json": case, "headers": KEY | {"X-Request-ID": "r1"}}
    first, second = client.together("POST", PATH, twice, twice)
    assert (first.content, first.headers["X-Request-ID"]) == (second.content, "r1")
    decide(served, Approved, 2, "validator", "better", override=True)
    client.follower.refresh()
    restarted = Client(client.follower)
    assert restarted.decide(case, "r2").status_code == 422
    assert restarted.decide(dict(reversed(case.items())), "r1").content == first.content
    assert [restarted.decide(other, "r1").status_code for other in (CASES[1], [case])] == [409, 409]
    assert (len(logged(served)), logged(served, 2)) == (1, [])


def test_nothing_is_answered_that_cannot_be_logged(client, served):
    with sqlite3.connect(served.registry.decisions.path) as log:
        log.execute(
            "CREATE TRIGGER full BEFORE INSERT ON requests BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
    response = client.decide(CASE)
    assert (response.status_code, list(response.json())) == (503, ["error"])
    assert client.get("/health").status_code == 503


def test_nothing_is_served_before_an_approval(space, quick_reports):
    client = Client(following.Follower(space))
    client.follower.refresh()
    assert client.decide(CASE).json() == {"error": "No version is approved yet."}
    assert client.get("/health").status_code == 503
    decide(space, Approved, 1, "validator", "sound", override=True)
    client.follower.refresh()
    assert client.decide(CASE).json()["status"] == "approved"


def test_a_damaged_version_is_not_served_until_it_is_mended_or_rolled_back(client, served):
    decide(served, Approved, 2, "validator", "better", override=True)
    path = served.registry.root / "versions/2/scorer.json"
    whole = path.read_bytes()
    for content, status in [(whole + b" ", 503), (whole, 200), (whole + b" ", 503)]:
        overwrite(path, content)
        client.follower.refresh()
        assert client.decide(CASE).status_code == status
    client.follower.refresh()
    assert len(open_alerts(served.registry.history())) == 1
    decide(served, RolledBack, 1, "validator", "damaged")
    client.follower.refresh()
    assert client.decide(CASE).json()["version"] == 1


def test_an_outage_of_the_ledger_is_borne_only_for_a_while(client, served, monkeypatch):
    def away():
        raise UnavailableError("The database is away.")

    with monkeypatch.context() as patch:
        patch.setattr(served.registry, "head", away)
        client.follower.refresh()
        assert client.decide(CASE).status_code == 200
        patch.setattr(following, "GRACE_SECONDS", 0)
        assert client.decide(CASE).json() == {"error": "The database is away."}
    client.follower.refresh()
    assert client.decide(CASE).status_code == 200


def test_the_schema_comes_from_the_model_and_the_answers_fit_it(client):
    document = client.get("/openapi.json").json()
    operation = document["paths"][PATH]["post"]

    def validate(value, part):
        jsonschema.validate(value, document | part["content"]["application/json"]["schema"])

    needed = document["components"]["schemas"]["test.case"]["required"]
    assert {"debt", "income", "home"} <= set(needed) <= {"debt", "income", "home", "late", "noise"}
    validate(CASES, operation["requestBody"])
    validate(client.decide(CASES).json(), operation["responses"]["200"])
    validate(client.decide({}).json(), operation["responses"]["422"])
    with pytest.raises(jsonschema.ValidationError):
        validate(CASE | {"debt": "much"}, operation["requestBody"])


def test_the_metrics_count_what_was_answered(client):
    answers = client.decide([*CASES, CASE | {"home": "Boat"}]).json()
    client.decide({})
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}
    declined = sum(answer["decision"] == "decline" for answer in answers)
    assert found["tabsra_decisions_total", "1", "decline", "test"] == declined > 0
    assert found["tabsra_unusual_cases_total", "1", "test"] == sum(
        bool(a["unusual_inputs"]) for a in answers
    )
    assert (
        found["tabsra_request_seconds_count", "422", "test"]
        == found["tabsra_served_version", "test"]
        == 1
    )


@pytest.mark.parametrize("name", ["decisions.db", "decisions.db-wal"])
def test_nothing_is_answered_into_a_log_that_was_removed(client, served, name):
    assert client.decide(CASE).status_code == 200
    served.registry.decisions.path.with_name(name).unlink()
    assert "was moved or removed" in client.decide(CASE).json()["error"]
