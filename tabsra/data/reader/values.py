"""Cells as people type them, turned into text and categories."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabsra.core.errors import InputError

DecimalMark = Literal[".", ","]
T = TypeVar("T")
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)

#: Stands for a cell that holds a list, a record or bytes.
OPAQUE = "(not a single value)"
MISSING_WORDS = ("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "?", r"\n")
_MISSING = pa.array(MISSING_WORDS)
#: These mean "no number", but are real categories in a column of text.
NO_NUMBER = ("-", "–", "—", ".", "none")
TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "wahr", "ja", "vrai", "oui"], 1)
TRUTHS |= dict.fromkeys(["false", "f", "no", "n", "falsch", "nein", "faux", "non"], 0)
_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)[.,]0{1,2}")


def is_numeric(cells: pd.Series) -> bool:
    """Say whether the file itself stores this column as numbers."""
    return pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells)


def text(cells: pd.Series) -> pd.Series:
    """Return the cells as trimmed text, and every spelling of a missing value as missing."""
    trimmed = pc.utf8_trim_whitespace(strings(cells))
    filled = pc.if_else(pc.is_in(pc.ascii_lower(trimmed), _MISSING), None, trimmed)
    return pd.Series(TEXT.__from_arrow__(filled), cells.index, name=cells.name)


def cell_text(cell: object) -> str:
    """Write a value as a CSV would hold it, but so that 1.234 cannot be taken for a thousand."""
    if not isinstance(cell, float):
        return str(cell)
    written = str(int(cell) if cell.is_integer() else cell)
    return written + "0" * (written[-4:-3] == ".")


def label(value: object) -> str:
    """Return the one spelling of a category under which 1, 1.0 and ' 1' are the same."""
    spelled = " ".join(str(value).split())
    whole = _WHOLE_WITH_ZEROS.fullmatch(spelled)
    return whole[1] if whole else spelled


def fold(value: object) -> str:
    """Return the key under which names and categories are compared."""
    return unicodedata.normalize("NFKC", label(value)).casefold()


def categories(cells: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """Return categories, each in its `known` spelling or else its commonest one."""
    codes, distinct = pd.factorize(cells)
    spellings, counts = text(pd.Series(distinct)).tolist(), Counter[str]()
    for spelling, n in zip(spellings, np.bincount(codes + 1)[1:].tolist(), strict=True):
        if isinstance(spelling, str):
            counts[spelling] += n
    known_as, new = known_spelling(known), dict[str, str]()
    respelled = {
        s: known_as(s) or new.setdefault(fold(s), label(s))
        for s in sorted(counts, key=lambda s: (-counts[s], s))
    }
    position = {name: i for i, name in enumerate(sorted({*known, *new.values()}))}
    recoded = np.array([*(position[respelled[s]] if s in counts else -1 for s in spellings), -1])
    found = pd.Categorical.from_codes(
        recoded[codes], pd.Index(list(position), TEXT), validate=False
    )
    return pd.Series(found, cells.index, name=cells.name)


def known_spelling(known: Sequence[str]) -> Callable[[str], str | None]:
    """Return a function that finds the known category which a text stands for, if any."""
    names, alike = {fold(name): name for name in known}, _other_spellings(known)
    return lambda text: names.get(fold(text)) or alike.get(meaning(text))


def meaning(value: str) -> str:
    """Normalise a flag or a code that a spreadsheet may have rewritten: True as 1, 001 as 1."""
    key = str(TRUTHS.get(fold(value), fold(value)))
    return re.sub(r"^0+(?=\d+$)|(?<=\.\d{3})0$", "", key)


def _other_spellings(known: Sequence[str]) -> dict[str, str]:
    """Let 1 stand for a known 001, and for True, where no other category could be meant."""
    meanings = [meaning(name) for name in known]
    counts = Counter(meanings)
    is_flag = counts.keys() == {"0", "1"}
    return {
        key: name
        for name, key in zip(known, meanings, strict=True)
        if counts[key] == 1 and (is_flag or fold(name) not in TRUTHS)
    }


def labels(cells: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """Return `categories` as plain text."""
    found = categories(cells, known).cat
    spelled = found.categories.array.take(found.codes.to_numpy(int), allow_fill=True)
    return pd.Series(spelled, cells.index, name=cells.name)


def settled(name: object, key: str, shown: T | None, stated: T | None, doubt: str) -> T | None:
    """Choose how a column is written. Cells in `doubt` are never read against the project file."""
    if doubt and not (shown or stated):
        raise InputError(
            f"In column {name!r}, {doubt}. Say which, with `{key}` in the project file (for "
            f"`init`, --{key})."
        )
    if doubt and shown and stated and shown != stated:
        raise InputError(
            f'In column {name!r}, {doubt}. `{key}` is "{stated}", but other cells show "{shown}". '
            f"Save the file as the project file says, or change `{key}`."
        )
    return shown or stated


def strings(cells: pd.Series) -> pa.Array:
    """Return the cells as Arrow's text."""
    if cells.dtype.kind == "f" and ((cells % 1 == 0) & (cells.abs() < 2**53) | cells.isna()).all():
        cells = cells.astype("Int64")  # an id beside a missing value is still 7, not 7.0
    if cells.dtype.kind in "iu":
        return pc.cast(pa.chunked_array(pa.array(cells)), pa.large_string()).combine_chunks()
    return pa.chunked_array(pa.array(cells.astype(TEXT), pa.large_string())).combine_chunks()
