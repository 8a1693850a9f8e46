"""Writes findings into the docs, between markers, and keeps the summary of targets whole.

Each section's targets are recorded in a JSON file, so that running one section leaves the
others' rows in the summary.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from benchmarks.findings import Findings, Target, markdown, table, targets_table

PAGES = ("benchmarks.md", "papers.md")


def publish(
    section: str, findings: Findings, conditions: dict[str, str], docs: Path, record: Path
) -> None:
    """Write a section's tables, and record its targets and the conditions of its run."""
    for name, text in findings.tables.items():
        write_block(name, text, docs)
    entry = {"conditions": conditions, "targets": [asdict(t) for t in findings.targets]}
    text = json.dumps(_read(record) | {section: entry}, indent=1, ensure_ascii=False)
    record.write_text(text + "\n", encoding="utf-8")


def summarise(sections: Iterable[str], docs: Path, record: Path) -> None:
    """Rewrite the summary from the latest run of each of these sections."""
    stored = _read(record)
    entries = {name: stored[name] for name in sections if name in stored}
    targets = [Target(**target) for entry in entries.values() for target in entry["targets"]]
    tally = f"{sum(target.met for target in targets)} of {len(targets)} targets are met."
    write_block("targets", f"{tally}\n\n{targets_table(targets)}", docs)
    write_block("conditions", _conditions({n: e["conditions"] for n, e in entries.items()}), docs)


def write_block(name: str, text: str, docs: Path) -> None:
    """Replace the named block on whichever page has it, or append it to the first page."""
    begin, end = f"<!-- generated: {name} -->", f"<!-- end: {name} -->"
    pattern = re.compile(f"{re.escape(begin)}.*?{re.escape(end)}", re.DOTALL)
    block = f"{begin}\n\n{text}\n\n{end}"
    for page in PAGES:
        rewritten, found = pattern.subn(lambda _: block, (docs / page).read_text("utf-8"))
        if found:
            (docs / page).write_text(rewritten, "utf-8")
            return
    with (docs / PAGES[0]).open("a", encoding="utf-8") as first_page:
        first_page.write(f"\n{block}\n")


def _conditions(by_section: dict[str, dict[str, str]]) -> str:
    """One row for all the sections that ran under the same conditions."""
    frame = table(by_section, "Sections").reset_index()
    shared = frame.groupby(list(frame.columns[1:]), sort=False, as_index=False).agg(", ".join)
    return markdown(shared.set_index("Sections"))


def _read(record: Path) -> dict:
    return json.loads(record.read_text("utf-8")) if record.exists() else {}
