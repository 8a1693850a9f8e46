"""The search for less discriminatory alternatives."""

from dataclasses import replace

import numpy as np
import pytest
from ruamel.yaml import YAML
from sklearn.metrics import roc_auc_score

from benchmarks.sections.alternatives import TABLES, applicants
from tabsra.assessment.audits import run_audit
from tabsra.core.errors import InputError
from tests.support import dataset, statuses, subject

SETTINGS = {
    "id": "id",
    "protected": "group",
    "cutoff": {"approval_rate": 0.4},
    "model": {"form": "scorecard"},
}
PROXY = applicants(*TABLES["A needless proxy"], seed=100)
PENALTY = {"column": "group", "group": "b", "against": "A", "strength": 3}


def by_hand(model):
    approved, trails = ~model.declined, np.asarray(model.rows.protected["group"] == "B")
    return approved[trails].mean() / approved[~trails].mean(), roc_auc_score(
        model.rows.y, model.scores
    )


@pytest.fixture(scope="module")
def with_proxy():
    model = subject(PROXY, **SETTINGS)
    return model, run_audit("alternatives", model)


def test_a_needless_proxy_is_dropped_and_the_gap_fails(with_proxy):
    model, found = with_proxy
    (best,) = found.tested
    assert (best.change.drop, best.change.penalty, best.confirmed) == (("proxy",), None, True)
    assert (found.model.ratios[0].value, found.model.auc) == pytest.approx(by_hand(model))
    assert found.checks[0].status == "fail"


def test_the_lines_give_the_very_model_that_was_tested(with_proxy):
    (best,) = with_proxy[1].tested
    adopted = subject(PROXY, **SETTINGS | YAML(typ="safe").load("\n".join(best.lines)))
    assert by_hand(adopted) == pytest.approx((best.ratios[0].value, best.auc))
    assert statuses("alternatives", adopted) == {"alternatives.search": "pass"}


def test_the_test_rows_only_confirm(with_proxy):
    """Where the proxy decides the later outcomes, the same trials are made and none holds."""
    model, found = with_proxy
    y = np.where(model.rows.X["proxy"] > 2, 1.0, model.rows.y)
    later = run_audit("alternatives", replace(model, rows=replace(model.rows, y=y)))
    assert later.trials == found.trials
    assert not any(alternative.confirmed for alternative in later.tested)
    assert later.checks[0].note


def test_a_second_proxy_that_takes_over_is_dropped_too():
    frame = PROXY.assign(twin=PROXY["proxy"] + np.random.default_rng(0).normal(0, 0.3, len(PROXY)))
    assert run_audit("alternatives", subject(frame, **SETTINGS)).tested[-1].change.drop == (
        "proxy",
        "twin",
    )


@pytest.mark.parametrize("table", ["No gap", "No gap, and a proxy without effect"])
def test_without_a_gap_nothing_is_searched(table):
    found = run_audit("alternatives", subject(applicants(*TABLES[table], seed=101), **SETTINGS))
    assert (found.checks[0].status, found.trials) == ("pass", [])


def test_groups_that_are_too_small_to_compare_are_no_pass():
    frame = PROXY[:2000].assign(group=np.where(np.arange(2000) < 20, "B", "A"))
    assert statuses("alternatives", subject(frame, **SETTINGS)) == {"alternatives.search": "note"}


def test_a_search_that_finds_nothing_is_on_record():
    found = run_audit("alternatives", subject(applicants(0, 3, 0, seed=102), **SETTINGS))
    assert found.checks[0].note
    assert "None is clearly better" in found.checks[0].message
    assert ("income",) in [trial.change.drop for trial in found.trials]


def test_no_alternative_reads_a_protected_column():
    model = subject(PROXY.drop(columns="proxy"), **SETTINGS, allow_protected="group")
    found = run_audit("alternatives", model)
    assert all("group" in trial.change.drop for trial in found.trials)
    assert "allow_protected: []" in found.tested[-1].lines


def test_a_penalty_narrows_the_gap_and_keeps_the_long_run_rate():
    frame = applicants(0, 1, 0, seed=103)
    plain = subject(frame, **SETTINGS)
    fairer = subject(frame, **SETTINGS, fairness_penalty=PENALTY, controls={"event_rate": 0.2})
    assert by_hand(fairer)[0] > by_hand(plain)[0] + 0.1
    assert "group" not in fairer.model.inputs
    assert fairer.model.score(fairer.data.train.X).mean() == pytest.approx(0.2)
    assert run_audit("controls", fairer).costs[0].cost.low > 0


def test_a_penalty_on_a_group_that_does_not_exist_is_refused():
    with pytest.raises(InputError, match="two groups of 'group', which has 'A' and 'B'"):
        dataset(PROXY, **SETTINGS, fairness_penalty=PENALTY | {"group": "C"})
