"""A version's whole model, written for use outside tabsra."""

from pathlib import Path

from tabsra.core.errors import InputError
from tabsra.core.files import replacing, sha256_of_file
from tabsra.registry.events import Exported
from tabsra.registry.history import Version
from tabsra.report.workbook import write_workbook
from tabsra.workflows.workspace import Workspace


def export_model(space: Workspace, out: Path, by: str, number: int | None = None) -> Version:
    """Write the workbook of a scorecard or of a model with switches, and record its hash."""
    if out.suffix.lower() != ".xlsx":
        raise InputError(f"The output must be an .xlsx file, not {out.name!r}.")
    version = space.version(number)
    space.require_own(out, ())
    scorer = space.scorer(version)
    if not (scorecard := scorer.model.scorecard):
        raise InputError(
            f"Version {version.number} has the attention form, which no table can hold. For a "
            "model that one can, set `model.form` to `switches` or `scorecard`, and run again."
        )
    about = {
        "model": scorer.project.name,
        "version": version.number,
        "status when exported": version.status,
        "model.json (SHA-256)": version.run.event.files["model.json"],
    }
    with replacing(out, 0o666) as partial:
        write_workbook(scorecard, scorer.project, scorer.cutoff, about, partial)
        event = Exported(
            data_sha256=version.run.event.data_sha256, out_sha256=sha256_of_file(partial)
        )
        space.registry.record(event, version.number, by)
    return version
