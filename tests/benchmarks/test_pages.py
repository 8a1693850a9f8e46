"""Verdicts, and the writing of tables into the docs."""

import pytest

from benchmarks import pages
from benchmarks.findings import Findings, Target


@pytest.fixture
def docs(tmp_path):
    (tmp_path / "benchmarks.md").write_text("Opening.\n")
    (tmp_path / "papers.md").write_text("A\n<!-- generated: t -->\nold\n<!-- end: t -->\nB\n")
    return tmp_path


@pytest.mark.parametrize(
    ("figure", "side", "met"),
    [
        (1.0, "at least", True),
        (0.9999, "at least", False),
        (1.0, "at most", True),
        (1.0001, "at most", False),
        (float("nan"), "at least", False),
        (float("nan"), "at most", False),
    ],
)
def test_a_target_is_judged_before_rounding(figure, side, met):
    assert Target("", figure, side, 1).met is met


def test_a_block_is_replaced_and_the_prose_around_it_is_kept(docs):
    pages.write_block("t", r"new \1", docs)
    expected = "A\n<!-- generated: t -->\n\nnew \\1\n\n<!-- end: t -->\nB\n"
    assert (docs / "papers.md").read_text() == expected
    assert (docs / "benchmarks.md").read_text() == "Opening.\n"


def test_running_one_section_keeps_the_targets_of_the_others(docs):
    record = docs / "results.json"
    for section, figure, threads in [
        ("a", -1, "1"),
        ("b", -2, "1"),
        ("gone", 0, "1"),
        ("a", 3, "2"),
    ]:
        findings = Findings(targets=[Target(section, figure, "at least", 0)])
        pages.publish(section, findings, {"Threads": threads}, docs, record)
        pages.summarise(["a", "b"], docs, record)
    page = (docs / "benchmarks.md").read_text()
    assert page.count("targets are met") == 1
    assert "1 of 2 targets are met" in page
    assert (
        "| a | +3.00 | at least +0.00 | met |\n| b | -2.00 | at least +0.00 | **missed** |" in page
    )
    assert "| a | 2 |\n| b | 1 |" in page
