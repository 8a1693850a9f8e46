"""Any supported file turned into cells: whole, or a piece at a time."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from tabsra.core.errors import InputError
from tabsra.core.formatting import listing
from tabsra.data.reader import limits
from tabsra.data.reader.clutter import cases
from tabsra.data.reader.delimited import text_pieces
from tabsra.data.reader.layout import UNNAMED
from tabsra.data.reader.sheet import File, Hints, Sheet, open_bytes, stacked
from tabsra.data.reader.typed import STATISTICAL, parquet_pieces, statistical_sheet
from tabsra.data.reader.values import TEXT, fold, text
from tabsra.data.reader.workbook import workbook_sheet

_NO_HINTS = Hints()
_SUFFIX = re.compile(r"\.(\w+)(?:\.(?:gz|bz2|xz|zip|zst))?$")
_TEXT = {"csv", "tsv", "psv", "tab", "txt", "dat", "data"}
_TABLES = {*_TEXT, "parquet", "pq", "xlsx", "xls", *STATISTICAL}
_HIDDEN = re.compile(r"(?:^|/)(?:\.(?!\./)|~\$|_(?![^/]*=))|(?:~|\.(?:tmp|bak|part|_COPYING_))$")
_DAMAGE = (EOFError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile, CalamineError)


def is_hidden(name: str) -> bool:
    """Tell the markers, locks and temporary parts that other programs leave below a folder."""
    return bool(_HIDDEN.search(name))


def is_table(name: str) -> bool:
    """Say whether a path below a folder is that of a table, and not hidden."""
    return _suffix(name) in _TABLES and not is_hidden(name)


def partitions(name: str) -> dict[str, str | None]:
    """Return the columns that a path such as `product=card/0.parquet` gives, as Hive writes it."""
    pairs = (map(unquote, part.split("=", 1)) for part in name.split("/")[:-1] if "=" in part)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def read_sheet(path: Path, hints: Hints = _NO_HINTS) -> Sheet:
    """Read a whole file."""
    return joined(read_pieces({path.name: path}, hints), path.name, [path])


def read_pieces(files: Mapping[str, File], hints: Hints = _NO_HINTS) -> Iterator[Sheet]:
    """Read files in order, in pieces that fit in memory. Each file gives at least one.

    A file's key is its path below the folder of them all. Its rows are numbered on from the last.
    """
    last = 0
    for name, path in files.items():
        before = last
        try:
            for piece in _pieces(path, hints):
                cells = _without_twins(piece.cells).set_axis(piece.cells.index + before)
                for key, value in partitions(name).items():
                    if fold(key) not in map(fold, cells):
                        cells[key] = pd.Series(value, cells.index, TEXT)
                last = cells.index[-1] if len(cells) else last
                yield replace(piece, cells=cells, file=piece.file or name)
        except UnicodeError:
            raise InputError(
                f"Cannot read {name}: it is not text in Unicode or {hints.code_page or 'cp1252'}. "
                "Save it as UTF-8, or name its code page, such as `encoding: cp1251`, in the "
                "project file (for `init`, --encoding)."
            ) from None
        except (InputError, OSError, pa.ArrowException, *_DAMAGE) as error:
            cause = str(getattr(error, "strerror", None) or error).replace("Cannot read", "in")
            raise InputError(f"Cannot read {name}: {cause.rstrip('.')}.") from error


def joined(pieces: Iterable[Sheet], name: str, paths: Iterable[Path]) -> Sheet:
    """Put the pieces of these files one below the other, in memory."""
    limits.require_room(name, sum(path.stat().st_size for path in paths if path.is_file()), 0)
    parts: list[Sheet] = []
    size, cells = 0, 0
    for piece in pieces:
        first = parts[0] if parts else piece
        names = {fold(column): column for column in first.cells}
        if odd := names.keys() ^ set(map(fold, piece.cells)):
            raise InputError(
                f"In {name}, only one of {first.file} and {piece.file} has the columns "
                f"{listing(sorted(odd))}."
            )
        respelled = piece.cells.set_axis([names[fold(column)] for column in piece.cells], axis=1)
        parts.append(replace(piece, cells=respelled))
        size, cells = size + piece.cells.memory_usage().sum(), cells + piece.cells.size
        limits.require_room(name, size, cells)
    marks = {part.decimal: part.file for part in parts if part.decimal}
    if len(marks) > 1:
        raise InputError(f"In {name}, {marks['.']} has a decimal point, and {marks[',']} a comma.")
    whole = stacked(parts)
    padding = [c for c in whole.cells if c.startswith(UNNAMED) and not whole.cells[c].count()]
    frame = whole.cells.drop(columns=padding).reset_index(drop=True)
    return Sheet(frame, next(iter(marks), None), whole.skipped, name)


def _suffix(name: str) -> str:
    return found[1] if (found := _SUFFIX.search(name.lower())) else ""


def _pieces(path: File, hints: Hints) -> Iterable[Sheet]:
    if PurePosixPath(path.name.lower()).suffix == ".zip":
        return _members(path, hints)
    with open_bytes(path) as file:
        start = file.read(4)
        if (suffix := _suffix(path.name)) in STATISTICAL:
            return [statistical_sheet(start + file.read(), suffix, hints)]
        if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return cases([workbook_sheet(start + file.read(), hints)])
    return parquet_pieces(path, hints) if start == b"PAR1" else cases(text_pieces(path, hints))


def _members(path: File, hints: Hints) -> Iterator[Sheet]:
    """Read an archive as a folder. Its only file is a table, whatever it is called."""
    with path.open("rb") as content, zipfile.ZipFile(content) as archive:
        members = [m for m in archive.infolist() if not m.is_dir() and not is_hidden(m.filename)]
        limits.require_unpacked(sum(m.file_size for m in members), content.seek(0, 2))
        if any(member.flag_bits & 1 for member in members):
            raise InputError("it is encrypted. Unpack it first")
        names = sorted(m.filename for m in members if is_table(m.filename) or len(members) == 1)
        if not names:
            raise InputError("it holds no table")
        yield from read_pieces({name: zipfile.Path(archive, name) for name in names}, hints)


def _without_twins(cells: pd.DataFrame) -> pd.DataFrame:
    """Keep one of the columns that share a name, as after a join, if their cells agree too."""
    keys = [fold(name) for name in cells]
    is_twin = pd.Index(keys).duplicated()
    for position in is_twin.nonzero()[0]:
        one, other = cells.iloc[:, keys.index(keys[position])], cells.iloc[:, position]
        if not text(one).equals(text(other)):
            names = listing(map(repr, dict.fromkeys([one.name, other.name])))
            raise InputError(
                f"more than one column is named {names}, and their cells differ. Rename or "
                "remove one"
            )
    return cells.loc[:, ~is_twin]
