"""Which rows are held out for testing. A row keeps its side as the table grows."""

from typing import Literal

import numpy as np
import pandas as pd

from tabsra.errors import InputError

TEST_SHARE = 0.2
SplitBy = Literal["time", "group", "id", "inputs"]


def latest_rows(time: pd.Series) -> np.ndarray:
    """Mark the latest fifth of the rows, or as near to it as whole dates allow."""
    counts = time.value_counts().sort_index()
    if len(counts) < 2:
        raise InputError(
            f"The time column {time.name!r} has a single date, so no later rows can be held out. "
            "Move it from `time` to `drop`."
        )
    share_from = counts[::-1].cumsum()[::-1].iloc[1:] / len(time)
    boundary = (share_from - TEST_SHARE).abs().idxmin()
    return np.asarray(time >= boundary)


def hashed_rows(hashes: np.ndarray) -> np.ndarray:
    """Mark about a fifth of the rows, each by its own hash alone."""
    return hashes % np.uint64(10_000) < TEST_SHARE * 10_000


def input_hashes(inputs: pd.DataFrame) -> np.ndarray:
    """Hash each row's values, whatever the order of the columns."""
    ordered = inputs[sorted(inputs.columns, key=str.casefold)]
    return pd.util.hash_pandas_object(ordered, index=False).to_numpy()


def row_hashes(inputs: pd.DataFrame, key: pd.Series | None) -> np.ndarray:
    """Hash each row's key or, where it has none, its inputs and their occurrence number."""
    same = pd.Series(input_hashes(inputs))
    numbered = pd.DataFrame({"inputs": same, "occurrence": same.groupby(same).cumcount()})
    hashes = pd.util.hash_pandas_object(numbered, index=False).to_numpy()
    if key is None:
        return hashes
    return np.where(key.notna(), pd.util.hash_pandas_object(key, index=False), hashes)
