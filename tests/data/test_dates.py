from datetime import time

import pandas as pd
import pytest
from reading_tools import counts, values

from outfold.core.errors import InputError
from outfold.data.reading import read_table


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-01-31", "2024-01-31"),
        ("2024/1/31 7:05", "2024-01-31 07:05"),
        ("31/01/2024", "2024-01-31"),
        ("1/31/24 12:30 AM", "2024-01-31 00:30"),
        ("1/31/2024 1:30:15 pm", "2024-01-31 13:30:15"),
        ("31/01/2024 1:30 p. m.", "2024-01-31 13:30"),
        ("31.01.2024", "2024-01-31"),
        ("31-Jan-99", "1999-01-31"),
        ("31JAN2024", "2024-01-31"),
        ("Wednesday, January 31st, 2024", "2024-01-31"),
        ("3. März 2024", "2024-03-03"),
        ("Wed, 31 Jan 2024 10:00:00 +0100", "2024-01-31 09:00"),
        ("2024-01-31T10:00:00-05:30", "2024-01-31 15:30"),
        ("2024-01-31T10:00:00.123456789Z", "2024-01-31 10:00:00.123456"),
        ("2024-01-31T10", "2024-01-31 10:00"),
        ("2024年1月31日", "2024-01-31"),
        ("Jan 2024", "2024-01-01"),
        ("2024-03", "2024-03-01"),
    ],
)
def test_spellings_of_a_date(column, cell, expected):
    assert values(column([cell, "n/a"])) == [pd.Timestamp(expected), None]


def test_the_whole_column_settles_the_order(column):
    assert values(column(["03/04/2026"] * 3000 + ["13/04/2026"]))[0] == pd.Timestamp("2026-04-03")
    assert values(column(["03/04/2026", "04/13/2026"]))[0] == pd.Timestamp("2026-03-04")


def test_dates_that_fit_both_orders_need_the_setting(column):
    with pytest.raises(InputError, match="'03/04/2026' in row 1.*--date-order dmy"):
        column(["03/04/2026", "05/06/2026"])
    assert values(column(["03/04/2026"], date_order="mdy")) == [pd.Timestamp("2026-03-04")]


def test_short_years_with_dashes_may_come_first(column):
    with pytest.raises(InputError, match="--date-order ymd"):
        column(["24-01-15", "23-11-20"])


def test_mixed_orders_are_refused(column):
    with pytest.raises(InputError, match="'04/13/2026' in row 3, which does not fit"):
        column(["13/04/2026", "14/04/2026", "04/13/2026"])


def test_the_order_of_training_holds_for_later_rows(column):
    schema = column(["13/04/2026", "01/02/2026"]).schema
    assert values(column(["03/04/2026", "2026-05-06"], schema)) == [
        pd.Timestamp("2026-04-03"),
        pd.Timestamp("2026-05-06"),
    ]
    with pytest.raises(InputError, match="is read day first"):
        column(["03/04/2026"] * 50 + ["04/13/2026"], schema).require(["x"])


def test_a_day_that_does_not_exist_is_counted(column):
    table = column(["2023-02-28", "2023-02-29", "2023-03-01"])
    assert values(table)[1] is None
    assert counts(table) == {"unreadable": 1}


@pytest.mark.parametrize("number", ["45322", "20240131", "1706659200", "1706659200000"])
def test_numbers_are_dates_where_the_schema_or_the_name_says_so(column, read, number):
    expected = [pd.Timestamp("2024-01-31")]
    assert values(column([number], column(["2020-01-01"]).schema)) == expected
    assert values(read(f"order_date,y\n{number},a\n"), "order_date") == expected


def test_day_numbers_under_another_name_stay_numbers_with_a_warning(column):
    table = column(["45322", "45400"])
    assert values(table) == [45322, 45400]
    assert counts(table) == {"possible_dates": 2}


def test_times_of_day_are_hours_since_midnight_now_and_later(column):
    table = column(["00:15", "9:30", "2:45 PM", "23:00:36", "n/a", "12:00 am"])
    assert values(table) == pytest.approx([0.25, 9.5, 14.75, 23.01, None, 0])
    assert counts(table) == {"missing_words": 1, "times_of_day": 5}
    assert values(column(["07:30"], table.schema)) == [7.5]
    assert values(read_table(table.frame, schema=table.schema)) == values(table)
    assert "hours:minutes" in column(["noon", "late"], table.schema).faults["x"]


def test_times_of_day_come_from_python_objects_and_on_request(column):
    assert values(read_table(pd.DataFrame({"x": [time(6, 30), time(18)]}))) == [6.5, 18]
    assert values(column(["08:30", "16:00"] * 5, types={"x": "number"}))[:2] == [8.5, 16]


@pytest.mark.parametrize("cells", [["08:30", "16:00"] * 5, ["12:30", "45:10", "19:59", "12:30"]])
def test_slots_and_durations_stay_categories(column, cells):
    assert column(cells).schema.types["x"] == "category"


@pytest.mark.parametrize("name", ["sales_to_date", "Paid to date", "spendToDate"])
def test_an_amount_to_date_is_no_date(name):
    table = read_table(pd.DataFrame(dict.fromkeys([name, "valid_to_date"], [35000, 41000])))
    assert table.schema.types == {name: "number", "valid_to_date": "datetime"}


def test_the_unix_epoch_is_a_placeholder_unless_other_dates_are_near(column):
    table = column(["2024-01-15", "1970-01-01", "2024-02-15"])
    assert (values(table)[1], counts(table)) == (None, {"placeholder_dates": 1})
    births = column(["1969-06-01", "1985-02-15"]).schema
    assert values(column(["1970-01-01"], births)) == [pd.Timestamp("1970-01-01")]
