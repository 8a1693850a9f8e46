"""The papers' formulas: the SRA block, the reinforced vector, softmax and sparsemax."""

import numpy as np
import pandas as pd
import pytest
import torch

from tabsra.core.errors import InputError
from tabsra.model.estimators import FeatureAttentionClassifier, TabSRALinearRegressor
from tabsra.model.layers import sparsemax


@pytest.fixture(scope="module")
def plane():
    X = pd.DataFrame(np.random.default_rng(0).normal(3, 2, (1000, 4)), columns=list("abcd"))
    y = X.a * (X.b > 3) + X.c
    return X, TabSRALinearRegressor(encoding="standard", random_state=0).fit(X, y)


def test_the_reinforced_vector_is_attention_times_the_z_score(plane):
    X, model = plane
    z_scores = (X - X.mean()) / X.std(ddof=0)
    np.testing.assert_allclose(model.reinforce(X), model.attention(X) * z_scores, atol=1e-5)


def test_the_papers_form_is_linear_in_the_reinforced_vector(plane):
    X, model = plane
    beta = (model.explain(X).contributions / model.reinforce(X))[["a", "c"]]
    assert (beta.std() < 1e-5).all()


def test_the_papers_form_has_two_encoders_of_the_published_sizes(plane):
    encoder = (4 + 1) * 8 + (8 + 1) * 16 + (16 + 1) * 32  # p = 4, d_k = 8
    slopes, intercept = 4 * 2, 1  # a slope for each scale and each gap
    assert plane[1].n_parameters_ == 2 * encoder + slopes + intercept


@pytest.mark.parametrize(
    ("scores", "weights"),
    [([0.5, 0.1, -1], [0.7, 0.3, 0]), ([3, 0, 0], [1, 0, 0]), ([2, 2], [0.5, 0.5])],
)
def test_sparsemax_projects_onto_the_simplex(scores, weights):
    assert sparsemax(torch.tensor(scores).float(), 0).tolist() == pytest.approx(weights)


@pytest.mark.parametrize("output", ["additive", "mlp"])
@pytest.mark.parametrize("normalizer", ["softmax", "sparsemax"])
def test_feature_attention_shares_out_a_weight_of_one(loans, normalizer, output):
    X, y = loans
    model = FeatureAttentionClassifier(normalizer=normalizer, output=output, random_state=0)
    attention = model.fit(X, y).attention(X)
    np.testing.assert_allclose(attention.sum(axis=1), 1, atol=1e-5)
    assert attention["debt"].std() > 0.005
    assert model.score(X, y) > 0.75


def test_the_mlp_form_says_that_it_has_no_contributions(loans, brief):
    model = FeatureAttentionClassifier(output="mlp", random_state=0).fit(*loans)
    with pytest.raises(InputError, match=r"not a sum of contributions.*attention"):
        model.explain(loans[0])
