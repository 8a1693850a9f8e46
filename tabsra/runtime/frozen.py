"""What every frozen model does, in two steps.

First each cell is looked up, alone: its *channels* are piecewise linear in its value. Then the
channels of a row's cells are combined into contributions. That step uses few of NumPy's functions,
and `tabsra.export` traces it to write ONNX and SQL.

Arrays have their rows last. Channels are (channels, columns, rows).
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from tabsra.core.scorecard import Scorecard
from tabsra.runtime.columns import EncodedColumn, NumericColumn
from tabsra.runtime.threads import in_threads, serial_blas

_CHUNKS_PER_THREAD = 2


class Reading(NamedTuple):
    """What a model makes of some rows, on the scale of the link."""

    contributions: np.ndarray  # (columns, rows)
    attention: np.ndarray  # (columns, rows)
    remainder: np.ndarray  # what an MLP adds to the intercept and the contributions: (rows,)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Frozen(ABC):
    """A fitted model that needs only NumPy."""

    columns: list[EncodedColumn]
    intercept: float
    #: What a contribution of 1 in training is on the scale of the link.
    scale: float = 1.0

    #: The type of the channels, and the rows that are combined at once.
    dtype: ClassVar[type] = np.float64
    chunk: ClassVar[int]

    @property
    def additive(self) -> bool:
        """Whether the total is the intercept and the contributions, with no remainder."""
        return True

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def printed(self) -> Scorecard | None:
        """The whole model with its final intercept, if it is of a printed form."""
        return None

    def rescaled(self, shift: float, factor: float) -> Self:
        """Return the model whose totals are `shift` plus `factor` times this one's."""
        return replace(self, intercept=shift + factor * self.intercept, scale=factor * self.scale)

    @abstractmethod
    def bends(self, column: NumericColumn) -> list[float]:
        """Return the numbers at which a column's channels may bend or jump, but for its codes."""

    @abstractmethod
    def channels_of(self, name: str, values: pd.Series) -> np.ndarray:
        """Return one column's channels in double precision: (channels, values)."""

    @abstractmethod
    def locate(self, values: Mapping[str, pd.Series]) -> Any:
        """Prepare the cells to be looked up."""

    @abstractmethod
    def look_up(self, located: Any, rows: slice) -> np.ndarray:
        """Return the channels of some of those rows."""

    @abstractmethod
    def contributions(self, channels: np.ndarray) -> np.ndarray:
        """Return (columns, rows), in double precision."""

    def combine(self, channels: np.ndarray) -> tuple[Any, Any, Any]:
        """Return the parts of a `Reading`, or numbers that stand for them."""
        return self.contributions(channels), 1, 0

    def read(self, values: Mapping[str, pd.Series], n_rows: int) -> Reading:
        """Score raw rows."""
        return self.read_located(self.locate(values), n_rows)

    def read_located(self, located: Any, n_rows: int) -> Reading:
        """Score rows a chunk at a time, to stay in the processor's cache."""
        shape, starts = (len(self.columns), n_rows), range(0, n_rows, self.chunk)
        whole = Reading(np.empty(shape), np.empty(shape, np.float32), np.empty(n_rows))

        def read_chunk(start: int) -> None:
            rows = slice(start, min(start + self.chunk, n_rows))
            for into, part in zip(whole, self.combine(self.look_up(located, rows)), strict=True):
                into[..., rows] = part

        with serial_blas() as threads:
            in_threads(read_chunk, starts, min(threads, len(starts) // _CHUNKS_PER_THREAD))
        return whole

    def totals(self, reading: Reading) -> np.ndarray:
        """Add up the very numbers that explain a score, so that the two agree."""
        return np.asarray(self.intercept + reading.remainder + reading.contributions.sum(0))


def laid_out(values: np.ndarray, frame: pd.DataFrame, positions: Sequence[int]) -> pd.DataFrame:
    """Lay (model's columns, rows) out like a frame, with zeros in its other columns."""
    if list(positions) != list(range(frame.shape[1])):
        own, values = values, np.zeros(frame.shape[::-1])
        values[positions] = own
    return pd.DataFrame(values.T, frame.index, frame.columns, np.float64, copy=False)
