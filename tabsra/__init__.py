"""Governed, self-explaining models for tables.

The public names load on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Explanation": "model.fitted",
    "FeatureAttentionClassifier": "model.estimators",
    "FeatureAttentionRegressor": "model.estimators",
    "InputError": "core.errors",
    "TabSRALinearClassifier": "model.estimators",
    "TabSRALinearRegressor": "model.estimators",
    "load_model": "model.storage",
    "load_scorer": "workflows.workspace",
    "read_table": "data.reader",
    "save_model": "model.storage",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabsra' has no attribute {name!r}")
    return getattr(import_module(f"tabsra.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
