import os
import sqlite3
import traceback
from contextlib import closing

import fsspec
import pandas as pd
import pytest

from tabsra import InputError
from tabsra.config.operations import Source
from tabsra.core.errors import UnavailableError
from tabsra.data.sources import fetch
from tests.support import free_port

PARTS = {"2024-01.csv": "a,b\n1,x\n", "2024-02.csv": "B;A\ny;2\n"}


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "scratch").mkdir()

    def rows(read_block=None, **source):
        cells = (
            fetch(Source(**source), tmp_path, tmp_path / "scratch", None, read_block).sheet().cells
        )
        return sorted(cells.astype(str).to_numpy().tolist())

    return rows


def test_a_folder_a_glob_and_a_url_give_one_table(rows, tmp_path):
    for base in (f"file://{tmp_path}/loans", "memory://loans"):
        for name, content in (PARTS | {"_SUCCESS": "", ".hidden.csv": "junk"}).items():
            with fsspec.open(f"{base}/{name}", "w") as file:
                file.write(content)
    for path in ("loans", "loans/2*.csv", "memory://loans", "memory://loans/2*.csv"):
        assert rows(path=path) == [["1", "x"], ["2", "y"]]
    (tmp_path / "loans/2024-03.csv").write_text("a,c\n3,z\n")
    with pytest.raises(InputError, match=r"2024-03\.csv has the columns b and c"):
        rows(path="loans")
    with pytest.raises(InputError, match="No table was found"):
        rows(path="loans/*.parquet")


def test_a_query_on_sqlite_is_hashed_whatever_the_order_of_its_rows(rows, tmp_path):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as connection:
        pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}).to_sql("loans", connection, index=False)
    sources = [
        Source(query=f"SELECT * FROM loans ORDER BY a {way}", database="sqlite:///bank.db")
        for way in ("ASC", "DESC")
    ]
    assert len({fetch(source, tmp_path, tmp_path).sha256 for source in sources}) == 1
    assert rows(**sources[0].model_dump()) == [["1", "x"], ["2", "y"]]
    with pytest.raises(InputError, match="no such table: absent"):
        rows(query="SELECT * FROM absent", database="sqlite:///bank.db")


def test_a_query_on_postgresql_takes_credentials_from_the_environment_or_a_block(
    rows, postgres, monkeypatch
):
    monkeypatch.setenv("BANK", postgres())
    query = "SELECT 1.5::numeric AS a, 'x:y' AS b WHERE 'abc' LIKE 'a%'"
    assert rows(query=query, credentials="env:BANK") == [["1.5", "x:y"]]
    assert rows({"bank": os.environ["BANK"]}.get, query=query, credentials="block:bank") == [
        ["1.5", "x:y"]
    ]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/x",
        "nonsense me:hunter2@db",
        "mysql://me:a@hunter2@db/x",
    ],
)
def test_a_failure_never_shows_the_password(rows, monkeypatch, url):
    monkeypatch.setenv("BANK", url.format(port=free_port()))
    with pytest.raises(InputError, match=r"Cannot read a SQL query|no SQLAlchemy URL") as refusal:
        rows(query="SELECT 1", credentials="env:BANK")
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
    assert isinstance(refusal.value, UnavailableError) == url.startswith("postgresql")


def write_everywhere(tmp_path, files):
    """Write the files locally and in memory, and return four ways to name them."""
    memory = f"memory://{tmp_path.name}"
    for base in (f"file://{tmp_path}", memory):
        for name, content in files.items():
            with fsspec.open(f"{base}/.work/loans/{name}", "w") as file:
                file.write(content)
    return [f"{base}.work/loans{end}" for base in ("", f"{memory}/") for end in ("", "/**/*")]


def test_every_kind_of_source_skips_hidden_parts_and_keeps_partitions(rows, tmp_path):
    junk = [".ipynb_checkpoints/a.csv", "_temporary/0/a.csv", "~$a.xlsx", "a.csv.tmp", ".a.csv.crc"]
    files = dict.fromkeys(junk, "a\n9\n") | {
        "kind=car%2Fvan/year=2024/0.csv": "a\n1\n",
        "kind=__HIVE_DEFAULT_PARTITION__/year=2025/0.csv": "a\n2\n",
    }
    for path in write_everywhere(tmp_path, files):
        one, other = rows(path=path)
        assert (one, other[::2], pd.isna(other[1])) == (
            ["1", "car/van", "2024"],
            ["2", "2025"],
            True,
        )


def test_a_file_that_moves_to_another_partition_is_new_data(tmp_path):
    (old := tmp_path / "loans/kind=car").mkdir(parents=True)
    (old / "0.csv").write_text("a\n1\n")
    before = fetch(Source(path="loans"), tmp_path, tmp_path).sha256
    old.rename(old.with_name("kind=home"))
    assert fetch(Source(path="loans"), tmp_path, tmp_path).sha256 != before


def test_an_error_names_the_file_as_its_source_does(rows, tmp_path):
    for path in write_everywhere(
        tmp_path, {"may/0.csv": "a,b\n1,2\n", "june/0.csv": "a,b\n1,2\n3\n"}
    ):
        with pytest.raises(InputError, match=r"^Cannot read june/0\.csv: "):
            rows(path=path)


def test_a_tilde_is_the_home_folder_in_a_glob_too(rows, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "t.csv").write_text("a\n1\n")
    assert rows(path="~/t.csv") == rows(path="~/*.csv") == [["1"]]


def test_a_query_loses_no_digit_and_may_name_a_column_twice(rows, postgres, monkeypatch):
    monkeypatch.setenv("BANK", postgres())
    key, long = "00000000-0000-0000-0000-000000000001", "12345678901234567891"
    query = f"SELECT {long}::numeric(38, 0) AS id, '{key}'::uuid AS key, ARRAY[1] AS tags"
    found = rows(query=f"{query}, {long}::numeric AS id", credentials="env:BANK")
    assert found == [[long, key, "(not a single value)"]]


def test_a_column_of_mixed_types_in_sqlite_is_read_as_text(rows, tmp_path):
    sqlite3.connect(tmp_path / "bank.db").close()
    query = "SELECT 640 AS score UNION SELECT 'N' UNION SELECT 1.5"
    assert rows(query=query, database="sqlite:///bank.db") == [["1.5"], ["640"], ["N"]]
