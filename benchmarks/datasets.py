"""The tables that are measured: public data sets, generated tables, and their folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.model_selection import KFold, PredefinedSplit, StratifiedKFold

Metric = Literal["AUC", "AP", "R²"]


@dataclass(frozen=True, eq=False)
class Split:
    """The training rows and the test rows of one fold."""

    X_train: pd.DataFrame
    y_train: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    metric: Metric

    @property
    def regression(self) -> bool:
        return self.metric == "R²"


@dataclass(frozen=True, eq=False)
class Dataset:
    """A raw frame, in which categories are text, with its target and the metric that judges it."""

    name: str
    X: pd.DataFrame
    y: np.ndarray
    metric: Metric = "AUC"
    #: Each row's fold, if the table comes with them.
    fold: np.ndarray | None = None

    def split(self, train: np.ndarray, test: np.ndarray) -> Split:
        X, y = self.X, self.y
        return Split(X.iloc[train], y[train], X.iloc[test], y[test], self.metric)

    def holdout(self, train_rows: int) -> Split:
        """Train on the first rows: only for generated tables, whose order means nothing."""
        return self.split(np.arange(train_rows), np.arange(train_rows, len(self.y)))

    @cached_property
    def folds(self) -> list[Split]:
        kind = KFold if self.metric == "R²" else StratifiedKFold
        splitter = (
            kind(5, shuffle=True, random_state=42)
            if self.fold is None
            else PredefinedSplit(self.fold)
        )
        return [self.split(*rows) for rows in splitter.split(self.X, self.y)]


@dataclass(frozen=True)
class Source:
    """How a public file becomes a data set. Without an `event`, the target is a quantity."""

    file: str
    target: str
    event: object = None
    metric: Metric = "AUC"
    drop: Sequence[str] = ()
    codes: Sequence[str] = ()
    complete_rows_only: bool = False
    read: dict[str, Any] = field(default_factory=dict)


_ADULT_COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status"),
    *("occupation", "relationship", "race", "sex", "capital-gain", "capital-loss"),
    *("hours-per-week", "native-country", "income"),
]

# Rows, columns and categories follow Table 2 of the TabSRA paper where it has the set.
SOURCES = {
    "Bank Churn": Source(
        "bank_churn.csv", "Exited", 1, drop=["RowNumber", "CustomerId", "Surname"]
    ),
    "Credit Default": Source(
        "credit_default.csv.gz",
        "default payment next month",
        1,
        drop=["ID"],
        codes=["SEX", "EDUCATION", "MARRIAGE"],
        read={"header": 1},
    ),
    "Bank Marketing": Source("bank_marketing.csv.gz", "y", "yes", read={"sep": ";"}),
    "Adult": Source(
        "adult.data.gz",
        "income",
        ">50K",
        complete_rows_only=True,
        read={"names": _ADULT_COLUMNS, "skipinitialspace": True, "na_values": "?"},
    ),
    "Blastchar": Source(
        "blastchar_telco.csv",
        "Churn",
        "Yes",
        drop=["customerID"],
        codes=["SeniorCitizen"],
        read={"na_values": " "},
    ),
    "HELOC": Source("heloc.csv", "RiskPerformance", "Bad"),
    "German Credit": Source("german_credit.csv", "credit_risk", "bad"),
    "Telco averages": Source(
        "telco_churn_3month_avg.csv.gz",
        "churn",
        1,
        drop=["user_account_id", "_c0", "year", "month"],
    ),
    "Credit Card Fraud": Source("credit_card_fraud_day1.csv.gz", "Class", 1, "AP", drop=["Time"]),
    "Bike Sharing": Source(
        "bike_sharing_hour.csv.gz",
        "cnt",
        metric="R²",
        drop=["instant", "dteday", "casual", "registered"],
        codes=["season", "weathersit"],
    ),
}
MAIN = ("Bank Churn", "Credit Default", "Bank Marketing", "Adult", "Blastchar", "HELOC")
CHECK = ("German Credit", "Telco averages", "Credit Card Fraud", "Bike Sharing")
BINARY_SUITE = (
    *("credit_data", "email_spam", "health_insurance", "lending_club"),
    *("taxi_tips", "hypothyroid", "remote_work", "benefits"),
)
REGRESSION_SUITE = (
    *("diamonds", "hotel_rates", "concrete", "power_plant"),
    *("protein", "wages", "doctor_contacts", "cpu_activity"),
)


@cache
def load_suite(name: str, folder: Path) -> Dataset:
    """Read one of the suite's tables, with its own three folds."""
    frame = pd.read_parquet(folder / "suite" / f"{name}.parquet")
    y, fold = frame.pop("target"), frame.pop("fold").to_numpy()
    if name in REGRESSION_SUITE:
        return Dataset(name, frame, y.to_numpy(float), "R²", fold)
    return Dataset(name, frame, pd.factorize(y, sort=True)[0], fold=fold)


@cache
def load(name: str, folder: Path) -> Dataset:
    """Read one of `SOURCES` from the folder that holds the public files."""
    source = SOURCES[name]
    frame = pd.read_csv(folder / source.file, **source.read).drop(columns=list(source.drop))
    if source.complete_rows_only:
        frame = frame.dropna().reset_index(drop=True)
    target = frame.pop(source.target)
    y = target.astype(float) if source.event is None else target.eq(source.event).astype(int)
    return Dataset(
        name, frame.astype(dict.fromkeys(source.codes, str)), y.to_numpy(), source.metric
    )


class _Categories:
    """Random categorical columns, and random effects of them, each of unit variance."""

    def __init__(self, rng: np.random.Generator, rows: int, levels: Sequence[int]) -> None:
        self.rng, self.levels = rng, levels
        self.codes = [rng.choice(n, rows, p=self._shares(n)) for n in levels]

    @staticmethod
    def _shares(levels: int) -> np.ndarray:
        """As in real tables, a few categories are common and many are rare."""
        weights = np.arange(1, levels + 1) ** -0.7
        return weights / weights.sum()

    def effect(self, *columns: int) -> np.ndarray:
        """One free value for each combination of these columns' categories."""
        cells = self.rng.normal(size=[self.levels[c] for c in columns])
        return _standardised(cells[tuple(self.codes[c] for c in columns)])

    def half(self, column: int) -> np.ndarray:
        """Whether each row falls in a random half of the column's categories."""
        levels = self.levels[column]
        return np.isin(self.codes[column], self.rng.permutation(levels)[: levels // 2])

    def frame(self) -> pd.DataFrame:
        columns = {f"c{i}": np.char.add("k", c.astype(str)) for i, c in enumerate(self.codes)}
        return pd.DataFrame(columns)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _pairs(c: _Categories) -> np.ndarray:
    return c.effect(0, 1) + c.effect(2, 3) + c.effect(1, 4)


def _triples(c: _Categories) -> np.ndarray:
    return c.effect(0, 1, 2) + c.effect(3, 4, 5)


def _switches(c: _Categories) -> np.ndarray:
    reversed_effect = np.where(c.half(0), 1, -1) * c.effect(1)
    return reversed_effect + np.where(c.half(2), c.effect(3), c.effect(4))


def _rules(c: _Categories) -> np.ndarray:
    rules = [c.half(i) & c.half(i + 1) & c.half(i + 2) for i in (0, 2, 4, 6)]
    return np.array([1, -1, 1, -1]) @ np.array(rules)


def _products(c: _Categories) -> np.ndarray:
    return c.effect(0) * c.effect(1) + c.effect(2) * c.effect(3)


@dataclass(frozen=True)
class Recipe:
    """A generated table: its rows, the categories in each column, and how columns interact."""

    rows: int
    levels: Sequence[int]
    interaction: Callable[[_Categories], np.ndarray]
    metric: Metric = "AUC"


RECIPES = {
    "Pairs": Recipe(12_000, (4, 6, 8, 5, 10, 3, 12, 7, 2, 5), _pairs),
    "Triples": Recipe(12_000, (3, 4, 3, 2, 5, 4, 6, 3, 8, 2), _triples),
    "Switches": Recipe(10_000, (4, 8, 2, 10, 6, 5, 3, 12), _switches),
    "Rules": Recipe(10_000, (2, 4, 6, 4, 2, 8, 4, 6, 2, 5, 3, 9, 4, 7, 3, 2), _rules),
    "Many levels": Recipe(20_000, (60, 5, 25, 8, 300, 4, 12, 3), _products),
    "Few rows": Recipe(2_000, (3, 4, 5, 3, 4, 6, 2, 8), _pairs),
    "Pairs, regression": Recipe(8_000, (7, 5, 12, 4, 6, 9, 3, 15), _pairs, "R²"),
}


@cache
def generate(name: str, seed: int = 0) -> Dataset:
    """One of `RECIPES`: the interaction, a main effect of every other column, and two numbers."""
    recipe = RECIPES[name]
    rng = np.random.default_rng([seed, *name.encode()])
    categories = _Categories(rng, recipe.rows, recipe.levels)
    u, v = rng.normal(size=(2, recipe.rows))
    main = np.sum([categories.effect(c) for c in range(0, len(recipe.levels), 2)], axis=0)
    score = 1.3 * _standardised(recipe.interaction(categories)) + 0.8 * _standardised(main)
    score += 0.4 * u + 0.4 * np.sin(2 * v) - 1
    X = categories.frame().assign(u=u, v=v)
    return Dataset(name, X, _outcome(score, recipe.metric, rng), recipe.metric)


def _outcome(score: np.ndarray, metric: Metric, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(score) if metric == "R²" else rng.binomial(1, expit(score))
