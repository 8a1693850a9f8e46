import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tabsra.drift import Distribution, measure_drift
from tabsra.drift.engine import compare_bins
from tabsra.project import Policy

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
    psi, p_value = compare_bins(before, after)
    assert psi == pytest.approx(((now - was) * np.log(now / was)).sum())
    assert p_value == pytest.approx(stats.chi2_contingency(counts).pvalue)
