import os
import shutil
import tempfile

import pytest
from hypothesis import settings

# Before Prefect is imported: no test may reach the developer's own Prefect server.
for name in [name for name in os.environ if name.startswith(("PREFECT_", "TABSRA_"))]:
    del os.environ[name]
PREFECT_HOME = os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="tabsra-tests-")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    shutil.rmtree(PREFECT_HOME, ignore_errors=True)


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory):
    from tests.support import applicants, train, write_project

    folder = tmp_path_factory.mktemp("trained")
    train(write_project(folder, applicants(), id="case", protected=["sex"]))
    return folder


@pytest.fixture
def space(trained_once, tmp_path):
    """A private copy of a project with one candidate version, whose run `modeller` started."""
    from tabsra.lifecycle.workspace import Workspace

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
def tabsra(monkeypatch, capsys):
    """Run a command in this process, and return its exit status, output and errors."""
    from tabsra.cli import invoke

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["tabsra", *map(str, arguments)])
        return invoke(), *capsys.readouterr()

    return run
