"""A project's stored files, each folder of them bound to the ledger entry that made it."""

import re
import secrets
import shutil
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import glob
from pathlib import Path
from typing import Any

from filelock import FileLock

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.files import abandoned, flush, in_use, sha256_of, sha256_of_file
from tabsra.core.secrets import reveal
from tabsra.registry.access import PRIVATE, admit_group
from tabsra.registry.decisions import DecisionLog, LogWriter
from tabsra.registry.events import CardMade, Entry, Event, Output
from tabsra.registry.history import History, Version
from tabsra.registry.ledger import Ledger, Writer

#: The folders in which each entry's files lie.
_AREAS = ("versions", "revisions", "refused", "batches", "sign-offs")
_DECISIONS = f"{PRIVATE}/decisions.db"
_RESTORE = (
    "Restore the registry's database, or check that `name` and `storage` in the project file are "
    "as they were."
)


class Registry:
    """The ledger and the files of one project.

    Files are written to a staging folder, which is renamed into place inside the
    transaction that records their hashes. So they appear whole, or not at all.
    """

    def __init__(self, project: Project, project_folder: Path) -> None:
        storage = project.storage
        self.slug = slug(project.name)
        self.root = (project_folder / (storage.folder or f"{self.slug}-store")).resolve()
        url = reveal(storage.credentials) if storage.credentials else storage.database
        url = url or f"sqlite:///{self.root / 'registry.db'}"
        self._file = None
        if url.startswith("sqlite:///"):
            self._file = project_folder / url.removeprefix("sqlite:///")
            url = f"sqlite:///{self._file.as_posix().replace('%', '%25').replace('?', '%3F')}"
        self._ledger = Ledger(url, project.name)

    def history(self, whole: bool = False) -> History:
        """Read the ledger; its scorings and case sheets only if `whole`. Nothing is created."""
        history = History(self._ledger.read(whole) if self._exists else [])
        known = {entry.event.folder for entry in history.entries}
        for name in (n for area in _AREAS for n in glob(f"{area}/[0-9]*", root_dir=self.root)):  # noqa: PTH207
            if name not in known and not _marker(folder := self.root / name).exists():
                if self._exists and len(self._ledger.read(whole)) > len(history.entries):
                    return self.history(whole)  # another process has just stored it
                raise InputError(f"{folder} is not in the ledger. {_RESTORE}")
        return history

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """Lock the ledger for a change that depends on what it holds."""
        self._create()
        for area in filter(Path.exists, map(self.root.joinpath, _AREAS)):
            admit_group(area, self.root)
        if self._file and self._file.parent.resolve() == self.root:
            self._shared_file(self._file.name)  # SQLite gives its journal the same rights
        with self._ledger.writing() as writer:
            yield writer
        for folder in filter(None, (entry.event.folder for entry in writer.seen)):
            _marker(self.root / folder).unlink(missing_ok=True)

    def record(self, event: Event, version: int | None, by: str) -> None:
        """Append one entry."""
        with self.writing() as ledger:
            ledger.append(event, version, by)

    def has_written(self, path: Path) -> bool:
        """Say whether a file's hash is on record as that of scores, a case sheet or an export."""
        sha256 = sha256_of_file(path)
        events = (entry.event for entry in self._ledger.mentions(sha256))
        return any(isinstance(event, Output) and event.out_sha256 == sha256 for event in events)

    def head(self) -> str:
        """Return the hash of the ledger's last entry, which is quick to read."""
        return self._ledger.head() if self._exists else ""

    @property
    def decisions(self) -> DecisionLog:
        """The service's log."""
        return DecisionLog(self.root / _DECISIONS)

    def log_writer(self) -> LogWriter:
        """Open the service's log for writing, and make it if need be."""
        self.folder(PRIVATE)
        return LogWriter(self._shared_file(_DECISIONS))

    def exclusive(self, activity: str) -> FileLock:
        """Return the lock that lets one process at a time do this. It dies with its holder."""
        self._create()
        return FileLock(self._shared_file(f".{activity}.lock"))

    def folder(self, name: str) -> Path:
        """Return a folder of the store, made if need be."""
        self._create()
        (self.root / name).mkdir(0o700, exist_ok=True)
        admit_group(self.root / name, self.root)
        return self.root / name

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield an empty private folder, and clear away those that killed processes left."""
        area = self.folder(".staging")
        for left in abandoned({path.with_suffix("") for path in area.iterdir()}):
            shutil.rmtree(left, ignore_errors=True)
        with in_use(own := area / secrets.token_hex(8)):
            own.mkdir(0o700)
            try:
                yield own
            finally:
                shutil.rmtree(own, ignore_errors=True)

    def publish(self, staged: Path, name: str) -> dict[str, Any]:
        """Move staged files into place, inside `writing`. Return an event's folder and files."""
        files = sorted(path for path in staged.rglob("*") if path.is_file())
        hashes = {path.relative_to(staged).as_posix(): sha256_of_file(path) for path in files}
        for path in files:
            flush(path)
            path.chmod(0o400)
        for path in (staged, *staged.rglob("*")):
            admit_group(path, self.root)
        folder = self.folder(Path(name).parent.name) / Path(name).name
        if _marker(folder).exists():  # a process died here before its entry was written
            shutil.rmtree(folder, ignore_errors=True)
        elif folder.exists():
            raise InputError(f"{folder} exists, but is not in the ledger. Restore the database.")
        _marker(folder).touch()
        staged.rename(folder)
        flush(folder.parent)
        return {"folder": name, "files": hashes}

    def path(self, entry: Entry[Event], name: str = "") -> Path:
        """Return where an entry's folder, or one of its files, lies."""
        return self.root / entry.event.folder / name

    def checked(self, version: Version, card: Entry[CardMade] | None = None) -> Path:
        """Return a version's folder, unless the ledger or a file outside `private` has changed.

        Of its later cards, only `card` counts; by default the one in force.
        """
        faults = self._ledger.faults()
        for entry in {e.number: e for e in (version.run, card or version.card)}.values():
            public = [name for name in entry.event.files if not name.startswith(PRIVATE)]
            faults += self.damage(entry, public)
        if faults:
            raise InputError(
                f"Version {version.number} is refused: {faults[0]}. Restore it from a backup, or "
                "replace it with `tabsra run` and a new approval."
            )
        return self.path(version.run)

    def damage(self, entry: Entry[Event], names: list[str] | None = None) -> list[str]:
        """Say which of an entry's files are missing or changed."""
        hashes, faults = entry.event.files, []
        for name in hashes if names is None else names:
            if not (path := self.path(entry, name)).is_file():
                faults.append(f"{entry.event.folder}/{name} is missing")
            elif sha256_of_file(path) != hashes[name]:
                faults.append(f"{entry.event.folder}/{name} was changed")
        return faults

    def faults(self) -> list[str]:
        """Recheck the chain, and every stored file against its hash."""
        entries = self.history(whole=True).entries
        faults = self._ledger.faults() if self._exists else []
        if not entries and not faults:
            where = "its ledger is empty" if self.root.exists() else f"{self.root} is missing"
            return [f"there is no record to check: {where}"]
        return faults + [fault for entry in entries for fault in self.damage(entry)]

    def _shared_file(self, name: str) -> Path:
        with suppress(FileExistsError):
            (self.root / name).touch(0o600, exist_ok=False)
        admit_group(self.root / name, self.root)
        return self.root / name

    def _create(self) -> None:
        if not self.root.exists():
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            admit_group(self.root, self.root.parent)

    @property
    def _exists(self) -> bool:
        return self._file is None or self._file.exists()


def slug(name: str) -> str:
    """Turn a name into one that folders, URLs and Prefect accept, and that stays distinct."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    short = re.sub(r"[^a-z0-9]+", "-", plain.lower()).strip("-")[:60]
    is_faithful = short == re.sub(r"[ _]", "-", name.lower())
    return short if is_faithful else f"{short}-{sha256_of(name)[:6]}".lstrip("-")


def private_folder(staged: Path) -> Path:
    """Make the part of a staged folder that holds applicants' rows."""
    (staged / PRIVATE).mkdir(exist_ok=True)
    return staged / PRIVATE


def _marker(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.pending")
