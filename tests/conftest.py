import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from tabsra.registry.events import Approved

# Before Prefect is imported: no test may reach the developer's own Prefect server.
for name in [name for name in os.environ if name.startswith(("PREFECT_", "TABSRA_"))]:
    del os.environ[name]
PREFECT_HOME = os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="tabsra-tests-")

# A shell starts background jobs with Ctrl-C ignored, and the tests' processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    shutil.rmtree(PREFECT_HOME, ignore_errors=True)


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that neither process is left to finish one alone."""
    items.sort(
        key=lambda item: not item.nodeid.startswith(("tests/installation", "tests/test_docs"))
    )


@pytest.fixture
def short_training(monkeypatch):
    """With next to no noise, training would go on for long after the test is decided."""
    monkeypatch.setattr("tabsra.model.training.MAX_STEPS", 300)


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    from tests.support import applicants, train, write_project

    folder = tmp_path_factory.mktemp("trained")
    train(write_project(folder, applicants(), id="case", protected=["sex"]))
    return folder


@pytest.fixture
def space(trained_once, tmp_path):
    """A private copy of a project with one candidate version, whose run `modeller` started."""
    from tabsra.workflows.workspace import Workspace

    return Workspace.open(shutil.copytree(trained_once, tmp_path / "project") / "project.yaml")


@pytest.fixture
def quick_reports(monkeypatch):
    """Fill the templates, but skip the slow page layout where a test reads no PDF."""

    class Document:
        pages = (None,)

        def __init__(self, html):
            self.html = html

        def write_pdf(self, **options):
            return self.html.encode()

    monkeypatch.setattr("tabsra.report.pdf._layout", Document)


@pytest.fixture
def events(monkeypatch):
    """Run the monitoring flow's body without a server, and collect the events that it sends."""
    from tabsra.flows import monitor, publish

    sent = []
    monkeypatch.setattr(monitor, "emit_event", lambda name, resource: sent.append(name))
    monkeypatch.setattr(publish, "conclude", lambda space, *outcomes: list(outcomes))
    monkeypatch.setattr(publish, "show", lambda space, outcome: "")
    monkeypatch.setattr(publish, "held", lambda space, why, alerts=(): [])
    return sent


@pytest.fixture
def live(space, quick_reports, events):
    """The same project, with its version approved."""
    from tabsra.workflows.approve import decide

    decide(space, Approved, 1, "validator", "sound", override=True)
    return space


@pytest.fixture
def tabsra(monkeypatch, capsys):
    """Run a command in this process, and return its exit status, output and errors."""
    from tabsra.cli import invoke

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["tabsra", *map(str, arguments)])
        return invoke(), *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def postgres():
    """Start Debian's PostgreSQL on loopback, and give a function that makes a new database."""
    import psycopg

    from tests.support import free_port, program

    tools = Path(program("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
    folder, port = tempfile.mkdtemp(prefix="tabsra-postgres-"), free_port()
    owner = {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}  # it refuses root
    if owner:
        shutil.chown(folder, "postgres")

    def run(tool, *arguments):
        subprocess.run(
            [tools / tool, "-D", folder, *arguments], check=True, stdout=subprocess.DEVNULL, **owner
        )

    def new_database():
        name, server = f"db{uuid.uuid4().hex}", f"postgresql://tabsra:hunter2@127.0.0.1:{port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    run("initdb", "--username=tabsra", "--auth=trust", "--encoding=UTF8", "--no-sync")
    run("pg_ctl", "-o", f"-p {port} -h 127.0.0.1 -k {folder} -F", "-l", f"{folder}/log", "start")
    yield new_database
    run("pg_ctl", "stop", "--mode=immediate")
    shutil.rmtree(folder)
