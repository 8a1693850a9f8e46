"""A first project file and expectation suite, inferred from a table."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from tabsra.dataset import Dataset, prepare, project_table, roles
from tabsra.dataset.proposals import after_decision, propose_roles
from tabsra.dataset.target import describe_values
from tabsra.errors import InputError
from tabsra.files import replacing
from tabsra.project import parse_project, project_text
from tabsra.project.operations import source_at
from tabsra.sources.fetch import fetch
from tabsra.table import Sheet, fold, infer_kind, labels
from tabsra.table.dates import date_order
from tabsra.validation import draft_suite

_EVENTS = ("bad", "default", "charged off", "fraud", "churn", "1", "true", "yes", "y")
_FAVOURABLE = {"good", "paid", "fully paid", "repaid", "approved", "accepted"}
_FAVOURABLE_TARGET = re.compile(
    r"^(?:is |loan |was )?(?:approv|accept|grant|repaid$|paid$|good|creditworth)"
)
_MOST_CLASSES = 5


@dataclass(frozen=True)
class Draft:
    """The files that were written, and the data as they describe it."""

    project_file: Path
    suite_file: Path
    data: Dataset
    unreadable: dict[str, int]
    #: Columns that may be recorded after the decision, and what suggests that.
    after_decision: dict[str, str]


def draft_project(data: str, out: Path, given: dict[str, Any], regression: bool = False) -> Draft:
    """Infer what `given` leaves open, check that a run could start, and write both files."""
    suite_file = out.with_name(f"{out.stem}.expectations.json")
    if out.is_dir():
        raise InputError(f"--out names the project file to write, such as {out / 'project.yaml'}.")
    for path in (out, suite_file):
        if path.exists():
            raise InputError(
                f"{path} exists, and may hold edits. Remove it, or choose another --out."
            )
    where = data if "://" in data else _path_from(out.parent, data)
    settings = {"name": _name(data, out), "data": where, **given, "expectations": suite_file.name}
    project = parse_project(settings, "the options")
    with TemporaryDirectory() as scratch:
        sheet = fetch(source_at(data), Path(), Path(scratch), project).sheet()
    target = next((n for n in sheet.cells if fold(n) == fold(project.target)), project.target)
    settings |= {"target": target}
    frame = project_table(sheet, parse_project(settings, "the options")).frame
    settings |= _event(frame[target], given, regression)
    settings |= propose_roles(frame, target) | _spelling(sheet, settings)
    project = parse_project(settings, "the options")
    table = project_table(sheet, project)
    frame = table.frame
    dataset = prepare(frame, project)
    inputs = [*dataset.schema, *(name for name in project.protected if name not in dataset.schema)]
    inputs = [name for name in inputs if frame[name].dtype.kind != "M"]
    for path, text in (
        (suite_file, draft_suite(frame, project, inputs).text()),
        (out, project_text(project)),
    ):
        with replacing(path, 0o666) as file:
            file.write_text(text, encoding="utf-8")
    return Draft(out, suite_file, dataset, table.unreadable, after_decision(frame, dataset))


def _name(data: str, out: Path) -> str:
    return (Path(data).name.split(".")[0].strip("*") if out.stem == "project" else "") or out.stem


def _path_from(folder: Path, data: str) -> str:
    """Keep a path relative while the data lies near the project, so that both can move."""
    relative = Path(
        os.path.relpath(Path(data).parent.resolve() / Path(data).name, folder.resolve())
    )
    return (relative if relative.parts.count("..") <= 1 else Path(data).absolute()).as_posix()


def _event(target: pd.Series, given: dict[str, Any], regression: bool) -> dict[str, Any]:
    """Choose the event of a two-valued target: a customary word, or else the rarer value."""
    positive = given.get("positive")
    if not positive and not regression and target.nunique() <= 100:
        counts = labels(target).value_counts()
        counts = counts[
            [fold(value) not in map(fold, given.get("ignore", ())) for value in counts.index]
        ]
        if len(counts) == 2:
            spelled = {fold(value): value for value in counts.index}
            customary = (
                spelled[word] for word in _EVENTS if word in spelled and "2" not in spelled
            )
            positive = [next(customary, counts.index[-1])]
        elif target.dtype.kind == "f" and 2 < len(counts) <= _MOST_CLASSES:
            raise InputError(
                f"The target {target.name!r} has {describe_values(labels(target))}. If these are "
                "classes, name the event with --positive and the others with --negative or "
                "--ignore; if they are quantities, say --regression."
            )
    event = given.get("event") or (
        "favourable" if positive and _is_good(str(target.name), fold(positive[0])) else "adverse"
    )
    return {"event": event} | ({"positive": positive} if positive else {})


def _is_good(target: str, positive: str) -> bool:
    affirms = positive in ("1", "true", "yes", "y")
    return positive in _FAVOURABLE or (
        affirms and bool(_FAVOURABLE_TARGET.search(roles.words_of(target)))
    )


def _spelling(sheet: Sheet, settings: dict[str, Any]) -> dict[str, Any]:
    """Write down how this file spells numbers and dates, for batches that do not show it."""
    orders = {
        date_order(cells)
        for _, cells in sheet.cells.head(100_000).items()
        if infer_kind(cells) == "date"
    } - {None}
    # A point is what most files have anyway, and would make 1.234 pass as a fraction in one that
    # groups its thousands.
    shown = {
        "decimal": sheet.decimal == "," and ",",
        "dates": orders.pop() if len(orders) == 1 else None,
    }
    return {key: value for key, value in shown.items() if value and key not in settings}
