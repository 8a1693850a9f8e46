"""Claim counts of French motor policies, beside LightGBM and an actuary's GLM."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import d2_tweedie_score, mean_poisson_deviance
from sklearn.model_selection import KFold, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

from benchmarks import measure
from benchmarks.bench import Bench, log
from benchmarks.findings import Findings, Target, markdown, table
from tabsra import TabSRALinearRegressor

#: From inputs, claims and years insured to a function that gives the claims per year.
Fit = Callable[[pd.DataFrame, pd.Series, pd.Series], Callable[[pd.DataFrame], np.ndarray]]
DEVIANCE, BALANCE, OURS = "Poisson deviance", "Actual over expected", "Attention"


def _tabsra(form: str, X: pd.DataFrame, claims: pd.Series, years: pd.Series) -> Callable:
    model = TabSRALinearRegressor(form=form, objective="poisson", random_state=0)
    return model.fit(X, claims, exposure=years).predict


def _lightgbm(X: pd.DataFrame, claims: pd.Series, years: pd.Series) -> Callable:
    import lightgbm
    from joblib import effective_n_jobs

    fitted, held = train_test_split(np.arange(len(X)), test_size=0.15, random_state=0)
    rows, stop = (
        lightgbm.Dataset(X.iloc[part], (claims / years).iloc[part], weight=years.iloc[part])
        for part in (fitted, held)
    )
    settings = {"objective": "poisson", "learning_rate": 0.05, "verbose": -1}
    return lightgbm.train(
        settings | {"num_threads": effective_n_jobs(None)},
        rows,
        5000,
        valid_sets=[stop],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    ).predict


def _glm(X: pd.DataFrame, claims: pd.Series, years: pd.Series) -> Callable:
    bins = KBinsDiscretizer(20, quantile_method="averaged_inverted_cdf", random_state=0)
    terms = make_column_transformer(
        (bins, make_column_selector(dtype_include="number")), remainder=OneHotEncoder(), n_jobs=1
    )
    model = make_pipeline(terms, PoissonRegressor(alpha=1e-5, solver="newton-cholesky"))
    return model.fit(X, claims / years, poissonregressor__sample_weight=years).predict


MODELS: dict[str, Fit] = {
    OURS: partial(_tabsra, "attention"),
    "Switches": partial(_tabsra, "switches"),
    "Scorecard": partial(_tabsra, "scorecard"),
    "LightGBM": _lightgbm,
    "GLM": _glm,
}


def run(bench: Bench) -> Findings:
    X = pd.read_parquet(bench.data / "french_motor.parquet").drop(columns=["IDpol", "ClaimAmount"])
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    claims, years = X.pop("ClaimNb"), X.pop("Exposure")
    frame = table({name: _row(name, X, claims, years) for name in MODELS}, "Model")
    ratios, off = frame.at[OURS, DEVIANCE] / frame[DEVIANCE], abs(frame.at[OURS, BALANCE] - 1)
    what = "French motor: deviance over"
    targets = [
        Target(f"{what} LightGBM's", ratios["LightGBM"], "at most", 1, "{:.4f}×"),
        Target(f"{what} the GLM's", ratios["GLM"], "at most", 0.98, "{:.4f}×"),
        Target("French motor: error of the balance", off, "at most", 0.01, "{:.2%}"),
    ]
    return Findings(
        {"motor": markdown(frame, dict.fromkeys(frame.columns[:-1], "{:.4f}"))}, targets
    )


def _row(name: str, X: pd.DataFrame, claims: pd.Series, years: pd.Series) -> dict[str, float]:
    """Judge every policy by the fit that left its fold out."""
    log.info("French motor: fitting %s", name)
    rates, seconds = np.empty(len(X)), []
    for train, test in KFold(5, shuffle=True, random_state=42).split(X):
        rows = (part.iloc[train] for part in (X, claims, years))
        predict, taken = measure.timed(partial(MODELS[name], *rows))
        rates[test] = predict(X.iloc[test])
        seconds.append(taken)
    return {
        DEVIANCE: mean_poisson_deviance(claims / years, rates, sample_weight=years),
        "D²": d2_tweedie_score(claims / years, rates, sample_weight=years, power=1),
        BALANCE: claims.sum() / (rates * years).sum(),
        "Seconds per fit": float(np.mean(seconds)),
    }
