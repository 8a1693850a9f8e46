"""Audits know a model only by what it can do, and a target only by its objective."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from scipy.special import logit

from tabsra.assessment.audits import AUDITS, run_audit
from tabsra.config import Policy, Project
from tabsra.core.objectives import Squared
from tabsra.scoring.protocols import Predicts, Scores
from tests.support import applicants, gaussians, statuses, subject, true_risk

NEED_MORE_THAN_PREDICTIONS = {"explanations", "reasons", "additivity", "relevance"}
NEED_MORE_THAN_PREDICTIONS |= {"shapes", "controls"}


@dataclass
class ScoreColumn(Scores):
    """Stands for a vendor's scores: it can neither score a changed case nor explain."""

    project: Project
    error: float = 0.0

    def total(self, X):
        return true_risk(X).to_numpy() + self.error


@dataclass
class Formula(Predicts):
    project: Project

    def total(self, X):
        return true_risk(X).fillna(logit(0.2)).to_numpy()


@pytest.fixture(scope="module")
def own():
    return subject(applicants(6000), protected=["sex"])


def unassessable(foreign):
    results = {name: run_audit(name, foreign) for name in AUDITS}
    checks = {name: result.checks for name, result in results.items() if result}
    assert not [c.id for found in checks.values() for c in found if c.status == "fail"]
    lacking = {name: found[0] for name, found in checks.items() if found[0].id == f"{name}.model"}
    assert all(c.status == "not_assessable" and not c.note for c in lacking.values())
    return set(lacking)


def test_an_audit_that_needs_more_than_the_model_can_do_is_not_assessable(own):
    formula, column = (replace(own, model=m(own.project)) for m in (Formula, ScoreColumn))
    assert unassessable(formula) == NEED_MORE_THAN_PREDICTIONS
    assert unassessable(column) == NEED_MORE_THAN_PREDICTIONS | {"stress", "robustness"}


def test_a_column_of_scores_is_judged_as_it_is(own):
    too_low = replace(own, model=ScoreColumn(own.project, -1))
    assert statuses("calibration", too_low)["calibration.intercept"] == "fail"


def test_the_audits_follow_a_new_objective(monkeypatch):
    class Ranked(Squared):
        metric_name = "Correlation"

        def primary(self, y, score, weights):
            covariances = (np.cov(y, score, aweights=w) for w in weights)
            return np.array([c[0, 1] / np.sqrt(c[0, 0] * c[1, 1]) for c in covariances])

    frame = gaussians(2000)
    audited = subject(frame.assign(y=frame["x1"] + frame["x5"]).drop(columns="x5"))
    monkeypatch.setattr(Project, "objective", Ranked())
    result = run_audit("overfit", audited)
    assert result.test.value == pytest.approx(np.corrcoef(audited.rows.y, audited.scores)[0, 1])
    assert "Its Correlation is" in result.checks[0].message


@pytest.mark.parametrize(
    ("key", "laxer", "stricter"),
    [
        ("min_auc", 0.55, 0.7),
        ("min_group_cases", 100, 20),
        ("stress_noise", 0.01, 0.5),
        ("calibration_margin", 0.9, 0.1),
        ("leak_purity", 1.0, 0.9),
        ("max_lost_share", 0.9, 0.2),
        ("min_swap_ratio", 10, 2),
    ],
)
def test_only_a_change_that_finds_fewer_faults_is_listed_as_loosened(key, laxer, stricter):
    assert [limit.key for limit in Policy(**{key: laxer}).loosened()] == [key]
    assert Policy(**{key: stricter}).loosened() == []
