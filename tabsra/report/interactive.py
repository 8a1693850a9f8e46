"""A batch's interactive page. Evidently draws the report's results and tests nothing itself."""

import html
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd
from evidently import Report
from evidently.core.container import MetricContainer
from evidently.widgets import CounterData, GraphData, counter, plotly_graph

from tabsra.core.checks import VERDICTS, findings
from tabsra.core.formatting import count
from tabsra.data.drift import ColumnDrift
from tabsra.report.batch import Batch

_MAX_INPUTS, _MAX_LABEL = 12, 30


def interactive_page(evidence: Batch) -> str:
    """Return an HTML page with the verdict, the findings and each column's shares per bin."""
    batch = evidence.trend[-1].batch
    title = _inert(f"{evidence.project.name}, version {evidence.version}: batch {batch}")
    page = _Page()
    page._widgets = list(_widgets(evidence, title))
    run = Report([page]).run(pd.DataFrame({"batch": [batch]}))  # it refuses an empty table
    text = run.get_html_str(as_iframe=False)
    return text.replace("</head>", f"<title>{html.escape(title)}</title></head>", 1)


class _Page(MetricContainer):
    """A container that shows the given widgets and computes no metrics."""

    _widgets: list[Any]

    def generate_metrics(self, context: Any) -> list[Any]:
        return []

    def render(self, context: Any, child_widgets: Any = None) -> list[Any]:
        return self._widgets


def _widgets(evidence: Batch, title: str) -> Iterator[Any]:
    inputs = [(f.label, f.drift) for f in evidence.features.values() if f.drift]
    drifted = sum(drift.drifted for _, drift in inputs)
    facts = f"{count(evidence.trend[-1].rows, 'row')}, {drifted} of {count(len(inputs), 'input')}"
    verdict = CounterData(f"{facts} drifted", f"Verdict: {VERDICTS[evidence.verdict]}")
    yield counter(title=title, counters=[verdict])
    for check in findings(evidence.checks):
        yield _paragraph(f"{check.result.capitalize()}: {check.title}", check.message)
    if evidence.score:
        yield _chart("Model score", evidence.score)
    yield from (_chart(label, drift) for label, drift in inputs[:_MAX_INPUTS])
    if rest := [drift.drifted for _, drift in inputs[_MAX_INPUTS:]]:
        yield _paragraph(f"Not shown: {count(len(rest), 'input')}", f"{sum(rest)} of them drifted.")


def _paragraph(title: str, text: str) -> Any:
    return counter(title=_inert(title), counters=[]).copy(update={"details": _inert(text)})


def _chart(name: str, drift: ColumnDrift) -> Any:
    """Draw bars by position, since plotly would merge equal labels and sort numeric ones."""
    x, labels = list(range(len(drift.bins))), [_inert(label) for label in drift.bins]
    bar = {"type": "bar", "x": x, "hovertext": labels, "hovertemplate": "%{hovertext}: %{y:.1%}"}
    bars: Any = [
        bar | {"name": "Training", "y": drift.reference},
        bar | {"name": "Batch", "y": drift.current},
    ]
    ticks = [s if len(s) <= _MAX_LABEL else f"{s[: _MAX_LABEL - 1]}…" for s in labels]
    layout = {
        "xaxis": {"tickvals": x, "ticktext": ticks, "automargin": True},
        "yaxis": {"title": {"text": "Share of rows"}, "tickformat": ".1~%"},
        "margin": {"t": 30},
    }
    title = f"{name}: {'drifted' if drift.drifted else 'not drifted'}, PSI {drift.psi:.3f}"
    title += f"; {drift.change}" if drift.change else ""
    return plotly_graph(graph_data=GraphData(_inert(title), bars, layout))


def _inert(text: str) -> str:
    """Break tags and entities with an invisible word joiner: Evidently escapes nothing."""
    return re.sub(r"(?<=[<&])(?=\S)", "\N{WORD JOINER}", text)
