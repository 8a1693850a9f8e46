"""A broken batch is refused, an ordinary one never is, and no row or file is lost."""

import json
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tabsra import demo
from tabsra.config.operations import source_at
from tabsra.data.reader import Sheet
from tabsra.demo.portfolio import loans
from tabsra.monitoring.rules import BatchRules
from tabsra.registry.alerts import open_alerts
from tabsra.workflows.score import score_file
from tabsra.workflows.workspace import Workspace
from tests.support import amend, applicants, checks_of, train, watch, write_project

BATCH = applicants(1000, seed=3).drop(columns="bad")
JANUARY = loans("2025-01", "2025-01", 1000)


@pytest.fixture(scope="module")
def lender(tmp_path_factory):
    space = Workspace.open(demo.create(tmp_path_factory.mktemp("lender")))
    train(space.path)
    return space


@pytest.fixture
def score(tabsra, tmp_path):
    def score(space, batch, *options, out=tmp_path / "scores.csv"):
        batch.to_csv(tmp_path / "batch.csv", index=False)
        line = space.path, tmp_path / "batch.csv", "--out", out, "--version", 1
        status, output, _ = tabsra("score", *line, "--json", *options)
        return status, json.loads(output)

    return score


def rules_of(space):
    version = space.version(1)
    return BatchRules.load(space.scorer(version), space.checked(version))


def faults_of(rules, batch):
    found = rules.validate(rules.scorer.read(Sheet(batch.reset_index(drop=True)), rules.kinds))
    return [fault.found for fault in found.faults if fault.critical]


def swapped(frame, one, other):
    return frame.rename(columns={one: other, other: one})


BROKEN = {
    "bureau_score has no usable value in 999 rows": lambda f: f.assign(
        bureau_score=f["bureau_score"].where(f.index == 0)
    ),
    "no usable value in 1,000 rows": lambda f: f[["loan_id"]].reindex(columns=f.columns),
    "income is far smaller": lambda f: f.assign(income=f["income"] / 1000),
    "income is far smaller .* in [34]\\d\\d rows": lambda f: f.assign(
        income=f["income"].mask(f.index < 400, f["income"] / 1000)
    ),
    "amount": lambda f: f.assign(amount=f["amount"] * 100),
    "bureau_score": lambda f: f.assign(bureau_score=0),
    "income holds values like those that amount had": lambda f: swapped(f, "income", "amount"),
    r"housing has an unknown category in 1,000 rows \(100.0%": lambda f: swapped(
        f, "housing", "purpose"
    ),
    "card_use has something other than a number": lambda f: f.assign(card_use="high"),
}


@pytest.mark.parametrize("finding", BROKEN)
def test_a_broken_batch_writes_nothing_and_is_recorded(lender, score, tmp_path, finding):
    status, result = score(lender, BROKEN[finding](JANUARY))
    assert (status, result["out"], result["declined"]) == (3, None, 0)
    assert [path.name for path in tmp_path.iterdir()] == ["batch.csv"]
    recorded = lender.registry.history(whole=True).entries[-1].event.model_dump()
    assert (recorded["verdict"], recorded["findings"]) == ("fail", result["findings"])
    assert pd.Series(recorded["findings"]).str.contains(finding).any()


def test_no_ordinary_batch_is_refused(lender):
    rules, rng = rules_of(lender), np.random.default_rng(0)
    months = [loans(f"2025-{m:02}", f"2025-{m:02}", 3000) for m in range(1, 10)]
    sizes = np.geomspace(2, 3000, 20).astype(int)
    batches = [month.sample(n, random_state=rng) for month, n in product(months, sizes)]
    batches += [loans("2025-01", "2025-10", 10_000), loans("2024-01", "2024-10", 3000)]
    for month, name in product(months[:2], ["channel", "employment", "housing", "purpose", "term"]):
        batches += [branch for _, branch in month.groupby(name)]
    assert len(batches) > 200
    assert {min(map(len, batches)), max(map(len, batches))} == {2, 100_000}
    assert [faults for batch in batches if (faults := faults_of(rules, batch))] == []


def test_one_product_may_lack_an_input_that_it_lacked_in_training(tmp_path, quick_reports):
    def portfolio(seed):
        frame = applicants(3000, seed)
        return frame.assign(income=frame["income"].mask(frame["home"] == "Other"))

    train(write_project(tmp_path, portfolio(0)))
    rules, batch = rules_of(Workspace.open(tmp_path / "project.yaml")), portfolio(1)
    assert faults_of(rules, batch[batch["home"] == "Other"]) == []
    assert (
        "income has no usable value in 3,000 rows"
        in faults_of(rules, batch.assign(income=np.nan))[0]
    )


def test_a_refusal_keeps_the_old_scores_and_alerts_and_force_is_recorded(live, score, tmp_path):
    broken = BATCH.assign(income=BATCH["income"] / 1000)
    assert score(live, BATCH)[0] == 0
    before = (tmp_path / "scores.csv").read_bytes()
    assert [score(live, broken)[0] for _ in range(2)] == [3, 3]
    assert (tmp_path / "scores.csv").read_bytes() == before
    assert [a.subject for a in open_alerts(live.registry.history())] == ["the scoring of batch.csv"]
    status, result = score(live, broken, "--force")
    assert (status, result["forced"], len(pd.read_csv(result["out"]))) == (0, True, 1000)
    assert live.registry.history(whole=True).entries[-1].event.forced


def test_the_whole_batch_is_judged_however_it_is_cut(space, score, monkeypatch):
    monkeypatch.setattr("tabsra.workflows.score._MAX_CELLS", 500)
    for lost, status in ((200, 0), (700, 3)):
        found, result = score(space, BATCH.assign(debt=BATCH["debt"].mask(BATCH.index < lost)))
        assert (found, f"no usable value in {lost} rows" in result["findings"][0]) == (status, True)


@pytest.mark.parametrize(
    ("batch", "finding"),
    [
        (BATCH.assign(debt=20), "debt keeps to one value"),
        (BATCH.assign(income=BATCH["income"].mask(BATCH.index < 150, 22)), "smaller .* 150 rows"),
        (BATCH[:0], "No data"),
    ],
)
def test_a_lesser_fault_is_scored_and_named(space, score, batch, finding):
    status, result = score(space, batch)
    assert (status, pd.Series(result["findings"]).str.contains(finding).any()) == (0, True)


def test_a_case_without_any_input_is_referred_though_each_is_often_missing(tmp_path, quick_reports):
    frame = applicants(3000)
    inputs = ["debt", "income", "home", "late", "noise", "sex"]
    frame[inputs] = frame[inputs].mask(np.random.default_rng(0).random((3000, 6)) < 0.05)
    train(write_project(tmp_path, frame))
    scorer = rules_of(Workspace.open(tmp_path / "project.yaml")).scorer
    X = scorer.read_inputs(Sheet(pd.DataFrame(np.nan, [0], inputs)), {})[1]
    assert scorer.decide(X)["decision"].tolist() == ["refer"]


def test_the_suite_s_own_rules_hold_for_scoring_and_monitoring(space, score, events, quick_reports):
    pair = {"type": "expect_column_pair_values_a_to_be_greater_than_b"}
    rules = [
        pair | {"kwargs": {"column_A": "income", "column_B": "debt"}},
        pair | {"kwargs": {"column_A": "income", "column_B": "fee"}},
        {
            "type": "expect_column_values_to_be_between",
            "kwargs": {"column": "late", "min_value": 0},
        },
        {"type": "expect_column_values_to_be_unique", "kwargs": {"column": "case"}},
    ]
    (space.folder / "suite.json").write_text(json.dumps({"name": "own", "expectations": rules}))
    applicants().assign(fee=1).to_csv(space.folder / "data.csv", index=False)
    train(amend(space, expectations="suite.json", drop=["fee"]).path)
    status, result = score(space, BATCH, "--version", 2)
    assert (status, "as the batch lacks fee" in result["findings"][0]) == (0, True)
    poor = BATCH.assign(income=BATCH["income"].mask(BATCH.index < 3, 1))
    for batch, words in (
        (BATCH.iloc[[0, 1, 1]], "case repeats a value in 2 rows"),
        (poor, "on income and debt is broken in 3 rows"),
        (BATCH.assign(fee=1e9), "on income and fee is broken in 1,000 rows"),
        (
            BATCH.assign(late=BATCH["late"].mask(BATCH.index < 1, -1)),
            "at least 0, but is not in 1 ",
        ),
    ):
        status, result = score(space, batch, "--version", 2)
        assert (status, words in result["findings"][0]) == (3, True)
    checks = checks_of(watch(space, poor, version=2))
    assert (checks["data.other"]["status"], checks["data.not_applied"]["note"]) == ("fail", True)


LINES = st.lists(st.sampled_from(["case", "case", "words", "", ",,,,"]), min_size=1, max_size=12)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(files=st.lists(LINES, min_size=1, max_size=2))
def test_rows_out_equal_rows_in_and_each_number_points_at_its_case(space, files):
    inputs = BATCH.drop(columns=["case", "sex"])
    written = inputs.to_csv(index=False).splitlines()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch) / "in").mkdir()
        expected, before = {}, 0
        for i, kinds in enumerate(files):
            lines = {"words": "no file,not stated,Own,none known,withheld"}
            rows = [written[n] if k == "case" else lines.get(k, k) for n, k in enumerate(kinds, 1)]
            (folder / f"{i}.csv").write_text("\n".join([written[0], *rows, ""]))
            cases = {n: k for n, k in enumerate(kinds, 1) if k in ("case", "words")}
            expected |= {before + n: n - 1 if k == "case" else None for n, k in cases.items()}
            before += max(cases, default=0)
        out = Path(scratch) / "scores.parquet"
        done = score_file(space, source_at(str(folder)), out, "test", 1, force=True)
        scores = pd.read_parquet(out).set_index("row")["score"]
    assert scores.index.tolist() == list(expected)
    assert done.rows + sum(done.skipped.values()) == sum(map(len, files))
    scorer = space.scorer(space.version(1))
    truth = scorer.model.score(scorer.read_inputs(Sheet(inputs[:12]), {})[1])
    for row, case in expected.items():
        assert case is None or scores[row] == pytest.approx(truth[case], abs=1e-6)


def test_explain_finds_the_row_that_the_scores_name(space, tabsra, quick_reports):
    header, first, second = BATCH.drop(columns="case")[:2].to_csv(index=False).splitlines()
    (batch := space.folder / "b.csv").write_text(f"{header}\n{first}\n,,,,,\n{second}\n")
    line = space.path, batch, "--version", 1, "--out"
    assert "Skipped 1 empty line." in tabsra("score", *line, space.folder / "s.csv")[1]
    assert pd.read_csv(space.folder / "s.csv")["row"].tolist() == [1, 3]
    statuses = [tabsra("explain", *line, space.folder / "c.pdf", "--id", n)[0] for n in (1, 2, 3)]
    assert statuses == [0, 2, 0]


def test_only_a_file_that_the_project_wrote_is_replaced(
    space, score, tabsra, tmp_path, quick_reports
):
    BATCH.to_csv(other := tmp_path / "last-month.csv")
    (letter := tmp_path / "letter.pdf").write_bytes(b"%PDF a letter")
    kept = other.read_bytes(), letter.read_bytes()
    assert "did not write it" in score(space, BATCH, out=other)[1]["error"]
    for out, cause in ((other, "must be a .pdf"), (letter, "did not write it")):
        line = space.path, other, "--id", "C3-000001", "--version", 1, "--out", out
        assert cause in tabsra("explain", *line)[2]
    assert (other.read_bytes(), letter.read_bytes()) == kept
    assert [score(space, BATCH[:n])[0] for n in (9, 8)] == [0, 0]
    (tmp_path / "scores.csv").write_text("edited by an underwriter")
    assert score(space, BATCH)[0] == 2
