"""A trained model with all that it needs to decide new cases."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field

from tabsra.config import Project
from tabsra.core.errors import InputError, did_you_mean
from tabsra.core.formatting import listing
from tabsra.core.records import FORMAT, Stored
from tabsra.data import Dataset, Schema
from tabsra.data.quantity import usable_exposure
from tabsra.data.reader import Kind, Sheet, Table, categories, respell_columns
from tabsra.data.reader.values import text
from tabsra.data.reading import declared_units, number_words, typed
from tabsra.data.scales import Scale
from tabsra.scoring.cutoff import Cutoff, choose_cutoff
from tabsra.scoring.protocols import Explains, Scores
from tabsra.scoring.reasons import (
    MAX_REASONS,
    Reasons,
    Reference,
    fit_reference,
    principal_reasons,
    with_real_answers,
)
from tabsra.scoring.what_if import with_cells
from tabsra.scoring.wording import Phrase, Phrasebook

_FILE = "scorer.json"
DECISIONS = APPROVE, DECLINE, REFER = "approve", "decline", "refer"


class _StoredScorer(Stored):
    inputs: Schema
    cutoff: Cutoff | None
    reference: Reference | None
    #: Format 1 recorded no units, only the inputs that training may have had as 0.135 for 13.5%.
    units: dict[str, str] = {}
    incumbent: Scale | None = None
    fractions: list[str] = Field([], exclude=True)


@dataclass(frozen=True, repr=False)
class Scorer:
    """The model, its inputs' schema and, if it makes decisions, its cut-off and reference group."""

    model: Scores
    schema: Schema
    cutoff: Cutoff | None
    reference: Reference | None
    #: The unit in which training had each input, or "". One that is not here has a batch's own.
    units: dict[str, str] = field(default_factory=dict)
    incumbent: Scale | None = None
    #: The format in which it was stored, which also says how its rows were split.
    format: int = FORMAT

    @classmethod
    def fit(cls, model: Scores, data: Dataset, units: Mapping[str, str] = {}) -> Self:
        """Set the cut-off and the reference group on the training rows."""
        cutoff = choose_cutoff(model, data.train)
        reference = (
            fit_reference(model, data, cutoff) if cutoff and isinstance(model, Explains) else None
        )
        units = {**dict.fromkeys(data.schema, ""), **units}
        return cls(model, data.schema, cutoff, reference, units, data.incumbent)

    def save(self, folder: Path) -> None:
        """Write all but the model and its settings, which are stored beside it."""
        kept = {key: getattr(self, key) for key in ("cutoff", "reference", "units", "incumbent")}
        stored = _StoredScorer(inputs=self.schema, **kept)
        (folder / _FILE).write_text(stored.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, model: Scores, current: Project) -> Self:
        """Read what `save` wrote. For format 1, the `current` project file gives the units."""
        stored = _StoredScorer.load(folder / _FILE)
        schema = {n: column.worded(model.project.about(n)) for n, column in stored.inputs.items()}
        reference, units = stored.reference, stored.units
        if stored.format == 1 and isinstance(model, Explains):
            reference = reference and with_real_answers(reference, model, schema)
            units = declared_units(current) | dict.fromkeys(stored.fractions, "")
        return cls(model, schema, stored.cutoff, reference, units, stored.incumbent, stored.format)

    @property
    def project(self) -> Project:
        """The version's settings."""
        return self.model.project

    @property
    def glass_box(self) -> Explains:
        """The model, for work that rests on its contributions."""
        if not isinstance(self.model, Explains):
            raise InputError(
                "This version is a model from elsewhere. It has no contributions and gives no "
                "reasons, which case sheets, exports and single decisions need. Use `tabsra score`."
            )
        return self.model

    def read(self, sheet: Sheet, also: Mapping[str, Kind | None]) -> Table:
        """Type a batch by the model's own schema, whatever its cells would suggest.

        Only the inputs are kept, and those columns of `also` that the batch has; None is any kind.
        """
        kinds = {**also, **{name: column.bins.kind for name, column in self.schema.items()}}
        sheet = respell_columns(sheet, kinds)
        wanted = replace(sheet, cells=sheet.cells[[name for name in kinds if name in sheet.cells]])
        flags = [name for name, column in self.schema.items() if column.is_flag]
        return typed(wanted, kinds, self.project, self.units, flags)

    def read_inputs(
        self, sheet: Sheet, also: Mapping[str, Kind | None]
    ) -> tuple[Table, pd.DataFrame, dict[str, np.ndarray]]:
        """Type a batch, take the model's inputs, and mark those cells that could not be read."""
        self.require_inputs(sheet)
        table, cells = self.read(sheet, also), respell_columns(sheet, self.schema).cells
        X = self.inputs(table.frame)
        names = (name for name in table.unreadable if name in X)
        return table, X, {n: np.asarray(X[n].isna() & text(cells[n]).notna()) for n in names}

    def words(self, name: str) -> dict[str, float]:
        """Return what may stand for a number: a flag's yes and no, and codes in letters."""
        words = number_words(self.project, [name] * self.schema[name].is_flag).get(name, {})
        return {dot + w: x for w, x in words.items() if w.isalpha() for dot in ("", ".")}

    def require_inputs(self, sheet: Sheet) -> None:
        """Refuse a batch that lacks an input in use."""
        found = respell_columns(sheet, self.schema).cells.columns
        if missing := self.lacking(found):
            raise InputError(
                f"{sheet.file or 'The data'} lacks {listing(map(repr, missing))}, which the model "
                f"needs.{did_you_mean(missing[0], found.difference(list(self.schema)))}"
            )

    def lacking(self, columns: Collection[str]) -> list[str]:
        """Return the inputs in use that are not among these columns."""
        spare = {*columns, *self.model.unused}
        return [name for name in self.schema if name not in spare]

    def inputs(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Take the inputs from a typed batch, with categories spelled as in training.

        One that the model does not use may be absent, and is then empty.
        """
        frame = frame.reindex(columns=list(self.schema))
        return pd.DataFrame({name: self._input(frame[name]) for name in self.schema}, copy=False)

    def exposure(self, frame: pd.DataFrame) -> pd.Series:
        """Take the exposure from a typed batch. It is missing where there is no valid one."""
        return usable_exposure(frame.reindex(columns=[self.project.exposure]).iloc[:, 0])

    def _input(self, values: pd.Series) -> pd.Series:
        bins = self.schema[str(values.name)].bins
        return values if bins.kind == "number" else categories(values, bins.known)

    def decide(
        self,
        X: pd.DataFrame,
        contributions: bool = False,
        unreadable: Mapping[str, np.ndarray] = {},
        exposure: pd.Series | float = np.nan,
    ) -> pd.DataFrame:
        """Give each case its score, decision, reasons, and unusual or `unreadable` inputs."""
        if contributions or isinstance(self.model, Explains):
            parts = self.glass_box.contributions(X)
            total = self.glass_box.intercept + parts.sum(axis=1)
            score = self.project.objective.inverse_link(total)
        else:
            total = self.project.objective.link(score := self.model.score(X))
        decision = self.decisions(X, total, unreadable)
        declined = np.asarray(decision == DECLINE)
        inputs, phrases = np.full((2, len(X), MAX_REASONS), -1)
        found: list[Phrase] = []
        if self.reference and declined.any():
            cases, width = X[declined], min(MAX_REASONS, X.shape[1])
            reasons = self.reasons(cases, parts[declined])
            inputs[declined, :width] = reasons.inputs
            unread = {name: cells[declined] for name, cells in unreadable.items()}
            phrases[declined, :width], found = self.worded(cases, reasons, unread)
        columns = {
            "score": score,
            "decision": decision,
            **_numbered("reason", phrases, [phrase.text for phrase in found]),
            "unusual_inputs": self._unusual(X, unreadable),
            **_numbered("reason_input", inputs, list(X)),
            **_numbered("reason_code", phrases, [phrase.code or None for phrase in found]),
        }
        if (points := self.project.points) and not self.project.model.column:
            columns["points"] = points.of(self.project.sign * total)
        if self.project.exposure:
            columns["expected_total"] = columns["score"] * np.asarray(exposure)
        if contributions:
            columns["intercept"] = self.glass_box.intercept
            columns |= {f"contribution_{name}": parts[:, j] for j, name in enumerate(X)}
        return pd.DataFrame(columns, index=X.index, copy=False)

    def decisions(
        self, X: pd.DataFrame, totals: np.ndarray, unreadable: Mapping[str, np.ndarray] = {}
    ) -> pd.Categorical:
        """Approve or decline by the cut-off, and refer what hangs on an unexpectedly missing input.

        It hangs on them if their best or their worst common answers would turn it around. Those
        of a model from elsewhere are not known, so it refers every such case, and any without
        a score.
        """
        if not self.cutoff:
            return pd.Categorical.from_codes(np.full(len(X), -1), DECISIONS)
        declined = self.cutoff.declines(self.project.sign * totals)
        codes, unknown = declined.astype(int), self._unknown(X, unreadable)
        if not self.reference:
            codes[unknown.any(axis=1) | np.isnan(totals)] = DECISIONS.index(REFER)
            return pd.Categorical.from_codes(codes, DECISIONS)
        for worst in (False, True):
            cases = np.flatnonzero(unknown.any(axis=1) & (declined != worst))
            if len(cases):
                answers = self.reference.extremes(self.schema, worst)
                risk = self.model.risk(with_cells(X.iloc[cases], unknown[cases], answers))
                codes[cases[self.cutoff.declines(risk) == worst]] = DECISIONS.index(REFER)
        return pd.Categorical.from_codes(codes, DECISIONS)

    def reasons(self, X: pd.DataFrame, contributions: np.ndarray) -> Reasons:
        """Rank the reasons of declined cases."""
        assert self.reference is not None
        return principal_reasons(self.glass_box, self.schema, self.reference, X, contributions)

    def phrasebook(self, name: str) -> Phrasebook:
        """Return the words for one input."""
        return Phrasebook(name, self.schema[name], self.project)

    def worded(
        self, X: pd.DataFrame, reasons: Reasons, unreadable: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, list[Phrase]]:
        """Return the distinct phrases of these reasons, after the position of each reason's."""
        assert self.reference is not None
        positions, phrases = np.full(reasons.inputs.shape, -1), list[Phrase]()
        for j in np.unique(reasons.inputs[reasons.inputs >= 0]):
            name, (cases, places) = X.columns[j], np.nonzero(reasons.inputs == j)
            book, values = self.phrasebook(name), X[name].iloc[cases]
            which, found = book.phrases(values, self.reference, reasons.against_best[cases])
            if name in unreadable:
                which[unreadable[name][cases]] = len(found)
                found.append(book.unreadable())
            positions[cases, places] = len(phrases) + which
            phrases += found
        return positions, phrases

    def expects(self, name: str) -> bool:
        """Tell whether an input's being missing is no usual answer."""
        return None not in self.schema[name].levels or self.project.about(name).required

    def _unknown(self, X: pd.DataFrame, unreadable: Mapping[str, np.ndarray]) -> np.ndarray:
        """Mark the cells that are unreadable, or missing where that is not a usual answer.

        A case without any of the inputs in use is never a usual one.
        """
        unknown = np.zeros(X.shape, dtype=bool, order="F")
        is_empty, unused = np.ones(len(X), dtype=bool), self.model.unused
        for j, (name, column) in enumerate(self.schema.items()):
            missing = column.is_missing(X[name])
            unknown[:, j] = missing & self.expects(name) | unreadable.get(name, False)
            is_empty &= missing | (name in unused)
        return unknown | is_empty[:, None]

    def _unusual(self, X: pd.DataFrame, unreadable: Mapping[str, np.ndarray]) -> pd.Categorical:
        """Name, per case, the inputs in use whose values training never saw."""
        used = X.columns.drop(self.model.unused)
        flags = np.zeros((len(X), len(used)), dtype=bool, order="F")
        for j, name in enumerate(used):
            flags[:, j] = self.schema[name].is_unusual(X[name]) | unreadable.get(name, False)
        flagged, codes = flags.any(axis=1), np.full(len(X), -1)
        patterns, which = np.unique(flags[flagged], axis=0, return_inverse=True)
        codes[flagged] = which.ravel()
        names = pd.Categorical(["; ".join(used[pattern]) for pattern in patterns])
        return names.take(codes, allow_fill=True)


def _numbered(
    prefix: str, positions: np.ndarray, texts: Sequence[str | None]
) -> dict[str, pd.Categorical]:
    """Turn each column of positions in `texts` into a column of the scores; -1 is empty."""
    known = pd.Categorical(texts, pd.Index(sorted(set(filter(None, texts))), dtype=str))
    return {f"{prefix}_{i}": known.take(p, allow_fill=True) for i, p in enumerate(positions.T, 1)}
