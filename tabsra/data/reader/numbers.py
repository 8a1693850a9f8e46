"""Numbers as people write them: with either decimal mark, in groups, and with a unit."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabsra.data.reader.values import (
    NO_NUMBER,
    TEXT,
    TRUTHS,
    DecimalMark,
    is_numeric,
    settled,
    strings,
    text,
)

_UNIT = r"^[A-Z]{3}\s|[%$€£¥]|[A-Z]{3}$"
#: Per cell that has two readings, so many that have one only prove a mark, or are evidence of it.
_PROOF, _EVIDENCE = 0.5, 0.1
#: So few could be slips.
_SLIPS = 2
#: The other way to write a unit. A dollar sign does not say which dollar it is.
_ALSO = {"€": "EUR", "£": "GBP", "EUR": "€", "GBP": "£", "JPY": "¥", "CNY": "¥"}
_ALSO |= dict.fromkeys(["USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"], "$")


def _pattern(mark: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})"
    return rf"(?i)^[+-]?(?:(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)$"


_NUMBER: dict[DecimalMark, str] = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def numbers(
    cells: pd.Series,
    shown: DecimalMark | None,
    stated: DecimalMark | None = None,
    unit: str | None = None,
    codes: Mapping[str, float] = {},
) -> tuple[np.ndarray, int, str]:
    """Return the cells as floats, how many were unreadable, and their unit.

    The file has `shown` a decimal mark, and the project has `stated` one. A number in another
    `unit` is unreadable; without one, the cells show it. `codes` are words that stand for numbers.
    """
    if is_numeric(cells):
        values = cells.to_numpy(float, na_value=np.nan)
        for code in codes.values() if cells.dtype == "float32" else ():
            values[values == np.float32(code)] = code
        return values, 0, unit or ""
    if len({shown, stated} - {None}) == 1:
        with suppress(pa.ArrowInvalid):  # the quick way through a column that a program wrote
            plain = cells
            if "," in (shown, stated):
                plain = text(cells).str.replace(".", "!").str.replace(",", ".")
            return np.array(strings(plain).cast(pa.float64())), 0, unit or ""
    filled = _filled(cells)
    words = pd.Series(pc.utf8_ltrim(pc.ascii_lower(filled), "."), dtype=TEXT)
    if unit is None and words.dropna().isin(TRUTHS).all():
        codes = {**TRUTHS, **codes}
    bare, units = _bare(filled), _units(filled)
    own, lead, unclear = _own_mark(bare)
    some = "1 number has" if unclear == 1 else f"{unclear:,} numbers have"
    doubt = f"{some} a mark that is for decimals or for thousands, as in 1.234"
    is_proven = own and lead > max(_PROOF * unclear, _SLIPS)
    doubt *= unclear > 0 and not is_proven
    mark = settled(cells.name, "decimal", own or shown, stated, doubt)
    readable = pc.if_else(pc.match_substring_regex(bare, _NUMBER[mark or "."]), bare, None)
    ungrouped = pc.replace_substring(readable, "." if mark == "," else ",", "")
    values = np.array(pc.replace_substring(ungrouped, ",", ".").cast(pa.float64()))
    unit = _usual(units[np.abs(values) > 0]) if unit is None else unit
    values[~units.isin(["", unit.replace(" ", ""), _ALSO.get(unit, "")])] = np.nan
    if codes:
        values = np.where(np.isnan(values), words.map(codes), values).astype(float)
    return values, int(np.isnan(values).sum()) - filled.null_count, unit


def is_unit(unit: str) -> bool:
    """Say whether a cell could hold this unit, as it can EUR and %, but not "months ago"."""
    return bool(re.fullmatch(r"(?:(?:[A-Z]{3}|[%$€£¥]) ?)+", unit))


def share_of_numbers(cells: pd.Series) -> float:
    """Return the share of the filled cells that read as numbers; 1 if none is filled."""
    if is_numeric(cells) or not len(bare := _bare(_filled(cells)).drop_null()):
        return 1.0
    return float(pc.match_substring_regex(bare, "|".join(_NUMBER.values())).true_count / len(bare))


def decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark that these cells show, if they show one."""
    mark, lead, unclear = _own_mark(_bare(_filled(pd.Series(list(cells), dtype=TEXT))))
    return mark if lead > min(unclear, _SLIPS) else None


def _filled(cells: pd.Series) -> pa.Array:
    spelled = pc.utf8_normalize(strings(text(cells)), "NFKC")
    return pc.if_else(pc.is_in(pc.ascii_lower(spelled), pa.array(NO_NUMBER)), None, spelled)


def _bare(filled: pa.Array) -> pa.Array:
    """Strip units and spacing, and rewrite the minus signs that accountants use."""
    bare = pc.replace_substring_regex(filled, rf"{_UNIT}|[\s'’]", "")
    return pc.replace_substring_regex(bare, r"^\((.+)\)$|^−(.+)$|^([\d.,]+)-$", r"-\1\2\3")


def _units(filled: pa.Array) -> pd.Series:
    marked = pc.if_else(pc.match_substring_regex(filled, _UNIT), filled, None)
    units = pc.replace_substring_regex(marked, r"(?:E[+-]?\d|[^A-Z%$€£¥])+", "")
    return pd.Series(units.fill_null(""), dtype=TEXT)


def _usual(units: pd.Series) -> str:
    """Return the commonest unit. Cells without a currency sign do not count against one."""
    signed = units[units.isin(list("$€£¥"))]
    return str(next(filter(None, units.mode()), "") or next(iter(signed.mode()), ""))


def _own_mark(bare: pa.Array) -> tuple[DecimalMark | None, int, int]:
    """Return the mark that the cells show, by how many cells, and how many could have either."""
    patterns = (*_NUMBER.values(), r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
    point, comma, unclear = (pc.match_substring_regex(bare, p).true_count for p in patterns)
    mark: DecimalMark = "." if point > comma else ","
    return mark if (lead := abs(point - comma)) > _EVIDENCE * unclear else None, lead, unclear
