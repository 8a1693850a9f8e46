"""Dense networks join the model where there is signal for them, and keep every guarantee."""

import numpy as np
import pandas as pd
import pytest
import torch

from tabsra import TabSRALinearClassifier, TabSRALinearRegressor, load_model, save_model
from tabsra.model import ensemble
from tabsra.model.layers import Dropout, Perceptrons
from tabsra.model.whitening import whitened

MONOTONE = {"d": "increasing"}


@pytest.fixture(scope="module")
def waves():
    """Many small interactions, and little noise."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (4000, 4)), columns=list("abcd"))
    y = X.d + np.sin(X[["a", "b", "c"]] @ rng.normal(0, 2.5, (3, 6))).sum(axis=1)
    return X, y + rng.normal(0, 0.2, len(X))


def fit(X, y, **settings):
    model = TabSRALinearRegressor(monotone=MONOTONE, random_state=0, **settings)
    return model.fit(X[:3000], y[:3000])


@pytest.fixture(scope="module")
def dense(waves):
    return fit(*waves)


def test_dense_networks_cut_the_error_on_many_small_interactions(waves, dense, monkeypatch):
    X, y = (part[3000:] for part in waves)
    monkeypatch.setattr(ensemble, "_has_signal", lambda *_: False)
    assert 1 - dense.score(X, y) < 0.9 * (1 - fit(*waves).score(X, y))


def test_a_dense_model_adds_up_stays_monotone_and_is_saved_whole(waves, dense, tmp_path):
    X = waves[0]
    found = dense.explain(X)
    assert min(dense.model_.dense_shares) > 0
    assert dense.predict(X) == pytest.approx(found.intercept + found.contributions.values.sum(1))
    assert found.attention.stack().between(0, 1).all()
    assert (dense.predict(X.assign(d=X.d + 0.05)) >= dense.predict(X) - 1e-5).all()
    save_model(dense, tmp_path)
    loaded = load_model(tmp_path)
    assert loaded.explain(X).contributions.equals(found.contributions)
    assert (loaded.n_curves_, loaded.n_parameters_) == (dense.n_curves_, dense.n_parameters_)


@pytest.mark.parametrize("kind", [TabSRALinearClassifier, TabSRALinearRegressor])
def test_additive_data_gets_no_dense_networks(waves, kind):
    X = waves[0]
    y = 2 * X.a + X.b + np.random.default_rng(1).logistic(size=len(X)) > 0
    assert kind(random_state=0).fit(X, y.astype(int)).model_.dense_shares == []


def test_a_reader_gives_on_raw_units_what_it_learned_on_whitened_ones():
    rng = np.random.default_rng(0)
    raw = torch.from_numpy(rng.normal(3, 1, (5, 300)).cumsum(0)).float()
    reader, units = Perceptrons(2, [5, 4, 3], (0, 0), rng), raw.clone()
    torch.nn.init.ones_(reader.layers[-1].weight)
    with whitened(units, [reader]):
        learned = reader(units)
    assert units.corrcoef()[3, 4] < 0.8 * raw.corrcoef()[3, 4]
    assert torch.allclose(reader(raw), learned, atol=1e-4)


def test_dropout_draws_a_new_mask_each_time_and_keeps_the_mean():
    drop, ones = Dropout(0.25, np.random.default_rng(0)), torch.ones(100, 100)
    first, second = drop(ones), drop(ones)
    assert (first != second).float().mean() == pytest.approx(2 * 0.25 * 0.75, abs=0.03)
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert drop.eval()(ones) is ones


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("encoding", ["learned", "standard"])
def test_a_gpu_trains_as_well_as_the_processor(waves, encoding, tmp_path):
    X, y = (part[3000:] for part in waves)
    on_cpu, on_gpu = (fit(*waves, encoding=encoding, device=name) for name in ("cpu", "cuda"))
    assert on_gpu.score(X, y) == pytest.approx(on_cpu.score(X, y), abs=0.03)
    save_model(on_gpu, tmp_path)
    assert np.array_equal(load_model(tmp_path).predict(X), on_gpu.predict(X))
