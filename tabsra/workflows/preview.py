"""A quick look at the model that a run would train. It scores no test row, and is no version."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from tabsra.assessment.effects import Effect, SwitchEffect, global_effects, switch_effects
from tabsra.assessment.tuning import FoldScore, folds_of, score_fold
from tabsra.config.stored import Setting, StoredSettings
from tabsra.core.errors import InputError
from tabsra.core.files import replacing
from tabsra.core.records import Record, Stored
from tabsra.core.scorecard import Form, FormTrial
from tabsra.core.stages import stage
from tabsra.data import Dataset, prepare, project_table
from tabsra.data.declared import unmatched
from tabsra.data.validation import load_suite
from tabsra.model.adapter import GlassBox
from tabsra.report.evidence import Document
from tabsra.report.page import page_of
from tabsra.scoring.printout import Printout, print_out
from tabsra.workflows.workspace import Workspace

_MOVED_CURVES = 6
#: A curve has moved if any of its points has, by this share of the widest curve's range.
_MOVED = 0.02


class _Drawn(Stored):
    screened_out: bool
    curve: list[dict[str, Any]]


class _Earlier(Stored):
    """What is read of the last preview, or of a version's evidence."""

    version: int | None
    project: StoredSettings
    model: dict[str, Any]
    features: dict[str, _Drawn]
    accuracy: float | None = None
    rows_sha256: str = ""


class Since(Record):
    """What differs from the last preview or, if there is none, from the newest version."""

    version: int | None
    settings: list[Setting]
    form: str
    #: Whether the objective and the exposure are the same. Else no curve can be compared.
    is_alike: bool
    #: The earlier preview's accuracy, if it is of the same folds of the same rows.
    accuracy: float | None
    #: How far the shift to a long-run event rate has moved every total.
    shift: float
    added: list[str]
    removed: list[str]
    #: For the curves that moved most, each value that both have: its `label`, `x`, `old`, `new`.
    curves: dict[str, list[dict[str, Any]]]


class Preview(Document):
    """The model of all training rows, and the accuracy of its form over folds of them."""

    kind: Literal["preview"] = "preview"
    version: None = None
    rows: int
    rows_sha256: str
    model: dict[str, Any]
    trials: dict[Form, FormTrial]
    folds: list[FoldScore]
    accuracy: float
    features: dict[str, Effect]
    switches: list[SwitchEffect]
    printout: Printout | None
    #: Categories in the controls that may be misspelt.
    unmatched: list[str]
    since: Since | None = None


def write_preview(space: Workspace) -> tuple[Preview, Path]:
    """Write NAME.preview.html beside the project file, and its figures in NAME.preview.json."""
    if space.project.model.is_external:
        raise InputError(
            "A preview is of a model that tabsra trains. For one from elsewhere, use `tabsra run`."
        )
    page, figures = (space.path.with_suffix(f".preview.{kind}") for kind in ("html", "json"))
    data = stage("Read the table", _read)(space)
    project = data.project
    model = stage("Train the model", GlassBox.fit)(data.train, project)
    folds = stage("Cross-validate", _cross_validate)(model, data)
    preview = Preview.of(
        project,
        rows=len(data.train),
        rows_sha256=f"{data.summary.labelled_sha256}, {len(data.train)} rows, {len(folds)} folds",
        model=model.facts(),
        trials=model.trials,
        folds=folds,
        accuracy=np.mean([fold.skill for fold in folds]),
        features=stage("Explain the model", global_effects)(model, data),
        switches=switch_effects(model, data),
        unmatched=list(unmatched(project, data.schema)),
        printout=model.scorecard and print_out(model.scorecard, project),
    )
    if earlier := _earlier(space, figures):
        preview = preview.model_copy(update={"since": _since(earlier, preview)})
    text = preview.text()
    for path, content in ((page, page_of(text)), (figures, text)):
        with replacing(path, 0o666) as partial:
            partial.write_text(content, encoding="utf-8")
    return preview, page


def _read(space: Workspace) -> Dataset:
    project, suite = space.project, load_suite(space.project, space.folder)
    with TemporaryDirectory() as scratch:
        table = project_table(
            space.fetch(project.data, Path(scratch)).sheet(), project, suite.columns
        )
    return prepare(table.frame, project, suite.columns, table.skipped)


def _cross_validate(model: GlassBox, data: Dataset) -> list[FoldScore]:
    folds, same = range(folds_of(data.project)), {"form": model.form}
    return [score_fold(GlassBox.fit, data.train, data.project, same, fold) for fold in folds]


def _earlier(space: Workspace, figures: Path) -> _Earlier | None:
    with suppress(OSError, ValueError):  # a preview is no record, so a spoilt one is passed over
        return _Earlier.load(figures)
    with suppress(InputError):
        for version in space.registry.history().versions[-1:]:
            if not space.settings(version.card).model.is_external:
                return space.evidence(version.card, _Earlier)
    return None


def _since(earlier: _Earlier, now: Preview) -> Since:
    was, used = (
        {n: f for n, f in d.features.items() if not f.screened_out} for d in (earlier, now)
    )
    settings = earlier.project.changes_to(now.project)
    alike = {"objective", "tweedie_power", "exposure"}.isdisjoint(s.key for s in settings)
    curves = {
        name: _paired(earlier.features[name].curve, now.features[name])
        for name in used
        if name in was and alike
    }
    moves = {
        n: max((abs(p["new"] - p["old"]) for p in points), default=0)
        for n, points in curves.items()
    }
    widest = max(
        (np.ptp([p.mean for p in f.curve]) for f in now.features.values() if f.curve), default=0
    )
    moved = sorted((n for n in moves if moves[n] > _MOVED * widest), key=lambda n: -moves[n])
    return Since(
        version=earlier.version,
        settings=settings,
        form=earlier.model.get("form", "attention"),
        is_alike=alike,
        accuracy=earlier.accuracy if alike and earlier.rows_sha256 == now.rows_sha256 else None,
        shift=now.model["shift"] - earlier.model.get("shift", 0),
        added=[name for name in used if name not in was],
        removed=[name for name in was if name not in used],
        curves={name: curves[name] for name in moved[:_MOVED_CURVES]},
    )


def _paired(old: list[dict[str, Any]], new: Effect) -> list[dict[str, Any]]:
    """Read the old curve at each point of the new one that it reaches."""
    line = [(p["x"], p["mean"]) for p in old if p["x"] is not None]
    levels = {p["label"]: p["mean"] for p in old if p["x"] is None}
    return [
        {
            "label": p.label,
            "x": p.x,
            "new": p.mean,
            "old": levels[p.label] if p.x is None else float(np.interp(p.x, *np.transpose(line))),
        }
        for p in new.curve
        if (p.label in levels if p.x is None else line)
    ]
