import json

import great_expectations as gx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabsra import InputError
from tabsra.data import project_table
from tabsra.data.reader import Sheet
from tabsra.data.validation import Suite, draft_suite, validate
from tabsra.data.validation.engine import run_rules
from tabsra.data.validation.gate import count_rules
from tabsra.data.validation.suite import CATEGORIES, FILLED, RANGE, Expectation
from tests.support import applicants, project_for

FRAME = applicants(1000)
PROJECT = project_for(FRAME, id="case")
SUITE = draft_suite(project_table(Sheet(FRAME), PROJECT).frame, PROJECT, ["debt", "income", "home"])


def check(frame, suite=SUITE, **settings):
    project = project_for(FRAME, id="case", **settings)
    return validate(project_table(Sheet(frame), project, suite.columns), suite, project)


def first(n, column, value):
    return FRAME.assign(**{column: FRAME[column].astype(object).mask(FRAME.index < n, value)})


def test_the_draft_is_a_real_suite_and_can_be_saved_by_great_expectations():
    loaded = gx.ExpectationSuite(**json.loads(SUITE.text()))
    assert len(loaded.expectations) == len(SUITE.expectations) > 15
    assert check(FRAME, Suite(**loaded.to_json_dict())).faults == []


def test_fresh_rows_in_other_letter_case_meet_the_draft():
    fresh = applicants(1000, seed=1).assign(home=lambda f: f["home"].str.upper())
    assert check(fresh.rename(columns=str.upper)).faults == []


@pytest.mark.parametrize(
    ("frame", "id", "status", "words"),
    [
        (FRAME.drop(columns="debt"), "data.columns", "fail", "debt is missing"),
        (FRAME.assign(extra=1), "data.columns", "warn", "new column extra"),
        (FRAME[:300], "data.rows", "fail", "300 rows, not at least 500"),
        (FRAME[:0], "data.rows", "fail", "0 rows"),
        (FRAME.assign(debt="high"), "data.types", "fail", "debt should hold numbers"),
        (first(1, "debt", "secret"), "data.types", "warn", "debt has 1 cell"),
        (FRAME.assign(debt=FRAME["debt"] * 100), "data.ranges", "fail", "debt should be between"),
        (first(30, "debt", -5.0), "data.ranges", "warn", "30 rows"),
        (first(1, "debt", np.inf), "data.ranges", "warn", "1 infinite value"),
        (first(50, "home", "secret"), "data.categories", "warn", "50 rows"),
        (first(200, "income", None), "data.gaps", "warn", "200 rows"),
        (FRAME.assign(home=np.nan), "data.gaps", "warn", "home has no values"),
        (first(5, "bad", 2), "data.target", "fail", "'2' (5)"),
        (first(2, "case", "secret"), "data.other", "warn", "case repeats"),
    ],
)
def test_a_planted_fault_is_named_without_quoting_a_cell(frame, id, status, words):
    result = check(frame)
    found = {c.id: c for c in result.checks()}[id]
    assert found.status == status
    assert words in found.message
    assert result.passed == (status != "fail")
    assert "secret" not in result.model_dump_json()


def test_the_project_file_overrules_an_older_suite():
    assert check(first(300, "debt", -9.0), special={"debt": [-9]}).faults == []
    assert check(first(5, "bad", 2), ignore=2).faults == []
    assert check(FRAME.assign(debt="gone"), drop=["debt"]).faults == []
    assert check(FRAME, categorical=["debt"]).faults == []


def test_a_rule_of_the_user_s_own_is_applied_or_named_as_faulty():
    def with_rule(type):
        return Suite(
            name="own", expectations=[{"type": type, "kwargs": {"column": "debt", "max_value": 1}}]
        )

    assert not check(FRAME, with_rule("expect_column_mean_to_be_between")).passed
    with pytest.raises(InputError, match="expect_nonsense"):
        check(FRAME, with_rule("expect_nonsense"))


def test_the_draft_lists_no_value_that_is_one_applicant_s_alone():
    frame = FRAME.assign(home=FRAME["home"].mask(FRAME.index < 20, FRAME["case"]))
    suite = draft_suite(project_table(Sheet(frame), PROJECT).frame, PROJECT, ["home"])
    assert "C0-" not in suite.text()
    assert check(frame, suite).faults == []


def test_a_rule_that_cannot_run_is_no_fault_of_the_data():
    def with_rule(severity, column="home"):
        rule = {"type": "expect_column_mean_to_be_between", "severity": severity}
        rule["kwargs"] = {"column": column, "min_value": 0}
        return Suite(name="own", expectations=[*SUITE.expectations, rule])

    with pytest.raises(InputError, match=r"cannot run the critical expect_column_mean.* on home"):
        check(FRAME, with_rule("critical"))
    result = check(FRAME, with_rule("warning"))
    assert (result.faults, [c.status for c in result.checks()]) == ([], ["pass", "not_assessable"])
    mistyped = check(FRAME.assign(debt="high"), with_rule("critical", "debt"))
    assert ([fault.family for fault in mistyped.faults], mistyped.not_run) == (["types"], [])


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from([None, -1.0, 0.0, 0.5, 1.0, np.inf]), min_size=1, max_size=12),
    st.sampled_from([0.5, 0.75, 1]),
)
def test_rules_are_counted_as_great_expectations_counts_them(values, mostly):
    frame = pd.DataFrame({"x": pd.Series(values, dtype=float)})
    frame["s"] = frame["x"].map(str, na_action="ignore").astype("str").mask(frame["x"].isna())
    rules = [
        Expectation(type=type, kwargs={"mostly": mostly} | arguments)
        for type, arguments in [
            (FILLED, {"column": "x"}),
            (RANGE, {"column": "x", "min_value": 0, "max_value": 1}),
            (RANGE, {"column": "x", "min_value": 0.5}),
            (CATEGORIES, {"column": "s", "value_set": ["0.0", "1.0"]}),
        ]
    ]
    assert count_rules(frame, rules) == run_rules(frame, rules)
