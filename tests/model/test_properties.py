"""What must hold for any row at all, in every additive form."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabsra.model.storage import load_model, save_model

numbers = st.floats(-5, 15) | st.floats() | st.just(-9.0)
rows = st.fixed_dictionaries(
    {
        "debt": numbers,
        "income": numbers,
        "months": numbers,
        "home": st.sampled_from(["own", "rent", "family", "boat", None]),
    }
)
frames = st.lists(rows, min_size=1, max_size=8).map(pd.DataFrame)
finite = st.floats(-5, 15) | st.floats(allow_nan=False, allow_infinity=False)
examples = settings(max_examples=25, derandomize=True, deadline=None, database=None)


def score(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.fixture(scope="module")
def reloaded(fitted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    save_model(fitted, folder)
    return load_model(folder)


@examples
@given(X=frames)
def test_contributions_add_up_to_a_finite_score(fitted, X):
    explanation = fitted.explain(X)
    total = explanation.intercept + explanation.contributions.sum(axis=1, skipna=False)
    assert np.isfinite(total).all()
    np.testing.assert_allclose(total, score(fitted, X), rtol=1e-12, atol=1e-10)


@examples
@given(X=frames)
def test_attention_lies_between_zero_and_one(fitted, X):
    attention = fitted.explain(X).attention.to_numpy()
    assert ((attention >= 0) & (attention <= 1)).all()


@examples
@given(row=rows, values=st.lists(finite, max_size=5))
@pytest.mark.parametrize(("column", "direction"), [("debt", 1), ("income", -1)])
def test_a_monotone_column_never_moves_the_score_the_wrong_way(
    fitted, column, direction, row, values
):
    sweep = np.sort([*values, *np.linspace(-5, 15, 200)])
    scores = score(fitted, pd.DataFrame([row] * len(sweep)).assign(**{column: sweep}))
    assert (direction * np.diff(scores) >= -1e-6).all()


@examples
@given(X=frames, copies=st.sampled_from([1, 9, 700]))
def test_a_rows_score_does_not_depend_on_its_batch(fitted, X, copies):
    alone = score(fitted, X.tail(1))
    in_batch = score(fitted, X.iloc[np.tile(np.arange(len(X)), copies)])
    np.testing.assert_allclose(in_batch[-1:], alone, rtol=1e-5, atol=1e-5)


@examples
@given(X=frames)
def test_saving_and_loading_change_nothing(fitted, reloaded, X):
    before, after = fitted.explain(X), reloaded.explain(X)
    assert after.contributions.equals(before.contributions)
    assert after.attention.equals(before.attention)
    assert np.array_equal(reloaded.predict(X), fitted.predict(X))


def test_every_form_learns_the_loans(fitted, loans):
    X, y = loans
    assert np.corrcoef(score(fitted, X), y)[0, 1] > 0.4
