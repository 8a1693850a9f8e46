"""A first project file and expectation suite, inferred from a table."""

import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tabsra.config import parse_project, project_text
from tabsra.config.operations import source_at
from tabsra.config.stubs import stubs
from tabsra.core.errors import InputError
from tabsra.core.files import replacing
from tabsra.data import Dataset, prepare, project_table
from tabsra.data.dataset import require_named_columns
from tabsra.data.proposals import (
    after_decision,
    letter_codes,
    named_like_scores,
    propose_event,
    propose_roles,
)
from tabsra.data.quantity_proposals import QuantityProposal, propose_quantity
from tabsra.data.reader import Sheet, Table, fold
from tabsra.data.reader.dates import EXCEL_ORIGIN, date_order, is_day_count
from tabsra.data.sources import fetch
from tabsra.data.validation import draft_suite


@dataclass(frozen=True)
class Draft:
    """The files that were written, and the data as they describe it."""

    project_file: Path
    suite_file: Path
    data: Dataset
    unreadable: dict[str, int]
    units: dict[str, str]
    #: Columns that may be recorded after the decision, and what suggests that.
    after_decision: dict[str, str]
    quantity: QuantityProposal
    #: Inputs that are named like the scores of another model.
    like_scores: list[str]


def draft_project(
    data: str, out: Path, given: dict[str, Any], regression: bool = False, exposure: bool = True
) -> Draft:
    """Infer what `given` leaves open, check that a run could start, and write both files."""
    out = out.expanduser()
    suite_file = out.with_name(f"{out.stem}.expectations.json")
    if out.is_dir():
        raise InputError(f"--out names the project file to write, such as {out / 'project.yaml'}.")
    for path in (out, suite_file):
        if path.exists():
            raise InputError(f"{path} exists, and may hold edits. Remove it, or change --out.")
    data = os.path.expanduser(data)  # noqa: PTH111, as a Path would spoil a URL
    where = data if "://" in data else _path_from(out.parent, data)
    settings = {"name": _name(data, out), "data": where, **given, "expectations": suite_file.name}
    project = parse_project(settings, "the options")
    with TemporaryDirectory() as scratch:
        sheet = fetch(source_at(data), Path(), Path(scratch), project).sheet()
    target = next((n for n in sheet.cells if fold(n) == fold(project.target)), project.target)
    others = (pair for pair in sheet.cells.items() if fold(pair[0]) != fold(project.exposure))
    letters = {name: letter_codes(cells) for name, cells in others if name != target}
    settings |= {"target": target, "special": {n: codes for n, codes in letters.items() if codes}}
    table = project_table(sheet, project := parse_project(settings, "the options"))
    del settings["special"]
    require_named_columns(table.frame, project, ())
    is_quantity = regression or bool(project.objective_name or project.exposure)
    settings |= propose_event(table.frame[target], given, is_quantity)
    quantity = propose_quantity(table.frame, parse_project(settings, "the options"), exposure)
    settings |= quantity.settings
    project = project.model_copy(update={key: settings.get(key) for key in ("exposure", "weight")})
    settings |= propose_roles(table.frame, project, quantity.dropped)
    settings |= _notation(sheet, table, settings)
    table = project_table(sheet, project := parse_project(settings, "the options"))
    frame = table.frame
    dataset = prepare(frame, project, skipped=table.skipped)
    if scale := dataset.incumbent:
        project = parse_project(settings | {"incumbent": scale.settings()}, "the options")
    inputs = [*dataset.schema, *(name for name in project.protected if name not in dataset.schema)]
    inputs = [name for name in inputs if frame[name].dtype.kind != "M"]
    suite = draft_suite(frame, project, [*inputs, *filter(None, [project.exposure])])
    for path, text in ((suite_file, suite.text()), (out, project_text(project) + _stubs(dataset))):
        with replacing(path, 0o666) as file:
            file.write_text(text, encoding="utf-8")
    late = after_decision(frame, dataset)
    alike = [] if project.incumbent else list(filter(named_like_scores, dataset.schema))
    return Draft(out, suite_file, dataset, table.unreadable, table.units, late, quantity, alike)


def _stubs(data: Dataset) -> str:
    numbers = {n: c.grid[len(c.grid) // 2] for n, c in data.schema.items() if c.grid}
    richest = sorted(numbers, key=lambda name: len(data.schema[name].grid) < 5)
    categories = {n: c.bins.common for n, c in data.schema.items() if n not in numbers}
    return stubs(data.project, {name: numbers[name] for name in richest}, categories)


def _name(data: str, out: Path) -> str:
    return (Path(data).name.split(".")[0].strip("*") if out.stem == "project" else "") or out.stem


def _path_from(folder: Path, data: str) -> str:
    """Keep a path relative while the data lies near the project, so that both can move."""
    file = Path(data).parent.resolve() / Path(data).name
    relative = Path(os.path.relpath(file, folder.resolve()))
    return (relative if relative.parts.count("..") <= 1 else Path(data).absolute()).as_posix()


def _notation(sheet: Sheet, table: Table, settings: dict[str, Any]) -> dict[str, Any]:
    """Write down how this file spells numbers and dates, so that no batch is left to show it."""
    dated = [sheet.cells[name].drop_duplicates() for name in table.frame.select_dtypes("datetime")]
    dated = [cells for cells in dated if cells.dtype.kind != "M"]
    orders = set(map(date_order, dated)) - {None}
    dropped = settings.get("drop", ())
    shown = {
        "decimal": sheet.decimal,
        "dates": orders.pop() if len(orders) == 1 else None,
        "date_origin": any(map(is_day_count, dated)) and EXCEL_ORIGIN,
        "columns": {n: {"unit": unit} for n, unit in table.units.items() if n not in dropped},
    }
    return {key: value for key, value in shown.items() if value and key not in settings}
