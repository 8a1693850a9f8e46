"""Every test here runs on SQLite and on a real PostgreSQL."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from tabsra import InputError
from tabsra.config import parse_project
from tabsra.core.errors import UnavailableError
from tabsra.registry import ledger
from tabsra.registry.events import Approved, Rejected, RolledBack, RunInputs, Trained
from tabsra.registry.rules import permit, require_name_and_reason
from tabsra.registry.store import Registry
from tests.support import EVENT, free_port, overwrite

SETTINGS = {
    "name": "loans",
    "data": "x.csv",
    "target": "y",
    "storage": {"credentials": "env:REGISTRY"},
}


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path, monkeypatch):
    url = (
        f"sqlite:///{tmp_path}/r.db"
        if request.param == "sqlite"
        else request.getfixturevalue("postgres")()
    )
    monkeypatch.setenv("REGISTRY", url)
    return url.replace("postgresql:", "postgresql+psycopg:")


@pytest.fixture
def registry(url, tmp_path):
    return Registry(parse_project(SETTINGS, "the test"), tmp_path)


RUN = dict.fromkeys(RunInputs.model_fields, "") | {"seed": 0, "libraries": {}, "headline": ""}


def add_version(registry, verdict="warn"):
    with registry.staging() as staged, registry.writing() as writer:
        (staged / "weights").write_text("0.5")
        number = len(writer.history().versions) + 1
        files = registry.publish(staged, f"versions/{number}")
        writer.append(Trained(**RUN, **files, verdict=verdict), number, "Modeller")


def decide(registry, kind, number, by="validator", reason="sound", override=False):
    require_name_and_reason(by, reason)
    with registry.writing() as writer:
        overridden = permit(writer.history(), kind, number, by, override)
        return writer.append(kind(reason=reason, overridden=overridden, card_sha256=""), number, by)


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement))


def test_the_history_says_what_was_live_when(registry):
    for _ in range(4):
        add_version(registry)
    steps = [
        decide(registry, *step)
        for step in [(Approved, 1), (Approved, 2), (Rejected, 3), (RolledBack, 1)]
    ]
    history = registry.history()
    assert [v.status for v in history.versions] == [
        "approved",
        "superseded",
        "rejected",
        "candidate",
    ]
    assert [history.until(step.time).live for step in steps] == [1, 2, 2, 1]
    assert history.until(steps[0].time - timedelta(milliseconds=1)).live is None
    assert registry.faults() == []


def test_the_rules_of_approval(registry):
    add_version(registry, "fail")
    refusals = [
        ((Approved, 1, " modeller"), "someone else must approve"),
        ((Approved, 1, "validator", " "), "needs the name of a person"),
        ((Approved, 1), "--override"),
        ((Approved, 9), "no version 9"),
        ((RolledBack, 1), "never live"),
    ]
    for arguments, cause in refusals:
        with pytest.raises(InputError, match=cause):
            decide(registry, *arguments)
    decide(registry, Approved, 1, override=True)
    with pytest.raises(InputError, match="live already"):
        decide(registry, Rejected, 1)
    assert len(registry.history().entries) == 2


def test_writers_at_once_leave_one_consistent_history(registry):
    def try_to_approve(name):
        try:
            return decide(registry, Approved, 1, name)
        except InputError:
            return None

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add_version, [registry] * 6))  # the first also race to create the tables
        approvals = list(pool.map(try_to_approve, "abcdef"))
    assert sum(approval is not None for approval in approvals) == 1
    assert [v.number for v in registry.history().versions] == [1, 2, 3, 4, 5, 6]
    assert registry.faults() == []


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("""UPDATE tabsra_ledger SET "by" = 'someone' WHERE number = 2""", "entry 2 was changed"),
        ("DELETE FROM tabsra_ledger WHERE number = 2", "before number 3"),
        ("DELETE FROM tabsra_ledger WHERE number = 3", "last entries"),
    ],
)
def test_the_ledger_refuses_changes_and_shows_those_that_are_forced(registry, url, change, fault):
    add_version(registry)
    for _ in range(2):
        registry.record(EVENT, None, "test")
    with pytest.raises(sa.exc.DBAPIError, match="append-only"):
        execute(url, change)
    triggers = (
        ["tabsra_no_update", "tabsra_no_delete"]
        if "sqlite" in url
        else ["tabsra_no_change ON tabsra_ledger"]
    )
    execute(url, *(f"DROP TRIGGER {trigger}" for trigger in triggers), change)
    assert fault in registry.faults()[0]
    with pytest.raises(InputError, match=f"Version 1 is refused: .*{fault}"):
        registry.checked(registry.history().version(1))
    with suppress(InputError):
        registry.record(EVENT, None, "test")
    assert fault in registry.faults()[0], "a later entry hides nothing"


def test_a_changed_file_is_reported_and_refused(registry):
    add_version(registry)
    overwrite(registry.root / "versions/1/weights", b"0.6")
    assert registry.faults() == ["versions/1/weights was changed"]
    with pytest.raises(InputError, match="Version 1 is refused"):
        registry.checked(registry.history().version(1))


DIE_BEFORE_THE_COMMIT = f"""
import os, sys, pathlib
from tabsra.config import parse_project
from tabsra.registry.events import Trained
from tabsra.registry.store import Registry
registry = Registry(parse_project({SETTINGS}, ""), pathlib.Path(sys.argv[1]))
with registry.staging() as staged, registry.writing() as writer:
    (staged / "half").touch()
    files = registry.publish(staged, "versions/1")
    writer.append(Trained(**{RUN}, **files, verdict="pass"), 1, "x")
    os._exit(9)
"""


def test_a_process_that_dies_between_files_and_ledger_leaves_no_version(registry, tmp_path):
    assert subprocess.run([sys.executable, "-c", DIE_BEFORE_THE_COMMIT, tmp_path]).returncode == 9
    assert registry.history().entries == []
    add_version(registry)
    assert registry.faults() == []
    assert [path.name for path in (registry.root / "versions/1").iterdir()] == ["weights"]
    assert list((registry.root / ".staging").iterdir()) == []


def test_versions_are_never_overwritten_when_the_ledger_is_lost(registry, url):
    add_version(registry)
    execute(url, *(f"DROP TABLE tabsra_{name}" for name in ("ledger", "heads", "revision")))
    with pytest.raises(InputError, match="Restore the registry's database"):
        registry.history()
    assert (registry.root / "versions/1/weights").read_text() == "0.5"


def test_the_migrations_build_the_tables_that_the_code_uses(registry, url):
    add_version(registry)
    assert ScriptDirectory(Path(ledger.__file__).with_name("migrations")).get_heads() == [
        ledger.REVISION
    ]
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "tabsra_revision"})
        assert compare_metadata(context, ledger.metadata) == []


def test_a_database_that_is_away_is_reported_without_its_password(monkeypatch, tmp_path):
    monkeypatch.setenv("REGISTRY", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x")
    with pytest.raises(UnavailableError, match="registry's database") as refusal:
        Registry(parse_project(SETTINGS, "the test"), tmp_path).history()
    assert "hunter2" not in str(refusal.value)
