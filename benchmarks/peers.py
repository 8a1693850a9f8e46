"""The models that tabsra is measured against, as estimators on raw frames."""

from typing import Any, Self

import numpy as np
import pandas as pd
import xgboost
from joblib import effective_n_jobs
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import Split


def _encoder() -> Any:
    """Z-scores and one-hot columns, as in the TabSRA paper."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        n_jobs=1,  # or the run's limit would start worker processes for this small job
    )


def _stopping_rows(X: Any, y: np.ndarray, regression: bool, share: float) -> list[Any]:
    """Set aside some of the training rows for early stopping."""
    return train_test_split(
        X, y, test_size=share, random_state=0, stratify=None if regression else y
    )


def linear(split: Split, **settings: Any) -> Pipeline:
    model = LinearRegression() if split.regression else LogisticRegression(**settings)
    return make_pipeline(_encoder(), model)


def linear_contributions(fitted: Pipeline, X: pd.DataFrame) -> np.ndarray:
    """Coefficient times z-score, for a frame of numbers."""
    return fitted[0].transform(X) * fitted[-1].coef_.ravel()


def tree(split: Split, **settings: Any) -> Pipeline:
    return make_pipeline(_encoder(), DecisionTreeClassifier(**settings))


def forest(split: Split, **settings: Any) -> Pipeline:
    return make_pipeline(_encoder(), RandomForestClassifier(**settings))


def mlp(split: Split, widths: tuple[int, ...], **settings: Any) -> Pipeline:
    """Hidden layers are `widths` times as wide as the encoded input."""
    inputs = _encoder().fit_transform(split.X_train).shape[1]
    return make_pipeline(_encoder(), MLPClassifier([w * inputs for w in widths], **settings))


def ebm(split: Split, **settings: Any) -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier

    # EBM's own default leaves a core idle; None follows the run's thread limit.
    return ExplainableBoostingClassifier(n_jobs=None, **settings)


def optbinning(split: Split) -> Any:
    from optbinning import BinningProcess, Scorecard

    text = list(split.X_train.select_dtypes(exclude="number"))
    bins = BinningProcess(list(split.X_train), categorical_variables=text)
    # It takes text only as NumPy objects.
    as_objects = FunctionTransformer(lambda X: X.astype(dict.fromkeys(text, object)))
    return make_pipeline(as_objects, Scorecard(bins, LogisticRegression()))


def catboost(split: Split) -> Pipeline:
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(split.X_train.select_dtypes(exclude=["number", "bool"]))
    kind = CatBoostRegressor if split.regression else CatBoostClassifier
    model = kind(
        cat_features=text, thread_count=effective_n_jobs(None), verbose=0, allow_writing_files=False
    )
    # It takes no missing value in a category.
    return make_pipeline(FunctionTransformer(_named_gaps, kw_args={"columns": text}), model)


def _named_gaps(X: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return X.astype(dict.fromkeys(columns, object)).fillna(dict.fromkeys(columns, "missing"))


class XGBoost:
    """XGBoost with native categories, stopped early on a share of the training rows."""

    def __init__(self, split: Split, stopping_share: float, **settings: Any) -> None:
        self.regression, self.stopping_share = split.regression, stopping_share
        kind = xgboost.XGBRegressor if split.regression else xgboost.XGBClassifier
        self.model: Any = kind(enable_categorical=True, **settings)

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        text = X.select_dtypes(exclude="number")
        self.categories = {c: pd.Index(text[c].dropna().unique()).sort_values() for c in text}
        X_fit, X_stop, y_fit, y_stop = _stopping_rows(
            self._coded(X), y, self.regression, self.stopping_share
        )
        self.model.fit(X_fit, y_fit, eval_set=[(X_stop, y_stop)], verbose=False)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict(self._coded(X))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(self._coded(X))

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        """TreeSHAP, over only the trees that predict: those past the best round are left out."""
        matrix = xgboost.DMatrix(self._coded(X), enable_categorical=True)
        trees = (0, self.model.best_iteration + 1)
        booster = self.model.get_booster()
        return booster.predict(matrix, pred_contribs=True, iteration_range=trees)[:, :-1]

    def _coded(self, X: pd.DataFrame) -> pd.DataFrame:
        """An unseen category becomes a gap."""
        coded = {
            str(column): pd.Categorical.from_codes(known.get_indexer(pd.Index(X[column])), known)
            for column, known in self.categories.items()
        }
        return X.assign(**coded)


class TabNet:
    """TabNet for regression on numbers, stopped early on a share of the training rows."""

    def __init__(self, split: Split, stopping_share: float, **settings: Any) -> None:
        from pytorch_tabnet.tab_model import TabNetRegressor

        self.stopping_share, self.settings = stopping_share, settings
        self.model = TabNetRegressor(verbose=0, device_name="cpu")

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        X_fit, X_stop, y_fit, y_stop = _stopping_rows(
            X.to_numpy(), y[:, None], True, self.stopping_share
        )
        self.model.fit(X_fit, y_fit, eval_set=[(X_stop, y_stop)], **self.settings)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.model.predict(X.to_numpy()).ravel()

    def contributions(self, X: pd.DataFrame) -> np.ndarray:
        """The masks, aggregated over the decision steps."""
        return self.model.explain(X.to_numpy())[0]
