"""The estimators behave as scikit-learn expects, and leave the process as they found it."""

import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from tabsra.core.errors import InputError
from tabsra.model.estimators import (
    FeatureAttentionClassifier,
    FeatureAttentionRegressor,
    TabSRALinearClassifier,
    TabSRALinearRegressor,
)

pytestmark = pytest.mark.usefixtures("brief")
UNLIKE_REPEATS = {
    "check_sample_weight_equivalence_on_dense_data": "printed knots count cases, not weights"
}


@parametrize_with_checks(
    [
        TabSRALinearClassifier(),
        TabSRALinearRegressor(),
        TabSRALinearClassifier(form="auto"),
        TabSRALinearRegressor(form="switches"),
        FeatureAttentionClassifier(),
        FeatureAttentionRegressor(),
    ],
    expected_failed_checks=lambda estimator: UNLIKE_REPEATS if estimator.form == "auto" else {},
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_takes_a_raw_frame(loans):
    pipeline = make_pipeline(FunctionTransformer(), TabSRALinearClassifier(random_state=0))
    grid = {"tabsralinearclassifier__n_heads": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", error_score="raise")
    assert search.fit(*loans).best_score_ > 0.75


@pytest.mark.parametrize("seed", [0, None])
def test_global_random_and_thread_state_are_left_as_found(loans, seed):
    def state():
        numpy_state = np.random.get_state()  # noqa: NPY002
        generators = random.getstate(), numpy_state[1].tolist(), numpy_state[2]
        return generators, torch.get_rng_state().tolist(), torch.get_num_threads()

    before = state()
    TabSRALinearClassifier(dropout=0.1, random_state=seed).fit(*loans).explain(loans[0])
    assert state() == before


def test_the_number_of_threads_does_not_change_the_model(loans):
    def scores(threads):
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            return TabSRALinearRegressor(random_state=0).fit(*loans).predict(loans[0])
        finally:
            torch.set_num_threads(before)

    assert np.array_equal(scores(1), scores(2))


def test_fitting_works_where_the_caller_has_turned_gradients_off(loans):
    with torch.no_grad():
        assert TabSRALinearClassifier(random_state=0).fit(*loans).n_steps_ > 0


def test_the_model_loads_neither_the_pipelines_libraries_nor_the_torch_compiler():
    program = (
        "import sys, numpy as np; from tabsra import TabSRALinearRegressor as R\n"
        "R(random_state=0).fit(np.arange(100.).reshape(50, 2), np.arange(50) % 3)\n"
        "heavy = 'prefect great_expectations evidently weasyprint xgboost torch._dynamo'\n"
        "print([name for name in heavy.split() if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoding": "lerned"}, "Did you mean 'learned'"),
        ({"normalizer": "max"}, "`normalizer` must be one of"),
        ({"n_heads": 0}, "`n_heads` must be a whole number above 0, but is 0"),
        ({"learning_rate": 0}, "`learning_rate` must be a number above 0"),
        ({"dropout": 1}, "`dropout` must be at least 0 and below 1"),
        ({"device": "abacus"}, "`device` must be 'cpu' or 'cuda'"),
        ({"categorical": ["Home"]}, "`categorical` names.*Did you mean 'home'"),
        ({"special": {"months": ["n/a"]}}, "must list finite numbers"),
        ({"monotone": ["debt"]}, "`monotone` must be a dict"),
        ({"monotone": {"debt": "up"}}, "must be one of"),
        ({"monotone": {"home": "increasing"}}, "categories, which have no order"),
        ({"monotone": {"debt": "increasing"}, "output": "mlp"}, "no column can be kept monotone"),
    ],
)
def test_a_bad_setting_is_refused_by_name(loans, settings, message):
    with pytest.raises(InputError, match=message):
        FeatureAttentionClassifier(**settings).fit(*loans)


def test_cuda_without_a_gpu_is_refused(loans, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="finds no GPU"):
        TabSRALinearClassifier(device="cuda").fit(*loans)
