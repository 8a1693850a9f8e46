"""The export command: its check, its record, and the edges of ONNX and SQL."""

import json
import sqlite3
import subprocess
from dataclasses import replace
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest

from tabsra.core.errors import InputError
from tabsra.core.files import sha256_of_file
from tabsra.data.reader import Sheet
from tabsra.export import columns, sql, steps
from tabsra.export.onnx import OnnxExport
from tabsra.export.probes import largest_difference, probes
from tabsra.export.sql import SqlExport
from tabsra.model.adapter import GlassBox
from tabsra.registry.events import Exported
from tabsra.scoring.decider import Decider
from tabsra.scoring.judge import Judge
from tabsra.scoring.scorer import Scorer
from tests.interfaces.table import HOME
from tests.support import TABSRA, applicants, dataset, program

PRINTED = pytest.mark.parametrize("scorer", ["switches binary"], indirect=True)


def difference(scorer, export):
    cases = probes(Judge(scorer))
    own = scorer.decide(scorer.read_inputs(Sheet(cases), {})[1], contributions=True)
    return largest_difference(cases, export.run(cases), own, scorer.cutoff)


@pytest.mark.parametrize(
    ("name", "options", "run_on"),
    [
        ("m.onnx", [], "ONNX Runtime"),
        ("m.sql", [], "DuckDB"),
        ("m.sql", ["--dialect", "SQLite"], "SQLite"),
        ("m.sql", ["--dialect", "spark", "--table", "risk.`new cases`"], "after translation"),
        ("m.sql", ["--dialect", "postgresql", "--check-on", "env:SERVER"], "postgresql server"),
    ],
)
def test_the_ledger_has_the_hash_and_the_check(
    served, tabsra, tmp_path, postgres, monkeypatch, name, options, run_on
):
    monkeypatch.setenv("SERVER", postgres())
    status, said, _ = tabsra("export", served.path, "--out", tmp_path / name, *options, "--json")
    event = served.registry.history().of(Exported)[-1].event
    assert (status, event.out_sha256) == (0, sha256_of_file(tmp_path / name))
    assert run_on in event.run_on
    assert event.probes > 400
    assert json.loads(said)["largest_difference"] == event.largest_difference < 1e-5
    assert "--table" not in options or "FROM risk.`new cases`" in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.pmml", [], "must be an .onnx, .sql or .xlsx"),
        ("m.onnx", ["--dialect", "sqlite"], "are for an .sql file"),
        ("m.sql", ["--dialect", "snowflak"], "Did you mean 'snowflake'"),
        ("m.sql", ["--table", "cases; DROP TABLE cases"], "is no table's name"),
        ("m.sql", ["--table", "cases -- x"], "is no table's name"),
        ("m.sql", ["--check-on", "postgresql://a:hunter2@b/c"], "never the URL itself"),
    ],
)
def test_bad_options_write_nothing(served, tabsra, tmp_path, name, options, message):
    status, _, error = tabsra("export", served.path, "--out", tmp_path / name, *options)
    assert (status, (tmp_path / name).exists()) == (2, False)
    assert message in error
    assert "hunter2" not in error


def test_an_export_that_disagrees_is_not_written(served, tabsra, tmp_path, monkeypatch):
    monkeypatch.setattr(columns, "_SPACES", ())
    status, _, error = tabsra("export", served.path, "--out", tmp_path / "m.sql")
    assert (status, list(tmp_path.glob("*m.sql*"))) == (2, [])
    assert "disagrees with tabsra's own scores" in error
    assert "most of all in home" in error
    assert served.registry.history().of(Exported) == []


@PRINTED
def test_the_probes_catch_an_edge_on_the_wrong_side_and_a_wrong_reason(scorer, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(columns, "_below", lambda x, edge: columns.Term("{} <= {}", x, edge))
        with pytest.raises(InputError, match="disagrees"):
            difference(scorer, SqlExport(Judge(scorer), {}, "duckdb", "cases"))
    judge = Judge(scorer)
    judge._usual[0] += 0.5
    with pytest.raises(InputError, match="reason_1 differs"):
        difference(scorer, SqlExport(judge, {}, "duckdb", "cases"))


@PRINTED
@pytest.mark.parametrize("dialect", ["snowflake", "spark", "bigquery", "trino", "mysql"])
def test_names_and_categories_stay_text_in_other_dialects(scorer, dialect):
    export = SqlExport(Judge(scorer), {"model": "a\nDROP TABLE cases"}, dialect, "cases")
    assert difference(scorer, export) < 1e-9
    assert export.content.splitlines()[1].startswith(b"WITH")


@pytest.mark.parametrize("scorer", ["attention binary"], indirect=True)
def test_a_model_too_large_for_sql_is_refused(scorer, monkeypatch):
    monkeypatch.setattr(steps, "MAX_COLUMNS", 50)
    with pytest.raises(InputError, match="columns at once"):
        SqlExport(Judge(scorer), {}, "duckdb", "cases")
    monkeypatch.setattr(sql, "MAX_WEIGHTS", 50)
    with pytest.raises(InputError, match=r"weights.*\.onnx"):
        SqlExport(Judge(scorer), {}, "duckdb", "cases")


@pytest.fixture(scope="module")
def worded():
    """It has no id, an input named like an output, a code in letters, a flag, and bins."""
    frame = applicants(3000).drop(columns=["case", "sex", "noise", "home", "income"])
    frame = frame.assign(score=frame.pop("debt").astype(object), late=frame["late"].clip(0, 1))
    frame.loc[frame["bad"].eq(1) & (frame.index % 4 == 0), "score"] = ".N"
    data = dataset(frame, special={"score": [".N"]}, controls={"bins": {"score": [30, 40, 50]}})
    return Scorer.fit(GlassBox.fit(data.train, data.project), data)


def test_an_input_may_be_named_like_an_output(worded):
    graph, query = OnnxExport(Judge(worded), {}), SqlExport(Judge(worded), {}, "duckdb", "cases")
    assert graph.names == {"late": "late", "score": "score_input"}
    assert max(difference(worded, graph), difference(worded, query)) < 1e-5


def test_sqlite_reads_a_table_of_text_and_never_takes_a_word_for_0(worded):
    cases = pd.DataFrame(
        {"score": ["035.5", " .n", "", "N", ".5e2"], "late": ["Yes", "0", "1", "NA", "false"]}
    )
    query = SqlExport(Judge(worded), {}, "sqlite", "cases").content.decode()
    own = [
        Decider(worded, 1, "approved").decide(case)["score"] for case in cases.to_dict("records")
    ]
    with sqlite3.connect(":memory:") as database:
        cases.to_sql("cases", database)
        np.testing.assert_allclose(pd.read_sql(query, database)["score"], own)
        database.execute("UPDATE cases SET score = 'true'")
        with pytest.raises(sqlite3.OperationalError, match="score holds text that is no number"):
            database.execute(query).fetchall()


@PRINTED
def test_codes_may_come_from_a_column_of_decimals(scorer):
    case = {"case": "a", "debt": 45.0, "months": 4.0, HOME: "Own", "phone": 0.0}
    codes, decide = (
        [Decimal(code) for code in ("2.0000", "7.0000", "1.0000", "20.0000")],
        Decider(scorer, 1, "").decide,
    )
    own = [decide(case | {"branch": code})["score"] for code in ("2", "007", "1", "new")]
    assert len(set(own)) > 2
    assert [decide(case | {"branch": code})["score"] for code in codes] == own
    cases = pd.DataFrame([case | {"branch": code} for code in codes])
    query = SqlExport(Judge(scorer), {}, "duckdb", "cases").content.decode()
    with duckdb.connect() as database:
        database.register("cases", cases)
        np.testing.assert_allclose(database.execute(query).df()["score"], own)
    np.testing.assert_allclose(
        OnnxExport(Judge(scorer), {}).run(cases.astype({"branch": str}))["score"], own
    )


def test_an_export_opens_no_connection_and_loads_no_torch(served, tmp_path):
    trace = [program("strace"), "-f", "-e", "trace=connect,sendto,openat", "-o", tmp_path / "trace"]
    line = [*trace, *TABSRA, "export", served.path, "--out", tmp_path / "m.onnx"]
    subprocess.run(line, check=True, env={"HOME": str(tmp_path)})
    calls = (tmp_path / "trace").read_text()
    assert "onnxruntime" in calls
    assert [word for word in ("AF_INET", "libtorch", "deviceid") if word in calls] == []


@pytest.mark.parametrize("lift", [0, 50])
def test_reasons_agree_for_a_favourable_event_and_against_the_best_answers(lift):
    frame = applicants(2000).drop(columns=["case", "sex"]).assign(bad=lambda f: 1 - f["bad"])
    data = dataset(frame, event="favourable", points={}, model={"form": "scorecard"})
    scorer = Scorer.fit(GlassBox.fit(data.train, data.project), data)
    usual = {name: value + lift for name, value in scorer.reference.contributions.items()}
    scorer = replace(scorer, reference=scorer.reference.model_copy(update={"contributions": usual}))
    X = data.test.X
    assert scorer.reasons(X, scorer.model.contributions(X)).against_best.all() == bool(lift)
    own = scorer.decide(X).filter(like="reason").astype(object).fillna("")
    found = pd.DataFrame(map(Decider(scorer, 1, "").decide, X.to_dict("records")))
    assert found[own.columns].fillna("").to_numpy().tolist() == own.to_numpy().tolist()
    assert own["reason_2"].any()
    for export in (OnnxExport(Judge(scorer), {}), SqlExport(Judge(scorer), {}, "sqlite", "cases")):
        assert difference(scorer, export) < 1e-9


def test_an_unknown_category_keeps_the_project_s_wording_of_its_reason():
    frame = applicants(2000).drop(columns=["case", "sex", "noise", "late"])
    frame["home"] = frame["home"].where(frame["bad"].eq(1) | (frame.index % 4 == 0), "Own")
    about = {"home": {"label": "Home", "reason": "Kind of housing"}}
    data = dataset(frame, columns=about, model={"form": "scorecard"})
    scorer = Scorer.fit(GlassBox.fit(data.train, data.project), data)
    usual = scorer.reference.contributions | {"home": -3.0}  # so an unknown home falls short
    scorer = replace(scorer, reference=scorer.reference.model_copy(update={"contributions": usual}))
    case = pd.DataFrame({"debt": [80.0], "income": [9000.0], "home": ["Boat"]})
    for export in (OnnxExport(Judge(scorer), {}), SqlExport(Judge(scorer), {}, "sqlite", "cases")):
        assert "Kind of housing" in export.run(case).iloc[0].tolist()
        assert difference(scorer, export) < 1e-9
