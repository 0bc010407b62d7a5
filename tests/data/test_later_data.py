"""Later data under a learnt schema: the same value as in any other company, or a refusal."""

import os
import threading

import pandas as pd
import pytest
from reading_tools import counts, values

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data.notes import findings_of
from outfold.data.reading import read_batches, read_table
from outfold.data.schema import ColumnFormat, Schema

GERMAN = "x;z\n2,35;0,5\n7,1;-1,25\n"
DAY_FIRST = ["25/03/2024", "01/02/2024", "13/11/2023"]
NEW_YORK = pd.date_range("2024-01-15 09:00", periods=3, freq="90D", tz="America/New_York")


def frame(cells):
    return pd.DataFrame({"x": cells})


def later(trained, cells, **settings):
    schema = read_table(frame(trained)).schema
    table = read_table(frame(cells), ReadSettings(**settings), schema)
    table.require(["x"])
    return table


def streamed(cells, schema, rows):
    """The values and the findings of all batches."""
    tables = list(read_batches(frame(cells), schema=schema, rows=rows))
    for table in tables:
        table.require(["x"])
    notes = [note for table in tables for note in table.notes]
    return [value for table in tables for value in values(table)], findings_of(notes)


def times(*texts):
    return [text and pd.Timestamp(text) for text in texts]


def test_the_mark_of_training_is_not_applied_to_another_locale(read):
    schema = read(GERMAN).schema
    assert values(read("x,z\n2.345,0.5\n", schema)) == [2.345]
    assert values(read("x;z\n2,345;1\n", schema)) == [2.345]
    for content in ("x,z\n2.345,1\n", "x;z\n2.345;1\n", 'x,z\n"2,345",1\n'):
        assert "--decimal" in read(content, schema).faults["x"]
    english = read("x,z\n2.35,0.5\n1700.1,1\n").schema
    assert values(read("x;z\n2.345;0,5\n", english)) == [2345]
    assert "--decimal" in read("x;z\n2.345;1\n", english).faults["x"]


def test_the_other_columns_can_contradict_training(read):
    schema = read("x\tz\n2.35\t0.5\n").schema
    assert values(read("x\tz\n2.345\t1\n", schema)) == [2.345]
    assert "--decimal" in read("x\tz\n2.345\t0,5\n", schema).faults["x"]


def test_a_named_mark_leaves_real_numbers_beside_words_alone():
    table = later([1.5, 2.5], [2.345, "n/a", "1.234,5"], decimal=",")
    assert values(table) == [2.345, None, 1234.5]


@pytest.mark.parametrize("position", [1, 1000])
def test_a_stray_word_gets_one_warning_with_its_row_in_any_batch(position):
    cells = ["1.5"] * 1000
    cells.insert(position, "tbd")
    read, (finding,) = streamed(cells, read_table(frame([1.5, 2])).schema, 500)
    assert read.index(None) == position
    assert (finding.code, finding.rows) == ("unreadable", (position + 1,))


def test_shares_are_those_of_the_whole_file():
    schema = read_table(frame([1.5, 2])).schema
    assert streamed(["tbd"] * 10 + ["1"] * 90, schema, 10)[1][0].value == 10
    assert not streamed([None] * 10 + ["1"] * 10 + [None] * 10, schema, 10)[1]
    (blank,) = streamed([None] * 12, schema, 3)[1]
    assert (blank.code, blank.value) == ("all_missing", 12)
    assert streamed(["unknown"] * 10 + ["1"], schema, 5)[0][-1] == 1
    with pytest.raises(InputError, match="70 of its 100 cells do not, such as 'tbd' in row 31"):
        streamed(["1"] * 30 + ["tbd"] * 70, schema, 10)


@pytest.mark.parametrize("guessed", [False, True])
@pytest.mark.parametrize("step", [1, -1])
def test_any_batch_settles_the_date_order_of_all(guessed, step):
    schema = None if guessed else read_table(frame(["2024-01-31"])).schema
    cells = (["01/02/2024"] * 6 + ["25/03/2024"])[::step]
    assert streamed(cells, schema, 2)[0] == times(*["2024-02-01"] * 6, "2024-03-25")[::step]
    with pytest.raises(InputError, match="--date-order"):
        streamed(["01/02/2024"] * 6, schema, 2)


def test_a_late_contradiction_refuses_what_was_read_before_it():
    with pytest.raises(InputError, match="'04/13/2024' in row 7"):
        streamed(["01/02/2024"] * 6 + ["04/13/2024"], read_table(frame(DAY_FIRST)).schema, 2)


def test_a_pipe_is_judged_whole_though_it_can_be_read_only_once(tmp_path, read):
    schema = read("x,z\n1.5,a\n2000.5,b\n").schema
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    content = "x;z\n" + "1.234;a\n" * 5 + "2,5;b\n"
    threading.Thread(target=pipe.write_text, args=[content], daemon=True).start()
    tables = list(read_batches(pipe, schema=schema, rows=2))
    assert [value for table in tables for value in values(table)] == [1234] * 5 + [2.5]
    assert tables[-1].raw("z").tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("trained", "cell"),
    [
        (DAY_FIRST, "24-12-01"),
        (DAY_FIRST, "24/12/01"),
        (DAY_FIRST, "01-02-2024"),
        (["03/25/2024"], "01.02.2024"),
    ],
)
def test_the_order_of_training_is_not_applied_to_another_layout(trained, cell):
    with pytest.raises(InputError, match="ambiguous.*--date-order"):
        later(trained, [cell])


def test_dates_that_are_not_ambiguous_are_read():
    cells = ["01/02/2024", "01/02/24", "01.02.2024", "1 Feb 2024"]
    assert values(later(DAY_FIRST, cells)) == times("2024-02-01") * 4
    assert values(later(DAY_FIRST, ["04/13/2024"])) == times("2024-04-13")
    assert values(later(DAY_FIRST, ["24-12-01"], date_order="ymd")) == times("2024-12-01")
    assert values(later(["25-03-99", "01-02-03"], ["04-05-06"])) == times("2006-05-04")


@pytest.mark.parametrize("trained", [NEW_YORK, NEW_YORK.astype("str")])
def test_times_that_lost_their_zone_are_refused_until_it_is_named(trained):
    expected = list(NEW_YORK.tz_convert(None))
    local = NEW_YORK.tz_localize(None)
    assert values(later(trained, NEW_YORK.tz_convert("Asia/Tokyo"))) == expected
    for cells in (local, local.astype("str"), local.strftime("%d %b %Y %H:%M")):
        with pytest.raises(InputError, match="in row 1, which has no time zone.*--time-zone"):
            later(trained, cells)
        assert values(later(trained, cells, time_zone="America/New_York")) == expected


def test_times_that_gained_a_zone_are_refused_until_that_of_training_is_named():
    local, utc = NEW_YORK.tz_localize(None), NEW_YORK.tz_convert("UTC")
    with pytest.raises(InputError, match="which has a time zone.*--time-zone"):
        later(local, utc)
    assert values(later(local, utc, time_zone="America/New_York")) == list(local)
    schema = read_table(frame(local), ReadSettings(time_zone="America/New_York")).schema
    assert values(read_table(frame(utc.astype("str")), schema=schema)) == list(local)
    with pytest.raises(InputError, match="'New York', which is no time zone"):
        later(local, utc, time_zone="New York")


def test_utc_and_plain_dates_need_no_setting():
    table = later(["2024-01-01T09:00Z"], ["2024-03-01 10:00"])
    assert (values(table), counts(table)) == (times("2024-03-01 10:00"), {"assumed_utc": 1})
    midnights = ["2024-03-01T00:00+01:00", "2024-03-01T00:00:00.000Z"]
    assert values(later(["2024-01-01"], midnights)) == times("2024-03-01") * 2


@pytest.mark.parametrize("cell", ["2024-03-10 02:30", "2024-11-03 01:30"])
def test_a_time_at_a_change_of_the_clocks_is_refused(cell):
    with pytest.raises(InputError, match="in row 2, a time that the clocks.*skipped or showed"):
        later(NEW_YORK, ["2024-01-01 10:00", cell], time_zone="America/New_York")


def test_a_unit_that_training_lacked_never_depends_on_other_rows():
    assert values(later([1.5, 2], ["$3", "4"])) == [3, 4]
    assert values(later([1.5, 2], ["3 lb", *"12345"]))[0] is None
    for cells, cause in ((["3 lb"], "should hold numbers"), (["$3", "€3"], "now has several")):
        with pytest.raises(InputError, match=cause):
            later([1.5, 2], cells)


def test_a_time_of_day_does_not_depend_on_other_rows():
    assert values(later(["09:30", "14:15"], ["07:30", "8", "9.5"])) == [7.5, 8, 9.5]


def test_a_schema_without_the_newer_fields_reads_as_it_did(read):
    commas = Schema({"x": ColumnFormat("number", ","), "z": ColumnFormat("number", ",")})
    assert values(read("x;z\n2.345;1\n2,345;1\n", commas)) == [2345, 2.345]
    assert "--decimal" in read("x,z\n2.345,1\n", commas).faults["x"]
    dates = Schema({"x": ColumnFormat("datetime", date_order="dmy")})
    cells = ["01.02.2024", "1900-01-01", "2024-01-01T10:00+01:00", "24-12-01", "9999-12-31"]
    table = read_table(frame(cells), schema=dates)
    assert values(table) == times("2024-02-01", "1900", "2024-01-01 09:00", "2001-12-24", None)
    assert counts(table) == {"assumed_order": 1, "placeholder_dates": 1}
    seconds = Schema({"x": ColumnFormat("number")})
    assert values(read_table(frame(pd.to_timedelta(["90s"])), schema=seconds)) == [90]
