"""Dates in any common spelling, on one time line.

A time with a zone is converted to UTC, and one without is taken to be in UTC. A month
stands for its first day. The order of day and month is never guessed.
"""

import re
import warnings
from datetime import date
from typing import Literal

import pandas as pd

from tabsra.core.errors import InputError
from tabsra.data.reader.values import is_numeric, settled, text

DateOrder = Literal["day-first", "month-first"]

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY_AND_MONTH = r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(?:\d{4}|\d{2})(?:\D|$)"
_DATE = "|".join(
    [
        r"^(?:19|20)\d\d[-/.]\d{1,2}[-/.]\d{1,2}(?:\D|$)|^\d{4}[-/][01]\d[-/][0-3]\d\b",
        r"^(?:19|20)\d\d(?:[-/](?:0[1-9]|1[0-2])|-?q[1-4])$",
        r"^(?:0?[1-9]|1[0-2])[-/](?:19|20)\d\d$",
        _DAY_AND_MONTH.replace(r"(\d", r"(?:\d"),
        rf"^(?:[a-z]+,? )?(?:\d{{1,2}}(?:st|nd|rd|th|\.)?[- /]?)?{_MONTH}[- /]?\d\d?.{{0,24}}$",
    ]
)
_COMPACT = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d"}
#: A count of days. Excel's start on this day, and reach the year 2000 at this count.
_SERIAL, EXCEL_ORIGIN, _EXCEL_2000 = r"[1-5]\d{4}(?:[.,]\d+)?", date(1899, 12, 30), 36_526
#: Numbers such as these are dates only in a column that is named like one.
_AS_NUMBER = rf"{_SERIAL}|(?:19|20|99)\d\d[01]\d[0-3]\d(?:\.0)?"
_NAMED_LIKE_DATE = re.compile(
    r"(?i:(?:^|[\W_])(?:date|datum|dt)(?:$|[\W_])|ed[ _](?:on|at)$)|Date$"
)
_NAMED_LIKE_BIRTH = re.compile(r"birth|born|geburt|(?:^|[\W_])dob(?:$|[\W_])", re.IGNORECASE)


def share_of_dates(cells: pd.Series) -> float:
    """Return the share of the filled cells that are written like dates."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return 1.0
    if _NAMED_LIKE_DATE.search(str(cells.name)):
        filled = text(cells).dropna()
        if filled.str.fullmatch(_AS_NUMBER).all():
            return float(len(filled) > 0)
    if is_numeric(cells) or (filled := text(cells).dropna()).empty:
        return 0.0
    return float(filled.str.contains(_DATE, case=False).mean())


def is_day_count(cells: pd.Series) -> bool:
    """Say whether a column of dates holds them as days since some origin."""
    return bool(cells.count() and text(cells).dropna().str.fullmatch(_SERIAL).all())


def dates(cells: pd.Series, order: DateOrder | None, origin: date | None = None) -> pd.Series:
    """Return the cells as times in UTC, without a zone. What is no date becomes missing."""
    if pd.api.types.is_datetime64_any_dtype(cells):
        return _naive(pd.to_datetime(cells, utc=True))
    codes, distinct = pd.factorize(text(cells))
    parsed = _naive(_parse(pd.Series(distinct, name=cells.name), order, origin))
    if _NAMED_LIKE_BIRTH.search(str(cells.name)):  # 31/01/55 is not in 2055
        parsed = parsed.mask(parsed > pd.Timestamp.now(), parsed - pd.DateOffset(years=100))
    return pd.Series(parsed.array.take(codes, allow_fill=True), cells.index, name=cells.name)


def _naive(times: pd.Series) -> pd.Series:
    return times.dt.tz_localize(None).dt.as_unit("us")


def _parse(spelled: pd.Series, order: DateOrder | None, origin: date | None) -> pd.Series:
    digits = spelled.str.removesuffix(".0")
    for length, pattern in _COMPACT.items():
        if len(digits) and digits.str.fullmatch(rf"(?:19|20|99)\d{{{length - 2}}}").all():
            return pd.to_datetime(digits, format=pattern, utc=True, errors="coerce")
    if is_day_count(spelled):
        days = spelled.str.replace(",", ".").astype(float)
        if not origin and days.max() < _EXCEL_2000:
            raise InputError(
                f"Column {spelled.name!r} counts days, but not plainly as Excel does. Name day 0 "
                "with `date_origin` in the project file (for `init`, --date-origin): 1960-01-01 "
                f"for SAS and Stata, 1970-01-01 for R and Unix, or {EXCEL_ORIGIN} for Excel."
            )
        start = str(origin or EXCEL_ORIGIN)
        return pd.to_datetime(days, unit="D", origin=start, utc=True).dt.round("s")
    spelled = spelled.where(spelled.str.contains(_DATE, case=False))
    first, second = _leading_pair(spelled)
    unclear = int(((first != second) & (first <= 12) & (second <= 12)).sum())
    doubt = f"{unclear:,} dates could be day-first or month-first, as 01/02/2024 can"
    order = settled(spelled.name, "dates", date_order(spelled), order, doubt * (unclear > 0))
    if order == "day-first":
        spelled = spelled.str.replace(r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?", r"\2/\1/", regex=True)
    # Spreadsheets shorten September 2016 to Sep-16, which a parser would take for a day.
    spelled = spelled.str.replace(rf"(?i)^({_MONTH})[- ](\d\d)$", r"1 \1 \2", regex=True)
    spelled = spelled.str.replace(r"(?i)^(\d\d[a-z]{3}\d+):", r"\1 ", regex=True)  # as SAS writes
    # The parser would read UTC+2 as POSIX does: two hours behind.
    spelled = spelled.str.replace(r"(?i) ?(?:UTC|GMT) ?([+-]\d)", r" \1", regex=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about unknown zone names, and it quotes the cell
        return pd.to_datetime(spelled, format="mixed", utc=True, errors="coerce")


def _leading_pair(spelled: pd.Series) -> tuple[pd.Series, pd.Series]:
    pair = spelled.str.extract(_DAY_AND_MONTH).dropna().astype(int)
    return pair[0], pair[1]


def date_order(spelled: pd.Series) -> DateOrder | None:
    """Return the order of day and month that the cells show, if they show one."""
    pair = _leading_pair(text(spelled.drop_duplicates()))
    first, second = (bool((part > 12).any()) for part in pair)
    if first and second:
        raise InputError(
            f"Column {spelled.name!r} holds both day-first and month-first dates. "
            "Save it with one spelling, such as 2024-03-31."
        )
    return "day-first" if first else "month-first" if second else None
