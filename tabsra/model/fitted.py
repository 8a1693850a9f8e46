"""What a fitted estimator does with rows: it finds its columns, scores, explains and draws."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from tabsra.core.errors import InputError
from tabsra.core.objectives import Objective
from tabsra.core.scorecard import Scorecard, Switch
from tabsra.model.inputs import as_frame, find_columns, headers
from tabsra.model.printed import Printed
from tabsra.model.weights import Weights
from tabsra.runtime.columns import locate
from tabsra.runtime.frozen import Frozen, Reading, laid_out

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Explanation:
    """Each row's score, taken apart.

    Attributes
    ----------
    contributions : DataFrame
        What each cell adds to its row's score: log-odds for a classifier or a fraction, the
        target's units for squared error, and else the log of a multiplier. A column that the
        model does not use holds zeros.
    attention : DataFrame
        The weight that each cell was given, from 0 to 1, averaged over heads.
    intercept : float
        ``intercept + contributions.sum(axis=1)`` is the score.
    """

    contributions: pd.DataFrame
    attention: pd.DataFrame
    intercept: float


class Fitted(BaseEstimator):
    """The fitted attributes, and all that follows from them."""

    model_: Weights | Printed
    _unscaled: Frozen
    columns_: list[Hashable]
    named_: bool
    n_features_in_: int
    target_mean_: float
    target_deviation_: float
    #: What is added to every score, to meet a long-run event rate.
    shift_: float

    @property
    def _objective(self) -> Objective:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @property
    def _frozen(self) -> Frozen:
        """The model as the runtime evaluates it, on the scale of the link."""
        return self._unscaled.rescaled(self.target_mean_ + self.shift_, self.target_deviation_)

    @property
    def intercept_(self) -> float:
        return self._frozen.intercept

    @property
    def scorecard_(self) -> Scorecard | None:
        """The whole model, unless it is of the attention form."""
        return self._frozen.printed

    @property
    def switches_(self) -> list[Switch]:
        return list(self.scorecard_.switches) if self.scorecard_ else []

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The training frame's columns. As in scikit-learn, it exists only if all are text."""
        if not all(isinstance(label, str) for label in self.columns_):
            raise AttributeError("feature_names_in_")
        return np.array(self.columns_, dtype=object)

    def explain(self, X: Any) -> Explanation:
        """Take each row's score apart, exactly, into one contribution for each column.

        Returns
        -------
        Explanation
            Frames with the columns and the index of ``X``, and the intercept.
        """
        table = self._locate(X)
        self._require_additive()
        reading = self._read(table)
        contributions = table.label(reading.contributions)
        return Explanation(contributions, table.label(reading.attention), self.intercept_)

    def attention(self, X: Any) -> pd.DataFrame:
        """Return the weight of each cell, from 0 to 1, averaged over heads."""
        table = self._locate(X)
        return table.label(self._read(table).attention)

    def reinforce(self, X: Any) -> pd.DataFrame:
        """Return the reinforced vector ``o = a ⊙ x`` (equation 1 of the TabSRA paper).

        In the standard encoding ``x`` is a z-score, or the 1 of a category's one-hot. In the
        learned encoding it is the column's curve, so ``o`` is the contribution, in standard
        deviations of the target for a regressor.
        """
        table = self._locate(X)
        reading, model = self._read(table), self.model_
        if isinstance(model, Weights) and (encoding := model.encoding).standard:
            slot, amount = locate(model.columns, table.values)
            x = encoding.is_level[slot] + amount * encoding.is_knot[slot]
            return table.label(reading.attention * x)
        return table.label(reading.contributions / self.target_deviation_)

    def plot_curves(self, columns: Any = None) -> "Figure":
        """Draw the curves of some columns, or of all that are in use, with Matplotlib.

        A printed form's are exact. Those of attention are averages over the other columns.
        """
        from tabsra.model import plots

        check_is_fitted(self)
        model, used = self.model_, self._frozen.names
        self._require_additive()
        names = used if columns is None else list(map(str, np.atleast_1d(columns)))
        if absent := [name for name in names if name not in used]:
            raise InputError(f"The model does not use {absent}, so it has no curve for them.")
        series = (
            plots.printed_series(model.scorecard, name)
            if isinstance(model, Printed)
            else plots.average_series(self._frozen, model.encoding, name)
            for name in names
        )
        return plots.curves_figure(
            dict(zip(names, map(list, series), strict=True)), self._objective.unit
        )

    def plot_waterfall(self, case: Any) -> "Figure":
        """Draw how one row's contributions add up to its score, with Matplotlib."""
        from tabsra.model import plots

        row = case.to_frame().T.infer_objects() if isinstance(case, pd.Series) else case
        found = self.explain(row)
        if len(found.contributions) != 1:
            raise InputError(
                f"A waterfall is of one row, but {len(found.contributions)} were given."
            )
        values = as_frame(row).astype(object).iloc[0]
        return plots.waterfall_figure(
            found.intercept, found.contributions.iloc[0], values, self._objective.unit
        )

    def _require_additive(self) -> None:
        if not self._frozen.additive:
            raise InputError(
                "With output='mlp' the score is not a sum of contributions, so there are none to "
                "give. Call attention(X) for the weights, or fit with output='additive'."
            )

    def _score(self, X: Any) -> np.ndarray:
        reading = self._read(self._locate(X))
        return self._frozen.totals(reading)

    def _read(self, table: "_Table") -> Reading:
        return self._frozen.read(table.values, len(table.frame))

    def _locate(self, X: Any) -> "_Table":
        """Find the model's columns: by name if it was fitted on a frame and gets one."""
        check_is_fitted(self)
        frame, columns = as_frame(X), self.model_.columns
        by_name = self.named_ and isinstance(X, pd.DataFrame)
        if not by_name and frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        names = headers(frame) if by_name else [str(label) for label in self.columns_]
        positions = find_columns([column.name for column in columns], names, "the model")
        series = [values for _, values in frame.items()]
        return _Table(
            frame, positions, {names[position]: series[position] for position in positions}
        )


@dataclass(frozen=True)
class _Table:
    """A frame to score, where the model's columns lie in it, and their cells."""

    frame: pd.DataFrame
    positions: list[int]
    values: dict[str, pd.Series]

    def label(self, values: np.ndarray) -> pd.DataFrame:
        return laid_out(values, self.frame, self.positions)
