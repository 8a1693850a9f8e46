"""The values of a single case, read as a file's cells would be."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import cache, lru_cache
from numbers import Real
from typing import Any

import pandas as pd

from tabsra.core.errors import InputError
from tabsra.data.reader import Sheet, label, respell_columns
from tabsra.data.reader.values import MISSING_WORDS, known_spelling
from tabsra.scoring.scorer import Scorer

PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")
_REMEMBERED = 4096


class CellReader:
    """The reader takes milliseconds for one cell, so only numbers in other notations go to it."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._has_point = scorer, scorer.project.decimal != ","
        self._spelling = cache(lambda name: known_spelling(scorer.schema[name].bins.known))
        self._read = lru_cache(_REMEMBERED, typed=True)(self._read_number)
        self._names = lru_cache(_REMEMBERED)(self._match_names)

    def respelled(self, case: Mapping[str, Any]) -> dict[str, Any]:
        """Give the keys the model's spelling, and refuse a case that lacks an input in use."""
        if not hasattr(case, "items"):
            raise InputError(
                f"A case must be a dict of values by name, not a {type(case).__name__}."
            )
        case = dict(case)
        return dict(zip(self._names(tuple(map(str, case))), case.values(), strict=True))

    def number(self, name: str, cell: Any) -> float | None:
        """Return NaN for a missing value, and None for one that cannot be read."""
        if cell is None:
            return math.nan
        is_plain = isinstance(cell, str) and self._has_point and PLAIN_NUMBER.fullmatch(cell)
        if is_plain or (isinstance(cell, Real | Decimal) and not isinstance(cell, bool)):
            return float(Decimal(cell) if isinstance(cell, int) else cell)  # an int may overflow
        return self._read(name, _single(name, cell))

    def category(self, name: str, cell: Any) -> str | None:
        """Return the category as training spelled it, or None for a missing value."""
        if cell is None or (not isinstance(cell, str) and pd.isna(_single(name, cell))):
            return None
        cell = f"{cell.normalize():f}" if isinstance(cell, Decimal) else cell
        if (text := label(cell)).lower() in MISSING_WORDS:
            return None
        return self._spelling(name)(text) or text

    def _read_number(self, name: str, cell: Any) -> float | None:
        table = self._scorer.read(Sheet(pd.DataFrame({name: [cell]}), None), {name: "number"})
        return None if table.unreadable else float(table.frame[name].iloc[0])

    def _match_names(self, names: tuple[str, ...]) -> list[str]:
        sheet, project = (
            Sheet(pd.DataFrame(columns=list(names)), file="The case"),
            self._scorer.project,
        )
        self._scorer.require_inputs(sheet)
        wanted = filter(None, [*self._scorer.schema, project.id, project.exposure])
        return list(respell_columns(sheet, wanted).cells)


def _single(name: str, cell: Any) -> Any:
    if not pd.api.types.is_scalar(cell):
        raise InputError(f"{name!r} must be a single value, not a {type(cell).__name__}.")
    return cell
