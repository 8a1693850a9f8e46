"""Any source of data, turned into local files."""

import glob
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any

import fsspec
import pyarrow as pa
import pyarrow.parquet

from tabsra.config import Project
from tabsra.config.operations import Source
from tabsra.core.database import engine
from tabsra.core.errors import InputError
from tabsra.core.files import sha256_of, sha256_of_file
from tabsra.core.secrets import BlockReader, reaching, reveal
from tabsra.data.reader import Hints, Sheet, read_pieces
from tabsra.data.reader.files import is_hidden, is_table, joined, partitions
from tabsra.data.reader.values import cell_text


@dataclass(frozen=True)
class Fetched:
    """The files that a source holds now, in order, with their hashes."""

    name: str
    files: dict[Path, str]
    hints: Hints
    #: Each file's path below the source's folder, where that is more than its name.
    parts: dict[Path, str] = field(default_factory=dict)

    @property
    def sha256(self) -> str:
        """The file's own hash, or one over those of several files and their partitions."""
        found = (partitions(self._part(path)) for path in self.files)
        hashes: list[Any] = [*self.files.values(), *filter(None, found)]
        return hashes[0] if len(hashes) == 1 else sha256_of(hashes)

    def each(self) -> list["Fetched"]:
        """Take the files one by one."""
        return [replace(self, name=self._part(p), files={p: h}) for p, h in self.files.items()]

    def pieces(self) -> Iterator[Sheet]:
        """Read the files in turn, and refuse one that is no longer what was hashed."""
        if not self.files:
            raise InputError(f"No table was found in {self.name}.")
        yield from read_pieces({self._part(path): path for path in self.files}, self.hints)
        for path, sha256 in self.files.items():
            if sha256_of_file(path) != sha256:
                raise InputError(f"{self._part(path)} changed while it was being read. Try again.")

    def sheet(self) -> Sheet:
        """Read the files as one table."""
        return joined(self.pieces(), self.name, self.files)

    def _part(self, path: Path) -> str:
        return self.parts.get(path, path.name)


def fetch(
    source: Source,
    folder: Path,
    scratch: Path,
    project: Project | None = None,
    read_block: BlockReader | None = None,
) -> Fetched:
    """Find local files below `folder`; copy remote files and a query's rows to `scratch`."""
    secret = reveal(source.credentials, read_block) if source.credentials else ""
    if source.query:
        name = "a SQL query"
        with reaching(name, secret):
            parts = {_query(source.query, secret or str(source.database), folder, scratch): name}
    elif "://" in (address := str(source.path)):
        name = address.partition("?")[0]
        with reaching(name, secret):
            parts = _download(address, json.loads(secret or "{}"), scratch)
    else:
        name, parts = Path(address).name or address, _local(address, folder)
    hints = Hints(project.encoding, project.header, project.decimal) if project else Hints()
    try:
        return Fetched(name, {path: sha256_of_file(path) for path in parts}, hints, parts)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _local(address: str, folder: Path) -> dict[Path, str]:
    path = folder / (address := os.path.expanduser(address))  # noqa: PTH111, which can raise
    if path.is_dir():
        found = _below(path.as_posix(), [p.as_posix() for p in path.rglob("*") if p.is_file()])
    elif path.exists() or not glob.has_magic(address):
        found = {str(path): path.name}
    else:
        matches = glob.glob(address, root_dir=folder, recursive=True)  # noqa: PTH207, may be absolute
        found = _matches(address, [match for match in matches if (folder / match).is_file()])
        return {folder / match: part for match, part in found.items()}
    return {Path(name): part for name, part in found.items()}


def _download(address: str, options: dict[str, object], scratch: Path) -> dict[Path, str]:
    system, root = fsspec.url_to_fs(address, **options)
    is_web = address.startswith("http")
    if not is_web and glob.has_magic(root):
        matches = system.glob(root, detail=True)
        remote = _matches(root, [n for n, about in matches.items() if about["type"] == "file"])
    elif not is_web and system.isdir(root):
        remote = _below(root, system.find(root))
    else:
        remote = {root: PurePosixPath(root.partition("?")[0]).name}
    parts = {}
    for position, (name, part) in enumerate(remote.items()):
        path = scratch / f"{position:06}" / PurePosixPath(part).name
        path.parent.mkdir(exist_ok=True)
        system.get_file(name, str(path))
        parts[path] = part
    return parts


def _below(root: str, names: list[str]) -> dict[str, str]:
    """Give each table among a folder's files its path below that folder."""
    return {name: part for name, part in _relative(root, names) if is_table(part)}


def _matches(pattern: str, names: list[str]) -> dict[str, str]:
    """Give each visible match its path below the last folder that the pattern spells out."""
    root = takewhile(lambda part: not glob.has_magic(part), PurePosixPath(pattern).parts)
    found = _relative(str(PurePosixPath(*root)), names)
    return {name: part for name, part in found if not is_hidden(part)}


def _relative(root: str, names: list[str]) -> Iterator[tuple[str, str]]:
    for name in sorted(names, key=PurePosixPath):
        yield name, str(PurePosixPath(name).relative_to(root))


def _query(query: str, url: str, folder: Path, scratch: Path) -> Path:
    if url.startswith("sqlite:///"):  # relative to the project, and never created by reading it
        url = f"sqlite:///file:{folder / url.removeprefix('sqlite:///')}?mode=ro&uri=true"
    with engine(url).connect() as connection:  # never committed, so a query changes nothing
        as_written = connection.execution_options(no_parameters=True)  # a % is no placeholder
        result = as_written.exec_driver_sql(query)
        # A database returns rows in any order; the same rows must give the same hash.
        names, rows = list(result.keys()), sorted(map(tuple, result), key=repr)
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    path = scratch / "query.parquet"
    pyarrow.parquet.write_table(pa.table(list(map(column_of, columns)), names), path)
    return path


def column_of(values: Sequence[object]) -> pa.Array:
    """Keep the values' type, and so all digits. Mixed types, as SQLite allows, become text."""
    with suppress(pa.ArrowException, TypeError, OverflowError):
        return pa.array(values)
    return pa.array([None if value is None else cell_text(value) for value in values])
