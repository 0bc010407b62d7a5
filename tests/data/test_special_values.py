"""Durations, short years, and values that stand for a gap."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from reading_tools import counts, values

from outfold.analysis.diagnostics.terms import numeric_values
from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.core.settings.parsing import parse_settings
from outfold.core.settings.runs import TrainSettings
from outfold.data.classes import class_positions
from outfold.data.notes import findings_of
from outfold.data.reading import read_batches, read_table
from outfold.data.targets import build_problem

WAITS = pd.DataFrame({"x": pd.to_timedelta(["1 days 02:03:04.5", "-1h", "0s", None]), "n": 1})
SECONDS = [93784.5, -3600, 0, None]


def test_a_duration_is_one_number_however_it_is_written(read, column):
    schema = read_table(WAITS).schema
    assert values(read_table(WAITS)) == SECONDS
    for known in (None, schema):
        assert values(read(WAITS.to_csv(index=False), known)) == SECONDS
        lines = WAITS.to_json(orient="records", lines=True, date_format="iso")
        assert values(read(lines, known, "a.jsonl")) == SECONDS
        python = [each and str(timedelta(seconds=each)) for each in SECONDS[:2]]
        assert values(column(python, known)) == SECONDS[:2]
    assert values(column(["3 days", "90 s", "00:01:30"], schema)) == [259_200, 90, 90]


def test_whole_days_are_seconds_from_a_file_as_from_a_frame(read, column):
    frame = pd.DataFrame({"x": pd.to_timedelta([3, -1, None, 3, 3, 3, 3], unit="D"), "n": 1})
    from_file = read(frame.to_csv(index=False))
    assert values(from_file) == values(read_table(frame))
    assert values(column(["1 day", "3 days 12:00:00"], from_file.schema)) == [86_400, 302_400]


def test_a_number_with_a_unit_of_time_keeps_it_whichever_way_it_comes_later(column):
    schema = column([f"{at / 2} days" for at in range(30)]).schema
    assert values(column(["3 days", "3 days 12:00:00"], schema)) == [3, 3.5]
    assert values(read_table(WAITS[1:2], schema=schema)) == [-1 / 24]


def test_a_bare_number_is_not_read_as_so_many_millions(column):
    table = column([f"{at}.5 million" for at in range(30)] + ["500000"])
    assert values(table)[-2:] == [29.5, None]
    assert [note.rows for note in table.notes if note.code == "unreadable"] == [(31,)]
    assert "numbers in million" in column(["500000"], table.schema).faults["x"]


def test_a_named_missing_value_is_found_in_single_precision():
    frame = pd.DataFrame({"x": pd.array([1.5, -99.9], dtype="float32")})
    assert values(read_table(frame, ReadSettings(missing=("-99.9",)))) == [1.5, None]


def test_classes_too_long_for_a_float_stay_apart():
    classes = (2**60 + 1, 2**60 + 2)
    assert class_positions(pd.Series(classes), classes).tolist() == [0, 1]


@pytest.mark.parametrize("filled", [None, 0, 5, 11])
def test_an_unnamed_column_is_kept_or_dropped_for_the_whole_file(tmp_path, filled):
    path = tmp_path / "table.csv"
    path.write_text("x,y,\n" + "".join(f"{at},2,{'7' * (at == filled)}\n" for at in range(12)))
    expected = ["x", "y"] + ["unnamed_3"] * (filled is not None)
    batches = list(read_batches(path, rows=4))
    assert [list(each.frame) for each in (*batches, read_table(path))] == [expected] * 4
    assert [x for each in batches for x in each.frame["x"]] == list(range(12))


def test_durations_and_bare_numbers_do_not_stand_for_each_other(column):
    schema = read_table(WAITS).schema
    for cells in (["1.5"], ["0 days 00:00:01"] * 9 + ["1.5"]):
        assert "has no unit" in column(cells, schema).faults["x"]
    assert "a duration" in read_table(WAITS, schema=column(["1.5"]).schema).faults["x"]


@pytest.mark.parametrize(
    ("name", "digits", "years"),
    [
        ("birth_date", ["55", "61"], [1955, 1961]),
        ("DOB", ["45", "99", "04"], [1945, 1999, 2004]),
        ("opened", ["55", "80", "99", "10"], [1955, 1980, 1999, 2010]),
        ("due", ["25", "40", "55"], [2025, 2040, 2055]),
    ],
)
def test_two_digit_years_get_a_century_that_later_rows_keep(name, digits, years):
    frame = pd.DataFrame({name: [f"25/03/{each}" for each in digits]})
    table = read_table(frame)
    assert table.frame[name].dt.year.tolist() == years
    for at, year in enumerate(years):
        assert read_table(frame[at : at + 1], schema=table.schema).frame[name][0].year == year


def test_a_doubtful_century_is_announced_and_training_may_settle_it(column):
    assert counts(column(["25/03/60"])) == {"two_digit_years": 1}
    later = column(["25/03/55"], column(["1940-01-01", "1990-05-05"]).schema)
    assert (values(later), counts(later)) == ([pd.Timestamp("1955-03-25")], {})


@pytest.mark.parametrize(
    "spell", [lambda day: day, date.isoformat, "{0.day}/{0.month}/{0.year:04}"]
)
@pytest.mark.parametrize(
    "placeholder", [date.max, date.min, date(1900, 1, 1), date(1899, 12, 30), date(2099, 12, 31)]
)
def test_a_placeholder_date_is_missing_and_counted(spell, placeholder):
    spell = spell if callable(spell) else spell.format
    frame = pd.DataFrame({"x": map(spell, [date(2024, 3, 25), placeholder, date(2024, 1, 2)])})
    table = read_table(frame)
    later = read_table(frame[1:2], schema=table.schema)
    assert values(table) == [pd.Timestamp("2024-03-25"), None, pd.Timestamp("2024-01-02")]
    assert values(later) == [None] and not later.faults
    assert counts(table) == counts(later) == {"placeholder_dates": 1}


@pytest.mark.parametrize("numbers", [[20240131, 99991231], [20240131, 19000101], [45322, 2958465]])
def test_a_placeholder_among_dates_written_as_numbers(numbers):
    frame = pd.DataFrame({"end_date": numbers})
    for table in (learnt := read_table(frame), read_table(frame, schema=learnt.schema)):
        assert values(table, "end_date") == [pd.Timestamp("2024-01-31"), None]
        assert counts(table)["placeholder_dates"] == 1


def test_the_first_day_of_1900_is_real_in_a_long_series(column):
    table = column([f"{year}-01-01" for year in range(1900, 2000, 10)])
    assert not table.findings
    assert values(column(["1900-01-01"], table.schema)) == [pd.Timestamp("1900-01-01")]


def test_a_date_can_be_named_as_a_gap():
    days = pd.DataFrame({"x": pd.to_datetime(["1970-01-01", "2024-01-01"])})
    assert values(read_table(days, ReadSettings(missing=("1970-01-01",))))[0] is None


@pytest.mark.parametrize("code", [-999, -9999, -99.9, -1, 999, 9999])
def test_a_code_among_numbers_suggests_the_setting(code):
    frame = pd.DataFrame({"x": np.r_[np.linspace(20, 80, 90), [code] * 10]})
    (finding,) = read_table(frame).findings
    assert (finding.code, finding.value, finding.rows[0]) == ("missing_code", 10, 91)
    assert "--missing" in finding.message and f"'{code}'" in finding.message
    batches = read_batches(frame[::-1], rows=50)
    assert findings_of(note for table in batches for note in table.notes)[0].value == 10
    assert counts(read_table(frame, ReadSettings(missing=(str(code),)))) == {"missing_words": 10}


@pytest.mark.parametrize("usual", [range(100), range(-1, 30), (-1, 0, 1), range(-999, 999, 7)])
def test_ordinary_values_are_no_codes(usual):
    assert not read_table(pd.DataFrame({"x": list(usual) * 3})).findings


def test_no_finding_shows_a_cell_of_a_dropped_column():
    frame = pd.DataFrame(
        {
            "Email": [" ann@example.org", "bob@example.org"] * 10,
            "born": ["01/02/1980"] * 20,
            "x": np.linspace(0, 1, 20),
        }
    )
    settings = TrainSettings(data="a.csv", target="x", drop=("email", "born"))
    table = read_table(frame, settings)
    assert not table.findings
    later = read_table(frame, schema=table.schema.select(["x"]))
    messages = " ".join(each.message for each in later.findings)
    assert "'Email'" in messages and "example.org" not in messages and "1980" not in messages
    with pytest.raises(InputError, match="'born' has cells that are ambiguous"):
        read_table(frame, settings.model_copy(update={"time": "born"}))


def test_integer_labels_name_columns():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 5)))
    given = {"data": "a", "target": 2, "drop": np.int64(0), "keep": frame.columns[1:2], "group": 3}
    settings = parse_settings(TrainSettings, given)
    problem = build_problem(read_table(frame), settings, settings.reserved)
    assert (problem.target.name, list(problem.features)) == ("2", ["1", "4"])


def test_a_mistyped_year_does_not_stop_the_diagnostics(column):
    years = numeric_values(column(["0224-03-01", "2500-01-01"]).frame.x)
    assert years == pytest.approx([224.2, 2500], abs=0.1)
