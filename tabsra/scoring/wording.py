"""A reason in words that are true of the case: which input, and what its value is like."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.config.columns import ReasonTexts, Wording, code_as_written
from tabsra.core.formatting import number, readable, with_unit
from tabsra.data import Column, Value, is_quantity
from tabsra.data.reader import fold
from tabsra.data.schema import code_name
from tabsra.scoring.reasons import Reference

PhraseKind = Literal["high", "low", "missing", "value"]
#: A number this near to the middle of the training values, by rank, is neither high nor low.
_MIDDLE = 0.05
UNREADABLE = "could not be read"
_NO_WORDING = Wording()


class Phrase(NamedTuple):
    """A reason's text and code, and what they assert of the case's value."""

    text: str
    code: str
    kind: PhraseKind
    #: Whether the project wrote the text.
    is_own: bool


@dataclass(frozen=True)
class Phrasebook:
    """The wordings of one input."""

    name: str
    column: Column
    project: Project

    @cached_property
    def label(self) -> str:
        """The input's name for an applicant."""
        return self.project.about(self.name).label or readable(self.name)

    @cached_property
    def texts(self) -> ReasonTexts:
        """What the project file says."""
        return ReasonTexts.parse(self.project.about(self.name).reason)

    @cached_property
    def adverse_side(self) -> PhraseKind | None:
        """The side that `monotone` or `expect` calls adverse."""
        direction = self.project.monotone.get(self.name) or self.project.about(self.name).expect
        if direction is None:
            return None
        return "high" if (direction == "increasing") == (self.project.event == "adverse") else "low"

    @cached_property
    def names_a_category(self) -> bool:
        """Whether the single text is about some categories. Which ones, its words cannot tell."""
        text, names = fold(self.texts.single.text), map(fold, self.column.bins.common)
        return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in names)

    @property
    def landmarks(self) -> list[float]:
        """The numbers between which one phrase serves all values, or else quotes each."""
        grid, special = self.column.grid, self.column.bins.special
        return [*grid, *special, *self._named_numbers, *(self._middle if grid else [])]

    def unreadable(self) -> Phrase:
        """Word a value that was given, but could not be read."""
        return Phrase(f"{self.label} {UNREADABLE}", self.texts.code, "missing", False)

    def phrases(
        self, values: pd.Series, reference: Reference, against_best: np.ndarray
    ) -> tuple[np.ndarray, list[Phrase]]:
        """Return the distinct phrases for these values, after the position of each value's."""
        side = self._sides(values, reference) * ~against_best
        # On either side one phrase serves all values, except those that have words of their own.
        named = values.isin(self._named_numbers) if self.column.grid else True
        shown = values.where((side == 0) | named).replace([np.inf, -np.inf], np.nan)
        codes, distinct = pd.factorize(shown)
        pairs, which = np.unique(3 * codes + side + 1, return_inverse=True)
        found: list[Value] = [*distinct, None]
        return which, [self.phrase(found[pair // 3], pair % 3 - 1) for pair in pairs]

    def phrase(self, value: Value, side: int) -> Phrase:
        """Word a value that is low (-1), high (1) or neither."""
        kind: PhraseKind = "high" if side > 0 else "low" if side else "value"
        if value is None:
            kind = kind if side else "missing"
            default = f"{self.label} {f'too {kind}' if side else 'not provided'}"
        else:
            default = f"{self.label}: {self.show(value)}"
        own = self._own(value, kind)
        return Phrase(own.text or default, own.code or self.texts.code, kind, bool(own.text))

    def show(self, value: Value) -> str:
        """Write a value for an applicant, with its unit."""
        if isinstance(value, str):
            return value
        if value is None or not np.isfinite(value):
            return "not provided"
        if value in self.column.meanings or value in self.column.bins.special:
            return self.column.meanings.get(value, code_name(value))
        if self._is_flag and value in (0, 1):
            return "yes" if value else "no"
        return with_unit(number(value, 6), self._unit)

    def _own(self, value: Value, kind: PhraseKind) -> Wording:
        """Find the project's wording, if it is known to be about such a value."""
        by_value = self._by_value
        written = code_as_written(value) if isinstance(value, float) else value
        keys = [fold(written)] if by_value and value is not None else []
        for key in keys + [kind] * (kind != "value"):
            if key in by_value:
                return by_value[key]
        single = self.texts.single
        if not single.text or not isinstance(value, str):
            return single if kind == self.adverse_side else _NO_WORDING
        named = Wording(text=f"{single.text}: {value}", code=single.code)
        return _NO_WORDING if self.names_a_category else named

    def _sides(self, values: pd.Series, reference: Reference) -> np.ndarray:
        """Give 1 to a number that is too high, -1 to one that is too low, and 0 to any other.

        It must lie on that side of both the reference value and the median. The values beyond it
        must be at least half as adverse on average, or it would only be a bump in the curve.
        """
        column, side = self.column, np.zeros(len(values), dtype=int)
        if not column.grid:
            return side
        x, grid, usual = values.to_numpy(float), np.array(column.grid), reference.values[self.name]
        excess = np.array(reference.risks[self.name])
        excess -= excess[column.grid.index(usual)]  # type: ignore[arg-type]
        low, high = self._middle
        after, before = grid.searchsorted(x), grid.searchsorted(x, "right") - 1
        own = np.maximum(*(excess.take(nearest, mode="clip") for nearest in (before, after)))
        counts, least = np.arange(1, len(grid) + 1), own.clip(0) / 2
        above = np.append((excess[::-1].cumsum() / counts)[::-1], np.inf)[after]
        below = np.append(excess.cumsum() / counts, np.inf)[before]
        side[(x > usual) & (self._is_flag | (x > high) & (above > least))] = 1
        side[(x < usual) & (self._is_flag | (x < low) & (below > least))] = -1
        return np.asarray(side * is_quantity(values, column.bins.special))

    @cached_property
    def _unit(self) -> str:
        return self.project.about(self.name).unit

    @cached_property
    def _middle(self) -> list[float]:
        """The ends of the numbers that are neither high nor low."""
        ends = np.interp([0.5 - _MIDDLE, 0.5 + _MIDDLE], self.column.ranks, self.column.grid)
        return [float(f"{end:.12g}") for end in ends]

    @cached_property
    def _by_value(self) -> dict[str, Wording]:
        return {fold(key): wording for key, wording in self.texts.by_value.items()}

    @cached_property
    def _is_flag(self) -> bool:
        column = self.column
        is_whole = set(column.grid) <= {0, 1} and column.bins.edges == [1]
        return is_whole and (column.low, column.high) == (0, 1)

    @cached_property
    def _named_numbers(self) -> list[float]:
        keys = pd.to_numeric(pd.Series(list(self.texts.by_value), dtype=object), errors="coerce")
        return [*keys.dropna(), *self.column.meanings, *([0, 1] if self._is_flag else [])]
