import numpy as np
import pytest

from tabsra.project import Policy
from tabsra.validation.leaks import leak_checks
from tests.support import applicants, dataset, dated, gaussians

FRAME = applicants(3000)
RANDOM = np.random.default_rng(5).random(3000)


def checks(frame, **settings):
    return {check.id: check for check in leak_checks(dataset(frame, **settings), Policy())}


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


def test_a_case_on_both_sides_fails_and_a_returning_customer_warns():
    frame = dated(FRAME).assign(key=lambda f: f.index % 2000)
    assert checks(frame, time="day", id="key")["leak.id"].status == "fail"
    assert checks(frame, time="day", group="key")["leak.group"].status == "warn"
