"""A version's whole model, written for use outside tabsra."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabsra.core.errors import InputError
from tabsra.core.files import replacing, sha256_of_file
from tabsra.core.secrets import reveal
from tabsra.core.stages import timed
from tabsra.data.reader import Sheet
from tabsra.registry.events import Exported
from tabsra.registry.history import Version
from tabsra.scoring.judge import Judge
from tabsra.scoring.scorer import Scorer
from tabsra.workflows.workspace import Workspace


@dataclass(frozen=True)
class SqlOptions:
    """How a query is written, and where it is tried."""

    dialect: str = "duckdb"
    table: str = "cases"
    #: `env:VARIABLE`, which holds the SQLAlchemy URL of a server to run the probes on.
    check_on: str = ""


def export_model(
    space: Workspace, out: Path, by: str, number: int | None = None, sql: SqlOptions | None = None
) -> tuple[Version, Exported]:
    """Write the model as `out`'s suffix says, and record the file's hash."""
    if (suffix := out.suffix.lower()) not in (".onnx", ".sql", ".xlsx"):
        raise InputError(f"The output must be an .onnx, .sql or .xlsx file, not {out.name!r}.")
    if sql and suffix != ".sql":
        raise InputError("--dialect, --table and --check-on are for an .sql file.")
    if sql and sql.check_on and not sql.check_on.startswith("env:"):
        raise InputError("--check-on takes `env:VARIABLE`, never the URL itself.")
    version = space.version(number)
    space.require_own(out, ())
    scorer = space.scorer(version)
    about = {
        "model": scorer.project.name,
        "version": version.number,
        "status when exported": version.status,
        "model.json (SHA-256)": version.run.event.files["model.json"],
    }
    with replacing(out, 0o666) as partial:
        if suffix == ".xlsx":
            checked = _workbook(scorer, about, partial)
        else:
            options = (sql or SqlOptions()) if suffix == ".sql" else None
            checked = _program(scorer, about, partial, options)
        hashes = {
            "data_sha256": version.run.event.data_sha256,
            "out_sha256": sha256_of_file(partial),
        }
        space.registry.record(event := Exported(**hashes, **checked), version.number, by)
    return version, event


def _workbook(scorer: Scorer, about: dict[str, Any], path: Path) -> dict[str, Any]:
    from tabsra.report.workbook import write_workbook

    if not (scorecard := scorer.glass_box.scorecard):
        raise InputError(
            f"Version {about['version']} has the attention form, which no table can hold. For a "
            "model that one can, set `model.form` to `switches` or `scorecard`, and run again."
        )
    write_workbook(scorecard, scorer.project, scorer.cutoff, about, path)
    return {}


def _program(
    scorer: Scorer, about: Mapping[str, Any], path: Path, sql: SqlOptions | None
) -> dict[str, Any]:
    """Write ONNX, or SQL, if it scores the probes as `tabsra score` would."""
    from tabsra.export.onnx import OnnxExport
    from tabsra.export.probes import largest_difference, probes
    from tabsra.export.sql import SqlExport

    if not (judge := Judge(scorer)).pieces:
        raise InputError(f"Version {about['version']} uses no input: every case has one score.")
    database = reveal(sql.check_on) if sql and sql.check_on else ""
    with timed("Write the export"):
        export = (
            SqlExport(judge, about, sql.dialect, sql.table, database)
            if sql
            else OnnxExport(judge, about)
        )
    with timed("Run it on probe cases"):
        _, X, _ = scorer.read_inputs(Sheet(cases := probes(judge)), {})
        own, cutoff = scorer.decide(X, contributions=True), scorer.cutoff
        difference = largest_difference(cases, export.run(cases), own, cutoff)
    path.write_bytes(export.content)
    return {
        "target": export.target,
        "run_on": export.engine,
        "probes": len(cases),
        "largest_difference": difference,
    }
