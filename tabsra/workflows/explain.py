"""The sheet about one case: a page for the bank, and a page for the applicant."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from tabsra.config.operations import Source
from tabsra.core.errors import InputError
from tabsra.core.files import replacing, sha256_of, sha256_of_file
from tabsra.core.records import Record
from tabsra.data.reader import Sheet, respell_columns
from tabsra.data.reader.values import text
from tabsra.data.sources import Fetched, fetch
from tabsra.registry.access import PRIVATE, system_account
from tabsra.registry.decisions import DECISION_ID
from tabsra.registry.events import CaseExplained
from tabsra.registry.history import Version
from tabsra.registry.store import slug
from tabsra.report.branding import Branding
from tabsra.report.evidence import Document
from tabsra.report.pdf import write_report
from tabsra.scoring.cases import Case, explain_case
from tabsra.scoring.counterfactual import nearest_counterfactual
from tabsra.scoring.cutoff import Cutoff
from tabsra.scoring.scorer import REFER, Scorer
from tabsra.workflows.logged import find_decision, sheet_of
from tabsra.workflows.workspace import Workspace

_MAX_STEPS = 12  # as many as leave room for all else on one page


class Change(Record):
    """One input's value now, and the value that is suggested."""

    label: str
    now: str
    then: str


class CaseSheet(Document):
    """One case's decision, its reasons, and what would reverse it."""

    kind: Literal["case"] = "case"
    status: str
    id: str
    case: Case
    cutoff: Cutoff | None
    #: Inputs whose values training never saw.
    unusual: str
    changes: list[Change]
    score_after_changes: float | None
    #: The case's exposure, if it has a usable one, and its score times that.
    exposure: float | None
    expected_total: float | None


def write_case_sheet(
    space: Workspace, source: Source, id: str, number: int | None = None, out: Path | None = None
) -> tuple[CaseSheet, Path]:
    """Explain one case of a table."""
    version, id = space.version(number), id.strip()
    scorer = space.scorer(version)
    with space.registry.staging() as scratch:
        files = fetch(source, Path(), scratch, space.project)
        _require_writable(space, out, files.files)
        sheet = _describe(scorer, version, id, _find(files, scorer.project.id, id))
    return sheet, _write(space, sheet, files.sha256, out)


def write_logged_sheet(
    space: Workspace, id: str, number: int | None = None, out: Path | None = None
) -> tuple[CaseSheet, Path, str]:
    """Explain a case of the service's log, by default as it was decided. Also say which it is."""
    _require_writable(space, out, ())
    decision, n_found = find_decision(space, id := id.strip())
    then = space.registry.history().until(datetime.fromisoformat(decision.at))
    version = space.version(number) if number else then.version(decision.version)
    scorer = space.scorer(version)
    sheet = _describe(scorer, version, id, sheet_of([decision], scorer.project))
    when, name = decision.at[:19].replace("T", " "), decision.answer[DECISION_ID]
    given = decision.answer["decision"] or scorer.project.objective.write(decision.answer["score"])
    which = f"Version {decision.version} answered {given} at {when} UTC, as {name}."
    which += f" That is the last of {n_found:,} decisions on this case." * (n_found > 1)
    return sheet, _write(space, sheet, sha256_of(decision), out), which


def _require_writable(space: Workspace, out: Path | None, inputs: Iterable[Path]) -> None:
    if out and out.suffix.lower() != ".pdf":
        raise InputError(f"The output must be a .pdf file, not {out.name!r}.")
    if out:
        space.require_own(out, inputs)


def _write(space: Workspace, sheet: CaseSheet, data_sha256: str, out: Path | None) -> Path:
    """The page holds personal data, so only its owner can read the file."""
    name = f"case-{slug(sheet.id)}-v{sheet.version}-{data_sha256[:8]}.pdf"
    out = out or space.registry.folder(PRIVATE) / name
    with replacing(out) as partial:
        write_report(sheet.text(), partial, Branding.of(space.project, space.folder))
        event = CaseExplained(data_sha256=data_sha256, out_sha256=sha256_of_file(partial))
        space.registry.record(event, sheet.version, system_account())
    return out.absolute()


def _find(files: Fetched, column: str | None, id: str) -> Sheet:
    """Find a case by its id or, where there is no such column, by the `row` that scores give it."""
    found, what = [], "row number"
    for sheet in files.pieces():
        cells = respell_columns(sheet, [column] if column else []).cells
        keys = cells.index.to_series()
        if column in cells:
            keys, what = cells[column], str(column)
        matches = cells.index[text(keys) == id][:2]
        found += [replace(sheet, cells=cells.loc[[i]]) for i in matches]
    if len(found) != 1:
        how_many = "More than one" if found else "No"
        raise InputError(f"{how_many} row of {files.name} has that {what}.")
    return found[0]


def _describe(scorer: Scorer, version: Version, id: str, row: Sheet) -> CaseSheet:
    model, name = scorer.glass_box, scorer.project.exposure
    table, case, unreadable = scorer.read_inputs(row, {name: "number"} if name else {})
    exposure = next(iter(scorer.exposure(table.frame).dropna()), None)
    unusual = scorer.decide(case, unreadable=unreadable)["unusual_inputs"].dropna()
    explained, counterfactual = explain_case(scorer, case, _MAX_STEPS, unreadable), None
    if scorer.cutoff and explained.decision != REFER:
        counterfactual = nearest_counterfactual(model, scorer.schema, scorer.cutoff, case)
    values = counterfactual.changes if counterfactual else {}
    changes = [
        Change(label=b.label, now=b.show(case[b.name].iloc[0]), then=b.show(values[b.name]))
        for b in map(scorer.phrasebook, values)
    ]
    return CaseSheet.of(
        model.project,
        version=version.number,
        status=version.status,
        id=id,
        case=explained,
        cutoff=scorer.cutoff,
        unusual="".join(unusual),
        changes=changes,
        score_after_changes=counterfactual.score if counterfactual else None,
        exposure=exposure,
        expected_total=exposure and exposure * explained.score,
    )
