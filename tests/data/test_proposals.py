import numpy as np
import pandas as pd
import pytest
from faker import Faker

from tabsra import InputError
from tabsra.data.roles import seems_protected
from tabsra.workflows.init import draft_project
from tests.support import applicants, dataset, public_data

N = 1500
RNG = np.random.default_rng(0)


@pytest.fixture
def draft(tmp_path):
    def draft(frame, target="bad", **given):
        frame.to_csv(tmp_path / "t.csv", index=False)
        given = {"target": target, **given}
        return draft_project(str(tmp_path / "t.csv"), tmp_path / "p.yaml", given).data

    return draft


def drawn(locale, kind, pool):
    fake = Faker(locale)
    fake.seed_instance(0)
    return np.random.default_rng(0).choice([getattr(fake, kind)() for _ in range(pool)], N)


@pytest.mark.parametrize("pool", [30, 300])
@pytest.mark.parametrize(
    ("locale", "kind", "is_input"),
    [
        ("en_US", "last_name", False),
        ("de_DE", "first_name", False),
        ("pl_PL", "name", False),
        ("en_GB", "job", True),
        ("de_DE", "city_name", True),
        ("en_US", "state", True),
    ],
)
def test_people_s_names_are_told_by_their_cells(locale, kind, is_input, pool):
    data = dataset(applicants(N).assign(x7=drawn(locale, kind, pool)))
    assert ("x7" in data.schema) == is_input


def test_real_surnames_are_no_input_under_any_header():
    frame = pd.read_csv(public_data("bank_churn.csv")).rename(columns={"Surname": "x7"})
    assert "names" in dataset(frame, target="Exited", positive=1).summary.set_aside["x7"]


def test_towns_that_bear_surnames_stay_and_rare_surnames_go_by_their_header():
    rare = RNG.choice([a + b for a in ("Zor", "Quib", "Vex") for b in ("lut", "nok")], N)
    data = dataset(applicants(N).assign(town=drawn("en_GB", "last_name", 80), surname=rare))
    assert ("town" in data.schema, "surname" in data.schema) == (True, False)


def test_large_amounts_are_inputs_and_long_numbers_are_ids():
    frame = applicants(N).assign(
        x1=RNG.integers(20_000_000, 90_000_000, N),
        salary=RNG.integers(10**8, 10**9, N),
        x2=RNG.integers(4_400_000_000, 4_500_000_000, N),
    )
    assert {"x1", "salary", "x2"} & set(dataset(frame).schema) == {"x1", "salary"}


@pytest.mark.parametrize("name", ["MARITALSTATUS", "age_cat", "AgeBucket"])
def test_a_protected_name_may_be_run_together_or_banded(name):
    assert seems_protected(name)


@pytest.mark.parametrize(
    ("target", "values", "event"),
    [
        ("fully_paid", (1, 0), "favourable"),
        ("LoanRepaidFlag", ("Y", "N"), "favourable"),
        ("no_default", (1, 0), "favourable"),
        ("default", (0, 1), "favourable"),
        ("not.fully.paid", (1, 0), "adverse"),
        ("unpaid", (1, 0), "adverse"),
        ("status", ("Paid off", "Bad"), "favourable"),
        ("status", ("Does not meet the policy: Charged Off", "Paid"), "adverse"),
    ],
)
def test_the_event_is_good_or_bad_as_its_words_say(draft, target, values, event):
    frame = applicants(400)
    frame[target] = np.where(frame.pop("bad"), values[1], values[0])
    assert draft(frame, target, positive=[str(values[0])]).project.event == event


def test_a_common_event_whose_name_says_nothing_is_asked_about(draft):
    frame = applicants(400)
    frame["outcome"] = 1 - frame.pop("bad")
    with pytest.raises(InputError, match="--event adverse or --event favourable"):
        draft(frame, "outcome")
    assert draft(frame, "outcome", event="adverse").project.event == "adverse"


def test_codes_in_letters_and_codes_far_from_the_scale_are_proposed(draft):
    frame = applicants(N).astype({"debt": object, "income": object})
    frame = frame.assign(days=-RNG.integers(0, 9000, N), grade=RNG.choice([*"123AB"], N))
    frame.loc[:499, "debt"] = [".N"] * 498 + [".Z"] * 2
    frame.loc[:39, "income"] = ["ND"] * 20 + [-9] * 19 + ["x"]
    frame.loc[:299, "days"] = [365_243] * 280 + [365_244] * 20
    assert draft(frame).project.model_dump()["special"] == {
        "debt": ["N", "Z"],
        "income": ["ND", -9],
        "days": [365_243, 365_244],
    }


def test_a_warehouse_s_months_and_open_ends_are_dates(draft):
    months = pd.period_range("2022-01", periods=30, freq="M").strftime("%Y%m")
    frame = applicants(N).assign(
        month=RNG.choice(months, N),
        valid_from=RNG.choice(["9999-12-31"] * 9 + ["2019-01-05", "2019-02-07", "2019-03-09"], N),
    )
    project = draft(frame).project
    assert (project.time, project.drop) == ("month", ["valid_from"])


def test_a_misspelt_negative_is_refused(draft):
    frame = applicants(400).replace({"bad": {0: "Paid", 1: "Lost"}})
    with pytest.raises(InputError, match="Did you mean 'Paid'"):
        draft(frame, positive=["Lost"], negative=["Payd"])
