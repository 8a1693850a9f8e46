"""A table with every kind of awkward input, a model of each form on it, and a service."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tabsra.api.following import Follower
from tabsra.model import ensemble, training
from tabsra.model.adapter import GlassBox
from tabsra.registry.events import Approved
from tabsra.scoring.scorer import Scorer
from tabsra.workflows.approve import decide
from tabsra.workflows.workspace import Workspace
from tests.interfaces.client import Client
from tests.interfaces.table import HOME, HOMES
from tests.support import applicants, dataset, draw, train, true_risk, with_outcome, write_project

FORMS = ("scorecard", "switches", "attention")
OBJECTIVES = ("binary", "squared", "poisson", "gamma", "tweedie", "fraction")
MODELS = {f"{form} {name}": ({"form": form}, name) for form in FORMS for name in OBJECTIVES} | {
    "dense": ({"form": "attention", "n_heads": 2}, "squared"),
    "paper": ({"encoding": "standard"}, "binary"),
    "softmax": ({"kind": "feature-attention", "n_heads": 1}, "squared"),
    "sparsemax": ({"kind": "feature-attention", "normalizer": "sparsemax", "n_heads": 1}, "gamma"),
}


def awkward(objective, n=3000):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "case": [f"C{i}" for i in range(n)],
            "debt": rng.normal(40, 10, n).round(1),
            "months": rng.choice([-9, np.nan, *range(0, 40, 4)], n),
            HOME: rng.choice(HOMES, n),
            "branch": rng.choice(["1", "2", "007"], n),
            "phone": rng.integers(0, 2, n),
        }
    )
    total = (frame["debt"] - 40) * np.where(frame[HOME] == HOMES[0], -0.06, 0.08) - 1
    total += (frame["months"] == -9) - frame["months"].clip(0).fillna(0) / 40
    total += 0.6 * (frame["branch"] == "2") + 0.5 * frame["phone"] + (frame[HOME] == HOMES[1])
    settings = {"id": "case", "special": {"months": [-9]}, "categorical": ["branch"]}
    if objective == "binary":
        reason = {"high": {"text": "Debt's too {high}", "code": "D1"}}
        return with_outcome(frame, 2 * total), settings | {
            "points": {},
            "reasons": "near-cutoff",
            "columns": {"debt": {"reason": reason}},
        }
    years = np.full(n, 3.0)
    y = (
        5e4 * (total + rng.normal(size=n) / 3)
        if objective == "squared"
        else draw(objective, total, years)
    )
    if objective == "poisson":
        frame["years"], settings["exposure"] = years, "years"
    return frame.assign(y=y), settings | {"objective": objective}


@pytest.fixture(scope="module", params=MODELS)
def scorer(request):
    model, objective = MODELS[request.param]
    frame, settings = awkward(objective)
    data = dataset(frame, model=model, **settings)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "MAX_STEPS", 60)
        patch.setattr(ensemble, "_has_signal", lambda *_: request.param == "dense")
        fitted = GlassBox.fit(data.train, data.project)
    # Or the networks and the switches would not be tested.
    assert fitted.estimator.n_steps_ or fitted.estimator.switches_ or fitted.form == "scorecard"
    assert request.param != "dense" or len(fitted.frozen.groups) == 2
    return Scorer.fit(fitted, data)


@pytest.fixture(scope="session")
def with_candidate(trained_once, tmp_path_factory):
    """Version 1 is live. Version 2 waits, declines more, and also needs `savings`."""
    folder = shutil.copytree(trained_once, tmp_path_factory.mktemp("served") / "project")
    decide(
        Workspace.open(folder / "project.yaml"), Approved, 1, "validator", "sound", override=True
    )
    frame = applicants(1500).assign(savings=lambda f: f["noise"] * 100)
    frame = with_outcome(frame.drop(columns="noise"), true_risk(frame) - frame["noise"])
    train(write_project(folder, frame, id="case", protected=["sex"], cutoff={"approval_rate": 0.6}))
    return folder


@pytest.fixture
def served(with_candidate, tmp_path, quick_reports):
    return Workspace.open(shutil.copytree(with_candidate, tmp_path / "project") / "project.yaml")


@pytest.fixture
def client(served):
    follower = Follower(served)
    follower.refresh()
    return Client(follower)
