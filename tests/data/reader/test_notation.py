"""Units, decimal marks and dates: what is stated holds, and what is in doubt is asked."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from tabsra import InputError, read_table


@pytest.fixture
def column(tmp_path):
    def column(*cells, name="x", **options):
        (tmp_path / "t.csv").write_text(f"n;{name}\n" + "".join(f"1;{cell}\n" for cell in cells))
        return read_table(tmp_path / "t.csv", **options)[name].dropna().tolist()

    return column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["100 USD", "USD 200", "300", "100 JPY"], [100, 200, 300]),
        (["1200", "900", "1.5 MIO"], [1200, 900]),
        (["0.1", "0.2", "5%"], [0.1, 0.2]),
        (["0", "0", "0", "5%", "6%", "7 EUR"], [0, 0, 0, 5, 6]),
    ],
)
def test_a_number_in_another_unit_than_its_column_s_is_unreadable(column, cells, expected):
    with pytest.warns(UserWarning, match="1 unreadable cell"):
        assert column(*cells) == expected


def test_cells_never_overrule_what_is_stated(column):
    with pytest.raises(InputError, match=r'`decimal` is ",", but other cells show "\."'):
        column("1.234", "2.5", decimal=",")
    with pytest.raises(InputError, match='is "day-first", but other cells show "month-first"'):
        column("01/02/2024", "02/13/2024", dates="day-first")


def test_one_slip_does_not_turn_a_column_s_thousands_into_decimals(column):
    with pytest.warns(UserWarning, match="1 unreadable cell"):
        assert column(*["1,234"] * 99, "12,5", decimal=".") == [1234] * 99
    with pytest.raises(InputError, match="decimals or for thousands"):
        column(*["1,234"] * 99, "12,5")


def test_cells_that_have_one_reading_only_are_read_whatever_is_stated(column):
    assert column("1.25", "0.125", decimal=",") == [1.25, 0.125]
    assert column("02/13/2024", dates="day-first") == [pd.Timestamp("2024-02-13")]


@pytest.mark.parametrize("zone", [" UTC+02:00", "UTC+02:00", " GMT+0200", " UTC+2", " +02:00"])
def test_a_zone_east_of_greenwich_is_ahead_of_utc(column, zone):
    east, west = (f"2024-03-01 12:00:00{z}" for z in (zone, zone.replace("+", "-")))
    assert [time.hour for time in column(east, west)] == [10, 14]


def test_a_day_count_s_origin_is_asked_for_where_it_is_in_doubt(column):
    with pytest.raises(InputError, match=r"'start_date' counts days.*`date_origin`.*1960-01-01"):
        column(22924, 23145, name="start_date")
    found = column(22924, 14610, name="start_date", date_origin=date(1960, 1, 1))
    assert found == [pd.Timestamp("2022-10-06"), pd.Timestamp("2000-01-01")]


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%Y-%m-%d %H:%M:%S"])
def test_a_column_that_is_mostly_the_end_of_time_holds_dates(column, pattern):
    days = [date(9999, 12, 31)] * 9 + [date(2024, 3, 1)]
    found = column(*(day.strftime(pattern) for day in days), name="end_date")
    assert [time.date() for time in found] == days


def test_a_number_too_large_for_the_model_is_infinite(column):
    assert column("1e300", "-1e300", "1e30") == [np.inf, -np.inf, 1e30]


def test_a_cell_of_another_column_changes_no_number(tmp_path):
    rows = "".join(f'"113,{n}00",\n' for n in range(9))
    (path := tmp_path / "t.csv").write_text(f'salary,note\n{rows}"113,900","2,5"\n')
    assert (
        read_table(path)["salary"].min() == read_table(path, decimal=".")["salary"].min() == 113_000
    )
