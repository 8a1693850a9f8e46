"""The measures that the sections define, on cases with a known answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

from benchmarks.datasets import Split
from benchmarks.sections import calibration, cases, suite, synthetic, wide


@pytest.mark.parametrize(
    ("contributions", "expected"),
    [
        ([[-3, 2, 1, 0]], 100),
        ([[3, 1, -2, 0]], 50),
        ([[3, 2, 1, 0], [0, 1, 2, 3]], 50),
        ([[0, 0, 0, 0]], 0),
    ],
)
def test_precision_ranks_by_size_and_gives_no_credit_for_ties(contributions, expected):
    assert synthetic.precision(np.array(contributions), (0, 1)) == expected


@pytest.mark.parametrize("name", synthetic.PROBLEMS)
def test_only_the_relevant_columns_move_the_outcome_of_judged_rows(name):
    problem, X = synthetic.PROBLEMS[name], synthetic.generate(name).X_test
    X = X[problem.judged(X)]
    moves = [
        not problem.outcome(X.assign(**{column: 2 * X[column]})).equals(problem.outcome(X))
        for column in X.columns[: problem.ranked]
    ]
    assert tuple(np.flatnonzero(moves)) == problem.relevant


def test_the_wide_table_marks_the_columns_that_carry_the_signal():
    split, informative = wide.generate(0)
    forest = RandomForestClassifier(20, random_state=0)

    def accuracy(columns):
        forest.fit(split.X_train.loc[:, columns], split.y_train)
        return forest.score(split.X_test.loc[:, columns], split.y_test)

    assert informative.sum() == 5
    assert accuracy(informative) > 0.8
    assert accuracy(~informative) < 0.6


def test_uniform_attention_finds_no_informative_column():
    informative = np.arange(100) < 5
    assert wide.informative_in_top(np.ones(100), informative) == 0
    assert wide.informative_in_top(-np.arange(100.0), informative) == 5


def test_doubled_log_odds_have_a_calibration_slope_of_a_half():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=20_000)
    y = rng.binomial(1, expit(log_odds))
    assert calibration.slope(y, expit(2 * log_odds)) == pytest.approx(0.5, abs=0.03)


def test_a_composite_is_never_a_real_row():
    rows = pd.DataFrame({"age": np.arange(40), "town": "a"})
    assert cases.composite(rows, rows).to_dict("records") == [{"age": 12.5, "town": "a"}]
    identical = rows.assign(age=1)
    with pytest.raises(ValueError, match="is a real row"):
        cases.composite(identical, identical)


@pytest.mark.parametrize(("metric", "expected"), [("AUC", 0.25), ("R²", 1.5**0.5)])
def test_the_suites_error_is_one_minus_auc_or_the_rmse(metric, expected):
    split = Split(None, None, None, np.array([0, 0, 1, 1]), metric)
    assert suite.error(split, np.array([0, 2, 1 - 1e-9, 1 + 2**0.5])) == pytest.approx(expected)
