"""Each record of a file is a row with its own number, or is counted as skipped."""

from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabsra import InputError, read_table
from tabsra.config.operations import Source
from tabsra.data.reader import read_sheet
from tabsra.data.sources import fetch

HEADER = "id,score,income"
CLUTTER = dict.fromkeys(["", "  ", ",", ",,", '"", ,'], "empty line") | {HEADER: "repeated header"}
CASES = ["{},640,2100", "{},no file,not stated", "{},,", '{},"two\nlines",7']


def files_at(path):
    return fetch(Source(path=str(path)), path.parent, path.parent)


def read(path):
    pieces = list(files_at(path).pieces())
    skipped = sum((Counter(piece.skipped) for piece in pieces), Counter())
    assert files_at(path).sheet().skipped == skipped
    return pd.concat(piece.cells for piece in pieces), skipped


@pytest.fixture
def lines(tmp_path):
    def lines(*rows):
        (tmp_path / "t.csv").write_text("\n".join(rows) + "\n")
        return read(tmp_path / "t.csv")

    return lines


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*CLUTTER, *CASES]), max_size=60),
    st.sampled_from([[], ["Loans"], ["Loans", ""]]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([100, 1 << 23]),
)
def test_kept_and_skipped_add_up_and_each_number_points_at_its_record(
    tmp_path_factory, kinds, title, end, piece_bytes
):
    records = [kind.format(f"A{number}") for number, kind in enumerate(kinds, 1)]
    path = tmp_path_factory.getbasetemp() / "records.csv"
    path.write_text(end.join([*title, HEADER, *records]) + end, newline="")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tabsra.data.reader.delimited._PIECE_BYTES", piece_bytes)
        patch.setattr("tabsra.data.reader.clutter._TAIL_ROWS", 4, raising=False)
        cells, skipped = read(path)
    numbers = [number for number, kind in enumerate(kinds, 1) if kind in CASES]
    assert cells["id"].to_dict() == {number: f"A{number}" for number in numbers}
    expected = [*(CLUTTER[kind] for kind in kinds if kind in CLUTTER), *["title line"] * len(title)]
    assert skipped == Counter(expected)


@pytest.mark.parametrize(
    ("header", "first"),
    [
        (HEADER, "A1,no file,not stated"),
        (HEADER, ",no file,not stated"),
        (HEADER, ",TBD,"),
        ("x1,x2,x3", "A1,no file,not stated"),
    ],
)
def test_a_first_case_with_words_for_numbers_is_kept(lines, header, first):
    cells, skipped = lines(header, first, *(f"A{i},640,2100" for i in range(2, 9)))
    assert (list(cells), len(cells), skipped) == (header.split(","), 8, {})


def test_units_totals_and_notes_are_counted_by_what_they_are(lines):
    rows = [f"A{i},{i},10" for i in range(4)]
    cells, skipped = lines(HEADER, ",points,(EUR)", *rows, "", "Total,6,40", "Made on 3 May,,")
    assert list(cells.index) == [2, 3, 4, 5]
    assert skipped == {"units line": 1, "empty line": 1, "totals line": 1, "closing note": 1}


def test_a_last_case_in_a_category_called_total_is_kept(lines):
    cells, _ = lines(
        "cover,age,sum", "Partial,30,100", "Basic,41,250", "Partial,9,5", "Total,52,90"
    )
    assert len(cells) == 4


def test_only_the_end_of_a_file_holds_totals(lines, monkeypatch):
    monkeypatch.setattr("tabsra.data.reader.delimited._PIECE_BYTES", 1000)
    rows = [f"A{i:04},1,10" if i % 97 else "Total,1,10" for i in range(1, 9500)]
    cells, skipped = lines(HEADER, *rows)
    assert (len(cells), skipped) == (len(rows), {})


def test_numbers_run_on_across_files_and_formats(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    (folder / "1.csv").write_text("id,n\nA,1\n\nB,2\n\n")
    pd.DataFrame({"id": ["C", "D"], "n": [3, 4]}).to_parquet(folder / "2.parquet")
    rows = pd.DataFrame({"id": ["E", None, "F"], "n": [5, None, 6]})
    rows.to_excel(folder / "3.xlsx", index=False, startrow=2)
    cells, skipped = read(folder)
    assert cells["id"].to_dict() == {1: "A", 3: "B", 4: "C", 5: "D", 6: "E", 8: "F"}
    assert skipped == {"empty line": 3, "title line": 2}


def test_read_table_skips_without_a_warning(tmp_path, recwarn):
    (tmp_path / "t.csv").write_text("Loans\n\na,b\n1,2\n\n3,4\n")
    assert (read_table(tmp_path / "t.csv").to_dict("list"), recwarn.list) == (
        {"a": [1, 3], "b": [2, 4]},
        [],
    )


def test_a_small_sheet_with_the_same_header_is_no_note(tmp_path):
    frame = pd.DataFrame({"a": range(100), "b": 1})
    for name, small in {"cases": frame[:3], "notes": pd.DataFrame({"about": ["a", "b"]})}.items():
        with pd.ExcelWriter(tmp_path / f"{name}.xlsx") as book:
            frame.to_excel(book, sheet_name="north", index=False)
            small.to_excel(book, sheet_name="south", index=False)
    assert read_sheet(tmp_path / "notes.xlsx").skipped == {"other sheet": 1}
    with pytest.raises(InputError, match="'north' and 'south' each hold a table"):
        read_sheet(tmp_path / "cases.xlsx")


@pytest.mark.parametrize(("last", "rows"), [("K 99 0001 A,,", 4), ("Total (3 cases),6,6", 3)])
def test_a_last_line_is_a_case_unless_its_words_say_otherwise(tmp_path, last, rows):
    (tmp_path / "t.csv").write_text(f"id,a,b\nA,1,1\nB,2,2\nC,3,3\n{last}\n")
    assert len(read_sheet(tmp_path / "t.csv").cells) == rows
