"""The append-only, hash-chained record of all that happens to a project's models."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from tabsra.core.database import engine
from tabsra.core.errors import InputError
from tabsra.core.files import canonical_json, sha256_of
from tabsra.core.outages import failure_class
from tabsra.core.records import Record
from tabsra.registry.access import system_account

#: The newest migration. The tests hold it to the files in migrations/versions.
REVISION = "0001"
Kind = Literal[
    "run",
    "approval",
    "rejection",
    "rollback",
    "scoring",
    "case sheet",
    "monitoring",
    "alert",
    "delivery",
    "closure",
    "retraining",
]

metadata = sa.MetaData()
#: Each project's newest hash, which shows when the end of its ledger was cut off.
heads = sa.Table(
    "tabsra_heads",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("hash", sa.Text, nullable=False),
)
entries = sa.Table(
    "tabsra_ledger",
    metadata,
    sa.Column("project", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("at", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("version", sa.Integer),
    sa.Column("by", sa.Text, nullable=False),
    sa.Column("details", sa.Text, nullable=False),
    sa.Column("previous", sa.Text, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
)


class Entry(Record):
    """One event. Its hash covers all else in it, and so the entry before."""

    project: str
    number: int
    at: str
    kind: Kind
    version: int | None
    by: str
    details: dict[str, Any]
    previous: str
    hash: str = ""

    @property
    def time(self) -> datetime:
        """When it was written, in UTC."""
        return datetime.fromisoformat(self.at)

    @property
    def account(self) -> str | None:
        """The system account that wrote it. Format 1 has it for decisions only."""
        return self.details.get("account")

    @property
    def signature(self) -> str:
        """The name, and the system account where that is another."""
        return self.by if self.account in (None, self.by) else f"{self.by} (account {self.account})"

    def true_hash(self) -> str:
        """Compute the hash that the entry should have."""
        return sha256_of(self.model_dump(exclude={"hash"}))


class Writer:
    """A project's ledger, locked against other writers until the transaction ends."""

    def __init__(self, connection: sa.Connection, project: str) -> None:
        self._connection, self._project = connection, project
        self.entries = _read(connection, project)

    def now(self) -> datetime:
        """Return this machine's time or, if its clock is behind, that of the last entry."""
        return max([datetime.now(UTC), *(entry.time for entry in self.entries[-1:])])

    def append(self, kind: Kind, version: int | None, by: str, **details: Any) -> Entry:
        """Add an entry to the chain, with the system account beside the name."""
        entry = Entry(
            project=self._project,
            number=len(self.entries) + 1,
            at=self.now().isoformat(timespec="milliseconds"),
            kind=kind,
            version=version,
            by=" ".join(by.split()),
            details=json.loads(canonical_json(details | {"account": system_account()})),
            previous=self.entries[-1].hash if self.entries else "",
        )
        entry = entry.model_copy(update={"hash": entry.true_hash()})
        row = entry.model_dump() | {"details": canonical_json(entry.details)}
        self._connection.execute(entries.insert().values(row))
        self._connection.execute(_head(self._project).values(hash=entry.hash))
        self.entries.append(entry)
        return entry


class Ledger:
    """One project's entries in a database that several projects may share."""

    def __init__(self, url: str, project: str) -> None:
        self.project = project
        self._engine = engine(url)
        if self._engine.dialect.name == "postgresql":
            # At a stricter level, a writer would see the ledger as it was before it queued.
            self._engine.update_execution_options(isolation_level="READ COMMITTED")

    def read(self) -> list[Entry]:
        """Return every entry, oldest first."""
        with self._transaction() as connection:
            return _read(connection, self.project) if _revision(connection) else []

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """Lock the ledger. What is appended is kept only if the block ends without error."""
        with self._transaction() as connection:
            _lock(connection)
            _migrate(connection)
            if not connection.execute(_head(self.project).values(hash=heads.c.hash)).rowcount:
                connection.execute(heads.insert().values(project=self.project, hash=""))
            writer = Writer(connection, self.project)
            if faults := _faults(connection, self.project, writer.entries):
                raise InputError(f"Nothing is added to a broken ledger: {faults[0]}.")
            yield writer

    def faults(self) -> list[str]:
        """Recompute the chain, and say where it is broken."""
        with self._transaction() as connection:
            _lock(connection)
            if not _revision(connection):
                return []
            return _faults(connection, self.project, _read(connection, self.project))

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            # Without the address, and so without its password.
            cause = str(error.orig).strip().splitlines()[0]
            failure = failure_class(error.orig or error)
            raise failure(f"The registry's database cannot be used: {cause}") from None


def _head(project: str) -> sa.Update:
    return heads.update().where(heads.c.project == project)


def _lock(connection: sa.Connection) -> None:
    """Queue behind other writers, also those that are creating the tables."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(0x7AB5AA)))


def _read(connection: sa.Connection, project: str) -> list[Entry]:
    query = entries.select().where(entries.c.project == project).order_by(entries.c.number)
    try:
        rows = connection.execute(query).mappings()
        return [Entry(**{**row, "details": json.loads(row["details"])}) for row in rows]
    except ValueError as error:
        raise InputError("The ledger holds an entry that is not as tabsra wrote it.") from error


def _faults(connection: sa.Connection, project: str, chain: list[Entry]) -> list[str]:
    faults, previous = [], ""
    for entry in chain:
        if entry.hash != entry.true_hash():
            faults.append(f"ledger entry {entry.number} was changed")
        elif entry.previous != previous:
            faults.append(
                f"the ledger's entries before number {entry.number} were changed or removed"
            )
        previous = entry.hash
    if (
        connection.scalar(sa.select(heads.c.hash).where(heads.c.project == project)) or ""
    ) != previous:
        faults.append("the ledger's last entries were changed or removed")
    return faults


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("tabsra_revision"):
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM tabsra_revision"))
    if revision and revision > REVISION:
        raise InputError("A newer release of tabsra wrote this registry. Upgrade tabsra.")
    return revision


def _migrate(connection: sa.Connection) -> None:
    if _revision(connection) != REVISION:
        from alembic import command, config  # slow to import, and seldom needed

        settings = config.Config(attributes={"connection": connection})
        folder = str(Path(__file__).with_name("migrations"))
        settings.set_main_option("script_location", folder.replace("%", "%%"))
        command.upgrade(settings, "head")
