"""Models from elsewhere: a column of scores, and ONNX files from the usual converters."""

import pickle

import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
import pytest
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from ruamel.yaml import YAML
from scipy.special import expit
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from tabsra import load_scorer
from tabsra.core.errors import InputError
from tabsra.registry.events import Approved
from tabsra.workflows.approve import decide
from tabsra.workflows.preview import write_preview
from tabsra.workflows.workspace import Workspace
from tests.support import (
    amend,
    applicants,
    checks_of,
    evidence_of,
    gaussians,
    public_data,
    train,
    true_risk,
    watch,
    with_outcome,
    write_project,
)

pytestmark = pytest.mark.usefixtures("quick_reports")
ONNX = {"kind": "onnx", "file": "m.onnx", "form": "scorecard"}
SCORES = {"kind": "scores", "column": "pd", "unseen": "all", "form": "scorecard"}
MARKED = {"column": "part", "values": "Test"}
TREES = {"n_estimators": 100, "learning_rate": 0.08}
MODELS = {
    "XGBoost": (xgboost.XGBClassifier(max_depth=3, **TREES), onnxmltools.convert_xgboost),
    "LightGBM": (
        lightgbm.LGBMClassifier(num_leaves=8, verbose=-1, **TREES),
        onnxmltools.convert_lightgbm,
    ),
    "scikit-learn": (
        RandomForestClassifier(40, min_samples_leaf=30, max_features=0.3, random_state=0),
        None,
    ),
}
FRAME = applicants(5000)
NUMBERS = ["debt", "income", "late"]


def with_file(folder, graph, frame, model=None, **settings):
    path = write_project(folder, frame, model=ONNX | (model or {}), **settings)
    (folder / "m.onnx").write_bytes(
        graph if isinstance(graph, bytes) else graph.SerializeToString()
    )
    return path


def failures(outcome):
    return {check.id for check in outcome.findings if check.status == "fail"}


def pipeline(frame, categories=("home",), y="bad", last=None):
    """Fit a model that takes each column by name, and refuses a category that it does not know."""
    X = frame[[*NUMBERS, *categories]].astype(dict.fromkeys(NUMBERS, np.float32))
    steps = make_column_transformer(
        (OneHotEncoder(), list(categories)), (StandardScaler(), NUMBERS)
    )
    model = make_pipeline(steps, last or LogisticRegression()).fit(X, frame[y])
    return model, skl2onnx.to_onnx(model, X[:1])


@pytest.mark.parametrize("library", MODELS)
def test_a_sound_model_of_heloc_passes_with_scikit_learn_s_figures(library, tmp_path):
    frame, (model, convert) = pd.read_csv(public_data("heloc.csv")), MODELS[library]
    X, y = frame.iloc[:, 1:].to_numpy(np.float32), 1 * (frame["RiskPerformance"] == "Bad")
    test = frame.index % 4 == 0
    scores = model.fit(X[~test], y[~test]).predict_proba(X[test])[:, 1]
    types = [("input", FloatTensorType([None, X.shape[1]]))]
    graph = convert(model, initial_types=types) if convert else skl2onnx.to_onnx(model, X[:1])
    frame["part"] = np.where(test, "test", "dev")
    outcome = train(
        with_file(
            tmp_path, graph, frame, {"unseen": MARKED}, target="RiskPerformance", positive="Bad"
        )
    )
    peers = {
        "auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "brier": metrics.brier_score_loss,
        "log_loss": metrics.log_loss,
    }
    found = evidence_of(outcome)["metrics"]
    for key, peer in peers.items():
        assert found["external"][key]["value"] == pytest.approx(peer(y[test], scores), abs=1e-5)
    assert found["tabsra"]["auc"]["value"] > 0.77
    assert failures(outcome) == set()
    checks = checks_of(outcome)
    assert (
        checks["stress.noise"]["status"] == checks["robustness.decision_flips"]["status"] == "pass"
    )
    assert checks["reasons.model"]["status"] == "not_assessable"


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (0, set()),
        (-1.5, {"calibration.intercept"}),
        (np.where(FRAME["sex"] == "F", 0.7, -0.7), {"fairness.calibration", "alternatives.search"}),
    ],
    ids=["sound", "miscalibrated", "biased"],
)
def test_a_column_is_judged_as_it_is(error, expected, tmp_path):
    frame = FRAME.assign(
        pd=expit(true_risk(FRAME) + error), part=np.where(FRAME.index % 4, "dev", "test")
    )
    outcome = train(
        write_project(
            tmp_path,
            frame,
            id="case",
            protected="sex",
            model=SCORES | {"unseen": MARKED},
            cutoff={"approval_rate": 0.6},
        )
    )
    assert failures(outcome) >= expected
    assert bool(failures(outcome)) == bool(expected)
    evidence = evidence_of(outcome)
    assert "pd" not in evidence["features"]
    assert checks_of(outcome)["stress.model"]["status"] == "not_assessable"
    if "alternatives.search" in expected:
        lines = YAML(typ="safe").load(
            "\n".join(evidence["audits"]["alternatives"]["tested"][-1]["lines"])
        )
        space = amend(Workspace.open(tmp_path / "project.yaml"), **lines)
        assert write_preview(space)[0].since is None
        adopted = train(space.path)
        assert evidence_of(adopted)["metrics"]["incumbent"] == evidence["metrics"]["external"]
        assert (failures(adopted), evidence_of(adopted)["incumbent"]["standing"]) == (
            set(),
            "better",
        )
        assert evidence_of(adopted)["changes"]["difference"]["low"] > 0


def test_a_reversed_input_and_a_protected_one_are_caught_without_being_declared(tmp_path):
    _, graph = pipeline(FRAME.assign(debt=80 - FRAME["debt"]), ["home", "sex"])
    checks = checks_of(train(with_file(tmp_path, graph, FRAME, protected="sex")))
    assert checks["explanations.trends"]["status"] == checks["fairness.inputs"]["status"] == "fail"
    assert "Raising debt" in checks["explanations.trends"]["message"]
    assert checks["external.unseen"]["status"] == "not_assessable"


def test_the_surrogate_finds_a_switch_and_says_how_near_it_comes(tmp_path):
    X = gaussians(4000)
    risk = np.where(X["x5"] > 0, 2 * X["x1"], 2 * X["x2"])
    outcome = train(
        write_project(tmp_path, with_outcome(X, risk).assign(pd=expit(risk)), model=SCORES)
    )
    evidence = evidence_of(outcome)
    assert evidence["surrogate"]["fidelity"]["value"] > 0.95
    assert {n: f["role"] for n, f in evidence["features"].items() if n >= "x3"} == {
        "x3": "irrelevant",
        "x4": "irrelevant",
        "x5": "conditioning",
    }
    assert "This section is an approximation" in outcome.report.read_text()


@pytest.mark.parametrize("points", [None, {"score": 600, "odds": 20, "pdo": 40}])
def test_points_alone_have_their_calibration_tested_only_on_a_stated_scale(points, tmp_path):
    frame = FRAME[["bad"]].assign(pd=600 - 40 * (true_risk(FRAME) + np.log(20)) / np.log(2))
    outcome = train(write_project(tmp_path, frame, model=SCORES, points=points))
    assert checks_of(outcome)["calibration.slope"]["status"] == (
        "pass" if points else "not_assessable"
    )
    assert set(evidence_of(outcome)["metrics"]) == {"external"}
    assert ("brier" in evidence_of(outcome)["metrics"]["external"]) == bool(points)


def test_a_regression_model_is_compared_with_its_incumbent(tmp_path):
    frame = FRAME.assign(y=true_risk(FRAME) + FRAME["noise"], old=0.1 * FRAME["debt"] - 5).drop(
        columns="bad"
    )
    model, graph = pipeline(frame, y="y", last=LinearRegression())
    frame["part"] = np.where(frame.index < 1000, "test", "dev")
    evidence = evidence_of(
        train(with_file(tmp_path, graph, frame, {"unseen": MARKED}, incumbent="old"))
    )
    for name, predicted in {
        "external": model.predict(frame[:1000]),
        "incumbent": frame["old"][:1000],
    }.items():
        assert evidence["metrics"][name]["r2"]["value"] == pytest.approx(
            metrics.r2_score(frame["y"][:1000], predicted), abs=1e-5
        )


def test_a_file_goes_through_the_whole_life_cycle(tmp_path, tabsra, events):
    frame = FRAME.assign(bad=FRAME["bad"].map({1: "Bad", 0: "Good"}))
    model, graph = pipeline(frame)
    outcome = train(
        path := with_file(tmp_path, graph, frame, {"unseen": "all"}, id="case", positive="Bad")
    )
    assert "gives no score for" in checks_of(outcome)["stress.gaps"]["message"]
    decide(space := Workspace.open(path), Approved, 1, "validator", "sound", override=True)
    (tmp_path / "m.onnx").write_bytes(pipeline(frame[:2000])[1].SerializeToString())
    batch = applicants(400, seed=4).drop(columns="bad")
    expected = model.predict_proba(batch)[:, 0]
    batch.loc[0, "home"], batch.loc[1, "debt"] = "Boat", np.nan
    batch.to_csv(data := tmp_path / "new.csv", index=False)
    assert tabsra("score", path, data, "--out", tmp_path / "s.csv")[0] == 0
    scores = pd.read_csv(tmp_path / "s.csv")
    np.testing.assert_allclose(scores["score"], [np.nan, np.nan, *expected[2:]], atol=1e-5)
    assert list(scores.index[scores["decision"] == "refer"]) == [0, 1]
    assert scores["reason_1"].isna().all()
    assert checks_of(watch(space, batch))["data.unscored"]["value"] == 2
    refused = [
        ("explain", path, data, "--id", batch["case"][5]),
        ("export", path, "--out", tmp_path / "x.sql"),
        ("score", path, data, "--out", tmp_path / "c.csv", "--contributions"),
        ("verify", path, "--rerun", 1),
        ("preview", path),
    ]
    for arguments in refused:
        status, _, errors = tabsra(*arguments)
        assert (status, "elsewhere" in errors) == (2, True), errors
    with pytest.raises(InputError, match="gives no reasons"):
        load_scorer(path)
    second = train(path)
    assert (second.version, evidence_of(second)["changes"]["rows"] > 500) == (2, True)
    assert evidence_of(second)["changes"]["values"][0]["key"] == "model.file (SHA-256)"
    assert train(amend(space, policy={"min_auc": 0.7}).path).assessment == 2
    assert tabsra("verify", path)[0] == 0


def test_a_column_is_monitored_without_a_claim_about_what_it_reads(tmp_path, events):
    def scored(frame):
        return frame.assign(pd=expit(true_risk(frame)))

    train(path := write_project(tmp_path, scored(FRAME), id="case", model=SCORES))
    decide(space := Workspace.open(path), Approved, 1, "validator", "sound", override=True)
    batch = scored(applicants(1500, seed=6))
    report = evidence_of(watch(space, batch[["case", "pd", "bad"]]))
    assert report["verdict"] == "pass"
    assert report["back_test"]["skill"]["value"] == pytest.approx(
        metrics.roc_auc_score(batch["bad"], batch["pd"])
    )
    drift = checks_of(watch(space, batch.assign(noise=batch["noise"] + 1)))["drift.inputs"]
    assert "It is not known which the model reads" in drift["message"]


def unnamed(y=FRAME["bad"], columns=NUMBERS):
    X = FRAME[columns].to_numpy(np.float32)
    return skl2onnx.to_onnx(make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y), X[:1])


def with_outside_weights():
    graph = unnamed()
    tensor = graph.graph.initializer.add(name="w", data_location=onnx.TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="data.csv")
    return graph


@pytest.mark.parametrize(
    ("make", "model", "message"),
    [
        (lambda: pickle.dumps(LogisticRegression()), {}, "no ONNX model. tabsra unpickles nothing"),
        (with_outside_weights, {}, "keeps weights in other files"),
        (unnamed, {}, "takes 3 columns without names, and the table has 6 inputs"),
        (unnamed, {"inputs": NUMBERS[:2]}, "takes 3 columns, but `model.inputs` lists 2"),
        (unnamed, {"inputs": ["debt", "income", "home"]}, "the table has text, in 'home'"),
        (unnamed, {"inputs": ["debt", "income", "bad"]}, "takes 'bad', but the target"),
        (unnamed, {"inputs": NUMBERS, "positive": "bad"}, "the classes of m.onnx are 0 and 1"),
        (
            lambda: unnamed(FRAME["bad"].map({1: "a", 0: "b"})),
            {"inputs": NUMBERS},
            "`model.positive`",
        ),
        (
            lambda: pipeline(FRAME[FRAME["home"] != "Other"])[1],
            {},
            "a category that it does not know",
        ),
        (
            unnamed,
            {"inputs": NUMBERS, "unseen": {"column": "home", "values": "x"}},
            "marks no usable row",
        ),
    ],
)
def test_a_file_that_does_not_fit_is_refused_and_nothing_is_stored(make, model, message, tmp_path):
    path = with_file(tmp_path, make(), FRAME[:600], model)
    with pytest.raises(InputError, match=message):
        train(path)
    assert not Workspace.open(path).registry.history().entries


def spelled(homes):
    frame = FRAME[:1500]
    return frame.assign(
        home=frame["home"].map(dict(zip(["Own", "Rent", "Other"], homes, strict=True)))
    )


def test_a_file_that_tells_apart_what_the_reader_does_not_is_refused(tmp_path):
    frame = spelled(["Rent", "RENT", "Other"])
    with pytest.raises(InputError, match=r"In 'home', m\.onnx tells '(Rent|RENT)' and"):
        train(with_file(tmp_path, pipeline(frame)[1], frame))


@pytest.mark.parametrize("homes", [(" Own", " Rent", "?"), ("01", "02", "3.0"), ("m", "f ", "x")])
def test_categories_go_in_as_the_file_spells_them(homes, tmp_path, tabsra):
    """The last are also other spellings of the values of `sex`."""
    frame = spelled(homes)
    model, graph = pipeline(frame, ["home", "sex"])
    path = with_file(tmp_path, graph, frame)
    train(path)
    assert (
        tabsra("score", path, tmp_path / "data.csv", "--out", tmp_path / "s.csv", "--version", 1)[0]
        == 0
    )
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "s.csv")["score"], model.predict_proba(frame)[:, 1], atol=1e-5
    )
