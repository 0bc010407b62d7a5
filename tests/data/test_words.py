import numpy as np
import pandas as pd
import pytest
from reading_tools import counts, values

from outfold.data.reading import read_table


def test_spellings_of_one_level_are_merged_and_counted(column):
    table = column(["Zürich"] * 3 + [" zürich", "Zu\u0308rich", "ZÜRICH.", "Ｒome", "Rome", "Rome"])
    assert values(table) == ["Zürich"] * 6 + ["Rome"] * 3
    assert counts(table) == {"trimmed": 2, "respelled": 3}


def test_case_that_carries_meaning_is_kept(column):
    cells = ["AA", "Aa", "aa"] * 4
    assert values(column(cells)) == cells


@pytest.mark.parametrize(
    "levels", [["NA", "EU", "APAC"], ["None", "Mild", "Severe"], ["-", "+", "?"], ["n/a", "good"]]
)
def test_a_word_for_a_gap_among_numbers_is_a_value_among_words(column, levels):
    assert values(column(levels * 2)) == levels * 2


def test_what_programs_write_for_a_missing_word_is_a_gap(column):
    table = column(["rent", "NA", "own", "rent", "NULL"])
    assert values(table) == ["rent", None, "own", "rent", None]
    assert counts(table) == {"missing_words": 2}
    assert values(column(["rent", "NA"], types={"x": "category"})) == ["rent", "NA"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["yes", "No", "Y", "n/a"], "boolean"),
        (["T", "F"], "boolean"),
        (["M", "F", "F"], "category"),
        (["yes", "no", "unknown", "no"], "category"),
        (["0", "1", "1"], "number"),
        ([f"C{at}" for at in range(30)], "identifier"),
        ([f"{at:05d}" for at in range(30)], "identifier"),
        ([f"the parcel came {at} days late" for at in range(30)], "text"),
        ([f"包裹晚到了{at}天而且外包装破损" for at in range(30)], "text"),
        (["neither agree nor disagree", "strongly agree with it"] * 15, "category"),
    ],
)
def test_the_type_of_a_column_of_words(column, cells, kind):
    assert column(cells).schema.types["x"] == kind


def test_a_boolean_keeps_the_spelling_of_training(column):
    schema = column(["yes", "no"]).schema
    assert values(column(["TRUE", "0", "n"], schema)) == ["yes", "no", "no"]


def test_codes_that_lost_their_zeros_find_their_level_only_if_there_is_one(column):
    assert values(column(["1", "2.0"], column(["01", "02"] * 2).schema)) == ["01", "02"]
    later = column(["7"], column(["007", "07"] * 2).schema)
    assert values(later) == ["7"]
    assert counts(later) == {"unseen_level": 1}


@pytest.mark.parametrize(("repeats", "kind"), [(1, "identifier"), (2, "category")])
def test_a_long_column_of_keys_is_an_identifier_only_if_they_do_not_repeat(repeats, kind):
    keys = "K" + pd.Series(np.arange(200_000) % (200_000 // repeats)).astype("str")
    table = read_table(pd.DataFrame({"x": keys}))
    assert table.schema.types["x"] == kind
    assert table.frame.x.astype("str").equals(keys)
