import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from tabsra import InputError, TabSRALinearClassifier
from tabsra.model.preparation import hold_out
from tests.support import applicants, loan_months, true_risk

INPUTS = ["debt", "income", "home", "late", "noise"]


@given(st.lists(st.integers(1, 40), min_size=2, max_size=60), st.integers(0, 10**6))
def test_early_stopping_divides_no_group(sizes, seed):
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    order, first, last = hold_out(rng.integers(0, 2, len(group)), group, 10_000, rng)
    assert sorted(order) == list(range(len(group)))
    for cut in (first, len(group) - last):
        assert 0 < cut < len(group)
        assert not set(group[order[:cut]]) & set(group[order[cut:]])


@pytest.mark.parametrize("encoding", ["learned", "standard"])
def test_a_loan_s_months_are_not_learned_by_heart(encoding):
    months, fresh = loan_months(600), applicants(10_000, seed=1)
    model = TabSRALinearClassifier(encoding=encoding, random_state=0)
    model.fit(months[INPUTS], months["bad"], groups=months["ref"])
    seen, unseen = (roc_auc_score(f["bad"], model.decision_function(f)) for f in (months, fresh))
    assert seen < 0.9
    assert unseen > roc_auc_score(fresh["bad"], true_risk(fresh)) - 0.03


def test_groups_of_one_row_change_nothing():
    frame, model = applicants(500), TabSRALinearClassifier(random_state=0)
    scores = [
        model.fit(frame[INPUTS], frame["bad"], groups=groups).decision_function(frame)
        for groups in (None, frame["case"], [None] * 500)
    ]
    np.testing.assert_array_equal(scores[1:], scores[:2])


@pytest.mark.parametrize(("groups", "cause"), [([1, 2], "shape"), ([1] * 100, "2 different")])
def test_unusable_groups_are_refused(groups, cause):
    frame = applicants(100)
    with pytest.raises(InputError, match=cause):
        TabSRALinearClassifier().fit(frame[INPUTS], frame["bad"], groups=groups)
