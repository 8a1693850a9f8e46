import json
import re

import numpy as np
import pandas as pd
import pytest

from tabsra.assessment.leaks import leak_checks
from tests.support import (
    applicants,
    dataset,
    dated,
    gaussians,
    loan_months,
    true_risk,
    with_outcome,
)

FRAME = applicants(3000)
RANDOM = np.random.default_rng(5).random(3000)
OTHER = np.random.default_rng(6).random(3000)
PAID = np.where(FRAME["bad"], OTHER, 1)


def checks(frame, **settings):
    return {check.id: check for check in leak_checks(dataset(frame, **settings))}


def test_honest_inputs_pass():
    assert {check.status for check in checks(FRAME, id="case").values()} == {"pass"}


@pytest.mark.parametrize(
    "columns",
    [
        {"state": np.where(FRAME["bad"], "collections", "closed")},
        {"days_late": FRAME["bad"] * 90 + RANDOM * 60},
        {"written_off_on": np.where(FRAME["bad"], RANDOM, np.nan)},
        {"recovered": FRAME["bad"] * (RANDOM < 0.6) * 100},
        {"lent": 1000 + 9000 * RANDOM, "repaid": 1000 + 9000 * RANDOM - 200 * FRAME["bad"]},
        {"due": 1000 + 9000 * RANDOM, "paid": (1000 + 9000 * RANDOM) * PAID},
        {"limit": 10 ** (2 + 3 * RANDOM), "drawn": 10 ** (2 + 3 * RANDOM) * (OTHER + FRAME["bad"])},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_a_leak_fails_and_names_the_line_that_mends_it(columns):
    found = checks(FRAME.assign(**columns), drop=["case"])["leak.inputs"]
    assert found.status == "fail"
    assert "drop: " + str(["case", *columns]).replace("'", '"') in found.action


def test_parts_that_add_up_to_a_quantity_are_a_leak_but_noisy_ones_are_not():
    frame = gaussians(3000)
    exact = checks(frame.assign(y=frame["x2"] + frame["x4"]))["leak.inputs"]
    assert "x2 and x4 give the outcome (y) away together" in exact.message
    assert (
        checks(frame.assign(y=frame["x2"] + frame["x4"] + RANDOM))["leak.inputs"].status == "pass"
    )


def test_a_case_on_both_sides_fails_and_a_customer_never_is():
    frame = dated(FRAME).assign(key=lambda f: f.index % 2000)
    assert checks(frame, time="day", id="key")["leak.id"].status == "fail"
    assert checks(frame, time="day", group="key")["leak.group"].value == 0


def test_all_culprits_are_named_at_once():
    lent = (1000 + 9000 * RANDOM).round(-2)
    leaky = {
        "lent": lent,
        "repaid": lent * PAID,
        "balance": lent * (2 - PAID),
        "state": FRAME["bad"],
    }
    frame = pd.concat([FRAME.assign(**leaky), gaussians(3000).add_prefix("bureau_")], axis=1)
    action = checks(frame, id="case")["leak.inputs"].action
    named = json.loads(re.search(r"drop: (.*?)`", action)[1])
    assert set(named) == set(leaky)
    assert checks(frame, id="case", drop=named)["leak.inputs"].status == "pass"


def test_a_quantity_that_is_a_ratio_of_inputs_is_a_leak():
    frame = np.exp(gaussians(3000))
    found = checks(frame.assign(y=frame["x4"] / frame["x2"]))["leak.inputs"]
    assert "x2 and x4 give the outcome (y) away through their ratio" in found.message


def test_copies_are_counted_and_coincidences_are_not_held_against_a_table():
    frame = FRAME.drop(columns="case")
    events = frame[frame["bad"] == 1]
    found = checks(pd.concat([frame, events, events], ignore_index=True))["leak.copies"]
    assert found.status == "warn"
    assert f"{2 * len(events):,} rows" in found.message
    assert f"the event rate is {frame['bad'].mean():.1%}" in found.message
    coarse = frame.assign(debt=frame["debt"].round())[["debt", "home", "late", "bad"]]
    assert checks(coarse)["leak.copies"].status == "pass"


@pytest.mark.parametrize("dropped", [[], ["ref"]], ids=["an input", "dropped"])
def test_an_undeclared_loan_on_both_sides_fails_and_is_named(dropped):
    found = checks(loan_months(), time="month", drop=dropped)["leak.entity"]
    assert (found.status, "`group: ref`" in found.action) == ("fail", True)
    assert "leak.entity" not in checks(loan_months(), time="month", group="ref")


def test_a_loan_without_any_key_is_found_by_its_steady_inputs():
    found = checks(loan_months().drop(columns="ref"), time="month")["leak.entity"]
    assert (found.status, "Add the customer" in found.action) == ("fail", True)


@pytest.mark.parametrize("shift", [1.2, 2.2])
def test_an_amount_that_proves_a_default_is_found_in_a_balanced_sample(shift):
    frame = with_outcome(FRAME, true_risk(FRAME) + shift)
    assert frame["bad"].mean() > 0.4
    assert checks(frame)["leak.inputs"].status == "pass"
    found = checks(frame.assign(fee=frame["bad"] * (RANDOM < 0.7) * OTHER))["leak.inputs"]
    assert (found.status, "fee gives the outcome (bad) away for" in found.message) == ("fail", True)


def test_near_copies_without_any_key_fail():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 12, (3000, 10))).add_prefix("x").assign(bad=FRAME["bad"])
    assert "leak.entity" not in checks(frame.assign(amount=RANDOM))
    twice = pd.concat([frame, frame], ignore_index=True).assign(amount=rng.random(6000))
    found = checks(twice)["leak.entity"]
    assert (found.status, found.value) == ("fail", pytest.approx(0.8, abs=0.06))


def test_a_declared_loan_s_like_months_are_no_copies():
    found = checks(loan_months().drop(columns="balance"), time="month", group="ref")
    assert {check.status for check in found.values()} == {"pass"}
