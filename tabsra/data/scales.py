"""How a column of another model's scores is read: as probabilities, points, grades or amounts."""

from typing import Literal, Self

import numpy as np
import pandas as pd
import scipy

from tabsra.config import Project
from tabsra.config.model import ScaleKeys
from tabsra.core.errors import InputError
from tabsra.core.formatting import count, listing, number
from tabsra.core.records import Record
from tabsra.core.statistics import equal_bands
from tabsra.data.grades import evident_order
from tabsra.data.reader import categories
from tabsra.data.rows import Rows
from tabsra.data.schema import is_quantity

Kind = Literal["probability", "percent", "points", "grade", "quantity"]
#: Standard errors by which the outcomes must follow the scores, for their direction to be plain.
_CLEARLY = 3.0
#: Numbers of which this share lie from 0 to 1 are probabilities, with faults or codes among them.
_NEARLY_ALL = 0.9
#: Log-odds for each standard deviation of the points, so that a flat stretch keeps their order.
_LEAST_SLOPE = 0.02
_MAX_LISTED = 40


class Scale(Record):
    """What one column's values say of the event, or of the quantity."""

    column: str
    kind: Kind
    #: Whether a higher value is better or worse for the case. Grades run from the best.
    higher: Literal["better", "worse"]
    order: list[str] = []
    #: For points and grades: the log-odds of the adverse outcome are a line plus this curve.
    slope: float = 0.0
    knots: list[float] = [0.0]
    risks: list[float] = [0.0]
    #: Whether tabsra fitted those, as the column only ranks the cases.
    ranks_only: bool = False
    #: For a reader.
    in_words: str = ""

    @classmethod
    def fit(
        cls, keys: ScaleKeys, values: pd.Series, is_train: np.ndarray, train: Rows, project: Project
    ) -> Self:
        """Settle what `keys` leave open, from the names and range of `values`, and from `train`."""
        scale = cls._fit(keys, values, is_train, train, project)
        return scale.model_copy(update={"in_words": scale._in_words(project)})

    @classmethod
    def _fit(
        cls, keys: ScaleKeys, values: pd.Series, is_train: np.ndarray, train: Rows, project: Project
    ) -> Self:
        key, name = "model" if keys is project.model else "incumbent", str(keys.column)
        kind, order = _kind(keys, values, project), keys.order or []
        if kind == "grade" and not order:
            order = _order(values, key)
        of_event: Literal["better", "worse"] = "worse" if project.sign == 1 else "better"
        scale = cls(column=name, kind=kind, higher=keys.higher or of_event, order=order)
        scale._require_in_range(values, key, project)
        x = scale.numbers(values, project)[is_train]
        if (has := ~np.isnan(x)).sum() < project.policy.min_batch_rows:
            raise InputError(f"{name!r} has a score in only {count(has.sum(), 'training row')}.")
        x, rows, is_ranking = x[has], train.take(has), kind in ("points", "grade")
        stated = project.points if key == "model" and kind == "points" else None
        if stated and keys.higher != "worse":
            line = {"slope": 1 / stated.per_risk, "risks": [-stated.of(0.0) / stated.per_risk]}
            return scale.model_copy(update={"higher": "better", **line})
        higher = "worse" if keys.order else keys.higher
        # The model's own probabilities are judged as they are, even if they run the wrong way.
        if not higher and (is_ranking or (key == "incumbent" and kind != "quantity")):
            higher = _direction(x, rows, project) or (None if is_ranking else of_event)
            if not higher:
                raise _in_doubt(name, key, kind)
        if kind == "grade" and higher == "better":
            order, x, higher = order[::-1], len(order) - 1 - x, "worse"
        scale = scale.model_copy(update={"higher": higher or of_event, "order": order})
        return scale._with_curve(x, rows, project) if is_ranking else scale

    def settings(self) -> dict[str, object]:
        """Return the keys of a project file that leave nothing to be told again."""
        if self.kind in ("grade", "quantity"):
            return {"column": self.column} | ({"order": self.order} if self.order else {})
        return {"column": self.column, "scale": self.kind, "higher": self.higher}

    def numbers(self, values: pd.Series, project: Project) -> np.ndarray:
        """Return each value, or its place among the grades; NaN where it is no score."""
        return score_numbers(values, self.order, project)

    def scores(self, values: pd.Series, project: Project) -> np.ndarray:
        """Return the event's probability, or the quantity; NaN where there is no usable score."""
        x, objective = self.numbers(values, project), project.objective
        if self.kind in ("points", "grade"):
            risk = self.slope * x + np.interp(x, self.knots, self.risks)
            return np.asarray(objective.inverse_link(project.sign * risk))
        x = x / 100 if self.kind == "percent" else x
        x = x if self._is_of_event(project) else 1 - x
        return np.where(objective.can_predict(x), x, np.nan)

    def limit(self, values: pd.Series, declined: np.ndarray, project: Project) -> str:
        """Say which values are declined, by the best of them."""
        if self.kind not in ("points", "grade") or not declined.any():
            return ""
        x = self.numbers(values, project)[declined]
        if self.order:
            return f"grade {self.order[int(x.min())]} or worse"
        return (
            f"{number(x.min(), 6)} points or more"
            if self.higher == "worse"
            else f"{number(x.max(), 6)} points or fewer"
        )

    def _in_words(self, project: Project) -> str:
        if self.order:
            return f"grades, from the best to the worst: {listing(self.order, _MAX_LISTED)}"
        if self.kind in ("points", "quantity"):
            return (
                f"points, of which more are {self.higher}"
                if project.positive
                else "predictions of the outcome"
            )
        occurs = "occurs" if self._is_of_event(project) else "does not occur"
        return (
            f"the probability{', in per cent,' * (self.kind == 'percent')} that the event {occurs}"
        )

    def _is_of_event(self, project: Project) -> bool:
        return (self.higher == "worse") == (project.sign == 1)

    def _require_in_range(self, values: pd.Series, key: str, project: Project) -> None:
        x = self.numbers(values, project)
        if n := int((np.isnan(self.scores(values, project)) & ~np.isnan(x)).sum()):
            what, mend = f"no {self.kind}", f"If they are points, set `{key}.scale: points`"
            if self.kind == "quantity":
                what = f"no prediction that the objective {project.objective.name} allows"
                mend = "If they are predictions, set `objective: squared`"
            raise InputError(
                f"{self.column!r} holds {what} in {count(n, 'row')}. {mend}; if they are codes "
                "for “no score”, list them under `special`."
            )

    def _with_curve(self, x: np.ndarray, rows: Rows, project: Project) -> Self:
        """Follow the bad rate of ten bands by isotonic regression, and keep every rank."""
        bands, is_rising = equal_bands(x, rows.weight), self.higher == "worse"
        bad, sizes = project.adverse(rows.y), np.array([len(band) for band in bands])
        rates = np.array([rows.mean(bad, band) for band in bands])
        fit = scipy.optimize.isotonic_regression(rates, weights=sizes, increasing=is_rising)
        pooled = np.repeat(fit.weights, np.diff(fit.blocks))
        risks = scipy.special.logit((fit.x * pooled + 0.5) / (pooled + 1))
        risks = np.sort(risks)[:: 1 if is_rising else -1]
        knots = np.array([rows.mean(x, band) for band in bands])
        slope = _LEAST_SLOPE / (x.std() or 1) * (1 if is_rising else -1)
        curve = {"knots": knots.tolist(), "risks": (risks - slope * rows.mean(x)).tolist()}
        return self.model_copy(update={"slope": float(slope), "ranks_only": True, **curve})


def score_numbers(values: pd.Series, order: list[str] | None, project: Project) -> np.ndarray:
    """Return a column's scores as numbers; NaN for a missing one, a code or an unlisted grade."""
    if not pd.api.types.is_numeric_dtype(values):
        grades = categories(values, order or ())
        codes = (grades.cat.set_categories(order) if order else grades).cat.codes
        return np.where(codes >= 0, codes, np.nan)
    special = project.special.get(str(values.name), ())
    return np.where(is_quantity(values, special), values, np.nan)


def _kind(keys: ScaleKeys, values: pd.Series, project: Project) -> Kind:
    is_number = pd.api.types.is_numeric_dtype(values)
    if not project.positive and (keys.scale or keys.higher or keys.order):
        raise InputError(
            f"The target is a quantity, so {values.name!r} must hold predictions of it: `scale`, "
            "`higher` and `order` are for an event."
        )
    if values.dtype.kind == "M" or not (is_number or project.positive):
        raise InputError(f"{values.name!r} is named as a column of scores, but holds no numbers.")
    if not (is_number and project.positive):
        return "quantity" if is_number else "grade"
    if keys.scale or project.about(str(values.name)).unit == "%":
        return keys.scale or "percent"
    x = score_numbers(values, None, project)
    x = x[~np.isnan(x)]
    is_share = ((x >= 0) & (x <= 1)).sum() >= _NEARLY_ALL * len(x) and (x % 1).any()
    return "probability" if is_share else "points"


def _order(values: pd.Series, key: str) -> list[str]:
    if not (order := evident_order(values.dropna().unique())):
        raise InputError(
            f"The order of the {count(values.nunique(), 'grade')} in {values.name!r} cannot be "
            f"told from their names. {_ask(key, 'order')}"
        )
    return order


def _direction(x: np.ndarray, rows: Rows, project: Project) -> Literal["better", "worse"] | None:
    """Say what a higher value is for the case, if the outcomes clearly trend with its rank."""
    trend = rows.trend(x, project.adverse(rows.y), ~np.isnan(x))
    return None if abs(trend) < _CLEARLY else "worse" if trend > 0 else "better"


def _in_doubt(name: str, key: str, kind: Kind) -> InputError:
    return InputError(
        f"The training rows do not show which end of {name!r} is better for the case. "
        + _ask(key, "order" if kind == "grade" else "higher")
    )


def _ask(key: str, what: str) -> str:
    how = {
        "order": "List them, from the best to the worst, under",
        "higher": "Say whether a higher score is better or worse, with",
    }[what]
    return f"{how} `{key}.{what}`{f' (for `init`, --{key}-{what})' * (key == 'incumbent')}."
