"""A fitted model as two files: its tensors in safetensors, and all the rest in JSON."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from sklearn.utils.validation import check_is_fitted

from tabsra.core.errors import InputError
from tabsra.core.scorecard import FormTrial, Scorecard
from tabsra.model.base import Core
from tabsra.model.columns import (
    BinnedColumn,
    CategoricalColumn,
    NumericColumn,
    RoundedColumn,
    StandardColumn,
)
from tabsra.model.encoding import Encoding
from tabsra.model.ensemble import Ensemble
from tabsra.model.estimators import ESTIMATORS
from tabsra.model.printed import Printed

#: Format 1 had only the attention form, and no shift. Formats 1 and 2 had no dense networks.
FORMAT = 3
TENSORS, RECORD = "model.safetensors", "model.json"
_STATE = ("n_steps_", "target_mean_", "target_deviation_", "shift_", "form_")
_STATE_OF_FORMAT_1 = {"shift_": 0.0, "form_": "attention"}
# The only classes that a file can name.
_KINDS: dict[str, Any] = ESTIMATORS | {
    c.__name__: c
    for c in (BinnedColumn, CategoricalColumn, NumericColumn, RoundedColumn, StandardColumn)
}


def save_model(model: Core, folder: str | Path) -> None:
    """Write ``model.safetensors`` and ``model.json``. The same model gives the same bytes.

    Parameters
    ----------
    model : fitted estimator
    folder : str or Path
        Made if it does not exist.
    """
    check_is_fitted(model)
    tensors = {}
    if isinstance(ensemble := model.model_, Ensemble):
        tensors = {name: tensor.clone() for name, tensor in ensemble.state_dict().items()}
        tensors["mass"] = torch.tensor(ensemble.encoding.mass)
    record = json.dumps(_plain(_describe(model)), indent=1, allow_nan=False)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TENSORS).write_bytes(save(tensors))
    (folder / RECORD).write_text(record + "\n", encoding="utf-8")


def load_model(folder: str | Path) -> Any:
    """Return the fitted estimator that :func:`save_model` wrote. No code in the files is run."""
    try:
        record = json.loads(Path(folder, RECORD).read_text(encoding="utf-8"))
        if record["format"] not in range(1, FORMAT + 1):
            raise InputError(f"it has format {record['format']!r}, above {FORMAT}. Upgrade tabsra.")
        return _rebuild(record, load(Path(folder, TENSORS).read_bytes()))
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"Cannot load a model from {folder}: {error}") from error


def _describe(model: Core) -> dict[str, Any]:
    settings = model.get_params()
    if isinstance(model.random_state, np.random.RandomState):
        settings["random_state"] = None
    return {
        "format": FORMAT,
        "estimator": type(model).__name__,
        "settings": settings,
        "state": {name: getattr(model, name) for name in _STATE},
        "classes": getattr(model, "classes_", None),
        "named": model.named_,
        "labels": [label if isinstance(label, int) else str(label) for label in model.columns_],
        "columns": [{"kind": type(c).__name__, **asdict(c)} for c in model.model_.columns],
        "dense_shares": model.model_.dense_shares if isinstance(model.model_, Ensemble) else [],
        "trials": {form: trial.model_dump() for form, trial in model.trials_.items()},
        "scorecard": model.model_.scorecard.model_dump()
        if isinstance(model.model_, Printed)
        else None,
    }


def _plain(value: Any) -> Any:
    """Turn the arrays, sets and NumPy scalars that settings may hold into what JSON takes."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [_plain(item) for item in items]
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float | None) else str(value)


def _rebuild(record: dict[str, Any], tensors: dict[str, torch.Tensor]) -> Core:
    model = _KINDS[record["estimator"]](**record["settings"])
    state = _STATE_OF_FORMAT_1 | record["state"] if record["format"] == 1 else record["state"]
    vars(model).update({name: state[name] for name in _STATE})
    model.trials_ = {form: FormTrial(**trial) for form, trial in record.get("trials", {}).items()}
    if record["classes"] is not None:
        model.classes_ = pd.Series(record["classes"]).to_numpy()
    columns = [_KINDS[column.pop("kind")](**column) for column in record["columns"]]
    if model.form_ == "attention":
        encoding = Encoding(columns, tensors.pop("mass").numpy(), model.encoding == "standard")
        fitted = model._build(encoding, np.random.default_rng(0))
        fitted.grow(record.get("dense_shares", []))
        fitted.load_state_dict(tensors)
        fitted.steps = model.n_steps_
    else:
        fitted = Printed(Scorecard.model_validate(record["scorecard"]), columns)
    model._adopt(model.form_, fitted, record["labels"], record["named"])
    return model
