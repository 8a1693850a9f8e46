"""Tables as they come: odd types, odd names, gaps, and targets that must be refused."""

import numpy as np
import pandas as pd
import pytest

from tabsra.core.errors import InputError
from tabsra.model.estimators import TabSRALinearClassifier, TabSRALinearRegressor

pytestmark = pytest.mark.usefixtures("brief")
both_encodings = pytest.mark.parametrize("encoding", ["learned", "standard"])


@pytest.fixture(scope="module")
def model(loans):
    return TabSRALinearClassifier(random_state=0).fit(*loans)


def awkward_frame(n=300):
    rng = np.random.default_rng(0)
    gap = rng.random(n) < 0.1
    columns = {
        "pay.next month": pd.Series(rng.integers(0, 9, n), dtype="Int64").mask(gap),
        "A/B": pd.Series(rng.random(n) < 0.5, dtype="boolean").mask(gap),
        "<b>": pd.Series(rng.choice(["x", "y"], n), dtype="category").mask(gap),
        2024: pd.Series(rng.choice(["x", "y"], n), dtype="string").mask(gap),
        "mixed": pd.Series([1, "a", None, 2.5] * (n // 4), dtype=object),
        "when": pd.Series(pd.date_range("2020", periods=n, tz="Europe/Paris")).mask(gap),
        "ratio": np.where(gap, np.inf, rng.random(n)),
        "huge": rng.normal(size=n) * 1e307,
        "tiny": rng.normal(size=n) * 1e-310,
        "unique": [f"id{i}" for i in range(n)],
        "empty": np.nan,
        "empty text": None,
        "constant": 7,
    }
    return pd.DataFrame(columns).set_axis(np.arange(n) % 50), rng.integers(0, 2, n)


@both_encodings
def test_every_kind_of_column_gives_finite_explanations_with_the_frames_labels(encoding):
    X, y = awkward_frame()
    explanation = TabSRALinearClassifier(encoding=encoding, random_state=0).fit(X, y).explain(X)
    assert explanation.contributions.columns.equals(X.columns)
    assert explanation.attention.index.equals(X.index)
    assert np.isfinite(explanation.contributions.to_numpy()).all()


@pytest.mark.parametrize("name", ["constant", "empty", "unique"])
def test_a_table_that_says_nothing_predicts_the_base_rate(name):
    X, y = awkward_frame()
    probability = TabSRALinearClassifier(random_state=0).fit(X[[name]], y).predict_proba(X)
    assert probability[:, 1] == pytest.approx(y.mean(), abs=0.02)


def test_a_constant_target_is_predicted(loans):
    X, _ = loans
    model = TabSRALinearRegressor(random_state=0).fit(X, np.full(len(X), 3.5))
    assert model.predict(X) == pytest.approx(3.5)


def test_columns_are_matched_by_name_and_extra_ones_contribute_nothing(model, loans):
    X, _ = loans
    shuffled = X.iloc[:, ::-1].assign(note="hello")
    assert np.array_equal(model.decision_function(shuffled), model.decision_function(X))
    assert (model.explain(shuffled).contributions["note"] == 0).all()


def test_an_array_is_matched_by_position(model, loans):
    X, _ = loans
    assert np.array_equal(model.decision_function(X.to_numpy()), model.decision_function(X))


def test_a_missing_column_is_named_with_its_near_match(model, loans):
    with pytest.raises(InputError, match=r"lacks.*\['debt'\].*Did you mean 'Debt'"):
        model.predict(loans[0].rename(columns={"debt": "Debt"}))


def test_repeated_headers_are_refused(loans):
    X, y = loans
    with pytest.raises(InputError, match=r"repeat: \['debt'\]"):
        TabSRALinearClassifier().fit(X[["debt", "debt"]], y)


def test_words_in_a_numeric_column_are_counted_but_not_quoted(model, loans):
    X = loans[0].head(3).assign(debt=["1.5", "secret", None])
    with pytest.raises(InputError, match="'debt' must hold numbers, but 1 of") as caught:
        model.predict(X)
    assert "secret" not in str(caught.value)


def test_a_batch_without_rows_gives_empty_results(model, loans):
    assert model.predict_proba(loans[0].head(0)).shape == (0, 2)
    assert model.explain(loans[0].head(0)).contributions.shape == (0, 4)


def test_an_infinity_is_scored_as_a_gap(model, loans):
    X = loans[0].iloc[[0, 0, 0]].assign(debt=[np.nan, np.inf, -np.inf])
    assert len(set(model.decision_function(X))) == 1


@both_encodings
def test_what_training_never_saw_contributes_nothing(encoding, loans):
    X, y = loans
    complete = X.notna().all(axis=1)
    model = TabSRALinearClassifier(encoding=encoding, random_state=0).fit(X[complete], y[complete])
    contributions = model.explain(X.assign(home="boat", debt=np.nan)).contributions
    assert (contributions[["home", "debt"]] == 0).all(axis=None)


def test_one_and_one_point_zero_are_the_same_category():
    X = pd.DataFrame({"code": np.arange(600) % 3})
    model = TabSRALinearRegressor(categorical=["code"], random_state=0).fit(X, X.code == 1)
    batch = pd.DataFrame({"code": [0.0, 1.0, 2.0, 1.5]})
    assert model.predict(batch) == pytest.approx([0, 1, 0, 1 / 3], abs=0.02)


@pytest.mark.parametrize("classes", [["no", "yes"], [False, True], [1, 2]])
def test_predictions_use_the_targets_own_labels(loans, classes):
    X, y = loans
    target = pd.Series(np.array(classes)[y])
    model = TabSRALinearClassifier(random_state=0).fit(X, target)
    assert model.classes_.tolist() == classes
    assert model.score(X, target) > 0.7


@pytest.mark.parametrize(
    ("kind", "y", "message"),
    [
        (TabSRALinearClassifier, ["a", "b", "c", "a"], "Only binary.*has 3 classes"),
        (TabSRALinearClassifier, [1, 1, 1, 1], "only one class"),
        (TabSRALinearClassifier, [0.1, 0.2, 0.3, 0.4], "Use the regressor"),
        (TabSRALinearClassifier, ["a", "b", None, "a"], "empty or infinite in 1 rows"),
        (TabSRALinearClassifier, [0, 1], "X has 4 rows, but y has 2"),
        (TabSRALinearRegressor, ["a", "b", "1", "2"], "2 of its values are not numbers"),
        (TabSRALinearRegressor, np.ones((4, 2)), "must be one column"),
    ],
)
def test_an_unusable_target_is_refused(kind, y, message):
    with pytest.raises(InputError, match=message):
        kind().fit(np.eye(4), y)


@pytest.mark.parametrize("weight", [[1, 1, -1, 1], [1, np.nan, 1, 1], [0, 0, 0, 0], [1, 1]])
def test_unusable_weights_are_refused(weight):
    with pytest.raises(InputError, match="sample_weight"):
        TabSRALinearRegressor().fit(np.eye(4), np.arange(4), weight)


def test_a_frame_scores_alike_after_a_trip_through_text(loans):
    X, y = loans
    X = X.assign(flag=X["debt"] > 0, day=pd.Timestamp("2024-01-01") + pd.to_timedelta(X.index, "D"))
    model = TabSRALinearClassifier(random_state=0).fit(X, y)
    respelled = X.assign(
        home=" " + X["home"].str.upper(), flag=X["flag"].astype(str), day=X["day"].dt.date
    )
    np.testing.assert_array_equal(model.decision_function(respelled), model.decision_function(X))


def test_amounts_that_a_blank_cell_turned_into_text_are_still_numbers(loans):
    X, y = loans
    text = X.assign(income=X["income"].map(repr).replace("nan", " "))
    scores = [
        TabSRALinearClassifier(random_state=0).fit(f, y).decision_function(f) for f in (X, text)
    ]
    np.testing.assert_allclose(*scores, atol=1e-3)
