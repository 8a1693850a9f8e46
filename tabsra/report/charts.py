"""The geometry of the figures. The templates draw it, as SVG or as bars in a table.

Names stay in the HTML around a figure, where they can wrap, and any script can be set.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tabsra.core.formatting import number


@dataclass(frozen=True)
class Axis:
    """A range of values, laid onto a stretch of the page."""

    low: float
    high: float
    start: float = 0.0
    end: float = 100.0

    @classmethod
    def over(
        cls, values: Iterable[float], start: float = 0, end: float = 100, pad: float = 0
    ) -> "Axis":
        """Span these values, with `pad` of their range to spare at each end."""
        known = list(values) or [0.0]
        low, high = min(known), max(known)
        spare = (high - low) * pad if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1.0
        return cls(low - spare, high + spare, start, end)

    def __call__(self, value: float) -> float:
        """Return a value's place on the page."""
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 2)

    def ticks(self, most: int = 5) -> list[float]:
        """Return up to `most` round values inside the range."""
        unit = 10.0 ** math.floor(math.log10((self.high - self.low) / most))
        for step in (unit, 2 * unit, 2.5 * unit, 5 * unit, 10 * unit, 20 * unit):
            first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
            if last - first < most:
                break
        return [i * step for i in range(first, last + 1)]

    def bar(self, one: float, other: float) -> str:
        """Return the CSS that stretches a box between two values."""
        left, right = sorted((self(one), self(other)))
        return f"left:{left}%;width:{right - left:.2f}%"


def points(x: Axis, y: Axis, xs: Sequence[float], ys: Sequence[float]) -> str:
    """Return the points of an SVG polyline."""
    return " ".join(f"{x(a)},{y(b)}" for a, b in zip(xs, ys, strict=True))


def tick_label(value: float, as_percent: bool = False) -> str:
    """Write a tick briefly."""
    if as_percent:
        return f"{number(100 * value)}%"
    for size, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
        if abs(value) >= max(size, 1e4):
            return f"{number(value / size, 6)}{suffix}"
    return number(value, 6)


def waterfall(intercept: float, contributions: Sequence[float], decimals: int) -> list[float]:
    """Return the rounded running totals. Printed as their differences, the steps add up exactly."""
    totals = [intercept]
    for contribution in contributions:
        totals.append(totals[-1] + contribution)
    return [round(total, decimals) for total in totals]


def decimals_for(values: Iterable[float]) -> int:
    """Return the decimals that give the largest of these values about three digits."""
    largest = max(map(abs, values), default=0) or 1.0
    return max(0, min(8, 3 - math.ceil(math.log10(largest * 1.0001))))
