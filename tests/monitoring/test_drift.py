import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tabsra.config import Policy
from tabsra.data import Distribution
from tabsra.data.drift import chi_square, drift_check, measure_drift, stability_index
from tests.support import applicants, project_for

RNG = np.random.default_rng(0)
NUMBERS, WORDS = RNG.normal(size=6000), RNG.choice(list("abcde"), 6000)
MANY = np.char.add("z", RNG.zipf(1.3, 6000).astype(str))


def drift(reference, batch):
    known = {"x": Distribution.fit(pd.Series(reference[:5000]))}
    return measure_drift(known, pd.DataFrame({"x": batch}), Policy())["x"]


def first(n, value, values):
    return pd.Series(values[5000:]).mask(np.arange(1000) < n, value)


@pytest.mark.parametrize("values", [NUMBERS, WORDS, MANY, np.ones(6000), np.full(6000, np.nan)])
def test_more_of_the_same_is_no_drift(values):
    found = drift(values, values[5000:])
    assert not found.drifted
    assert np.isfinite(found.psi)


@pytest.mark.parametrize(
    ("reference", "batch", "change"),
    [
        (NUMBERS, first(5, -1e12, NUMBERS + 0.5), "or more"),
        (NUMBERS, first(30, np.nan, NUMBERS), "missing values went from 0.0% to 3.0%"),
        (NUMBERS, first(30, np.inf, NUMBERS), "missing values"),
        (NUMBERS, first(1000, np.nan, NUMBERS), "to 100.0%"),
        (WORDS, first(20, "new", WORDS), "new categories went from 0.0% to 2.0%"),
        (np.ones(6000), first(100, 2.0, np.ones(6000)), "went from"),
    ],
    ids=[
        "shift with outliers",
        "gaps",
        "infinities",
        "all gaps",
        "new category",
        "a constant varies",
    ],
)
def test_a_real_change_is_found_and_described(reference, batch, change):
    assert change in drift(reference, batch).change


def test_a_change_must_be_both_significant_and_material():
    assert not drift(WORDS, first(1, "new", WORDS)[:200]).drifted
    assert not drift(NUMBERS, RNG.normal(0.1, 1, 200_000)).drifted
    assert (
        measure_drift(
            {"x": Distribution.fit(pd.Series(NUMBERS))}, pd.DataFrame({"x": [9.0] * 5}), Policy()
        )
        == {}
    )


def test_small_batches_of_many_columns_seldom_raise_a_false_alarm():
    rng = np.random.default_rng(1)
    known = {i: Distribution.fit(pd.Series(rng.normal(size=3000))) for i in range(10)}
    batches = (pd.DataFrame(rng.normal(size=(200, 10))) for _ in range(60))
    assert (
        sum(any(d.drifted for d in measure_drift(known, b, Policy()).values()) for b in batches)
        <= 4
    )


@given(st.lists(st.tuples(st.integers(50, 500), st.integers(50, 500)), min_size=3, max_size=8))
def test_the_test_and_the_index_agree_with_their_formulas(counts):
    before, after = np.transpose(counts)
    was, now = before / before.sum(), after / after.sum()
    psi, p_value = stability_index(before, after), chi_square(before, after)
    assert psi == pytest.approx(((now - was) * np.log(now / was)).sum())
    assert p_value == pytest.approx(stats.chi2_contingency(counts).pvalue)


@pytest.mark.parametrize(
    ("counts", "pooled"),
    [
        ([(500, 480), (500, 510), (4, 0), (3, 1), (3, 9)], [(500, 480), (500, 510), (10, 10)]),
        ([(500, 480), (6, 2), (2, 6), (6, 2), (3, 6)], [(500, 480), (17, 16)]),
        ([(500, 480), (100, 130), (0, 4), (0, 0)], [(500, 480), (100, 134)]),
    ],
    ids=["thin together", "every thin bin", "too thin even together"],
)
def test_thin_bins_are_pooled(counts, pooled):
    assert chi_square(*np.transpose(counts)) == pytest.approx(stats.chi2_contingency(pooled).pvalue)


def test_single_rows_in_rare_categories_are_no_evidence_of_drift():
    reference = pd.Series(["a", "b"] * 2480 + ["c", "d", "e", "f"] * 10)
    found = drift(reference, ["a", "b"] * 28 + ["c", "d", "e", "f"])
    before, after = (np.array(shares) for shares in (found.reference, found.current))
    assert stats.chi2_contingency([before * 5000, after * 60]).pvalue < 0.001
    assert found.p_value > 0.5


@given(st.integers(200, 2000), st.integers(0, 30))
def test_one_blank_training_cell_hardly_moves_the_index(rows, per_thousand):
    after = np.array([rows // 2, rows // 2, rows * per_thousand // 1000])
    without, with_one = (stability_index(np.array([2500, 2500, n]), after) for n in (0, 1))
    assert with_one == pytest.approx(without, abs=0.001)


@pytest.mark.parametrize("is_recorded", [True, False], ids=["format 2", "format 1"])
def test_a_quiet_column_of_repeated_customers_seldom_alarms_and_a_shifted_one_does(is_recorded):
    rng, unit = np.random.default_rng(0), np.arange(12_000) // 12

    def alarms(shift):
        known = Distribution.fit(pd.Series(rng.normal(size=1000).repeat(12)), unit=unit)
        known = known if is_recorded else known.model_copy(update={"design_effect": None})
        batch = pd.DataFrame({"x": rng.normal(shift, size=100).repeat(12)})
        return measure_drift({"x": known}, batch, Policy(), unit=unit[:1200])["x"].drifted

    assert np.mean([alarms(0) for _ in range(100)]) <= 0.06
    assert np.mean([alarms(0.7) for _ in range(20)]) >= 0.9


def test_two_columns_with_one_label_hide_no_drift():
    columns = {"a": {"label": "Balance"}, "b": {"label": "Balance"}}
    found = {"a": drift(NUMBERS, NUMBERS[5000:] + 1), "b": drift(NUMBERS, NUMBERS[5000:])}
    check = drift_check(found, project_for(applicants(9), columns=columns), 1000, "since", "")
    assert check.message == "1 of 2 inputs changed since: Balance (a)."
