"""Every interface gives a case the same score, decision and reasons as a file does."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabsra.api.contract import Contract
from tabsra.api.following import Served
from tabsra.data.reader import read_sheet
from tabsra.export.onnx import OnnxExport
from tabsra.export.sql import SqlExport
from tabsra.registry.store import Registry
from tabsra.scoring.decider import Decider
from tabsra.scoring.judge import Judge
from tests.interfaces.client import Client
from tests.interfaces.table import HOME, HOMES

spelled = st.sampled_from(
    [str, str.swapcase, str.lower, lambda text: f" {text.replace(' ', '  ')} "]
)
one_case = st.fixed_dictionaries(
    {
        "debt": st.integers(0, 800).map(lambda x: x / 10)
        | st.floats(-50, 150, width=32)
        | st.none(),
        "months": st.sampled_from([-9.0, -8.5, None, 1e300]) | st.integers(-2, 50).map(float),
        HOME: st.builds(
            lambda how, text: how(text), spelled, st.sampled_from([*HOMES, "Boat", "n/a"])
        )
        | st.none(),
        "branch": st.sampled_from(["1", "2", "007", "7", "2.0", "007.0", "01", "3", "", None]),
        "phone": st.sampled_from([0.0, 1.0, 0.5, None]),
        "years": st.sampled_from([0.5, 0.0, -1.0, None]),
    }
)
NUMBERS = ["debt", "months", "phone", "years"]


@pytest.fixture(scope="module")
def cases():
    """Drawn once, and scored together: a database takes seconds to plan a network."""
    drawn = []
    settings(max_examples=150)(given(case=one_case)(lambda case: drawn.append(case)))()
    return [{"case": f"K{i}"} | case for i, case in enumerate(drawn)]


@pytest.fixture(scope="module")
def server(postgres):
    with psycopg.connect(postgres(), autocommit=True) as connection:
        yield connection


def in_database(connection, query, cases, mark):
    kinds = (
        '"{}" {}'.format(n.replace('"', '""'), "FLOAT8" if n in NUMBERS else "TEXT")
        for n in cases[0]
    )
    cursor = connection.cursor()
    cursor.execute("DROP TABLE IF EXISTS cases")
    cursor.execute(f"CREATE TABLE cases ({', '.join(kinds)})")
    insert = f"INSERT INTO cases VALUES ({', '.join([mark] * len(cases[0]))})"
    cursor.executemany(insert, [list(map(case.get, cases[0])) for case in cases])
    rows = cursor.execute(query.content.decode()).fetchall()
    return pd.DataFrame(rows, columns=[column[0] for column in cursor.description])


def assert_agrees(found, own, scorer, is_export):
    wanted = set(own)
    if is_export:
        wanted -= {
            "unusual_inputs",
            "expected_total",
            *(f"contribution_{n}" for n in scorer.model.unused),
        }
        wanted -= set() if scorer.cutoff else {"decision"}
        wanted -= (
            set() if scorer.cutoff and scorer.model.scorecard else set(own.filter(like="reason"))
        )
    for name in wanted:
        if own[name].dtype == float:
            scale = 5e4 if scorer.project.objective.name == "squared" else 1
            theirs = found[name].astype(float)
            np.testing.assert_allclose(
                theirs, own[name], rtol=1e-5, atol=1e-5 * scale, err_msg=name
            )
            continue
        # A file spells an unknown category as most of its rows do.
        ours, theirs = (
            [str(x).casefold() for x in frame[name].astype(object).fillna("")]
            for frame in (own, found)
        )
        if is_export and name[-1].isdigit() and name[:-1] == "reason_":
            ours = [
                b if a == b else a.partition(": ")[0] for a, b in zip(ours, theirs, strict=True)
            ]
        assert theirs == ours, name


def test_python_http_onnx_and_three_databases_agree_with_a_file(scorer, cases, server, tmp_path):
    decider, judge = Decider(scorer, 1, "approved"), Judge(scorer)
    graph = OnnxExport(judge, {})
    queries = {
        name: SqlExport(judge, {}, name, "cases") for name in ("duckdb", "postgres", "sqlite")
    }
    space = SimpleNamespace(project=scorer.project, registry=Registry(scorer.project, tmp_path))
    served = Served(decider, Contract(decider, ["case", "years"]))
    client = Client(SimpleNamespace(name="test", space=space, served=served))
    frame = pd.DataFrame(cases).astype(dict.fromkeys(NUMBERS, float))
    frame.to_csv(tmp_path / "cases.csv", index=False, float_format="%.17e")
    table, X, unreadable = scorer.read_inputs(
        read_sheet(tmp_path / "cases.csv"), {"years": "number"}
    )
    own = scorer.decide(X, True, unreadable, scorer.exposure(table.frame)).reset_index(drop=True)
    assert own["decision"].nunique() == (3 if scorer.cutoff else 0)
    assert_agrees(pd.DataFrame([decider.decide(case, True) for case in cases]), own, scorer, False)
    answers = pd.DataFrame(client.decide(cases).json())
    assert_agrees(answers, own.loc[:, :"intercept"].iloc[:, :-1], scorer, False)
    assert_agrees(graph.run(frame), own, scorer, True)
    with duckdb.connect() as duck, closing(sqlite3.connect(":memory:")) as lite:
        databases = {"duckdb": (duck, "?"), "sqlite": (lite, "?"), "postgres": (server, "%s")}
        for name, (connection, mark) in databases.items():
            found = in_database(connection, queries[name], cases, mark)
            assert_agrees(found.set_index("case").loc[frame["case"]], own, scorer, True)
