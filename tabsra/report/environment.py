"""The one Jinja environment, with its number formats and the geometry of its figures.

Templates only format: every figure is in the evidence.
"""

import base64
import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from jinja2 import ChoiceLoader, DictLoader, PackageLoader, StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup, escape

from tabsra.core import formatting
from tabsra.core.checks import SEVERITY, VERDICTS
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

    def multiplier_ticks(self, most: int = 5) -> list[float]:
        """Return the logarithms of up to `most` round multipliers, on an axis of logarithms."""
        if self.high - self.low < 1:
            return [math.log(t) for t in Axis(math.exp(self.low), math.exp(self.high)).ticks(most)]
        powers = range(math.floor(self.low / math.log(10)), math.ceil(self.high / math.log(10)) + 1)
        for leading in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            ticks = [math.log(digit * 10.0**power) for power in powers for digit in leading]
            if len(ticks := [t for t in ticks if self.low <= t <= self.high]) <= most:
                break
        return ticks[:: math.ceil(len(ticks) / most) or 1]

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


def multiplier(contribution: float, decimals: int = 2) -> str:
    """Write a contribution under the log link as the factor that it stands for."""
    value = math.exp(contribution)
    return f"×{value:.{decimals}f}" if 0.1 <= value < 1000 else f"×{number(value, decimals)}"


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


def environment(overrides: Mapping[str, str]) -> SandboxedEnvironment:
    """Load the bank's templates before the built-in ones. All text is escaped."""
    jinja = SandboxedEnvironment(
        loader=ChoiceLoader([DictLoader(overrides), PackageLoader("tabsra.templates", "")]),
        autoescape=True,
        undefined=StrictUndefined,
    )
    jinja.filters |= {
        "number": lambda value, digits=4: _minus(formatting.number(value, digits)),
        "percent": formatting.percent,
        "counted": formatting.count,
        "listing": formatting.listing,
        "whole": "{:,}".format,
        "total": lambda value: f"{value:,.0f}" if value >= 99.95 else formatting.number(value, 3),
        "fixed": lambda value, decimals=3: _minus(f"{value:z,.{decimals}f}"),
        "signed": lambda value, decimals=2: _minus(f"{value:+z,.{decimals}f}"),
        "multiplier": multiplier,
        "exp": math.exp,
        "tick": lambda value, as_percent=False: _minus(tick_label(value, as_percent)),
        "p_value": lambda p: "<0.001" if p < 0.001 else f"{p:.3f}",
        "day": lambda text: f"{(day := datetime.fromisoformat(text)).day} {day:%B %Y}",
        "sentence": lambda text: text[:1].upper() + text[1:],
        "times": lambda value, factor: value * factor,
        "scaled": _scaled,
        "signs": _minus,
        "prose": _prose,
        "merged": _merged,
        "svg_url": _svg_url,
        "gravest_first": lambda checks: sorted(checks, key=lambda c: SEVERITY.index(c["status"])),
    }
    jinja.tests["contains"] = operator.contains
    jinja.globals |= {
        "verdict_names": VERDICTS,
        "axis": Axis.over,
        "points": points,
        "running_totals": waterfall,
        "decimals_for": decimals_for,
    }
    return jinja


def _scaled(points: list[dict[str, Any]], factor: float, *fields: str) -> list[dict[str, Any]]:
    return [point | {field: factor * point[field] for field in fields} for point in points]


def _merged(checks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Show checks that say the very same as one, under all their titles."""
    alike: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for check in checks:
        alike.setdefault((check["status"], check["message"]), []).append(check)
    return [same[0] | {"title": "; ".join(c["title"] for c in same)} for same in alike.values()]


def _minus(text: str) -> str:
    return text.replace("-", "−")


def _prose(text: Any) -> Markup:
    """Set what a message puts in backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _svg_url(svg: str) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.strip().encode()).decode()}"
