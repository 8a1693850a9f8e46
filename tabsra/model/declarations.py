"""From what a user declares about the columns to how each one is cut into slots."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from tabsra.config.controls import Controls
from tabsra.core.errors import InputError
from tabsra.core.records import MIN_REPORTED
from tabsra.model.inputs import check_choice, find_columns, headers
from tabsra.runtime.columns import (
    BinnedColumn,
    CategoricalColumn,
    EncodedColumn,
    NumericColumn,
    RoundedColumn,
    StandardColumn,
)
from tabsra.runtime.values import holds_numbers

DIRECTIONS = {"increasing": 1, "decreasing": -1}
MIN_LEVEL_ROWS = 2
MAX_ONE_HOT = 100  # the paper's encoders grow with the square of the one-hot width

Style = Literal["learned", "standard", "printed"]
_SCALES: dict[Style, type[NumericColumn]] = {
    "learned": NumericColumn,
    "standard": StandardColumn,
    "printed": RoundedColumn,
}


@dataclass(frozen=True)
class Declarations:
    """An estimator's settings for single columns, by name."""

    categorical: set[str]
    special: dict[str, Any]
    monotone: dict[str, str]
    controls: Controls
    #: 1 if a higher score is worse for the case, else -1.
    sign: int

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        categorical: Iterable[Hashable] | None,
        special: Mapping[Any, Iterable[float]] | None,
        monotone: Mapping[Any, str] | None,
        controls: Controls,
        sign: int,
    ) -> Self:
        """Check that the frame has each column that is named."""
        names = headers(frame)
        for key, name in controls.named_columns():
            find_columns([name], names, f"`controls.{key}`")
        listed = {names[i] for i in find_columns(_listed(categorical), names, "`categorical`")}
        codes, trends = _by_name(special, names, "special"), _by_name(monotone, names, "monotone")
        return cls(listed, codes, trends, controls, sign)

    def column(self, values: pd.Series, weight: np.ndarray, style: Style) -> EncodedColumn:
        """Describe one training column."""
        name, controls = str(values.name), self.controls
        direction = _direction(self.monotone[name], values.name) if name in self.monotone else 0
        is_listed = name in {*self.categorical, *controls.order, *controls.merge}
        column: EncodedColumn
        if holds_numbers(values) and not is_listed:
            codes = _codes(self.special.get(name), values.name)
            if edges := controls.bins.get(name):
                bins = [float(position) for position in range(len(edges) + 1)]
                column = BinnedColumn(name, sorted(set(codes)), bins, edges)
            else:
                column = _SCALES[style].fit(values, weight, codes)
        else:
            column = self._categories(values, style)
        bound = self.sign * (name in controls.missing_never_helps)
        return replace(column, direction=direction, missing_bound=bound)

    def _categories(self, values: pd.Series, style: Style) -> CategoricalColumn:
        name, controls = str(values.name), self.controls
        if name in controls.bins:
            raise InputError(
                f"Column {name!r} holds categories, so it cannot have `bins`. Use `merge`."
            )
        if name in self.monotone and name not in controls.order:
            raise InputError(
                f"Column {values.name!r} holds categories, which have no order, so it cannot be "
                "monotone. List them under `controls.order`, or take it out of `monotone`."
            )
        return CategoricalColumn.fit(
            values,
            MIN_REPORTED if style == "printed" else MIN_LEVEL_ROWS,
            MAX_ONE_HOT if style == "standard" else None,
            controls.order.get(name, ()),
            controls.merge.get(name, ()),
            controls.named_values(name),
        )


def _by_name(declared: Mapping[Any, Any] | None, names: list[str], setting: str) -> dict:
    if declared is None:
        return {}
    if not isinstance(declared, Mapping):
        raise InputError(f"`{setting}` must be a dict with columns as keys, but is {declared!r}.")
    find_columns(declared, names, f"`{setting}`")
    return {str(name): value for name, value in declared.items()}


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
