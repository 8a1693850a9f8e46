"""The one Jinja environment. Templates only format: every figure is in the evidence."""

import base64
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from jinja2 import ChoiceLoader, DictLoader, PackageLoader, StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup, escape

from tabsra.core import formatting
from tabsra.core.checks import SEVERITY
from tabsra.report import charts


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
        "fixed": lambda value, decimals=3: _minus(f"{value:z,.{decimals}f}"),
        "signed": lambda value, decimals=2: _minus(f"{value:+z,.{decimals}f}"),
        "tick": lambda value, as_percent=False: _minus(charts.tick_label(value, as_percent)),
        "p_value": lambda p: "<0.001" if p < 0.001 else f"{p:.3f}",
        "day": lambda text: f"{(day := datetime.fromisoformat(text)).day} {day:%B %Y}",
        "sentence": lambda text: text[:1].upper() + text[1:],
        "prose": _prose,
        "merged": _merged,
        "svg_url": _svg_url,
        "gravest_first": lambda checks: sorted(checks, key=lambda c: SEVERITY.index(c["status"])),
    }
    jinja.globals |= {
        "axis": charts.Axis.over,
        "points": charts.points,
        "running_totals": charts.waterfall,
        "decimals_for": charts.decimals_for,
    }
    return jinja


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
