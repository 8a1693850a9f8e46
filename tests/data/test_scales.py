"""Columns of other models' scores, and inputs that are places."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import rankdata

from tabsra.core.errors import InputError
from tabsra.data import Column
from tabsra.data.grades import evident_order
from tabsra.data.places import is_place
from tabsra.scoring.cutoff import approvals_at
from tests.support import applicants, dataset, project_for, true_risk

FRAME = applicants(3000)
RISK = true_risk(FRAME)


def scale_of(values, **settings):
    data = dataset(FRAME.assign(old=values), **{"incumbent": "old"} | settings)
    assert "old" not in data.schema
    return data.incumbent, data.incumbent.scores(data.test.incumbent, data.project), data


def graded(names):
    return np.asarray(pd.qcut(RISK, len(names), labels=names))


@pytest.mark.parametrize(
    ("values", "kind", "higher"),
    [
        (expit(RISK), "probability", "worse"),
        (expit(-RISK), "probability", "better"),
        (600 - 30 * RISK, "points", "better"),
        (np.exp(RISK) * 100, "points", "worse"),
        (graded(["AAA", "AA", "A", "BBB", "BB", "B"]), "grade", "worse"),
        (graded(list("EDCBA")), "grade", "worse"),
    ],
)
def test_each_kind_is_told_and_keeps_its_own_ranking(values, kind, higher):
    scale, scores, data = scale_of(values)
    assert (scale.kind, scale.higher) == (kind, higher)
    risk = RISK.to_numpy()[data.is_test]
    if kind == "grade":
        risk = pd.Series(risk).groupby(values[data.is_test]).transform("mean")
    np.testing.assert_array_equal(rankdata(scores), rankdata(risk))


def test_percentages_codes_and_unlisted_grades_are_read_as_declared():
    percent = (100 * expit(RISK)).mask(FRAME.index < 300, -9)
    _, scores, data = scale_of(
        percent, incumbent={"column": "old", "scale": "percent"}, special={"old": -9}
    )
    np.testing.assert_allclose(scores, (percent / 100).where(percent > 0)[data.is_test])
    grades = graded(["fine", "so-so", "NR"])
    _, scores, data = scale_of(grades, incumbent={"column": "old", "order": ["Fine", "So-so"]})
    np.testing.assert_array_equal(np.isnan(scores), grades[data.is_test] == "NR")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (FRAME["noise"] * 100, r"which end of 'old'.*`incumbent.higher`.*--incumbent-higher"),
        (graded(["L", "M", "H"]), r"order of the 3 grades.*`incumbent.order`"),
        (expit(RISK).mask(FRAME.index < 20, 999), r"no probability in 20 rows.*`special`"),
        (expit(RISK).where(FRAME.index < 20), "has a score in only"),
    ],
)
def test_what_is_in_doubt_is_asked(values, message):
    with pytest.raises(InputError, match=message):
        scale_of(values)


def test_the_test_rows_have_no_part_in_the_reading():
    scale, _, data = scale_of(600 - 30 * RISK, id="case")
    flipped = FRAME.assign(
        old=600 - 30 * RISK, bad=np.where(data.is_test, 1 - FRAME["bad"], FRAME["bad"])
    )
    assert dataset(flipped, incumbent="old", id="case").incumbent == scale


@pytest.mark.parametrize(
    "order",
    [
        "A1 A2 A10 B1 C1 D1 E1",
        "A+ A A- B+ B C",
        "AAA AA+ AA A BBB BB B CCC D",
        "Aaa Aa1 A2 Baa1 Ba3 B1 Caa1",
        "R1 R2 R10",
        "1a 1b 2a 10",
        "Low Medium High",
        "Grade_A Grade_B Grade_C",
    ],
)
def test_grades_are_sorted_by_their_names(order):
    assert evident_order(sorted(order.split(), key=hash)) == order.split()


@pytest.mark.parametrize("grades", ["A B C U", "Gold Silver Bronze", "A B NR", "low high unknown"])
def test_names_that_show_no_order_give_none(grades):
    assert evident_order(grades.split()) is None


@given(st.lists(st.tuples(st.integers(0, 6), st.floats(0.1, 5)), min_size=1), st.floats(0, 1))
def test_exactly_the_rate_is_approved_and_no_riskier_case_comes_first(cases, rate):
    risk, weight = np.transpose(cases)
    approved = approvals_at(rate, risk, weight)
    assert np.average(approved, weights=weight) == pytest.approx(rate, abs=1e-6)
    assert (approved[:, None] >= approved)[risk[:, None] <= risk].all()


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ZipCode", [10115.0], True),
        ("addr_state", ["x"], True),
        ("Region", ["North"], True),
        ("x7", ["SW1A 1AA", "M1 1AE"], True),
        ("st", ["CA", "TX", "FL", "NY", "PA", "IL", "OH", "NJ", "WA"], True),
        ("floor_area", [80.0], False),
        ("loan_state", ["open"], False),
        ("late_payments", [1.0], False),
        ("sub_grade", ["A1", "B2"], False),
    ],
)
def test_a_place_is_told_by_its_name_or_its_values(name, values, expected):
    assert is_place(name, name, Column.fit(pd.Series(values * 20))) is expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": {"kind": "scores"}}, "`kind: scores` needs `column`"),
        ({"model": {"file": "m.onnx"}}, "`file` needs `kind: onnx`"),
        ({"model": {"unseen": "all"}}, "`unseen: all` is for a model from elsewhere"),
        ({"model": {"kind": "onnx", "file": "m", "unseen": "some"}}, "give `all`, `test_period`"),
        ({"model": {"kind": "onnx", "file": "m", "unseen": "test_period"}}, "needs `test_period`"),
        ({"incumbent": "bad"}, "cannot have a second role"),
        ({"incumbent": "pd", "model": {"kind": "scores", "column": "pd"}}, "a second role"),
        (
            {"fairness_penalty": {"column": "sex", "group": "F", "against": "M", "strength": 2}},
            "needs a column under `protected`",
        ),
    ],
)
def test_keys_that_contradict_each_other_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        project_for(FRAME, **settings)
