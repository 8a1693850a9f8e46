"""Saved models: two plain files, reproducible to the byte, and refused when damaged."""

import json

import numpy as np
import pytest

from tabsra.core.errors import InputError
from tabsra.model.estimators import FeatureAttentionClassifier, TabSRALinearClassifier
from tabsra.model.storage import load_model, save_model

pytestmark = pytest.mark.usefixtures("brief")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def saved(brief, loans, tmp_path):
    save_model(TabSRALinearClassifier(random_state=0).fit(*loans), tmp_path / "first")
    return tmp_path / "first"


@pytest.mark.parametrize(("seed", "same"), [(0, True), (1, False)])
def test_the_seed_decides_the_bytes(saved, loans, tmp_path, seed, same):
    save_model(TabSRALinearClassifier(random_state=seed).fit(*loans), tmp_path / "second")
    first, second = contents(saved), contents(tmp_path / "second")
    assert set(first) == {"model.json", "model.safetensors"}
    assert (first["model.json"] == second["model.json"]) is same
    assert (first["model.safetensors"] == second["model.safetensors"]) is same


def test_a_loaded_model_saves_to_the_same_bytes(saved, tmp_path):
    save_model(load_model(saved), tmp_path / "again")
    assert contents(tmp_path / "again") == contents(saved)


def test_an_mlp_fitted_on_an_array_with_numpy_settings_survives(loans, tmp_path):
    X, y = loans[0].to_numpy(), np.array(["good", "bad"])[loans[1]]
    model = FeatureAttentionClassifier(
        output="mlp",
        n_heads=np.int64(2),
        special={2: np.array([-9])},
        random_state=np.random.RandomState(0),
    ).fit(X, y)
    save_model(model, tmp_path)
    loaded = load_model(tmp_path)
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert (loaded.n_steps_, loaded.n_parameters_) == (model.n_steps_, model.n_parameters_)


@pytest.mark.parametrize(
    ("change", "message"), [({"format": 99}, "format 99"), ({"estimator": "Path"}, "'Path'")]
)
def test_a_record_from_elsewhere_is_refused(saved, change, message):
    path = saved / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        load_model(saved)


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
def test_a_cut_or_missing_file_is_refused(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:100])
    with pytest.raises(InputError, match="Cannot load a model"):
        load_model(saved)
    (saved / name).unlink()
    with pytest.raises(InputError, match=name):
        load_model(saved)
