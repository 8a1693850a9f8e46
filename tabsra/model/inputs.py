"""Raw frames, arrays and weights, checked and turned into plain values."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, column_or_1d

from tabsra.core.errors import InputError, did_you_mean
from tabsra.runtime.values import as_numbers


def as_frame(X: Any) -> pd.DataFrame:
    """Return ``X`` as a frame whose headers are all different; an array's are 0, 1, 2..."""
    if issparse(X):
        raise InputError("X is sparse, which is not supported. Pass X.toarray() instead.")
    frame = X if isinstance(X, pd.DataFrame) else _frame_from_array(X)
    repeated = [name for name, count in Counter(headers(frame)).items() if count > 1]
    if repeated:
        raise InputError(f"Columns must have different names, but these repeat: {repeated}.")
    return frame


def as_training_frame(X: Any) -> pd.DataFrame:
    """Return ``X`` as a frame that is large enough to fit."""
    frame = as_frame(X)
    if frame.shape[1] == 0:
        shape = frame.shape
        raise InputError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if len(frame) < 2:
        raise InputError(f"Fitting needs at least 2 rows, but X has {len(frame)} sample(s).")
    return frame


def _frame_from_array(X: Any) -> pd.DataFrame:
    # As objects, the numbers in a list of mixed rows do not become text.
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but has {array.ndim} dimensions. Reshape your data "
            "with X.reshape(-1, 1) for one column or X.reshape(1, -1) for one row."
        )
    return pd.DataFrame(array, copy=False)


def headers(frame: pd.DataFrame) -> list[str]:
    """Return the column names as text, which is how the model matches and stores them."""
    return [str(name) for name in frame.columns.tolist()]


def find_columns(wanted: Iterable[Hashable], known: Sequence[str], needed_by: str) -> list[int]:
    """Return the position of each wanted column, or say which are absent."""
    position = {name: index for index, name in enumerate(known)}
    names = [str(name) for name in wanted]
    absent = [name for name in names if name not in position]
    if absent:
        hint = did_you_mean(absent[0], [name for name in known if name not in names])
        raise InputError(f"X lacks columns that {needed_by} names: {absent}.{hint}")
    return [position[name] for name in names]


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return one finite, non-negative weight for each row."""
    if sample_weight is None:
        return np.ones(n_rows)
    weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, ensure_all_finite=False)
    if weight.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape ({n_rows},), but has {weight.shape}.")
    if not np.isfinite(weight).all() or (weight < 0).any():
        raise InputError("sample_weight must be finite and not negative.")
    if not weight.any():
        raise InputError("sample_weight is zero for every row; some weights must be positive.")
    return weight


def as_exposure(exposure: Any, counted: np.ndarray) -> np.ndarray:
    """Return the exposure of each row that is `counted`."""
    if np.shape(exposure) != counted.shape:
        raise InputError(f"exposure must have shape {counted.shape}, but has {np.shape(exposure)}.")
    numbers = as_numbers(pd.Series(exposure, name="exposure"))[counted]
    if unusable := (~(np.isfinite(numbers) & (numbers > 0))).sum():
        raise InputError(
            f"exposure must be above 0, but is zero, negative or missing in {unusable} rows. "
            "Leave them out."
        )
    return numbers


def as_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Number each row's group. A row whose group is missing is a group by itself."""
    if np.shape(groups) != (n_rows,):
        raise InputError(f"groups must have shape ({n_rows},), but has {np.shape(groups)}.")
    codes = pd.factorize(pd.Series(groups))[0]
    return np.where(codes < 0, n_rows + np.arange(n_rows), codes)


def as_target(y: Any, n_rows: int) -> np.ndarray:
    """Return one value for each row, none of them missing."""
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    try:
        target = column_or_1d(y.to_numpy() if isinstance(y, pd.Series) else y, warn=True)
    except ValueError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The target must be one column of real values: {cause}") from None
    if len(target) != n_rows:
        raise InputError(f"X has {n_rows} rows, but y has {len(target)}.")
    unusable = ~np.isfinite(target) if target.dtype.kind == "f" else pd.isna(target)
    if unusable.any():
        raise InputError(
            f"The target y is NaN, empty or infinite in {unusable.sum()} rows. Leave them out."
        )
    return target


def check_choice(setting: str, value: object, choices: Collection[str]) -> None:
    """Refuse a setting that is none of its choices."""
    if not isinstance(value, str) or value not in choices:
        hint = did_you_mean(value, choices)
        raise InputError(f"`{setting}` must be one of {list(choices)}, but is {value!r}.{hint}")
