"""A printed model as an Excel workbook, from which every score can be worked out."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Alignment, Font

from tabsra.config import Project
from tabsra.config.columns import code_as_written
from tabsra.core.scorecard import Scorecard
from tabsra.scoring.cutoff import Cutoff
from tabsra.scoring.printout import Line, lines_of, rules_of, selected_lines

Row = Sequence[Any]
_MATCH = ("kind", "at_least", "below", "value")
_WIDEST = 110  # characters


def write_workbook(
    scorecard: Scorecard, project: Project, cutoff: Cutoff | None, about: dict[str, Any], path: Path
) -> None:
    """Write the sheets Model, Scorecard, Switches and How to score. No figure is rounded."""
    switches, (offset, factor) = list(rules_of(scorecard, project)), project.scale
    objective, multiplies = project.objective, project.objective.is_multiplicative
    unit = "points" if project.points else objective.unit
    facts = about | {
        "target": project.target,
        "objective": objective.name,
        "unit": unit,
        "base": offset + factor * scorecard.intercept,
    }
    if multiplies:
        facts["base_rate"] = math.exp(scorecard.intercept)
    if project.exposure:
        facts["exposure"] = project.exposure
    if cutoff:
        facts |= {
            "event": ", ".join(project.positive),
            "offset": offset,
            "factor": factor,
            "cutoff": offset + factor * project.sign * cutoff.risk,
            "declined": "above" if project.sign * factor > 0 else "below",
        }
    if project.points:
        facts |= {f"points.{key}": value for key, value in project.points}
    lines: list[Row] = []
    for name, term in scorecard.terms.items():
        numbers = [0, *(rule.number for rule in switches if rule.input == name)]
        for number, curve in zip(numbers, scorecard.curves(name), strict=True):
            for line in lines_of(curve, term, project, name):
                amounts = [factor * line.value, factor * _slope(line)]
                amounts += [math.exp(line.value), math.exp(line.end)] if multiplies else []
                lines += [(name, project.label(name), number, *m, *amounts) for m in _matches(line)]
    rules: list[Row] = []
    for rule, switch in zip(switches, scorecard.switches, strict=True):
        where, levels = switch.where, selected_lines(switch.where, scorecard, project)
        matches = [("range", where.low, where.high, None)] * where.is_range
        for match in [*matches, *(match for line in levels for match in _matches(line))]:
            rules.append((rule.number, rule.input, rule.by, *match, rule.sentence))
    figures = ["adds", "slope", *["multiplier", "multiplier_at_end"] * multiplies]
    book = Workbook()
    book.remove(book.active)
    _add_sheet(book, "Model", ("key", "value"), facts.items())
    _add_sheet(book, "Scorecard", ("input", "label", "switch", *_MATCH, *figures), lines)
    _add_sheet(book, "Switches", ("switch", "input", "by", *_MATCH, "sentence"), rules)
    _add_sheet(book, "How to score", ("step", "what to do"), enumerate(_steps(project), 1))
    book.save(path)


def _matches(line: Line) -> Iterator[tuple[Any, ...]]:
    """Yield one row for each category of a line, or else one for the line."""
    members: Sequence[str | float | None] = line.members
    for member in members or [None]:
        yield (
            line.kind,
            line.low,
            line.high,
            code_as_written(member) if isinstance(member, float) else member,
        )


def _slope(line: Line) -> float:
    return (
        0.0
        if line.low is None or line.high is None
        else (line.end - line.value) / (line.high - line.low)
    )


def _steps(project: Project) -> list[str]:
    steps = [
        "Start from `base`, on the sheet Model. Then take each `input` of the sheet Scorecard in "
        "turn. Columns that are not there add nothing.",
        "Find the input’s curve. It is that of the lowest `switch` for this input, on the sheet "
        "Switches, of which any row matches the case’s value of `by`. If none does, it is 0.",
        "Among the Scorecard’s rows of that input and switch, find the one that matches the "
        "case’s value.",
        "An empty cell matches `missing`. A special code matches its `code`, and no range. Any "
        "other number matches the `range` in which it is `at_least` the one end and `below` the "
        "other; an empty end is no limit.",
        "A text matches its `category` as it is spelled or, failing that, in any letter case and "
        "without outer spaces. One that is not listed matches `other`.",
        "Add the row’s `adds`. If its `slope` is not 0, also add slope × (the case’s value − "
        "`at_least`).",
    ]
    if project.objective.is_multiplicative:
        steps += [
            "The prediction is exp(total).",
            "That is the same as `base_rate` times each row’s `multiplier`, which is exp(`adds`). "
            "Along a range with a slope, it moves geometrically towards `multiplier_at_end`.",
        ]
        per_unit = "It is a rate. For a case’s expected total, multiply it by its `exposure`."
        return [*steps, *[per_unit] * bool(project.exposure)]
    if not project.objective.classes:
        formula = "1 / (1 + exp(−total))" if project.objective.is_relative else "the total"
        return [*steps, f"The prediction is {formula}."]
    return [
        *steps,
        "The score, which is the probability of the `event`, is 1 / (1 + exp(−(total − `offset`) "
        "/ `factor`)).",
        "A case is declined if its total is on the `declined` side of `cutoff`. tabsra also "
        "refers a case to a person where that hangs on an unexpectedly missing input; this "
        "workbook does not.",
    ]


def _add_sheet(book: Workbook, title: str, header: Row, rows: Iterable[Row]) -> None:
    """Write rows under a header. Text stays text, whatever it starts with."""
    sheet = book.create_sheet(title)
    for row in (header, *rows):
        sheet.append([ILLEGAL_CHARACTERS_RE.sub(" ", v) if isinstance(v, str) else v for v in row])
    for cells in sheet.columns:
        cells[0].font = Font(bold=True)
        width = max(len(c.value) if isinstance(c.value, str) else 10 for c in cells)
        sheet.column_dimensions[cells[0].column_letter].width = min(width + 3, _WIDEST)
        for cell in cells:
            cell.alignment = Alignment(horizontal="left", vertical="top", wrap_text=width > _WIDEST)
            if isinstance(cell.value, str):
                cell.data_type = "s"
    sheet.freeze_panes = "A2"
