"""Reads a saved model's two files, with neither torch nor scikit-learn."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load

from tabsra.core.errors import InputError
from tabsra.core.scorecard import Scorecard
from tabsra.model.encoding import Encoding
from tabsra.model.freezing import freeze
from tabsra.model.printed import Printed
from tabsra.model.weights import Weights
from tabsra.runtime.columns import (
    BinnedColumn,
    CategoricalColumn,
    NumericColumn,
    RoundedColumn,
    StandardColumn,
)
from tabsra.runtime.frozen import Frozen

#: Format 1 had only the attention form, and no shift. Formats 1 and 2 had no dense networks.
FORMAT = 3
TENSORS, RECORD = "model.safetensors", "model.json"
_STATE_OF_FORMAT_1 = {"shift_": 0.0, "form_": "attention"}
_COLUMNS = {
    kind.__name__: kind
    for kind in (BinnedColumn, CategoricalColumn, NumericColumn, RoundedColumn, StandardColumn)
}


@contextmanager
def opened(folder: str | Path) -> Iterator[tuple[dict[str, Any], Weights | Printed]]:
    """Yield the record and the model. Whatever does not fit, also in the block, is bad input."""
    try:
        record = json.loads(Path(folder, RECORD).read_text(encoding="utf-8"))
        if record["format"] not in range(1, FORMAT + 1):
            raise InputError(f"it has format {record['format']!r}, above {FORMAT}. Upgrade tabsra.")
        if record["format"] == 1:
            record["state"] = _STATE_OF_FORMAT_1 | record["state"]
        yield record, _model(record, load(Path(folder, TENSORS).read_bytes()))
    except (OSError, LookupError, TypeError, ValueError, SafetensorError) as error:
        raise InputError(f"Cannot load a model from {folder}: {error}") from error


def load_frozen(folder: Path) -> tuple[Frozen, list[str], float]:
    """Return the model on the scale of its link, the columns that it was given, and its shift."""
    with opened(folder) as (record, model):
        state = record["state"]
        shift = state["shift_"]
        frozen = freeze(model).rescaled(state["target_mean_"] + shift, state["target_deviation_"])
        return frozen, record["labels"], shift


def _model(record: dict[str, Any], arrays: dict[str, Any]) -> Weights | Printed:
    columns = [_COLUMNS[column.pop("kind")](**column) for column in record["columns"]]
    settings, state = record["settings"], record["state"]
    if state["form_"] != "attention":
        return Printed(Scorecard.model_validate(record["scorecard"]), columns)
    encoding = Encoding(columns, arrays.pop("mass"), settings["encoding"] == "standard")
    shares = record.get("dense_shares", [])
    return Weights(encoding, arrays, shares, settings.get("normalizer"), state["n_steps_"])
