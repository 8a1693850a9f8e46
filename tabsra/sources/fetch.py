"""Any source of data, turned into local files."""

import glob
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path, PurePosixPath

import fsspec
import pandas as pd

from tabsra.database import engine
from tabsra.errors import InputError
from tabsra.files import sha256_of, sha256_of_file
from tabsra.project import Project
from tabsra.project.operations import Source
from tabsra.sources.secrets import BlockReader, reaching, reveal
from tabsra.table import Hints, Sheet, read_pieces
from tabsra.table.files import joined

_TABLES = {".csv", ".tsv", ".txt", ".data", ".parquet", ".pq", ".xlsx", ".xls"}


@dataclass(frozen=True)
class Fetched:
    """The files that a source holds now, in order, with their hashes."""

    name: str
    files: dict[Path, str]
    hints: Hints

    @property
    def sha256(self) -> str:
        """The file's own hash, or one over those of several files."""
        hashes = list(self.files.values())
        return hashes[0] if len(hashes) == 1 else sha256_of(hashes)

    @property
    def written_on(self) -> date:
        """The day on which the files were last written."""
        written = max((path.stat().st_mtime for path in self.files), default=0.0)
        return datetime.fromtimestamp(min(written, time.time()), UTC).date()

    def each(self) -> list["Fetched"]:
        """Take the files one by one."""
        return [
            Fetched(path.name, {path: sha256}, self.hints) for path, sha256 in self.files.items()
        ]

    def pieces(self) -> Iterator[Sheet]:
        """Read the files in turn, and refuse one that is no longer what was hashed."""
        if not self.files:
            raise InputError(f"No table was found in {self.name}.")
        for path, sha256 in self.files.items():
            yield from read_pieces(path, self.hints)
            if sha256_of_file(path) != sha256:
                raise InputError(f"{path} changed while it was being read. Try again.")

    def sheet(self) -> Sheet:
        """Read the files as one table."""
        return joined(self.pieces(), self.name, self.files)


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
            paths = [_query(source.query, secret or str(source.database), folder, scratch)]
    elif "://" in (address := str(source.path)):
        name = address.partition("?")[0]
        with reaching(name, secret):
            paths = _download(address, json.loads(secret or "{}"), scratch)
    else:
        name, paths = Path(address).name or address, _local(address, folder)
    hints = Hints(project.encoding, project.header, project.decimal) if project else Hints()
    try:
        return Fetched(name, {path: sha256_of_file(path) for path in paths}, hints)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _is_table(path: PurePosixPath | Path) -> bool:
    """Pass over the marker, lock and hidden files that other programs leave in a folder."""
    is_data = not path.name.startswith((".", "_", "~$"))
    return is_data and bool(_TABLES.intersection(s.lower() for s in path.suffixes[-2:]))


def _local(address: str, folder: Path) -> list[Path]:
    path = folder / Path(address).expanduser()
    if path.is_dir():
        return sorted(p for p in path.rglob("*") if p.is_file() and _is_table(p))
    if path.exists() or not glob.has_magic(address):
        return [path]
    matches = glob.glob(address, root_dir=folder, recursive=True)  # noqa: PTH207, may be absolute
    return sorted(p for match in matches if (p := folder / match).is_file())


def _download(address: str, options: dict[str, object], scratch: Path) -> list[Path]:
    system, root = fsspec.url_to_fs(address, **options)
    is_web = address.startswith("http")
    if not is_web and glob.has_magic(root):
        remote = system.glob(root)
    elif not is_web and system.isdir(root):
        remote = [name for name in system.find(root) if _is_table(PurePosixPath(name))]
    else:
        remote = [root]
    paths = []
    for position, name in enumerate(sorted(remote)):
        paths.append(scratch / f"{position:06}" / PurePosixPath(name.partition("?")[0]).name)
        paths[-1].parent.mkdir(exist_ok=True)
        system.get_file(name, str(paths[-1]))
    return paths


def _query(query: str, url: str, folder: Path, scratch: Path) -> Path:
    if url.startswith("sqlite:///"):  # relative to the project, and never created by reading it
        url = f"sqlite:///file:{folder / url.removeprefix('sqlite:///')}?mode=ro&uri=true"
    with engine(url).connect() as connection:  # never committed, so a query changes nothing
        as_written = connection.execution_options(no_parameters=True)  # a % is no placeholder
        rows = pd.read_sql_query(query, as_written, dtype_backend="pyarrow")
    # A database returns rows in any order; the same rows must give the same hash.
    order = pd.util.hash_pandas_object(rows, index=False).argsort(kind="stable")
    rows.iloc[order].to_parquet(path := scratch / "query.parquet", index=False)
    return path
