"""Only a failure that may pass by itself is retried, for the ledger and for a source alike."""

import sqlite3
import threading
import traceback
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from tabsra.config.operations import Source
from tabsra.core.errors import InputError, UnavailableError
from tabsra.data.sources import fetch
from tabsra.registry.ledger import Ledger
from tests.support import EVENT, eventually, free_port


def execute(url, *statements):
    with psycopg.connect(url, autocommit=True) as connection:
        return [connection.execute(statement) for statement in statements][-1]


def changed(url, **parts):
    return sa.make_url(url).set(**parts).render_as_string(hide_password=False)


def failure_of(action, *arguments):
    with pytest.raises(InputError) as failure:
        action(*arguments)
    assert "hunter" not in "".join(traceback.format_exception(failure.value))
    return failure.value


@pytest.fixture
def database(postgres):
    """A database with a ledger of one entry."""
    with Ledger(url := postgres(), "loans").writing() as writer:
        writer.append(EVENT, None, "test")
    return url


@pytest.fixture
def clerk(database):
    """The address of that database for a role that has no rights, and must give its password."""
    name = f"timeout_{uuid.uuid4().hex}"
    rules = Path(execute(database, "SHOW hba_file").fetchone()[0])
    rules.write_text(f"host all {name} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
    execute(database, f"CREATE ROLE {name} LOGIN PASSWORD 'hunter2'", "SELECT pg_reload_conf()")
    return changed(database, username=name)


@pytest.fixture
def query(monkeypatch, tmp_path):
    def query(url, text="SELECT * FROM tabsra_ledger"):
        monkeypatch.setenv("BANK", url)
        return fetch(Source(query=text, credentials="env:BANK"), tmp_path, tmp_path)

    return query


@pytest.fixture(params=["ledger", "query"])
def read(request, query):
    return query if request.param == "query" else lambda url: Ledger(url, "loans").read(whole=True)


def test_what_postgresql_refuses_is_not_retried(read, clerk, monkeypatch):
    monkeypatch.delenv("PGPASSWORD", raising=False)
    wrong = changed(clerk, password="hunter3")
    eventually(lambda: "password" in str(failure_of(read, wrong)))  # once the rules are reloaded
    for url, cause in {
        wrong: "password authentication failed",
        clerk.replace(":hunter2", ""): "no password supplied",
        changed(clerk, database="unavailable"): "does not exist",
        changed(clerk, username="nobody"): "does not exist",
        clerk: "permission denied",
    }.items():
        failure = failure_of(read, url)
        assert (type(failure), cause in str(failure)) == (InputError, True), failure


def test_a_postgresql_that_is_away_full_or_locked_is_retried(read, database, clerk):
    execute(database, f"ALTER ROLE {sa.make_url(clerk).username} CONNECTION LIMIT 0")
    with psycopg.connect(database) as other:
        other.execute("LOCK TABLE tabsra_ledger")
        for url in (
            changed(database, port=free_port()),
            clerk,
            f"{database}?options=-clock_timeout%3D50",
        ):
            assert type(failure_of(read, url)) is UnavailableError


def test_a_connection_that_postgresql_ends_is_retried(query, postgres):
    failure = failure_of(query, postgres(), "SELECT pg_terminate_backend(pg_backend_pid())")
    assert type(failure) is UnavailableError


def test_a_locked_sqlite_file_is_retried_and_a_damaged_one_is_not(read, tmp_path, monkeypatch):
    monkeypatch.setattr("tabsra.core.database._WAITS", {"sqlite": {"timeout": 0}})
    path = tmp_path / "bank.db"
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert type(failure_of(read, f"sqlite:///{path}")) is UnavailableError
    path.write_text("no database" * 100)
    assert type(failure_of(read, f"sqlite:///{path}")) is InputError


def test_a_name_in_a_query_does_not_pass_for_an_outage(query, postgres, tmp_path):
    (tmp_path / "bank.db").touch()
    for url in (postgres(), "sqlite:///bank.db"):
        assert type(failure_of(query, url, "SELECT * FROM locked_connections")) is InputError


def test_a_web_server_is_retried_by_its_status(tmp_path):
    class Answer(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(int(self.path.split("/")[1]))

    def kind(port, status):
        source = Source(path=f"http://127.0.0.1:{port}/{status}/unavailable.csv")
        return type(failure_of(fetch, source, tmp_path, tmp_path))

    with HTTPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        kinds = [kind(server.server_port, status) for status in (401, 403, 404, 429, 503)]
        server.shutdown()
    assert kinds == [InputError] * 3 + [UnavailableError] * 2
    assert kind(free_port(), 200) is UnavailableError


@pytest.mark.parametrize("level", ["repeatable read", "serializable"])
def test_writers_take_turns_whatever_the_default_isolation_level(database, level):
    name = sa.make_url(database).database
    execute(database, f"ALTER DATABASE {name} SET default_transaction_isolation = '{level}'")
    ledger = Ledger(database, "loans")

    def append():
        with ledger.writing() as writer:
            return writer.append(EVENT, None, "second").number

    with ThreadPoolExecutor() as pool:
        with ledger.writing() as writer:
            second = pool.submit(append)
            eventually(lambda: execute(database, "SELECT FROM pg_locks WHERE NOT granted").rowcount)
            writer.append(EVENT, None, "first")
        assert second.result() == 3
    assert ledger.faults() == []
