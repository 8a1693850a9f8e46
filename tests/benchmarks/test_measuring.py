"""The folds, the peers and their cache: where a wrong figure would pass unnoticed."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier

from benchmarks import datasets, measure
from benchmarks.bench import Bench
from benchmarks.models import XGBOOST, Model

DATA = datasets.generate("Few rows")
SPLIT = DATA.folds[0]


@pytest.fixture
def fits():
    return []


@pytest.fixture
def peer(fits):
    def build(split, **settings):
        fits.append(split)
        return DummyClassifier(**settings)

    return Model("Peer", build, {"strategy": "prior"}, "sklearn")


def test_each_row_is_tested_once_and_never_where_it_trained():
    tested = np.concatenate([fold.X_test.index for fold in DATA.folds])
    assert sorted(tested) == list(DATA.X.index)
    for fold in DATA.folds:
        assert fold.X_train.index.intersection(fold.X_test.index).empty
        assert (fold.y_test == DATA.y[fold.X_test.index]).all()


def test_loading_drops_the_id_and_reads_a_blank_as_a_gap(tmp_path):
    text = "customerID,SeniorCitizen,TotalCharges,Churn\na,0,1.5,No\nb,1, ,Yes\n"
    (tmp_path / "blastchar_telco.csv").write_text(text)
    data = datasets.load("Blastchar", tmp_path)
    assert data.X.fillna(-1).to_dict("list") == {
        "SeniorCitizen": ["0", "1"],
        "TotalCharges": [1.5, -1],
    }
    assert data.y.tolist() == [0, 1]


def test_a_peer_is_fitted_once_on_equal_rows(peer, fits, tmp_path):
    first = measure.outputs(peer, SPLIT, tmp_path)
    again = measure.outputs(peer, replace(SPLIT, X_train=SPLIT.X_train.copy()), tmp_path)
    assert len(fits) == 1
    assert (first.predictions == again.predictions).all()


@pytest.mark.parametrize(
    "change",
    [
        {"y_train": 1 - SPLIT.y_train},
        {"X_train": SPLIT.X_train.assign(u=0.0)},
        {"X_test": SPLIT.X_test[::-1]},
    ],
)
def test_other_rows_void_the_cache(peer, tmp_path, change):
    measure.outputs(peer, SPLIT, tmp_path)
    assert not measure.is_cached(peer, [replace(SPLIT, **change)], tmp_path)


def test_other_settings_or_another_version_void_the_cache(peer, tmp_path, monkeypatch):
    measure.outputs(peer, SPLIT, tmp_path)
    assert not measure.is_cached(replace(peer, settings={"strategy": "uniform"}), [SPLIT], tmp_path)
    monkeypatch.setattr(measure, "version", lambda library: "0.0")
    assert not measure.is_cached(peer, [SPLIT], tmp_path)


def test_the_product_is_never_cached(peer, tmp_path):
    measure.outputs(replace(peer, library=None), SPLIT, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_quick_run_shows_a_slow_peer_only_from_the_cache(peer, tmp_path):
    slow, full = replace(peer, slow=True), Bench(tmp_path, tmp_path, tmp_path)
    quick = replace(full, quick=True)
    assert np.isnan(quick.fold_scores(slow, DATA)).all()
    full.fold_scores(slow, DATA)
    assert quick.fold_scores(slow, DATA).tolist() == [50] * 5


def test_treeshap_explains_the_trees_that_predict_whatever_categories_the_batch_has():
    fitted = XGBOOST.fit(SPLIT)
    rows = SPLIT.X_test.query("c0 != 'k0'").head(50)
    assert fitted.predict_proba(rows) == pytest.approx(
        fitted.predict_proba(SPLIT.X_test)[SPLIT.X_test.index.get_indexer(rows.index)]
    )
    sums = XGBOOST.contributions(fitted, rows).sum(axis=1)
    probabilities = fitted.predict_proba(rows)[:, 1]
    intercept = np.log(probabilities[0] / (1 - probabilities[0])) - sums[0]
    assert expit(intercept + sums) == pytest.approx(probabilities, abs=1e-5)
