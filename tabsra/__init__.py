"""Governed, self-explaining models for tables.

The public names load on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Explanation": "tabsra.model",
    "FeatureAttentionClassifier": "tabsra.model",
    "FeatureAttentionRegressor": "tabsra.model",
    "InputError": "tabsra.core.errors",
    "TabSRALinearClassifier": "tabsra.model",
    "TabSRALinearRegressor": "tabsra.model",
    "load_model": "tabsra.model",
    "read_table": "tabsra.data.reader",
    "save_model": "tabsra.model",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabsra' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
