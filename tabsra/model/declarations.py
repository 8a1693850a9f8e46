"""What the caller says about columns, checked against the table and turned into columns."""

from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tabsra.core.errors import InputError
from tabsra.model.columns import CategoricalColumn, EncodedColumn, NumericColumn, StandardColumn
from tabsra.model.inputs import check_choice, find_columns, headers, holds_numbers

DIRECTIONS = {"increasing": 1, "decreasing": -1}
MAX_ONE_HOT = 100  # the paper's encoders grow with the square of the one-hot width


def fit_columns(
    frame: pd.DataFrame,
    weight: np.ndarray,
    *,
    standard: bool,
    categorical: Iterable[Hashable] | None,
    special: Mapping[Any, Iterable[float]] | None,
    monotone: Mapping[Any, str] | None,
) -> list[EncodedColumn]:
    """Describe each column of the frame."""
    names = headers(frame)
    categories = find_columns(_listed(categorical), names, "`categorical`")
    codes = _by_position(special, names, "special")
    trends = _by_position(monotone, names, "monotone")

    def fit_column(position: int, values: pd.Series) -> EncodedColumn:
        if holds_numbers(values) and position not in categories:
            kind = StandardColumn if standard else NumericColumn
            direction = _direction(trends[position], values.name) if position in trends else 0
            return kind.fit(values, weight, _codes(codes.get(position), values.name), direction)
        if position in trends:
            raise InputError(
                f"Column {values.name!r} holds categories, which have no order, so it cannot be "
                "monotone. Code it as numbers, or take it out of `monotone`."
            )
        return CategoricalColumn.fit(values, MAX_ONE_HOT if standard else None)

    return [fit_column(position, values) for position, (_, values) in enumerate(frame.items())]


def _by_position(declared: Mapping[Any, Any] | None, names: list[str], setting: str) -> dict:
    if declared is None:
        return {}
    if not isinstance(declared, Mapping):
        raise InputError(f"`{setting}` must be a dict with columns as keys, but is {declared!r}.")
    return dict(zip(find_columns(declared, names, f"`{setting}`"), declared.values(), strict=True))


def _listed(value: Any) -> list:
    """Accept a lone item in place of a list."""
    if value is None:
        return []
    return list(value) if pd.api.types.is_list_like(value) else [value]


def _direction(trend: str, name: Hashable) -> int:
    check_choice(f"monotone[{name!r}]", trend, DIRECTIONS)
    return DIRECTIONS[trend]


def _codes(declared: Any, name: Hashable) -> list[float]:
    codes = _listed(declared)
    if not all(isinstance(code, Real) and np.isfinite(float(code)) for code in codes):
        raise InputError(f"`special[{name!r}]` must list finite numbers, but is {declared!r}.")
    return [float(code) for code in codes]
