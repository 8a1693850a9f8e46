"""Cells before any column is given a type, and the bytes that they come from."""

import io
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import fsspec.compression
import pandas as pd
import pyarrow as pa

from tabsra.data.reader import limits
from tabsra.data.reader.values import TEXT, DecimalMark

File = Path | zipfile.Path
#: Whole numbers stay whole beside missing values, so that a long id keeps its last digits.
_DTYPES = {pa.string(): TEXT, pa.large_string(): TEXT, pa.int64(): pd.Int64Dtype()}


@dataclass(frozen=True)
class Hints:
    """What the project file says about a file's format."""

    #: The code page of a text file that is not Unicode.
    code_page: str | None = None
    #: The columns' names, for a file without a header.
    header: Sequence[str] = ()
    #: The decimal mark, where no number shows it.
    decimal: DecimalMark | None = None


@dataclass(frozen=True, repr=False)
class Sheet:
    """Cells as the file holds them, and the decimal mark that the file shows.

    In the pieces of a file, the index numbers the records below the header, from 1.
    """

    cells: pd.DataFrame
    decimal: DecimalMark | None = "."
    #: How many lines were no cases, by what they were instead, such as "empty line".
    skipped: dict[str, int] = field(default_factory=dict)
    file: str = ""


def frame_of(cells: pa.RecordBatch | pa.Table, numbers: Collection[int]) -> pd.DataFrame:
    """Wrap Arrow's cells, as the rows with these numbers."""
    frame = cells.to_pandas(types_mapper=_DTYPES.get, ignore_metadata=True, date_as_object=False)
    return frame.set_axis(numbers)


def stacked(pieces: Sequence[Sheet]) -> Sheet:
    """Put pieces with the same columns one below the other."""
    cells = pd.concat([piece.cells for piece in pieces if len(piece.cells)] or [pieces[0].cells])
    skipped = sum((Counter(piece.skipped) for piece in pieces), Counter[str]())
    return replace(pieces[0], cells=cells, skipped=dict(skipped))


def open_bytes(path: File) -> io.BufferedReader:
    """Open a file, unpacking it if its name says so, but only up to a sane size."""
    return io.BufferedReader(_Bounded(path.open("rb"), path.name), 1 << 16)


class _Bounded(io.RawIOBase):
    def __init__(self, packed: IO[bytes], name: str) -> None:
        unpack = fsspec.compression.compr[fsspec.utils.infer_compression(name)]
        self._packed, self._file, self._read = packed, unpack(packed, mode="r"), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._read += len(data)
        limits.require_unpacked(self._read, self._packed.tell())
        return len(data)

    def close(self) -> None:
        self._packed.close()
        super().close()
