"""The service's log: one row for each request, with its cases and the answers that they got.

It is a SQLite file among the store's private files, wherever the ledger is.
"""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from tabsra.core.errors import InputError, failure_class

FORMAT = 1
#: The field of an answer that names it: the request's id and, in a list, "/" and its position.
DECISION_ID = "decision_id"
#: Requests in one statement, whose parameters SQLite limits.
MAX_APPENDED = 2000
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS requests (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    at TEXT NOT NULL,
    version INTEGER NOT NULL,
    cases TEXT NOT NULL,
    answers TEXT NOT NULL
);
PRAGMA user_version = {FORMAT};
"""
#: Monitoring knows requests by their numbers. Those go on from the clock's microseconds, so that
#: none comes twice after the file was removed, or restored from a backup.
_START = """
PRAGMA synchronous = FULL;
BEGIN IMMEDIATE;
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES ('requests', {});
COMMIT;
"""
_COLUMNS = "id, at, version, cases, answers"


class Request(NamedTuple):
    """What is logged. `cases` and `answers` are JSON: one object each, or lists of them."""

    id: str
    at: str
    version: int
    cases: str
    answers: str

    def pairs(self) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        """Return each case with its answer."""
        cases, answers = json.loads(self.cases), json.loads(self.answers)
        return (
            list(zip(cases, answers, strict=True))
            if isinstance(cases, list)
            else [(cases, answers)]
        )


class LoggedDecision(NamedTuple):
    """One case of the request with this `number` in the log."""

    number: int
    at: str
    version: int
    case: dict[str, Any]
    answer: dict[str, Any]


class DecisionLog:
    """Reads the log. One that does not exist is empty."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def newest(self) -> dict[int, int]:
        """Return the number of each version's last request."""
        return dict(self._rows("SELECT version, MAX(number) FROM requests GROUP BY version"))

    def after(self, number: int, version: int) -> Iterator[LoggedDecision]:
        """Yield a version's decisions in later requests, the oldest first."""
        return self._decisions("number > ? AND version = ? ORDER BY number", number, version)

    def latest(self, version: int) -> Iterator[LoggedDecision]:
        """Yield a version's decisions, those of the newest request first."""
        return self._decisions("version = ? ORDER BY number DESC", version)

    def mentioning(self, text: str) -> Iterator[LoggedDecision]:
        """Yield the decisions of each request whose answers hold this text, the oldest first."""
        written = json.dumps(text, ensure_ascii=False)[1:-1]
        return self._decisions("instr(answers, ?) ORDER BY number", written)

    def _decisions(self, where: str, *values: object) -> Iterator[LoggedDecision]:
        query = f"SELECT number, {_COLUMNS} FROM requests WHERE {where}"
        for number, *row in self._rows(query, values):
            request = Request(*row)
            for pair in request.pairs():
                yield LoggedDecision(number, request.at, request.version, *pair)

    def _rows(self, query: str, values: Sequence[object] = ()) -> Iterator[Any]:
        if self.path.exists():
            with _failing(), closing(_connect(self.path)) as connection:
                yield from connection.execute(query, values)


class LogWriter:
    """Keeps the log open. Several processes of one machine may each have one."""

    def __init__(self, path: Path) -> None:
        with _failing():
            self._connection = _connect(path)
            self._connection.executescript(_START.format(time.time_ns() // 1000))
        self._files = {file: file.stat().st_ino for file in (path, Path(f"{path}-wal"))}

    def append(self, requests: Sequence[Request]) -> Sequence[Request]:
        """Write these to the disk. Return them, or in its place the first with a repeated id."""
        rows = ", ".join(["(?, ?, ?, ?, ?)"] * len(requests))
        statement = f"INSERT INTO requests ({_COLUMNS}) VALUES {rows} ON CONFLICT (id) DO NOTHING"
        with _failing():
            added = self._connection.execute(statement, list(chain(*requests))).rowcount
        for file, inode in self._files.items():  # SQLite would write on, into a file with no name
            if not file.exists() or file.stat().st_ino != inode:
                raise InputError(f"{file} was moved or removed. Start the service again.")
        return requests if added == len(requests) else [self.find(r.id) or r for r in requests]

    def find(self, id: str) -> Request | None:
        with _failing():
            query = f"SELECT {_COLUMNS} FROM requests WHERE id = ?"
            return next(map(Request._make, self._connection.execute(query, [id]).fetchall()), None)

    def close(self) -> None:
        self._connection.close()


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=5, isolation_level=None, check_same_thread=False)
    (found,) = connection.execute("PRAGMA user_version").fetchone()
    if found > FORMAT:
        raise InputError(f"A newer release of tabsra wrote {path}. Upgrade tabsra.")
    if not found:
        connection.executescript(_SCHEMA)
    return connection


@contextmanager
def _failing() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise failure_class(error)(f"The log of decisions cannot be used: {error}.") from None
