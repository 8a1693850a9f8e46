"""A trained model with all that it needs to decide new cases."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from tabsra.dataset import Schema, Value
from tabsra.decisions.cutoff import Cutoff
from tabsra.decisions.reasons import MOST_REASONS, Reference, principal_reasons
from tabsra.errors import InputError, did_you_mean
from tabsra.model import load_model, save_model
from tabsra.project import Project
from tabsra.records import Record
from tabsra.table import Kind, Sheet, Table, categories, respell_columns, type_columns
from tabsra.training import Predictor
from tabsra.words import listing

_FILE = "scorer.json"


class _Stored(Record):
    format: int = 1
    project: Project
    inputs: Schema
    cutoff: Cutoff | None
    reference: Reference | None
    fractions: list[str]


@dataclass(frozen=True, repr=False)
class Scorer:
    """The model, its inputs' schema and, for a binary target, its cut-off and reference group."""

    model: Predictor
    schema: Schema
    cutoff: Cutoff | None
    reference: Reference | None
    #: Inputs that training had as 0.135, which is what 13.5% in a batch then means.
    fractions: list[str] = field(default_factory=list)

    def save(self, folder: Path) -> None:
        """Write safetensors and JSON; nothing is pickled."""
        save_model(self.model.estimator, folder)
        stored = _Stored(
            project=self.model.project,
            inputs=self.schema,
            cutoff=self.cutoff,
            reference=self.reference,
            fractions=self.fractions,
        )
        (folder / _FILE).write_text(stored.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, current: Project) -> "Scorer":
        """Read what `save` wrote. The `current` project says how new files are spelled."""
        stored = _Stored.model_validate_json((folder / _FILE).read_bytes())
        model = Predictor(load_model(folder), stored.project.spelled_like(current))
        return cls(model, stored.inputs, stored.cutoff, stored.reference, stored.fractions)

    def read(self, sheet: Sheet, also: Mapping[str, Kind | None]) -> Table:
        """Type a batch by the model's own schema, whatever its cells would suggest.

        Only the inputs are kept, and those columns of `also` that the batch has; None is any kind.
        """
        project = self.model.project
        kinds: dict[str, Kind | None] = {
            name: "number" if column.is_number else "category"
            for name, column in self.schema.items()
        }
        kinds = {**also, **kinds}
        sheet = respell_columns(sheet, kinds)
        wanted = Sheet(sheet.cells[[name for name in kinds if name in sheet.cells]], sheet.decimal)
        table = type_columns(wanted, kinds, project.decimal, project.dates)
        for name in table.percent.keys() & self.fractions:
            table.frame[name] = table.frame[name] / np.where(table.percent[name], 100, 1)
        return table

    def require_inputs(self, sheet: Sheet) -> None:
        """Refuse a batch that lacks an input."""
        found = respell_columns(sheet, self.schema).cells.columns
        if missing := [name for name in self.schema if name not in found]:
            raise InputError(
                f"The data lacks {listing(map(repr, missing))}, which the model needs."
                f"{did_you_mean(missing[0], found.difference(list(self.schema)))}"
            )

    def inputs(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Take the inputs from a typed batch, with categories spelled as in training."""
        return pd.DataFrame({name: self._input(frame[name]) for name in self.schema}, copy=False)

    def _input(self, values: pd.Series) -> pd.Series:
        column = self.schema[str(values.name)]
        return (
            values
            if column.is_number
            else categories(values, [*column.bins.common, *column.bins.rare])
        )

    def decide(
        self,
        X: pd.DataFrame,
        contributions: bool = False,
        unreadable: Mapping[str, np.ndarray] | None = None,
    ) -> pd.DataFrame:
        """Give each case its score, decision, reasons, and unusual or `unreadable` inputs."""
        explanation = self.model.explain(X)
        parts = explanation.contributions.to_numpy()
        total = explanation.intercept + parts.sum(axis=1)
        decision, reasons = np.full(len(X), -1), np.full((len(X), MOST_REASONS), -1)
        if self.cutoff and self.reference:
            declined = self.cutoff.declines(self.model.sign * total)
            decision = declined.astype(int)
            found = principal_reasons(self.model, self.reference, X[declined], parts[declined])
            reasons[declined, : found.inputs.shape[1]] = found.inputs
        columns = {
            "score": self.model.to_score(total),
            "decision": pd.Categorical.from_codes(decision, ["approve", "decline"]),
            **{f"reason_{i}": words for i, words in enumerate(self._worded(X, reasons), 1)},
            "unusual_inputs": self._unusual(X, unreadable or {}),
        }
        if contributions:
            columns["intercept"] = explanation.intercept
            columns |= {f"contribution_{name}": parts[:, j] for j, name in enumerate(X)}
        return pd.DataFrame(columns, index=X.index, copy=False)

    def wording(self, name: str, value: Value = "") -> str:
        """Return how an input reads as a reason. "Too low" would be untrue of a gap or a code."""
        label, own = self.model.project.label(name), self.model.project.about(name).reason
        if own and (pd.isna(value) or value in (np.inf, -np.inf)):
            return f"{label} not provided"
        if own and value in self.schema[name].bins.special:
            return f"{label}: {self.schema[name].show(value)}"
        return own or label

    def _worded(self, X: pd.DataFrame, reasons: np.ndarray) -> list[pd.Categorical]:
        """Turn each column of `reasons`, which holds inputs' positions, into words."""
        codes, texts = np.full(reasons.shape, -1), dict[str, int]()
        for j in np.unique(reasons[reasons >= 0]):
            name, (cases, places) = X.columns[j], np.nonzero(reasons == j)
            values = X[name].iloc[cases]
            is_gap = values.isna() | values.isin([np.inf, -np.inf])
            kinds: dict[Value, pd.Series] = {"": ~is_gap, None: is_gap}
            kinds |= {code: values == code for code in self.schema[name].bins.special}
            for value, rows in kinds.items():
                code = texts.setdefault(self.wording(name, value), len(texts))
                codes[cases[rows], places[rows]] = code
        words = pd.Index(list(texts), dtype=str)
        return [pd.Categorical.from_codes(column, words) for column in codes.T]

    def _unusual(self, X: pd.DataFrame, unreadable: Mapping[str, np.ndarray]) -> pd.Categorical:
        """Name, per case, the inputs in use whose values training never saw."""
        used = X.columns.drop(self.model.estimator.screened_out_)
        flags = np.zeros((len(X), len(used)), dtype=bool, order="F")
        for j, name in enumerate(used):
            flags[:, j] = self.schema[name].is_unusual(X[name]) | unreadable.get(name, False)
        flagged, codes = flags.any(axis=1), np.full(len(X), -1)
        patterns, which = np.unique(flags[flagged], axis=0, return_inverse=True)
        codes[flagged] = which.ravel()
        names = pd.Categorical(["; ".join(used[pattern]) for pattern in patterns])
        return names.take(codes, allow_fill=True)
