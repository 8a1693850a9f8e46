"""The append-only, hash-chained record of all that happens to a project's models."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from tabsra.core.database import engine
from tabsra.core.errors import InputError, failure_class
from tabsra.core.files import canonical_json, sha256_of
from tabsra.registry.access import system_account
from tabsra.registry.events import EVENTS, AnyEvent, BatchScored, CaseExplained, Entry, Event
from tabsra.registry.history import History

#: The newest migration. The tests hold it to the files in migrations/versions.
REVISION = "0001"
#: Kinds of entry that may be very many, and that nothing but a full read needs.
_BULK = (BatchScored.KIND, CaseExplained.KIND)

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


class Writer:
    """A project's ledger, locked against other writers until the transaction ends."""

    def __init__(self, connection: sa.Connection, project: str) -> None:
        self._connection, self._project = connection, project
        self._last, faults = _end(connection, project)
        if faults:
            raise InputError(f"Nothing is added to a broken ledger: {faults[0]}.")
        #: The entries that were read or appended under the lock.
        self.seen: list[Entry[Event]] = []

    @property
    def next_number(self) -> int:
        return int(self._last["number"]) + 1 if self._last else 1

    def history(self) -> History:
        """Read the history, which nobody else can change now."""
        self.seen = _read(self._connection, self._project, whole=False)
        return History(list(self.seen))

    def now(self) -> datetime:
        """Return this machine's time or, if its clock is behind, that of the last entry."""
        now = datetime.now(UTC)
        return max(now, datetime.fromisoformat(self._last["at"])) if self._last else now

    def append(self, event: AnyEvent, version: int | None, by: str) -> Entry[AnyEvent]:
        """Add an entry to the chain, with the system account beside the name."""
        details = event.model_dump(mode="json") | {"account": system_account()}
        row = {
            "project": self._project,
            "number": self.next_number,
            "at": self.now().isoformat(timespec="milliseconds"),
            "kind": event.KIND,
            "version": version,
            "by": " ".join(by.split()),
            "details": canonical_json(details),
            "previous": self._last["hash"] if self._last else "",
        }
        self._last = row = row | {"hash": _true_hash(row)}
        self._connection.execute(entries.insert().values(row))
        self._connection.execute(_head(self._project).values(hash=row["hash"]))
        self.seen.append(entry := _entry(row))
        return entry


class Ledger:
    """One project's entries in a database that several projects may share."""

    def __init__(self, url: str, project: str) -> None:
        self.project = project
        self._engine = engine(url)
        if self._engine.dialect.name == "postgresql":
            # At a stricter level, a writer would see the ledger as it was before it queued.
            self._engine.update_execution_options(isolation_level="READ COMMITTED")

    def read(self, whole: bool) -> list[Entry[Event]]:
        """Return the entries, oldest first; unless `whole`, without scorings and case sheets."""
        with self._transaction() as connection:
            return _read(connection, self.project, whole) if _revision(connection) else []

    def head(self) -> str:
        """Return the last entry's hash, or nothing if there is none."""
        with self._transaction() as connection:
            return _recorded_hash(connection, self.project) if _revision(connection) else ""

    def mentions(self, sha256: str) -> list[Entry[Event]]:
        """Return the entries that hold a hash."""
        query = _chain(self.project).where(entries.c.details.contains(sha256))
        with self._transaction() as connection:
            return list(map(_entry, connection.execute(query).mappings()))

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """Lock the ledger. What is appended is kept only if the block ends without error."""
        with self._transaction() as connection:
            _lock(connection)
            _migrate(connection)
            if not connection.execute(_head(self.project).values(hash=heads.c.hash)).rowcount:
                connection.execute(heads.insert().values(project=self.project, hash=""))
            yield Writer(connection, self.project)

    def faults(self) -> list[str]:
        """Recompute the whole chain, and say where it is broken. Writers wait only for its end."""
        with self._transaction() as connection:
            _lock(connection)
            if not _revision(connection):
                return []
            end = _end(connection, self.project)[1]
        with self._transaction() as connection:
            rows = connection.execute(_chain(self.project)).mappings().all()
        return list(dict.fromkeys([*_breaks(rows, ""), *end]))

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


def _recorded_hash(connection: sa.Connection, project: str) -> str:
    return connection.scalar(sa.select(heads.c.hash).where(heads.c.project == project)) or ""


def _lock(connection: sa.Connection) -> None:
    """Queue behind other writers, also those that are creating the tables."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(0x7AB5AA)))


def _chain(project: str) -> sa.Select[Any]:
    return entries.select().where(entries.c.project == project).order_by(entries.c.number)


def _read(connection: sa.Connection, project: str, whole: bool) -> list[Entry[Event]]:
    query = _chain(project).where(entries.c.kind.not_in(() if whole else _BULK))
    return list(map(_entry, connection.execute(query).mappings()))


def _entry(row: Mapping[Any, Any]) -> Entry[Any]:
    try:  # an unknown kind is taken as any event, so that a newer format is refused as such
        kind, name = EVENTS.get(row["kind"], Event), f"Ledger entry {row['number']}"
        event = kind.parse(json.loads(row["details"]), name)
    except (ValidationError, json.JSONDecodeError, LookupError) as error:
        raise InputError("The ledger holds an entry that is not as tabsra wrote it.") from error
    return Entry(row["number"], row["at"], row["version"], row["by"], event, row["hash"])


def _true_hash(row: Mapping[Any, Any]) -> str:
    """Hash an entry as it was written, whatever its format."""
    hashed = {key: value for key, value in row.items() if key != "hash"}
    with suppress(ValueError):
        hashed["details"] = json.loads(row["details"])
    return sha256_of(hashed)


def _breaks(rows: Iterable[Mapping[Any, Any]], previous: str) -> Iterator[str]:
    for row in rows:
        if row["hash"] != _true_hash(row):
            yield f"ledger entry {row['number']} was changed"
        elif row["previous"] != previous:
            yield f"the ledger's entries before number {row['number']} were changed or removed"
        previous = row["hash"]


def _end(connection: sa.Connection, project: str) -> tuple[Mapping[Any, Any] | None, list[str]]:
    """Return the last entry, and what is wrong with it or with the record of its hash."""
    newest = _chain(project).order_by(None).order_by(entries.c.number.desc()).limit(1)
    last = connection.execute(newest).mappings().first()
    faults = list(_breaks([last], last["previous"])) if last else []
    if _recorded_hash(connection, project) != (last["hash"] if last else ""):
        faults.append("the ledger's last entries were changed or removed")
    return last, faults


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
