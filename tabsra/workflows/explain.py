"""The sheet about one case: a page for the bank, and a page for the applicant."""

from dataclasses import replace
from pathlib import Path

from tabsra.config.operations import Source
from tabsra.core.errors import InputError
from tabsra.core.files import replacing, sha256_of_file
from tabsra.data.reader import Sheet, respell_columns
from tabsra.data.reader.values import text
from tabsra.data.sources import Fetched, fetch
from tabsra.registry import Version, system_account
from tabsra.registry.access import PRIVATE
from tabsra.registry.store import slug
from tabsra.report.branding import Branding
from tabsra.report.case import CaseSheet, Change
from tabsra.report.pdf import write_report
from tabsra.scoring.cases import explain_case
from tabsra.scoring.counterfactual import nearest_counterfactual
from tabsra.scoring.scorer import REFER, Scorer
from tabsra.workflows.outputs import require_own
from tabsra.workflows.score import read_inputs
from tabsra.workflows.workspace import Workspace

_MAX_STEPS = 12  # as many as leave room for all else on one page


def write_case_sheet(
    space: Workspace, source: Source, id: str, number: int | None = None, out: Path | None = None
) -> tuple[CaseSheet, Path]:
    """Explain one case. The page holds personal data, so only its owner can read the file."""
    if out and out.suffix.lower() != ".pdf":
        raise InputError(f"The output must be a .pdf file, not {out.name!r}.")
    version = space.version(number)
    scorer = space.scorer(version)
    with space.registry.staging() as scratch:
        files = fetch(source, Path(), scratch, space.project)
        if out:
            require_own(space, out, files.files)
        sheet = _describe(
            scorer, version, id.strip(), _find(files, scorer.model.project.id, id.strip())
        )
    name = f"case-{slug(sheet.id)}-v{version.number}-{files.sha256[:8]}.pdf"
    out = out or space.registry.folder(PRIVATE) / name
    with replacing(out) as partial:
        write_report(sheet.text(), partial, Branding.of(space.project, space.folder))
        hashes = {"data_sha256": files.sha256, "out_sha256": sha256_of_file(partial)}
        space.registry.record("case sheet", version.number, system_account(), **hashes)
    return sheet, out.absolute()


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
        raise InputError(
            f"{'More than one' if found else 'No'} row of {files.name} has that {what}."
        )
    return found[0]


def _describe(scorer: Scorer, version: Version, id: str, row: Sheet) -> CaseSheet:
    model, (_, case, unreadable) = scorer.model, read_inputs(scorer, row, {})
    unusual = scorer.decide(case, unreadable=unreadable)["unusual_inputs"].dropna()
    explained, counterfactual = explain_case(scorer, case, _MAX_STEPS, unreadable), None
    if scorer.cutoff and explained.decision != REFER:
        counterfactual = nearest_counterfactual(model, scorer.schema, scorer.cutoff, case)
    changes = [
        Change(
            label=scorer.phrasebook(name).label,
            now=scorer.phrasebook(name).show(case[name].iloc[0]),
            then=scorer.phrasebook(name).show(value),
        )
        for name, value in (counterfactual.changes.items() if counterfactual else ())
    ]
    return CaseSheet(
        version=version.number,
        status=version.status,
        project=model.project.modelling(),
        id=id,
        case=explained,
        cutoff=scorer.cutoff,
        unusual="".join(unusual),
        changes=changes,
        score_after_changes=counterfactual.score if counterfactual else None,
    )
