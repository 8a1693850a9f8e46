"""A trained model with all that it needs to decide new cases."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tabsra.dataset import Schema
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


@dataclass(frozen=True, repr=False)
class Scorer:
    """The model, its inputs' schema and, for a binary target, its cut-off and reference group."""

    model: Predictor
    schema: Schema
    cutoff: Cutoff | None
    reference: Reference | None

    def save(self, folder: Path) -> None:
        """Write safetensors and JSON; nothing is pickled."""
        save_model(self.model.estimator, folder)
        stored = _Stored(
            project=self.model.project,
            inputs=self.schema,
            cutoff=self.cutoff,
            reference=self.reference,
        )
        (folder / _FILE).write_text(stored.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, current: Project) -> "Scorer":
        """Read what `save` wrote. The `current` project says how new files are spelled."""
        stored = _Stored.model_validate_json((folder / _FILE).read_bytes())
        model = Predictor(load_model(folder), stored.project.spelled_like(current))
        return cls(model, stored.inputs, stored.cutoff, stored.reference)

    def read(self, sheet: Sheet, also: dict[str, Kind]) -> Table:
        """Type a batch by the model's own schema, whatever its cells would suggest.

        Only the inputs are kept, and those columns of `also` that the batch has.
        """
        project = self.model.project
        kinds: dict[str, Kind] = {
            name: "number" if column.is_number else "category"
            for name, column in self.schema.items()
        }
        kinds = also | kinds
        sheet = respell_columns(sheet, kinds)
        wanted = Sheet(sheet.cells[[name for name in kinds if name in sheet.cells]], sheet.decimal)
        return type_columns(wanted, kinds, project.decimal, project.dates)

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
        wordings = pd.Categorical([self.wording(name) for name in X])
        columns = {
            "score": self.model.to_score(total),
            "decision": pd.Categorical.from_codes(decision, ["approve", "decline"]),
            **{
                f"reason_{i}": wordings.take(r, allow_fill=True) for i, r in enumerate(reasons.T, 1)
            },
            "unusual_inputs": self._unusual(X, unreadable or {}),
        }
        if contributions:
            columns["intercept"] = explanation.intercept
            columns |= {f"contribution_{name}": parts[:, j] for j, name in enumerate(X)}
        return pd.DataFrame(columns, index=X.index, copy=False)

    def wording(self, name: str) -> str:
        """Return how an input reads as a reason."""
        return self.model.project.about(name).reason or self.model.project.label(name)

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
