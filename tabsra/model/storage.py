"""A fitted model as two files: its tensors in safetensors, and all the rest in JSON."""

import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from tabsra.model import columns, estimators
from tabsra.model.base import Core
from tabsra.model.encoding import Encoding

FORMAT = 1
_STATE = [
    "names_",
    "n_features_in_",
    "n_steps_",
    "n_parameters_",
    "screened_out_",
    "y_mean_",
    "y_scale_",
]


def save_model(model: Core, folder: str | Path) -> None:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    tensors = {name: tensor.clone() for name, tensor in model.network_.state_dict().items()}
    save_file(tensors | {"mass": torch.tensor(model.encoding_.mass)}, folder / "model.safetensors")
    record = {
        "format": FORMAT,
        "estimator": type(model).__name__,
        "settings": model.get_params(),
        "state": {name: getattr(model, name) for name in _STATE},
        "classes": model.classes_.tolist() if model.binary else None,
        "columns": [{"kind": type(c).__name__, **asdict(c)} for c in model.encoding_.columns],
    }
    (folder / "model.json").write_text(json.dumps(record, indent=1), encoding="utf-8")


def load_model(folder: str | Path) -> Core:
    folder = Path(folder)
    record = json.loads((folder / "model.json").read_text(encoding="utf-8"))
    tensors = load_file(folder / "model.safetensors")
    model = getattr(estimators, record["estimator"])(**record["settings"])
    vars(model).update(record["state"])
    if model.binary:
        model.classes_ = np.array(record["classes"])
    found = [getattr(columns, c.pop("kind"))(**c) for c in record["columns"]]
    model.encoding_ = Encoding(found, tensors.pop("mass").numpy(), model.encoding == "standard")
    model.network_ = model._network(np.random.default_rng(0)).eval()
    model.network_.load_state_dict(tensors)
    return model
