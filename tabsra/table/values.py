"""Cells as people type them, turned into text, labels and numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabsra.errors import InputError

DecimalMark = Literal[".", ","]
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)

#: Stands for a cell that holds a list, a record or bytes.
OPAQUE = "(not a single value)"
_MISSING = pa.array(["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "?", r"\n"])
#: These mean "no number", but are real categories in a column of text.
NO_NUMBER = ("-", "–", "—", ".", "none")
_TRUTHS = dict.fromkeys(
    ["true", "t", "yes", "y", "wahr", "ja", "vrai", "oui"], "1"
) | dict.fromkeys(["false", "f", "no", "n", "falsch", "nein", "faux", "non"], "0")
_DECORATION = r"^(?:[A-Z]{3}\s)|[\s\x{00a0}\x{202f}'’%$€£¥]|(?:[A-Z]{3}$)"
_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)[.,]0{1,2}")


def _number_pattern(mark: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})"
    return rf"(?i)^[+-]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)$"


_NUMBER: dict[DecimalMark, str] = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def is_numeric(cells: pd.Series) -> bool:
    """Say whether the file itself stores this column as numbers."""
    return pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells)


def text(cells: pd.Series) -> pd.Series:
    """Return the cells as trimmed text, with every spelling of a gap as a gap."""
    return _series(_trimmed(cells), cells)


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
    spellings = text(pd.Series(distinct))
    counts = (
        pd.Series(np.bincount(codes[codes >= 0], minlength=len(distinct))).groupby(spellings).sum()
    )
    names = {fold(name): name for name in known}
    alike = _other_spellings(known)
    respelled = {
        s: names.get(fold(s)) or alike.get(_meaning(s)) or names.setdefault(fold(s), label(s))
        for s in counts.sort_values(ascending=False, kind="stable").index
    }
    found = pd.Categorical(
        spellings.map(respelled).astype(TEXT), pd.Index(sorted({*known, *names.values()}), TEXT)
    )
    return pd.Series(found.take(codes, allow_fill=True), cells.index, name=cells.name)


def _meaning(value: str) -> str:
    """Return what is left of a flag or a code once a spreadsheet or a database has had it."""
    key = _TRUTHS.get(fold(value), fold(value))
    return re.sub(r"^0+(?=\d+$)|(?<=\.\d{3})0$", "", key)


def _other_spellings(known: Sequence[str]) -> dict[str, str]:
    """Let 1 stand for a known 001, and for True, where no other category could be meant."""
    meanings = [_meaning(name) for name in known]
    counts = Counter(meanings)
    is_flag = counts.keys() == {"0", "1"}
    return {
        meaning: name
        for name, meaning in zip(known, meanings, strict=True)
        if counts[meaning] == 1 and (is_flag or fold(name) not in _TRUTHS)
    }


def labels(cells: pd.Series, known: Sequence[str] = ()) -> pd.Series:
    """Return `categories` as plain text."""
    found = categories(cells, known).cat
    return pd.Series(
        found.categories.array.take(found.codes.to_numpy(int), allow_fill=True),
        cells.index,
        name=cells.name,
    )


def numbers(cells: pd.Series, decimal: DecimalMark | None) -> tuple[pd.Series, int]:
    """Return the cells as floats, and how many held something that is not a number.

    The column's own cells decide its decimal mark; `decimal` settles it where they cannot.
    """
    if is_numeric(cells):
        return cells.astype("float64"), 0
    if decimal == "." and (plain := _plain_numbers(cells)) is not None:
        return plain, 0
    if (flags := _flags(cells)) is not None:
        return flags, 0
    bare = _undecorated(cells)
    mark = _own_mark(bare) or decimal or _refuse_if_ambiguous(bare, str(cells.name))
    readable = pc.if_else(pc.match_substring_regex(bare, _NUMBER[mark]), bare, None)
    ungrouped = pc.replace_substring(readable, "," if mark == "." else ".", "")
    values = pc.cast(pc.replace_substring(ungrouped, ",", "."), pa.float64())
    return _series(values, cells), readable.null_count - bare.null_count


def percent_signs(cells: pd.Series) -> np.ndarray:
    """Mark the cells that hold a percent sign."""
    if is_numeric(cells):
        return np.zeros(len(cells), dtype=bool)
    return np.asarray(pc.match_substring(_arrow(cells), "%").fill_null(False))


def share_of_numbers(cells: pd.Series) -> float:
    """Return the share of the filled cells that read as numbers; 1 if none is filled."""
    if is_numeric(cells):
        return 1.0
    bare = _undecorated(cells).drop_null()
    point, comma = _readable(bare)
    return float(pc.mean(pc.or_(point, comma)).as_py()) if len(bare) else 1.0


def decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark that these cells show, if they show one."""
    return _own_mark(_undecorated(pd.Series(list(cells), dtype=TEXT)))


def _trimmed(cells: pd.Series) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(_arrow(cells))
    return pc.if_else(pc.is_in(pc.ascii_lower(trimmed), _MISSING), None, trimmed)


def _arrow(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind == "f" and ((cells % 1 == 0) & (cells.abs() < 2**53) | cells.isna()).all():
        cells = cells.astype("Int64")  # an id that a gap turned into floats is still 7, not 7.0
    if cells.dtype.kind in "iu":
        return pc.cast(pa.chunked_array(pa.array(cells)), pa.large_string()).combine_chunks()
    return pa.chunked_array(pa.array(cells.astype(TEXT), pa.large_string())).combine_chunks()


def _series(values: pa.Array, like: pd.Series) -> pd.Series:
    data = TEXT.__from_arrow__(values) if values.type != pa.float64() else np.array(values)
    return pd.Series(data, index=like.index, name=like.name)


def _plain_numbers(cells: pd.Series) -> pd.Series | None:
    """Take the quick way through a column that a program wrote."""
    try:
        return _series(pc.cast(_arrow(cells), pa.float64()), cells)
    except pa.ArrowInvalid:
        return None


def _flags(cells: pd.Series) -> pd.Series | None:
    """Read a column of nothing but yes and no, in any spelling, as 1 and 0."""
    words = pc.ascii_lower(_trimmed(cells))
    found = pc.index_in(words, pa.array(list(_TRUTHS), words.type))
    if found.null_count > words.null_count:
        return None
    return _series(pa.array(list(map(float, _TRUTHS.values()))).take(found), cells)


def _undecorated(cells: pd.Series) -> pa.Array:
    """Strip units and spacing, and rewrite the minus signs that accountants use."""
    trimmed = pc.utf8_normalize(_trimmed(cells), "NFKC")
    filled = pc.if_else(pc.is_in(pc.ascii_lower(trimmed), pa.array(NO_NUMBER)), None, trimmed)
    bare = pc.replace_substring_regex(filled, _DECORATION, "")
    return pc.replace_substring_regex(bare, r"^\((.+)\)$|^−(.+)$|^([\d.,]+)-$", r"-\1\2\3")


def _readable(bare: pa.Array) -> tuple[pa.Array, pa.Array]:
    point, comma = (pc.match_substring_regex(bare, pattern) for pattern in _NUMBER.values())
    return point, comma


def _own_mark(bare: pa.Array) -> DecimalMark | None:
    point, comma = (pc.sum(readable).as_py() or 0 for readable in _readable(bare))
    return None if point == comma else "." if point > comma else ","


def _refuse_if_ambiguous(bare: pa.Array, name: str) -> DecimalMark:
    unclear = pc.sum(pc.match_substring_regex(bare, r"^[+-]?\d{1,3}[.,]\d{3}$")).as_py()
    if unclear:
        raise InputError(
            f"In column {name!r}, {unclear:,} numbers are written like 1.234 or 1,234, and nothing "
            "in the file shows whether that mark is for decimals or for thousands. Say which mark "
            'is for decimals: `decimal: "."` or `decimal: ","` in the project file (for `init`, '
            "--decimal)."
        )
    return "."
