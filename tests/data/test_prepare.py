from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabsra import InputError
from tabsra.data import Bins, prepare, project_table
from tabsra.data.reader import Sheet
from tabsra.data.roles import seems_protected
from tabsra.data.split import inner_holdout
from tabsra.data.target import is_stray
from tabsra.model.adapter import GlassBox
from tests.support import applicants, dataset, dated, loan_months, project_for


@pytest.mark.parametrize(
    ("event", "other", "positive"),
    [
        (True, False, "true"),
        ("Yes ", "no", "yes"),
        ("1", "0", 1),
        ("1.0", "0.0", 1),
        (1.0, 0.0, "1"),
    ],
)
def test_any_spelling_of_a_binary_target_works_and_blanks_are_left_out(event, other, positive):
    frame = applicants(500)
    events = frame["bad"][10:].sum()
    frame["bad"] = frame["bad"].map({1: event, 0: other}).mask(frame.index < 10)
    data = dataset(frame, positive=positive)
    assert data.summary.left_out == {"no known outcome": 10}
    assert data.train.y.sum() + data.test.y.sum() == events


def test_other_values_beside_positive_and_negative_are_left_out_and_counted():
    frame = applicants(600)
    frame["bad"] = frame["bad"].map({1: "Charged Off", 0: "Fully Paid"})
    frame.loc[:49, "bad"] = ["Current", "Late", "Current", "Current", None] * 10
    summary = dataset(frame, positive="Charged Off", negative="fully paid").summary
    assert summary.left_out == {
        "an outcome that is neither event nor non-event": 40,
        "no known outcome": 10,
    }
    assert summary.non_events == ["Fully Paid"]


def test_a_third_target_value_is_refused_until_it_is_declared():
    frame = applicants(600)
    frame["bad"] = (
        frame["bad"].map({1: "Charged Off", 0: "Fully Paid"}).mask(frame.index < 50, "Current")
    )
    with pytest.raises(InputError, match=r"'Current' \(50\).*`negative`.*`ignore`"):
        dataset(frame, positive="Charged Off")
    data = dataset(frame, positive="charged off", ignore="Current")
    assert len(data.train) + len(data.test) == 550


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"positive": "yes"}, "`positive` is 'yes', but"),
        ({"positive": None}, "Say which values are the event"),
        ({"target": "home", "positive": None}, "'Own'.*predicts a number"),
        ({"target": "bda"}, "Did you mean 'bad'"),
        ({"drop": ["incom"]}, "`drop` names the column 'incom'.*Did you mean 'income'"),
        ({"drop": ["debt", "income", "home", "late", "noise", "sex"]}, "No column is left"),
    ],
)
def test_a_project_that_does_not_fit_its_data_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        dataset(applicants(300), **settings)


def test_ids_free_text_dates_and_empty_columns_are_set_aside_with_a_reason():
    frame = dated(applicants(500)).assign(
        row=range(500), empty=np.nan, note=[f"called about loan {i}" for i in range(500)]
    )
    data = dataset(frame, protected=["SEX"])
    assert list(data.schema) == ["debt", "income", "home", "late", "noise"]
    reasons = data.summary.set_aside
    assert "identifier" in reasons["case"]
    assert "identifier" in reasons["row"]
    assert "free text" in reasons["note"]
    assert "no values" in reasons["empty"]
    assert "protected" in reasons["SEX"]


def test_a_column_that_the_suite_does_not_list_never_becomes_an_input():
    frame = applicants(300)
    project = project_for(frame)
    data = prepare(project_table(Sheet(frame), project).frame, project, ["debt", "bad"])
    assert list(data.schema) == ["debt"]


@pytest.mark.parametrize("settings", [{"id": "case"}, {"drop": ["case"]}])
def test_a_row_keeps_its_side_as_the_table_grows_and_is_shuffled(settings):
    frame = applicants(1500)
    small, large = (
        dataset(frame[:1000], **settings),
        dataset(frame.sample(frac=1, random_state=0), **settings),
    )
    assert set(small.test.X["income"]) <= set(large.test.X["income"])
    assert set(small.train.X["income"]) <= set(large.train.X["income"])
    assert 0.16 < len(large.test) / 1500 < 0.24


@given(st.integers(0, 10**6), st.sampled_from([None, "id", "group"]))
def test_identical_rows_stay_on_one_side_whatever_their_ids(seed, key):
    frame = applicants(400, seed)
    frame = frame.sample(700, replace=True, random_state=seed).reset_index(drop=True)
    frame["case"] = "N" + frame.index.astype(str)
    data = dataset(frame, **{key or "drop": "case"})
    assert not set(data.train.X["income"]) & set(data.test.X["income"])


def test_many_different_people_with_one_profile_fall_on_both_sides():
    frame = applicants(1000).drop(columns="case")
    frame.iloc[:300, :-1] = frame.iloc[[0] * 300, :-1].to_numpy()
    assert 35 < dataset(frame).summary.shared["inputs"] < 85


@pytest.mark.parametrize(("staggered", "split_by"), [(False, "group"), (True, "time")])
def test_no_split_by_time_divides_a_loan(staggered, split_by):
    frame = loan_months(staggered=staggered)
    data = dataset(frame, group="ref", time="month")
    assert data.summary.split_by == split_by
    assert not set(data.train.X["income"]) & set(data.test.X["income"])
    assert (data.train.time.max() < data.test.time.min()) == staggered
    assert len(data.train) + len(data.test) + sum(data.summary.left_out.values()) == len(frame)
    assert 0.14 < len(data.test) / (len(data.train) + len(data.test)) < 0.26


def test_no_inner_split_divides_a_loan():
    rows = dataset(loan_months(), group="ref").train
    held = inner_holdout(rows, 0.25)
    assert not set(rows.unit[held]) & set(rows.unit[~held])
    assert held.mean() == pytest.approx(0.25, abs=0.01)


def test_a_value_that_few_customers_have_is_not_named_however_many_rows_they_fill():
    frame = loan_months()
    frame.loc[frame.index < 48, "home"] = "Castle"
    data = dataset(frame, group="ref")
    assert (data.train.X["home"] == "Castle").sum() >= 12
    assert "Castle" not in [*data.schema["home"].bins.names, *data.schema["home"].levels]


def test_a_count_of_cases_gives_the_rows_written_out():
    cases = applicants(6000)[["home", "late", "sex", "bad"]]
    counted = cases.value_counts().rename("n").reset_index()
    written = counted.loc[counted.index.repeat(counted["n"])].drop(columns="n")
    one, other = dataset(counted, count="n"), dataset(written.reset_index(drop=True))
    scores = [GlassBox.fit(d.train, d.project).score(d.test.X) for d in (one, other)]
    np.testing.assert_array_equal(*scores)
    assert len(one.train) + len(one.test) == 6000


@pytest.mark.parametrize(
    ("n", "cause"), [(1.5, "no whole number"), (-1, "no whole"), (1e6, "limit")]
)
def test_a_count_that_is_none_or_too_large_is_refused(n, cause):
    with pytest.raises(InputError, match=cause):
        dataset(applicants(200).assign(n=n), count="n")


@pytest.mark.parametrize("stray", ["2042-05-23", "2022-01-15"])
def test_a_stray_date_moves_nothing_and_is_named(stray):
    frame, settings = dated(applicants(1400)), {"time": "day", "outcome_days": 365}
    clean = dataset(frame.drop(index=5), **settings).summary
    frame.loc[5, "day"] = pd.Timestamp(stray)
    found = dataset(frame, **settings).summary
    assert (found.as_of, found.train, found.test) == (clean.as_of, clean.train, clean.test)
    assert (list(map(str, found.stray_dates)), clean.stray_dates) == ([stray], [])


def test_tomorrow_is_stray_and_a_thin_last_month_is_not():
    days = pd.Series(pd.date_range(end="2024-03-11", periods=300))
    assert is_stray(days, date(2024, 3, 10)).tolist() == [False] * 299 + [True]
    months = pd.Series(pd.date_range("2020-01-01", periods=13, freq="MS").repeat([100] * 12 + [2]))
    assert not is_stray(months, date(2024, 3, 10)).any()


def test_a_customer_stays_on_one_side():
    frame = applicants(1000).assign(customer=lambda f: f.index // 4)
    assert dataset(frame, group="customer").summary.shared["group"] == 0


def test_the_latest_rows_are_the_test_rows():
    data = dataset(dated(applicants(1000)).sample(frac=1, random_state=0), time="day")
    assert data.train.time.max() < data.test.time.min()
    assert len(data.test) == pytest.approx(200, abs=2)


def test_a_case_too_young_for_an_outcome_is_never_a_non_event():
    frame, settings = dated(applicants(1400)), {"time": "day", "outcome_days": 100}
    assert dataset(frame, **settings).summary.left_out == {"an outcome that is not yet final": 200}
    assert dataset(frame, as_of="2022-12-31", **settings).summary.left_out == {}


def test_repeated_customer_numbers_are_no_inputs_and_no_bin_names_a_single_row():
    frame = applicants(1000).assign(
        customer_id=lambda f: "K" + (f.index % 60).astype(str),
        account_no=lambda f: 5000 + f.index % 300,
        ssn_like=np.random.default_rng(0).integers(10**8, 10**9, 1000),
        windfall=[48_211.0, 77_123.0, 1_234_567.0] * 2 + [0.0] * 994,
    )
    data = dataset(frame)
    assert {"customer_id", "account_no", "ssn_like"} < set(data.summary.set_aside)
    assert set(data.schema["windfall"].bins.names[:-2]) == {"0", "(rare values)"}


@given(st.lists(st.floats(width=32) | st.sampled_from([0.0, -9.0]), min_size=1, max_size=60))
def test_every_value_has_exactly_one_bin(values):
    values = pd.Series(values, dtype=float)
    counts = Bins.fit(values[::2], special=[-9]).counts(values)
    assert counts.sum() == len(values)
    assert counts[-1] == (~np.isfinite(values)).sum()
    assert counts[-3] == (values == -9).sum()


@pytest.mark.parametrize(
    ("given", "family"), [(["伟", "静", "芳"], "陈张刘"), (["John ", "Mary "], ["Smith", "Jones"])]
)
def test_a_few_full_names_are_no_input(given, family):
    names = [g + f if " " in g else f + g for g in given for f in family]
    frame = applicants(1000).assign(x7=np.resize(names, 1000))
    assert "names" in dataset(frame).summary.set_aside["x7"]


def test_a_customer_number_with_letters_is_no_input_either():
    frame = applicants(1000).assign(customer_number=lambda f: [f"CU{i % 80}" for i in f.index])
    assert "customer_number" in dataset(frame).summary.set_aside


@pytest.mark.parametrize(
    ("name", "expected"),
    [("afam", True), ("is_female", True), ("Black", True), ("single_premium", False)],
)
def test_a_column_named_after_a_group_seems_protected(name, expected):
    assert seems_protected(name) == expected


def test_a_dropped_column_may_leave_the_export_but_a_misspelt_one_is_refused():
    frame = applicants(500)
    project = project_for(frame, drop=["recovered"])
    typed = project_table(Sheet(frame), project).frame
    assert "debt" in prepare(typed, project, [*frame, "recovered"]).schema
    with pytest.raises(InputError, match="`drop` names the column 'recovered'"):
        prepare(typed, project, list(frame))


def test_a_placeholder_date_in_many_rows_is_stray():
    days = pd.Series([*pd.date_range("2020-01-01", periods=90), *[pd.Timestamp("2199-12-31")] * 10])
    assert is_stray(days, date(2024, 3, 10)).tolist() == [False] * 90 + [True] * 10


def test_copies_under_other_ids_and_dates_stay_on_one_side():
    frame = applicants(2000)
    frame = pd.concat([frame, frame[:800]]).sample(frac=1, random_state=0).reset_index(drop=True)
    data = dataset(dated(frame.assign(case=frame.index)), id="case", time="day")
    assert (data.summary.split_by, data.summary.shared["inputs"]) == ("time", 0)
    assert data.summary.copies.rows == 800


@pytest.mark.parametrize(
    "name", ["Age", "age_of_applicant", "DrivAge", "Applicant's age", "age_at_application"]
)
def test_a_person_s_age_is_told_from_that_of_a_thing(name):
    assert seems_protected(name)
    assert not any(
        map(seems_protected, ["VehAge", "account_age", "age_of_oldest_trade", "average"])
    )
