"""Archives, Parquet as Spark writes it, and the files of statistics packages."""

import gzip
import uuid
import zipfile
from datetime import datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

from tabsra import InputError, read_table
from tabsra.data import project_table
from tabsra.data.reader import read_sheet
from tests.support import applicants, dated, project_for


def archive(path, members):
    with zipfile.ZipFile(path, "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return path


def test_a_zip_is_read_as_a_folder(tmp_path):
    members = {
        "loans/b.csv.gz": gzip.compress(b"a,b\n2,y\n"),
        "loans/a.csv": "a,b\n1,x\n",
        "loans/c.parquet": pd.DataFrame({"a": [3], "b": ["z"]}).to_parquet(),
        "__MACOSX/loans/._a.csv": "junk",
        "loans/guide.pdf": "junk",
    }
    assert read_table(archive(tmp_path / "t.zip", members))["a"].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=r"t\.zip: in loans/a\.csv: .*line 3"):
        read_table(archive(tmp_path / "t.zip", members | {"loans/a.csv": "a,b\n1,x\n2\n"}))
    assert len(read_table(archive(tmp_path / "t.zip", {"EXPORT.001": "a,b\n1,x\n"}))) == 1


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet"])
def test_columns_with_one_name_and_the_same_cells_are_one_column(tmp_path, name):
    table, path = pa.table([[1, 2], ["x", None], [1, 2]], ["id", "b", "id"]), tmp_path / name
    if name == "t.parquet":
        pyarrow.parquet.write_table(table, path)
    else:
        getattr(table.to_pandas(), "to_csv" if "csv" in name else "to_excel")(path, index=False)
    frame = read_table(path)
    assert (list(frame), frame["id"].tolist()) == (["id", "b"], [1, 2])


def parquet(path, **columns):
    pyarrow.parquet.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True)
    return path


def decimals(*values):
    return pa.array([value and Decimal(value) for value in values], pa.decimal128(38, 10))


def test_decimals_keep_every_digit_and_no_idle_zero(tmp_path):
    ids = [str(10**19 + i) for i in range(4)]
    columns = {"bad": decimals("0", "1", "0", None), "rate": decimals("1.234", "-20", "1e-9", "0")}
    path = parquet(tmp_path / "t.parquet", id=decimals(*ids), **columns)
    frame = project_table(read_sheet(path), project_for(columns, decimal=",")).frame
    assert (frame["id"].tolist(), frame["bad"].tolist()[:3]) == (ids, ["0", "1", "0"])
    assert frame["rate"].tolist() == [1.234, -20, 1e-9, 0]


def test_long_whole_numbers_and_uuids_stay_ids(tmp_path):
    whole, keys = [10**18 + 1, 10**18 + 2], [uuid.UUID(int=1), uuid.UUID(int=2)]
    frame = read_table(parquet(tmp_path / "t.parquet", whole=whole, key=keys))
    assert frame.to_dict("list") == {"whole": list(map(str, whole)), "key": list(map(str, keys))}


def test_spark_s_end_of_time_stays_in_the_future(tmp_path):
    days = [datetime(9999, 12, 31), datetime(2024, 3, 1)]
    assert read_table(parquet(tmp_path / "t.parquet", until=days))["until"].tolist() == days


def test_a_special_code_is_found_in_single_precision(tmp_path):
    codes = [-999.9, 99_999_999.0]
    columns = {"x": pa.array([*codes, 0.5], pa.float32()), "bad": [0, 1, 0]}
    sheet = read_sheet(parquet(tmp_path / "t.parquet", **columns))
    table = project_table(sheet, project_for(columns, special={"x": codes}))
    assert table.frame["x"].tolist() == [*codes, 0.5]


@pytest.mark.parametrize(("suffix", "kind"), [("dta", "dta"), ("xpt", "xport"), ("sav", "sav")])
def test_a_statistics_package_s_file_reads_like_its_export(tmp_path, suffix, kind):
    frame = dated(applicants(50)).assign(noise=lambda f: f["noise"].where(f["late"] > 0))
    frame.to_csv(tmp_path / "t.csv", index=False)
    getattr(pyreadstat, f"write_{kind}")(frame, str(path := tmp_path / f"t.{suffix}"))
    pd.testing.assert_frame_equal(read_table(path), read_table(tmp_path / "t.csv"))


@pytest.mark.parametrize("suffix", ["dta", "xpt", "sav", "sas7bdat"])
def test_a_damaged_one_is_refused_as_what_it_is(tmp_path, suffix):
    (path := tmp_path / f"t.{suffix}").write_bytes(bytes(range(256)) * 8)
    with pytest.raises(InputError, match=rf"t\.{suffix}: it is no readable \.{suffix} file"):
        read_table(path)


def test_stata_s_lettered_missing_values_keep_their_letters(tmp_path):
    frame = pd.DataFrame({"x": [1.234, "a", "b", None], "bad": [0, 1, 0, 1]})
    path = tmp_path / "t.dta"
    pyreadstat.write_dta(frame, str(path), missing_user_values={"x": ["a", "b"]})
    project = project_for(frame, special={"x": [".a", ".b"]})
    table = project_table(read_sheet(path), project)
    assert (table.frame["x"].dropna().tolist(), table.unreadable) == (
        [1.234, *project.special["x"]],
        {},
    )


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    assert read_table("~/t.csv").shape == (1, 2)
