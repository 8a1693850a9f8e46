"""Hashing files, and writing them so that they appear whole or not at all."""

import glob
import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock


def sha256_of_file(path: Path) -> str:
    """Return what `sha256sum` prints."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def canonical_json(value: object) -> str:
    """Write a value as JSON in the one way that hashes rely on."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def sha256_of(value: object) -> str:
    """Hash a value that JSON can hold."""
    return hashlib.sha256(canonical_json(value).encode()).hexdigest()


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def in_use(path: Path, timeout: float = -1) -> Iterator[None]:
    """Hold a lock beside `path`, which dies with its holder. Take it before `path` is created."""
    lock = path.with_name(f"{path.name}.lock")
    with FileLock(lock, timeout=timeout):
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def abandoned(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield those that are no longer `in_use`."""
    for path in paths:
        with (
            suppress(OSError),
            in_use(path, timeout=0),
        ):  # the lock is held, or is another account's
            yield path


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """Yield a file to write, which takes the place of `path` only if all goes well.

    Of several writers, the last to finish wins. What a killed one left is cleared away.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    for left in abandoned(path.parent.glob(glob.escape(f".{path.name}.") + "*.partial")):
        with suppress(OSError):
            left.unlink()
    partial = path.with_name(f".{path.name}.{secrets.token_hex(6)}.partial")
    with in_use(partial):
        partial.touch(mode, exist_ok=False)
        try:
            yield partial
            flush(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
