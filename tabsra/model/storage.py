"""A fitted model as two files: its tensors in safetensors, and all the rest in JSON."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import save
from sklearn.utils.validation import check_is_fitted

from tabsra.core.scorecard import FormTrial
from tabsra.model.base import Core
from tabsra.model.estimators import ESTIMATORS
from tabsra.model.printed import Printed
from tabsra.model.saved import FORMAT, RECORD, TENSORS, opened
from tabsra.model.weights import Weights

_STATE = ("n_steps_", "target_mean_", "target_deviation_", "shift_", "form_")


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
    if isinstance(weights := model.model_, Weights):
        tensors = {**weights.arrays, "mass": weights.encoding.mass}
    record = json.dumps(_plain(_describe(model)), indent=1, allow_nan=False)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / TENSORS).write_bytes(save(tensors))
    (folder / RECORD).write_text(record + "\n", encoding="utf-8")


def load_model(folder: str | Path) -> Any:
    """Return the fitted estimator that :func:`save_model` wrote. No code in the files is run."""
    with opened(folder) as (record, fitted):
        model = ESTIMATORS[record["estimator"]](**record["settings"])
        vars(model).update({name: record["state"][name] for name in _STATE})
        model.trials_ = {form: FormTrial(**t) for form, t in record.get("trials", {}).items()}
        if record["classes"] is not None:
            model.classes_ = pd.Series(record["classes"]).to_numpy()
        model._adopt(model.form_, fitted, record["labels"], record["named"])
        return model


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
        "dense_shares": model.model_.dense_shares if isinstance(model.model_, Weights) else [],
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
