"""`load_scorer`, and the commands that must not load torch."""

import io
import pickle
import shutil
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tabsra import InputError, load_scorer
from tabsra.data.reader import Sheet
from tabsra.export.probes import probes
from tabsra.model.adapter import GlassBox
from tabsra.scoring.decider import Decider
from tabsra.scoring.judge import Judge
from tabsra.scoring.scorer import Scorer
from tests.support import ROOT, applicants, cases_of, dataset, overwrite

CASE = cases_of()[0]


def test_a_decision_is_the_row_of_a_scores_file(served, tabsra, tmp_path):
    cases = pd.DataFrame(cases_of(300)).astype({"debt": object})
    cases.loc[:9, "debt"] = [
        "lots",
        None,
        "1e400",
        "4.5e1",
        " 55 ",
        "(3)",
        "n/a",
        "-",
        "12%",
        "1e39",
    ]
    cases.loc[10:13, "home"] = ["RENT ", "boat", None, "NULL"]
    cases.to_csv(tmp_path / "cases.csv", index=False)
    tabsra(
        "score",
        served.path,
        tmp_path / "cases.csv",
        "--out",
        tmp_path / "scores.csv",
        "--contributions",
    )
    decide = load_scorer(served.path).decide
    found = pd.DataFrame([decide(case, contributions=True) for case in cases.to_dict("records")])
    written = pd.read_csv(tmp_path / "scores.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(found.to_csv(index=False))), written, atol=1e-5, check_dtype=False
    )
    assert set(written["decision"]) == {"approve", "decline", "refer"}


def test_names_and_types_may_be_as_callers_have_them(served):
    decide, case = load_scorer(served.path).decide, CASE | {"debt": 55.0, "late": 2}
    for same in (
        {key.upper(): value for key, value in case.items()},
        case | {"debt": Decimal(55), "late": np.int64(2)},
        case | {"debt": "55", "late": np.float32(2), "other": object()},
        pd.Series(case),
    ):
        assert decide(same) == decide(case)
    assert pickle.loads(pickle.dumps(decide))(case) == decide(case)
    assert decide(case | {"debt": 10**400})["unusual_inputs"] == "debt"
    assert decide(case | {"debt": pd.NA, "home": pd.NA}) == decide(
        case | {"debt": None, "home": np.nan}
    )


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({key.replace("income", "incme"): v for key, v in CASE.items()}, "lacks 'income'.*'incme'"),
        (CASE | {"debt": [1]}, "'debt' must be a single value"),
        (CASE | {"home": {}}, "'home' must be a single value"),
        (CASE | {"debt": "1,234"}, "'debt'.*decimals or for thousands"),
        ([CASE], "must be a dict"),
    ],
)
def test_a_bad_case_is_refused_by_name(served, case, message):
    with pytest.raises(InputError, match=message):
        load_scorer(served.path).decide(case)


def test_only_an_approved_and_whole_version_loads_by_default(space):
    with pytest.raises(InputError, match="No version is approved"):
        load_scorer(space.path)
    assert load_scorer(space.path, 1).decide(CASE)["status"] == "candidate"
    overwrite(space.registry.root / "versions/1/model.json", b"{}")
    with pytest.raises(InputError, match="was changed"):
        load_scorer(space.path, 1)


def test_a_model_without_inputs_decides_too():
    data = dataset(applicants(2000)[["noise", "bad"]], model={"form": "scorecard"})
    scorer = Scorer.fit(GlassBox.fit(data.train, data.project), data)
    assert scorer.model.unused == ["noise"]
    own = scorer.decide(data.test.X).iloc[0]
    assert (
        Decider(scorer, 1, "approved").decide({}).items()
        >= own[["score", "decision"]].to_dict().items()
    )


@pytest.mark.parametrize("scorer", ["switches binary", "attention binary"], indirect=True)
def test_a_single_case_and_a_batch_agree_on_both_sides_of_every_edge(scorer):
    cases = probes(Judge(scorer))
    own = scorer.decide(scorer.read_inputs(Sheet(cases), {})[1]).select_dtypes("category")
    found = pd.DataFrame(map(Decider(scorer, 1, "approved").decide, cases.to_dict("records")))
    assert (
        found[own.columns].fillna("").to_numpy().tolist()
        == own.astype(object).fillna("").to_numpy().tolist()
    )


def test_a_version_of_format_1_scores_and_decides_without_torch_or_scikit_learn(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stores/format-1/loans", tmp_path / "loans")
    script = """
import sys, pandas, tabsra, tabsra.cli
sys.argv = "tabsra score project.yaml batch.csv --out new.csv".split()
assert tabsra.cli.invoke() == 0
cases = tabsra.read_table("batch.csv").to_dict("records")
pandas.DataFrame(map(tabsra.load_scorer("project.yaml").decide, cases)).to_csv("single.csv")
assert not {"torch", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    released, single = (pd.read_csv(folder / name) for name in ("scores.csv", "single.csv"))
    np.testing.assert_allclose(single["score"], released["score"], atol=1e-5)
