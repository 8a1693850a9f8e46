"""Cells before any column is given a type, and the bytes that they come from."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import fsspec.compression
import pandas as pd
import pyarrow as pa

from tabsra.table import limits
from tabsra.table.values import TEXT, DecimalMark

#: Whole numbers stay whole beside gaps, so that a long id keeps its last digits.
_DTYPES = {pa.string(): TEXT, pa.large_string(): TEXT, pa.int64(): pd.Int64Dtype()}


@dataclass(frozen=True)
class Hints:
    """What a file cannot show of itself."""

    #: The code page of a text file that is not Unicode.
    code_page: str | None = None
    #: The columns' names, for a file without a header.
    header: Sequence[str] = ()
    #: The decimal mark, where no number shows it.
    decimal: DecimalMark | None = None


@dataclass(frozen=True, repr=False)
class Sheet:
    """Cells as the file holds them, and the decimal mark that the file shows."""

    cells: pd.DataFrame
    decimal: DecimalMark | None = "."
    #: The code page of a text file that is not Unicode.
    code_page: str | None = None
    #: How many lines were no cases, by what they were instead, such as "empty".
    skipped: dict[str, int] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        cells: pa.RecordBatch | pa.Table,
        decimal: DecimalMark | None = ".",
        code_page: str | None = None,
    ) -> "Sheet":
        """Wrap Arrow's cells."""
        frame = cells.to_pandas(
            types_mapper=_DTYPES.get, ignore_metadata=True, date_as_object=False
        )
        return cls(frame, decimal, code_page)


def open_bytes(path: Path) -> io.BufferedReader:
    """Open a file, unpacking it if its name says so, but only up to a sane size."""
    return io.BufferedReader(_Bounded(path.open("rb"), path.name), 1 << 16)


class _Bounded(io.RawIOBase):
    def __init__(self, packed: IO[bytes], name: str) -> None:
        self._packed = packed
        self._file = fsspec.compression.compr[fsspec.utils.infer_compression(name)](
            packed, mode="r"
        )
        self._read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._read += len(data)
        most = limits.most_unpacked(self._packed.tell())
        limits.require(self._read, most, "bytes, unpacked, for a file of its size")
        return len(data)

    def close(self) -> None:
        self._packed.close()
        super().close()
