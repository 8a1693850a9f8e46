import gzip
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from tabsra import InputError, read_table
from tabsra.data.reader import labels, limits
from tabsra.data.reader.numbers import numbers
from tests.support import public_data

ROWS = [
    ["amount", "rate", "town", "opened"],
    *(
        [
            str(1200 + 37 * i),
            f"{i}.25",
            ["Köln", "Málaga", "Besançon"][i % 3],
            f"2024-03-{i + 1:02}",
        ]
        for i in range(24)
    ),
]


def text(rows=ROWS, separator=",", end="\n"):
    return end.join(separator.join(row) for row in rows) + end


def cells(change, column):
    return [
        ROWS[0],
        *([change(c) if j == column else c for j, c in enumerate(r)] for r in ROWS[1:]),
    ]


def respelled(pattern):
    return text(cells(lambda cell: f'"{pd.Timestamp(cell).strftime(pattern)}"', 3))


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


SAME = {
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "comma and space": text(separator=", "),
    "CRLF": text(end="\r\n"),
    "CR": text(end="\r"),
    "no final line end": text().rstrip(),
    "BOM": text().encode("utf-8-sig"),
    "UTF-16": text(separator="\t", end="\r\n").encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + text()).encode("utf-16-be"),
    "decimal comma": text(cells(lambda cell: cell.replace(".", ","), 1), ";"),
    "decimal comma and thousands": text(cells(lambda c: f"{c[0]}.{c[1:]}", 0), ";").replace(
        ".25;", ",25;"
    ),
    "thousands": text(cells(lambda cell: f'"{int(cell):,}.00"', 0)),
    "spaced thousands": text(cells(lambda cell: f"{cell[0]}\u00a0{cell[1:]}", 0)),
    "currency": text(cells(lambda cell: f"€ {cell}", 0)),
    "percent": text(cells(lambda cell: f"{cell}%", 1)),
    "title": "Loans, as of March\n\n" + text(),
    "padded title": "Loans,,,\n,,,\n" + text(),
    "separator hint": "sep=;\n" + text(separator=";"),
    "codes above the names": "X1,X2,X3,X4\n" + text(),
    "empty rows": text(
        [*ROWS[:5], [""], ["", "", "", ""], ["  "], [" ", " ", " ", " "], *ROWS[5:], [""]]
    ),
    "trailing separators": text([[*row, ""] for row in ROWS]),
    "units below the names": text([ROWS[0], ["EUR", "%", "", ""], *ROWS[1:]]),
    "one unit below the names": text([ROWS[0], ["EUR", "-", "", ""], *ROWS[1:]]),
    "totals": text([*ROWS, ["Total", "282", "", ""]]),
    "totals without a label": text([*ROWS, ["39012", "282", "", ""]]),
    "a closing note": text([*ROWS, ["Exported on 3 May", "", "", ""]]),
    "two files end to end": text([*ROWS[:9], ROWS[0], *ROWS[9:]]),
    "as SAS writes dates": respelled("%d%b%Y:00:00:00"),
    "all quoted": text([[f'"{cell}"' for cell in row] for row in ROWS]),
    "mixed case": text().replace("Köln", "KÖLN ", 2),
    "day first": respelled("%d.%m.%Y"),
    "month first": respelled("%m/%d/%Y"),
    "short year": respelled("%d/%m/%y"),
    "month by name": respelled("%d %b %Y"),
    "month in full": respelled("%B %d, %Y"),
    "with a time": respelled("%Y-%m-%dT00:00:00Z"),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    clean = read(text())
    assert clean.iloc[1].tolist() == [1237, 1.25, "Málaga", pd.Timestamp("2024-03-02")]
    pd.testing.assert_frame_equal(read(content), clean)


def test_compressed_and_parquet_files_read_alike(read, tmp_path):
    clean = read(text())
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", text())
    clean.to_parquet(tmp_path / "t.parquet")
    for other in (
        read(gzip.compress(text().encode()), "t.csv.gz"),
        read(lzma.compress(text().encode()), "t.csv.xz"),
        read_table(tmp_path / "t.zip"),
        read_table(tmp_path / "t.parquet"),
    ):
        pd.testing.assert_frame_equal(other, clean)


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_workbook_with_a_title_and_notes_reads_alike(read, tmp_path):
    typed = [[int(a), float(b), c, pd.Timestamp(d)] for a, b, c, d in ROWS[1:]]
    save_workbook(
        tmp_path / "t.xlsx",
        notes=[["Internal"]],
        loans=[["Loans"], [], ROWS[0], *typed[:3], [], *typed[3:]],
    )
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.xlsx"), read(text()))
    save_workbook(tmp_path / "t.xlsx", old=ROWS, new=ROWS)
    with pytest.raises(InputError, match="'old' and 'new' each hold a table"):
        read_table(tmp_path / "t.xlsx")


def test_a_cell_that_shows_as_a_percentage_reads_as_it_shows(tmp_path):
    rows = [("rate", "share", "labelled"), (0.135, 0.135, 13.5), (0.07, 0.07, 7)]
    formats = ("0.0%", "0.000", '0.0"%"')
    new, old = openpyxl.Workbook(), xlwt.Workbook()
    sheet = old.add_sheet("loans")
    for i, row in enumerate(rows, 2):
        for j, (value, code) in enumerate(zip(row, formats, strict=True), 1):
            new.active.cell(i + 1, j + 1, value).number_format = code
            sheet.write(i, j, value, xlwt.easyxf(num_format_str=code))
    for book, name in ((new, "t.xlsx"), (old, "t.xls")):
        book.save(tmp_path / name)
        assert read_table(tmp_path / name).to_numpy().tolist() == [
            [13.5, 0.135, 13.5],
            [7, 0.07, 7],
        ]


def test_a_workbook_s_errors_and_uncalculated_formulas_are_no_silent_gaps(tmp_path):
    path, rows = tmp_path / "t.xlsx", [["amount", "rate"], *([i, 1.125] for i in range(30))]
    save_workbook(path, loans=[*rows, ["#REF!", 1.125]])
    with pytest.warns(UserWarning, match="'amount' has 1 unreadable cell"):
        assert set(read_table(path)["rate"]) == {1.125}
    save_workbook(path, loans=[*rows, *[["=A2+1", 1.125]] * 5])
    with pytest.raises(InputError, match="formulas from row 32 on have no results"):
        read_table(path)


def test_a_stated_decimal_comma_settles_thousands_that_are_typed_as_text(read, tmp_path):
    rows = [["amount", "term"], ["1.450", "12"], ["2.000", "24"]]
    save_workbook(tmp_path / "t.xlsx", loans=rows)
    for frame in (read(text(rows), decimal=","), read_table(tmp_path / "t.xlsx", decimal=",")):
        assert frame["amount"].tolist() == [1450, 2000]
    with pytest.raises(InputError, match="decimals or for thousands"):
        read_table(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    "values",
    [
        ["0", "1", "2"] * 9 + ["3+"] * 2,
        [f"Decile {i}" for i in range(1, 11)],
        [f"400012345678901234{i}" for i in range(5)],
    ],
    ids=["open-ended steps", "like a month", "too long for a float"],
)
def test_what_only_looks_like_numbers_or_dates_stays_as_it_is(read, values):
    assert read(text([["n", "x"], *(["1", value] for value in values)]))["x"].tolist() == values


def test_nobody_is_born_in_the_future(read):
    frame = read(text([["birth_date", "due"], ["31/01/55", "31/01/55"], ["28/02/01", "28/02/41"]]))
    assert [frame[name].dt.year.tolist() for name in frame] == [[1955, 2001], [2055, 2041]]


def test_a_first_case_with_only_placeholders_is_no_second_header(read):
    assert (
        len(read(text([["id", "a", "b"], ["A0", "-", "None"], ["A1", "1", "2"], ["A2", "3", "4"]])))
        == 3
    )


@pytest.mark.parametrize(
    ("known", "cells", "expected"),
    [
        (["False", "True"], ["1", "f", "WAHR"], ["True", "False", "True"]),
        (["001", "002"], ["1", "02"], ["001", "002"]),
        (["F", "M"], ["0", "no"], ["0", "no"]),
        (["01", "001"], ["1", "01"], ["1", "01"]),
    ],
)
def test_flags_and_codes_survive_a_spreadsheet_unless_in_doubt(known, cells, expected):
    assert labels(pd.Series(cells), known).tolist() == expected


def test_a_column_of_yes_and_no_reads_as_numbers_but_one_yes_among_numbers_does_not():
    assert numbers(pd.Series([True, False]), ".")[0].tolist() == [1, 0]
    assert numbers(pd.Series(["yes", "17"]), ".")[1] == 1


def test_the_old_excel_format_reads_like_its_export():
    workbook, export = (
        read_table(public_data(f"credit_default.{kind}.gz")) for kind in ("xls", "csv")
    )
    pd.testing.assert_frame_equal(workbook, export)
    assert workbook.shape == (30_000, 25)


def test_input_past_a_limit_is_refused(read, tmp_path):
    book = save_workbook(tmp_path / "far.xlsx", loans=ROWS)
    book["loans"]["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(limits.BYTES + 1)
    for name in ("far.xlsx", "huge.csv"):
        with pytest.raises(InputError, match="more than the limit"):
            read_table(tmp_path / name)
    traps = {
        "wide.csv": ",".join(f"c{i}" for i in range(limits.COLUMNS + 1)),
        "line.csv": "x" * 2_000_000,
        "bomb.csv.gz": gzip.compress(b"a,b\n1,2\n") + gzip.compress(b"\n" * 10**7) * 2000,
    }
    for name, content in traps.items():
        with pytest.raises(InputError, match="more than the limit"):
            read(content, name)


REFUSED = {
    "twin headers": ("a,b,A\n1,2,3\n", "named 'a' and 'A', and their cells differ"),
    "ragged rows": (
        text([*ROWS[:3], ["1", "2"], *ROWS[3:], [*ROWS[1], "secret"]]),
        "line 4 and 27",
    ),
    "no header": (text(ROWS[1:]), "no header row"),
    "empty": ("", "it is empty"),
    "either date order": ("d,x\n01/02/2024,1\n03/04/2024,2\n", "day-first or month-first"),
    "both date orders": ("d,x\n13/02/2024,1\n02/13/2024,2\n", "both day-first and month-first"),
    "either decimal mark": ("a;b\n1.234;x\n2.500;y\n", "decimals or for thousands"),
    "unclosed quote": (text().replace("Köln", '"Köln', 1), "line"),
    "unclosed quote in the last column": (
        text().replace(",2024-03-09", ',"2024-03-09'),
        "not closed",
    ),
    "two stray quotes": (text().replace("Köln", '"Köln', 2), "not closed"),
    "another code page": (("a,town\n" + "1,Москва\n" * 9).encode("cp1251"), "`encoding: cp1251`"),
    "no header, and a gap": (text([["", *ROWS[1][1:]], *ROWS[2:]]), "no header row"),
    "binary": (bytes(range(256)) * 8, "Cannot read"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_read_is_refused_by_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(content)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "name", ["t.csv.gz", "t.csv.xz", "t.csv.bz2", "t.zip", "t.xlsx", "t.parquet"]
)
def test_a_damaged_container_is_refused(read, name):
    whole = gzip.compress(text().encode())
    for content in (
        whole[:-30],
        whole[:20] + bytes(30) + whole[50:],
        b"PK\x03\x04 cut",
        b"PAR1 cut",
    ):
        with pytest.raises(InputError, match="Cannot read"):
            read(content, name)


def test_options_settle_what_a_file_leaves_open(read):
    for rows in (ROWS, ROWS[1:]):
        pd.testing.assert_frame_equal(read(text(rows), header=ROWS[0]), read(text()))
    assert read("d,x\n01/02/2024,1\n", dates="day-first")["d"][0].month == 2
    assert read("d,x\n01/02/2024,1\n", dates="month-first")["d"][0].month == 1
    assert read("a;b\n1.234;x\n", decimal=",")["a"][0] == 1234


@pytest.mark.parametrize("rows", [3, 50, 200_000])
def test_a_code_page_reads_the_same_whatever_the_file_s_length(read, rows):
    plain = "amount,home\n" + "5,Own\n" * rows
    western = (plain + "£7.50,Propriétaire\n").encode("cp1252")
    assert read(western).iloc[-1].tolist() == [7.5, "Propriétaire"]
    assert read((plain + "7,Łódź\n").encode("cp1250"), encoding="cp1250")["home"].iloc[-1] == "Łódź"
    for form in ("utf-16", "utf-8-sig", "utf-8"):
        assert read((plain + "7,Łódź\n").encode(form), encoding="cp1252")["home"].iloc[-1] == "Łódź"


@pytest.mark.parametrize("cell", ["−1", "-１", "(1)", "1-"])
def test_utf_8_is_never_taken_for_a_code_page(read, cell):
    assert set(read("code,months\n" + f"C-001,{cell}\n" * 200)["months"]) == {-1}


def test_zones_and_months_share_one_time_line(read):
    stamps = [
        "2016-09-01 02:00+02:00",
        "2016-09-01 00:00",
        "Sep-2016",
        "Sep-16",
        "2016-09",
        "2016Q3",
    ]
    found = read("t,x\n" + "".join(f"{stamp},1\n" for stamp in stamps))["t"]
    assert found.tolist() == [pd.Timestamp("2016-09-01")] * 5 + [pd.Timestamp("2016-07-01")]


def test_a_stray_word_is_reported_and_the_column_stays_numeric(read):
    with pytest.warns(UserWarning, match="'amount' has 1 unreadable cell"):
        frame = read(text().replace("1237", "unknown").replace("1274", " "))
    assert frame["amount"].dtype == float
    assert frame["amount"].isna().sum() == 2


def test_dates_that_were_saved_as_numbers_are_known_by_their_column_s_name(read):
    frame = read("applied_on,due date,income\n45292,20240101,45292\n")
    assert frame.iloc[0].tolist() == [pd.Timestamp("2024-01-01")] * 2 + [45292]


def test_a_row_of_data_is_never_taken_for_a_second_header_or_for_totals(read):
    rows = [
        ["cover", "a", "b"],
        ["Total", "NA", "null"],
        *[["Partial", "1", "2"], ["Total", "3", "4"]] * 5,
    ]
    assert len(read(text(rows))) == 11


def test_a_header_without_rows_is_an_empty_table(read):
    for content in ("a,b\n", "a,b"):
        assert read(content).shape == (0, 2)


def test_odd_headers_stay_text(read):
    names = ["pay.next month", "A/B", "<b>", "$x$", "2024", "=1+1", "w" * 90]
    assert list(read(",".join(names) + "\n" + "1,2,3,4,5,6,7\n" * 5)) == names


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=8),
    st.sampled_from([(".", ""), (".", ","), (",", "."), (",", " "), (".", "'")]),
)
def test_any_locale_s_numbers_read_back(cents, marks):
    spelled = [f"{n / 100:,.2f}".translate({46: marks[0], 44: marks[1]}) for n in cents]
    values, unreadable, _ = numbers(pd.Series(spelled), None)
    assert unreadable == 0
    np.testing.assert_allclose(values, np.array(cents) / 100)


FRAGMENTS = [
    *',;\t|"\n\r -./:()%',
    "1",
    "23",
    "2024",
    "1e999",
    "a",
    "É",
    "Sep",
    "NA",
    "\x00",
    "\ufeff",
]


@pytest.mark.filterwarnings("ignore:Column")
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=60).map("".join))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_text(content, newline="")
    try:
        outcome = read_table(path).columns.is_unique
    except InputError as refusal:
        outcome = str(refusal).endswith(".")
    assert outcome
