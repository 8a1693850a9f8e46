"""Every reason is true of its case. The checks here read only the scores and the raw rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tabsra import InputError, read_table
from tabsra.assessment.audits import run_audit
from tabsra.scoring.wording import Phrasebook
from tests.support import (
    applicants,
    project_for,
    public_data,
    statuses,
    subject,
    true_risk,
    with_outcome,
)


def two_sided(n=6000):
    """Small and large amounts are both risky, and a missing count of marks is the best sign."""
    frame, rng = applicants(n), np.random.default_rng(3)
    size, no_file = rng.normal(size=n), rng.random(n) < 0.15
    risk = true_risk(frame) + 0.5 * size**2 - 3 * no_file
    frame = frame.assign(amount=np.exp(9.6 + size / 2).round(-2), late=frame["late"].mask(no_file))
    return with_outcome(frame, risk)


def reasons_of(model, X=None):
    """List each reason with its input, its code and the case's value."""
    X = model.data.test.X if X is None else X
    scores = model.scorer.decide(X)
    assert (scores["reason_1"].notna() == (scores["decision"] == "decline")).all()
    found = [
        (case, name, text, code, X[name][case])
        for i in range(1, 5)
        for case, name, text, code in scores[
            [f"reason_input_{i}", f"reason_{i}", f"reason_code_{i}"]
        ]
        .dropna(subset=f"reason_{i}")
        .itertuples()
    ]
    return pd.DataFrame(found, columns=["case", "input", "text", "code", "value"])


def values_told(reasons, text):
    values = reasons["value"][reasons["text"] == text]
    assert len(values) >= 10, text
    return values


@pytest.fixture(scope="module")
def undirected():
    columns = {"amount": {"reason": "Asked for too much"}, "late": {"reason": "Marks on file"}}
    return subject(two_sided(), columns=columns)


def test_each_side_of_a_curve_has_its_own_words(undirected):
    reasons, median = reasons_of(undirected), undirected.data.train.X["amount"].median()
    assert values_told(reasons, "Amount too high").min() > median
    assert values_told(reasons, "Amount too low").max() < median
    assert not {"Asked for too much", "Marks on file"} & set(reasons["text"])
    assert statuses("reasons", undirected) == {
        "reasons.truth": "pass",
        "reasons.wording": "warn",
        "reasons.labels": "note",
    }


def test_a_clean_record_is_no_reason_though_a_missing_one_scores_better(undirected):
    assert undirected.scorer.reference.values["late"] == 0
    assert reasons_of(undirected).query("input == 'late'")["value"].min() >= 1


@pytest.mark.parametrize(
    "settings",
    [
        {"columns": {"amount": {"reason": "Asked for too much", "expect": "increasing"}}},
        {
            "positive": 0,
            "event": "favourable",
            "columns": {"amount": {"reason": "Asked for too much", "expect": "decreasing"}},
        },
    ],
    ids=["adverse event", "favourable event"],
)
def test_a_single_text_is_used_on_the_adverse_side_only_and_a_finding_says_so(settings):
    model = subject(two_sided(), **settings)
    reasons, median = reasons_of(model), model.data.train.X["amount"].median()
    assert values_told(reasons, "Asked for too much").min() > median
    low = values_told(reasons, "Amount too low")
    check = run_audit("reasons", model).checks[1]
    assert (check.status, f"{len(low)} declines had a low value" in check.message) == ("warn", True)


def test_sides_categories_codes_and_missing_values_take_their_own_texts_and_codes():
    frame = two_sided()
    no_income, no_record = frame.index % 10 == 0, frame.index % 10 == 1
    frame.loc[no_income, "income"], frame.loc[no_record, "debt"] = np.nan, -9
    frame.loc[(no_income | no_record) & (frame.index % 3 > 0), "bad"] = 1
    columns = {
        "amount": {"reason": {"high": {"text": "Large", "code": 1}, "low": "Small", "code": "A"}},
        "income": {"reason": {"low": "Poor", "missing": {"text": "Unstated", "code": "I"}}},
        "debt": {"reason": {-9: "No record"}},
        "home": {"reason": {"RENT": {"text": "Tenant", "code": "H"}}},
    }
    model = subject(frame, special={"debt": [-9]}, columns=columns)
    reasons = reasons_of(model)
    assert values_told(reasons, "Small").max() < values_told(reasons, "Large").min()
    assert values_told(reasons, "Unstated").isna().all()
    assert values_told(reasons, "Poor").notna().all()
    assert set(values_told(reasons, "No record")) == {-9}
    assert set(values_told(reasons, "Tenant")) == {"Rent"}
    codes = reasons.dropna(subset="code").query("input != 'amount' or text in ('Large', 'Small')")
    assert set(zip(codes["text"], codes["code"], strict=True)) == {
        ("Large", "1"),
        ("Small", "A"),
        ("Unstated", "I"),
        ("Tenant", "H"),
    }
    assert statuses("reasons", model)["reasons.wording"] == "pass"


@pytest.mark.parametrize(
    ("text", "value", "expected"),
    [
        ("Type of housing", "Rent", "Type of housing: Rent"),
        ("Does not own", "Own", "Home: Own"),
        ("Pays rent.", "Other", "Home: Other"),
        ("Type of housing", None, "Home not provided"),
    ],
)
def test_a_single_text_for_categories_is_tied_to_the_case_s_own(undirected, text, value, expected):
    project = project_for(two_sided(100), columns={"home": {"reason": text}})
    assert (
        Phrasebook("home", undirected.data.schema["home"], project).phrase(value, 0).text
        == expected
    )


def test_a_flag_and_a_code_read_as_words():
    frame = applicants().assign(bankrupt=lambda f: f.index % 5 < 3)
    frame = with_outcome(
        frame, true_risk(frame) - 1 + 2 * frame["bankrupt"] + 3 * (frame.index % 9 == 0)
    )
    frame = frame.assign(
        bankrupt=frame["bankrupt"] * 1, late=frame["late"].mask(frame.index % 9 == 0, -9)
    )
    model = subject(frame, special={"late": [-9]}, columns={"late": {"codes": {-9: "no record"}}})
    reasons = reasons_of(model)
    assert set(values_told(reasons, "Bankrupt: yes")) == {1}
    assert set(values_told(reasons, "Late: no record")) == {-9}


def test_a_text_whose_key_matches_nothing_is_a_finding_and_a_malformed_one_is_refused():
    model = subject(applicants(1000), columns={"debt": {"reason": {"hihg": "Too much"}}})
    assert "no training value matches “hihg”" in run_audit("reasons", model).checks[1].message
    with pytest.raises(InputError, match="unknown key 'txt'"):
        project_for(applicants(100), columns={"debt": {"reason": {"high": {"txt": "Too much"}}}})


def test_a_strict_cutoff_declines_better_than_usual_cases_for_true_reasons():
    model = subject(applicants(), cutoff={"approval_rate": 0.02})
    X = model.data.test.X
    best = X[(X["debt"] < 36) & (X["income"] > 26_000) & (X["late"] == 0) & (X["home"] != "Rent")]
    reasons = reasons_of(model, best)
    assert len(reasons) > 10
    assert "late" not in set(reasons["input"])
    assert not {"Debt too high", "Income too low"} & set(reasons["text"])
    assert statuses("reasons", model)["reasons.truth"] == "pass"


@pytest.mark.parametrize("fault", ["sides", "reference"])
def test_the_audit_fails_untrue_reasons(undirected, monkeypatch, fault):
    planted = replace(undirected)
    if fault == "sides":
        monkeypatch.setattr(Phrasebook, "_sides", lambda self, values, _: np.ones(len(values), int))
    else:
        reference = undirected.scorer.reference
        risks = reference.risks | {"late": [1.0, *reference.risks["late"][1:]]}
        monkeypatch.setattr(
            Phrasebook, "_sides", lambda self, values, _: np.zeros(len(values), int)
        )
        changes = {"values": reference.values | {"late": None}, "risks": risks}
        vars(planted)["scorer"] = replace(
            undirected.scorer, reference=reference.model_copy(update=changes)
        )
    assert statuses("reasons", planted)["reasons.truth"] == "fail"


TABLES = {
    "heloc.csv": {"target": "RiskPerformance", "positive": "Bad"},
    "german_credit.csv": {"target": "credit_risk", "positive": "bad"},
    "credit_default.csv.gz": {"target": "default payment next month", "positive": 1, "id": "ID"},
    "suite/credit_data.parquet": {"target": "target", "positive": 0, "drop": "fold"},
    "suite/lending_club.parquet": {"target": "target", "positive": 0, "drop": "fold"},
}


@pytest.mark.parametrize("name", TABLES)
def test_no_decline_of_a_real_table_gets_a_false_reason_from_wrong_wordings(name):
    frame, settings = read_table(public_data(name)), TABLES[name]
    inputs = frame.drop(columns=[settings["target"], "fold", "ID"], errors="ignore")
    numbers = inputs.select_dtypes("number")
    special = {n: [-7, -8, -9] for n in numbers} if name == "heloc.csv" else {}
    ways = [
        {"reason": "It is too high"},
        {"reason": "It is too high", "expect": "increasing"},
        {"reason": "It is too low", "expect": "decreasing"},
    ]
    columns = {n: ways[i % 3] for i, n in enumerate(numbers)}
    columns |= {n: {"reason": f"Has {v.mode()[0]}"} for n, v in inputs.items() if n not in numbers}
    model = subject(frame, special=special, columns=columns, **settings)
    X = pd.concat([model.data.train.X, model.data.test.X], ignore_index=True)
    reasons = reasons_of(model, X)
    assert len(reasons) > 500
    for (column, text), told in reasons.groupby(["input", "text"]):
        real = X[column][~X[column].isin(special.get(column, ()))].dropna()
        values = told["value"]
        if text.endswith(("too high", "too low")):
            sign = 1 if text.endswith("high") else -1
            assert values.isin(real).all()
            assert (sign * values >= sign * real.median()).all(), (column, text)
            assert (sign * values > (sign * real).min()).all(), (column, text)
        elif text.endswith("not provided"):
            assert values.isna().all()
        else:
            (value,) = set(values)
            said = text.removeprefix("Has ") if text.startswith("Has ") else text.split(": ", 1)[1]
            if column in numbers:
                said = {"yes": "1", "no": "0"}.get(said, said).removeprefix("code ")
                assert float(said.replace(",", "")) == pytest.approx(value, rel=1e-5)
            else:
                assert said == value
    for column, told in reasons.groupby("input"):
        real = X[column][~X[column].isin(special.get(column, ()))].dropna()
        others = real.value_counts().index[:25]
        if column in numbers:
            others = np.unique(real.quantile(np.linspace(0.02, 0.98, 25), "nearest"))
        cases = X.loc[told["case"]]
        risks = [
            model.model.risk(cases.assign(**{column: pd.array([v] * len(cases), X[column].dtype)}))
            for v in others
        ]
        assert (np.min(risks, axis=0) < model.model.risk(cases)).all(), column


def test_an_unreadable_value_is_not_called_missing():
    frame = applicants()
    blank = frame.index % 8 == 0
    frame = with_outcome(frame, true_risk(frame) + 2 * blank)
    model = subject(frame.assign(income=frame["income"].mask(blank)))
    X = model.data.test.X.assign(debt=75.0, income=np.nan)
    unread = np.arange(len(X)) % 2 == 0
    scores = model.scorer.decide(X, unreadable={"income": unread})
    told = [
        set(np.flatnonzero(scores.filter(regex=r"reason_\d").eq(text).any(axis=1)) % 2)
        for text in ("Income could not be read", "Income not provided")
    ]
    assert told == [{0}, {1}]
