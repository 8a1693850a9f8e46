"""Number and list formatting for messages and reports."""

import math
import re
from collections.abc import Iterable, Mapping


def number(value: float, digits: int = 4) -> str:
    """Write a number with thousands separators and about `digits` significant digits."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0.0:g}"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    # Four digits stay ungrouped, so that a year or a code reads as it was written.
    text = f"{value:{',' if abs(value) >= 10_000 else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def exact(value: float) -> str:
    """Write a number that a rule depends on, with all the digits that it was given."""
    return number(value, 12)


def number_range(low: float | None, high: float | None) -> str:
    """Write the numbers from `low` up to, but without, `high`. None is no limit."""
    if low is None:
        return "any number" if high is None else f"below {exact(high)}"
    return (
        f"{exact(low)} or more"
        if high is None
        else span(exact(low), exact(high)).replace(" to ", " to <")
    )


def with_unit(quantity: str, unit: str) -> str:
    """Write '12 months' or '12%'."""
    return f"{quantity}{' ' * (unit not in ('', '%'))}{unit}"


def span(low: str, high: str) -> str:
    """Write a range of two written numbers, with thousands separators in both or in neither."""
    if "," in low + high:
        low, high = (re.sub(r"^(-?\d)(\d{3})(?=\.|$)", r"\1,\2", end) for end in (low, high))
    return f"{low} to {high}"


def percent(share: float, decimals: int = 1) -> str:
    """Write a share as a percentage that never rounds some to none, or most to all."""
    decimals += decimals > 0 and 0 < share < 0.00995  # rare events need a further digit
    step = 10.0 ** -(decimals + 2)
    if 0 < share < step / 2:
        return f"<{step:.{decimals}%}"
    if 1 - step / 2 <= share < 1 - 1e-9:
        return f">{1 - step:.{decimals}%}"
    return f"{share:.{decimals}%}"


def count(n: int, noun: str) -> str:
    """Write '1 row' or '1,200 rows'."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def counts(by_noun: Mapping[str, int]) -> str:
    """Write '2 empty lines and 1 title line'."""
    return listing(count(n, noun) for noun, n in by_noun.items())


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """Write 'a, b and c', cut short after `most` items."""
    names = [str(item) for item in items]
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def readable(name: str) -> str:
    """Write a column's name as words: 'NetFractionBurden' and 'net_fraction_burden' alike."""
    breaks = r"_+|(?<=[a-z])\.?(?=[A-Z])|(?<=[a-z]{3})(?=\d)|(?<=[A-Z])(?=[A-Z][a-z])"
    words = [w.lower() if w.istitle() and w[1:].islower() else w for w in re.split(breaks, name)]
    text = " ".join(filter(None, words))
    return text[:1].upper() + text[1:] or name
