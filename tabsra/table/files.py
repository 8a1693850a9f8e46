"""Any supported file turned into cells: whole, or a piece at a time."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from tabsra.errors import InputError
from tabsra.table import limits
from tabsra.table.delimited import text_pieces
from tabsra.table.layout import UNNAMED, column_names
from tabsra.table.sheet import Hints, Sheet, open_bytes
from tabsra.table.values import fold
from tabsra.table.workbook import workbook_sheet
from tabsra.words import listing

_NO_HINTS = Hints()
_PIECE_CELLS = 1 << 21
_PARQUET, _WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_DAMAGE = (
    EOFError,
    csv.Error,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    CalamineError,
    pa.ArrowException,
)


def read_sheet(path: Path, hints: Hints = _NO_HINTS) -> Sheet:
    """Read a whole file."""
    return joined(read_pieces(path, hints), path.name, [path])


def read_pieces(path: Path, hints: Hints = _NO_HINTS) -> Iterator[Sheet]:
    """Read a file in order, in pieces that fit in memory. There is always at least one."""
    try:
        with open_bytes(path) as file:
            head = file.read(4)
            if head.startswith(_WORKBOOKS):
                yield workbook_sheet(head + file.read(), hints)
                return
        yield from (
            _parquet_pieces(path) if head.startswith(_PARQUET) else text_pieces(path, hints)
        )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError:
        raise InputError(
            f"Cannot read {path}: it is not text in Unicode or "
            f"{hints.code_page or 'cp1252'}. Save it as "
            "UTF-8, or name its code page, such as `encoding: cp1251`, in the project file (for "
            "`init`, --encoding)."
        ) from None
    except (InputError, *_DAMAGE) as error:
        raise InputError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error


def joined(pieces: Iterable[Sheet], name: str, paths: Iterable[Path]) -> Sheet:
    """Put the pieces of these files one below the other, in memory."""
    _require_room(name, sum(path.stat().st_size for path in paths if path.is_file()), 0)
    parts: list[pd.DataFrame] = []
    names: dict[str, str] = {}
    marks, size, cells = set(), 0, 0
    for piece in pieces:
        names = names or {fold(column): column for column in piece.cells}
        if odd := names.keys() ^ set(map(fold, piece.cells)):
            raise InputError(f"Some files of {name} lack the columns {listing(sorted(odd))}.")
        parts.append(piece.cells.set_axis([names[fold(column)] for column in piece.cells], axis=1))
        marks |= {piece.decimal} - {None}
        size, cells = size + piece.cells.memory_usage().sum(), cells + piece.cells.size
        _require_room(name, size, cells)
    if len(marks) > 1:
        raise InputError(f"Some files of {name} have a decimal point, and others a comma.")
    frame = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
    padding = [c for c in frame if c.startswith(UNNAMED) and not frame[c].count()]
    return Sheet(frame.drop(columns=padding), marks.pop() if marks else None, piece.code_page)


def _require_room(name: str, size: int, cells: int) -> None:
    try:
        limits.require(size, limits.BYTES, "bytes")
        limits.require(cells, limits.CELLS, "cells")
    except InputError as error:
        raise InputError(f"Cannot hold {name} in memory: {error}. Use a sample of it.") from None


def _parquet_pieces(path: Path) -> Iterator[Sheet]:
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        kept = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        names = column_names(kept)
        batches = file.iter_batches(_PIECE_CELLS // max(1, len(kept)), columns=kept)
        for batch in batches if file.metadata.num_rows else [file.read(kept)]:
            yield Sheet.of(batch.rename_columns(names))
