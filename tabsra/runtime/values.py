"""A pandas column of any type, as plain numbers or as numbered categories."""

from numbers import Real

import numpy as np
import pandas as pd

from tabsra.core.errors import InputError

_NUMBER_KINDS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
_TIME_KINDS = {"date", "datetime", "datetime64"}
_MAX_CODES = 50


def holds_numbers(values: pd.Series) -> bool:
    """Tell whether a column is on a scale (numbers, booleans, times) or holds categories."""
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind not in "OU":
        return values.dtype.kind in "biufcmM"
    kind = pd.api.types.infer_dtype(values.dropna() if values.dtype == object else values)
    return kind in _NUMBER_KINDS | _TIME_KINDS or (kind == "string" and _spells_amounts(values))


def _spells_amounts(values: pd.Series) -> bool:
    """Tell amounts that a blank cell turned into text. Whole numbers may be codes, and stay so."""
    if not values.head(1000).str.contains(".", regex=False, na=False).any():
        return False
    distinct = pd.Series(values.dropna().unique()).str.strip()
    numbers = pd.to_numeric(distinct[distinct != ""], errors="coerce")
    return len(numbers) > _MAX_CODES and bool(numbers.notna().all())


def as_numbers(values: pd.Series) -> np.ndarray:
    """Return a column as float64, with NaN for missing values. Times become seconds."""
    kind = values.dtype.kind
    if kind == "c":
        raise InputError(f"Complex data not supported: column {values.name!r} is complex.")
    if kind in "mM" or (kind == "O" and pd.api.types.infer_dtype(values.dropna()) in _TIME_KINDS):
        epoch = pd.Timestamp(0, tz="UTC")
        span = values if kind == "m" else pd.to_datetime(values, utc=True) - epoch
        values = span.dt.total_seconds()
    elif kind not in "biuf":
        values = _parse_numbers(values)
    if isinstance(values.dtype, np.dtype):
        return values.to_numpy(dtype=np.float64)
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def _parse_numbers(values: pd.Series) -> pd.Series:
    values = values.astype(object).map(_spelled)
    parsed = pd.to_numeric(values, errors="coerce")
    unreadable = int((parsed.isna() & values.notna()).sum())
    if unreadable:
        raise InputError(
            f"Column {values.name!r} must hold numbers, but {unreadable} of its values are not. "
            "Correct them or leave them empty."
        )
    return parsed


def _spelled(cell: object) -> object:
    """Undo what a text file does to a missing value and to a boolean."""
    if isinstance(cell, str):
        return {"": np.nan, "true": 1, "false": 0}.get(cell.strip().lower(), cell)
    return cell


def as_categories(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return a code for each row, -1 for a missing value, and the label of each code."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, distinct = values.array.codes, values.dtype.categories
    else:
        try:
            codes, distinct = values.array.factorize()
        except TypeError:  # cells that cannot be hashed, such as lists
            codes, distinct = values.map(str, na_action="ignore").array.factorize()
    return codes, [_label(value) for value in distinct.tolist()]


def _label(value: object) -> str:
    """Spell a category so that 1, 1.0 and "1" agree: a NaN turns a column of ints to floats."""
    if isinstance(value, Real) and not isinstance(value, bool) and float(value).is_integer():
        return str(int(value))  # type: ignore[call-overload]
    return str(value)
