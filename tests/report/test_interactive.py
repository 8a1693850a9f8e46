"""The interactive page, as Chromium shows it under the inventory's content security policy."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tabsra.core.checks import findings, note
from tabsra.data.drift import ColumnDrift
from tabsra.monitoring.drift import InputShift
from tabsra.report.batch import Batch
from tabsra.report.interactive import interactive_page
from tabsra.web.inventory import _SANDBOXED
from tests.support import applicants, evidence_of, program, watch

URL = "http://127.0.0.1/drift.html"
QUIET = applicants(1000, seed=1).drop(columns="bad")
MARKUP = '</script><!--<script></title><a href="/x">a</a><br>&lt; [b](/y) ![c](/z) *d* %{y}'


@pytest.fixture
def show():
    """Give a function that opens a page. The page may raise no error and request nothing."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))

        def open_page(html):
            headers = {"Content-Security-Policy": _SANDBOXED, "Content-Type": "text/html"}
            page.route("**/*", lambda route: route.fulfill(body=html, headers=headers))
            page.goto(URL)
            expect(page.locator(".xaxislayer-above").last).to_be_visible(timeout=30_000)
            return page

        yield open_page
        assert (set(requests), errors) == ({URL}, [])


def batch_of(outcome):
    saved = evidence_of(outcome) | {"back_test": None}  # a saved back-test lacks its checks
    return Batch(**{name: saved[name] for name in Batch.model_fields})


def visible(text):
    return text.replace("\N{WORD JOINER}", "")


def ticks(page, chart):
    labels = page.locator(".js-plotly-plot").nth(chart).locator(".xtick text")
    expect(labels.first).to_be_visible()
    left_to_right = sorted(labels.all(), key=lambda label: label.bounding_box()["x"])
    return [visible(label.text_content()) for label in left_to_right]


def with_inputs(evidence, *columns):
    features = {
        str(i): InputShift(label=label, drifted=drift.drifted, drift=drift)
        for i, (label, drift) in enumerate(columns)
    }
    return evidence.model_copy(update={"features": features})


def column(bins, change=""):
    shares = [1 / len(bins)] * len(bins)
    figures = {"psi": 0.5, "p_value": 0.5, "reference": shares, "current": shares}
    return ColumnDrift(drifted=bool(change), change=change, bins=bins, **figures)


def test_the_page_names_the_batch_and_agrees_with_the_report(live, show):
    outcome = watch(live, QUIET.assign(debt=QUIET["debt"] + 8))
    evidence, page = batch_of(outcome), show(outcome.report.with_name("drift.html").read_text())
    text, debt = page.inner_text("body"), evidence.features["debt"].drift
    assert page.title() == "test, version 1: batch batch.csv"
    assert text.split("\n\n")[:2] == [page.title(), "Verdict: fail"]
    assert findings(evidence.checks)
    for check in findings(evidence.checks):
        assert f"{check.result.capitalize()}: {check.title}\n{check.message}" in text
    assert f"debt: drifted, PSI {debt.psi:.3f}; {debt.change}" in text
    assert "income: not drifted" in text
    assert "Not shown" not in text
    assert (ticks(page, 0), ticks(page, 1)) == (evidence.score.bins, debt.bins)
    bars = page.locator(".js-plotly-plot").nth(1).evaluate("plot => plot.data")
    assert {b["name"]: b["y"] for b in bars} == {"Training": debt.reference, "Batch": debt.current}


@pytest.mark.parametrize(
    ("family", "fault"),
    [
        ("outcomes.", {"bad": 1 - applicants(1000, seed=1)["bad"]}),
        ("data.", {"debt": QUIET["debt"].astype(object).mask(QUIET.index < 200, "twelve")}),
    ],
)
def test_a_batch_that_fails_on_outcomes_or_data_rules_says_so(live, show, family, fault):
    outcome = watch(live, QUIET.assign(**fault))
    text = show(outcome.report.with_name("drift.html").read_text()).inner_text("body")
    failure = next(c for c in findings(batch_of(outcome).checks) if c.id.startswith(family))
    assert "Verdict: fail" in text
    assert f"Fail: {failure.title}" in text


def test_verdicts_have_the_words_of_the_report_and_notes_are_no_findings(live):
    evidence, remark = batch_of(watch(live, QUIET)), note("a", "A remark", 1, "A message.")
    warning = remark.model_copy(update={"status": "warn", "note": False})
    clean, warned = (
        interactive_page(evidence.model_copy(update={"checks": [c]})) for c in (remark, warning)
    )
    assert ('"Verdict: pass"' in clean, "A remark" in clean) == (True, False)
    assert ('"Verdict: pass with warnings"' in warned, "A remark" in warned) == (True, True)


def test_bins_keep_their_order_and_inputs_past_twelve_are_counted(live, show):
    bins = ["< 1 year", "10+ years", "(rare)", *"97531", "(rare)", "20", "2020-01", "(no value)"]
    columns = [(f"Input {i}", column(bins, "it moved" * (i < 13))) for i in range(15)]
    page = show(interactive_page(with_inputs(batch_of(watch(live, QUIET)), *columns)))
    assert ticks(page, 1) == bins
    expect(page.locator(".js-plotly-plot")).to_have_count(13)
    assert "Not shown: 3 inputs\n1 of them drifted." in page.inner_text("body")


def test_markup_in_names_and_messages_is_shown_as_text(live, show):
    bins = ["</script><b>a</b>", '<a href="/x">a</a>', "a<br>b", "R&D &lt;", "[b](/y)", MARKUP]
    evidence = with_inputs(batch_of(watch(live, QUIET)), (MARKUP, column(bins, MARKUP)))
    failure = note("a", MARKUP, 1, MARKUP).model_copy(update={"status": "fail", "note": False})
    names = {
        "project": evidence.project.model_copy(update={"name": MARKUP}),
        "trend": [evidence.trend[-1].model_copy(update={"batch": MARKUP})],
        "checks": [failure],
    }
    page = show(interactive_page(evidence.model_copy(update=names)))
    assert visible(page.title()) == f"{MARKUP}, version 1: batch {MARKUP}"
    assert visible(page.inner_text("body")).count(MARKUP) == 6
    assert ticks(page, 1)[:-1] == bins[:-1]
    page.locator(".js-plotly-plot").nth(1).locator(".point").last.hover(force=True)
    expect(page.locator(".hovertext")).to_be_visible()
    assert f"{MARKUP}: 16.7%" in visible(page.locator(".hovertext").text_content())
    assert page.locator("a:not(.modebar-btn), img").count() == 0
