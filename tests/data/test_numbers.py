import pytest
from reading_tools import counts, values

from outfold.core.errors import InputError
from outfold.data.reading import read_table


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234,50", "7,5", "12.000"], [1234.5, 7.5, 12000]),
        (["$1,234.50", "-$3", "($2.25)", "$(4)"], [1234.5, -3, -2.25, -4]),
        ([" $1,200.50 ", " $-   ", "$ -", "$-3"], [1200.5, 0, 0, -3]),
        (["1.200,- €", "12,- €", "- €", "3,50 €"], [1200, 12, 0, 3.5]),
        (["1'200.–", "12.--", "3.50-"], [1200, 12, -3.5]),
        (["12%", "7.5 %", "-1%"], [12, 7.5, -1]),
        (["1 234,5 €", "1\u202f000 €", "3 €"], [1234.5, 1000, 3]),
        (["1'234.50", "1’000", "2"], [1234.5, 1000, 2]),
        (["12,34,567.5", "1,00,000"], [1234567.5, 100000]),
        (["−5", "5-", "(5)", "+5", "５"], [-5, -5, -5, 5, 5]),
        (["1.5e3", "1,5E-2", " .5 "], [1500, 0.015, 0.5]),
        (["12 kg", "3.5kg", "7"], [12, 3.5, 7]),
        (["1.234", "5.678"], [1.234, 5.678]),
    ],
)
def test_numbers_as_people_write_them(column, cells, expected):
    table = column(cells)
    assert table.schema.types["x"] == "number"
    assert values(table) == expected


@pytest.mark.parametrize("gap", ["n/a", "?", "-", "NA", "#DIV/0!", "NaN", " null ", "Unknown"])
def test_a_word_for_a_gap_leaves_a_number_column_and_is_counted(column, gap):
    table = column(["1", gap, "2.5", ""])
    assert values(table) == [1, None, 2.5, None]
    (finding,) = table.findings
    assert (finding.code, finding.value, finding.rows) == ("missing_words", 1, (2,))


def test_a_stray_word_and_an_infinity_are_missing_and_warned_of(column):
    table = column([*range(20), "about 7", "inf"])
    assert values(table)[-3:] == [19, None, None]
    assert counts(table) == {"unreadable": 1, "infinite": 1}
    assert all(finding.status == "warned" for finding in table.findings)


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2", "0", "1", "2", "0", "1", "2", "0"] * 4 + ["3+"] * 3,
        ["1 bedroom", "2 bedroom"] * 5,
        ["A1", "B2", "A1", "B2"],
        ["01 02 03 04", "06 07 08 09"] * 2,
        ["1.2.10", "1.3.11", "1.2.10"],
    ],
)
def test_levels_with_digits_are_not_numbers(column, cells):
    assert values(column(cells)) == cells


def test_two_currencies_are_never_read_as_one(column):
    table = column([f"{'$€'[at % 2]}{at}" for at in range(30)] * 2)
    assert table.schema.types["x"] == "category"
    assert "mixed_column" in counts(table)


@pytest.mark.parametrize("cell", ["1.234", "1,234"])
def test_a_mark_that_could_be_either_is_refused_until_named(column, cell):
    with pytest.raises(InputError, match=f"'x' holds '{cell}' in row 1.*--decimal"):
        column([cell, "12"], delimiter=";")
    assert values(column([cell, "12"], delimiter=";", decimal=cell[1])) == [1.234, 12]
    other = ".,".replace(cell[1], "")
    assert values(column([cell, "12"], delimiter=";", decimal=other)) == [1234, 12]


def test_other_columns_settle_the_mark(read):
    assert values(read("x;y\n1.234;2,5\n12;3,75\n")) == [1234, 12]
    assert values(read("x;y\n1.234;2.5\n12;3.75\n")) == [1.234, 12]


def test_a_list_of_answers_does_not_turn_decimals_into_thousands(read):
    with pytest.raises(InputError, match="--decimal"):
        read('x,y\n1.234,"1,2"\n2.345,"2,3"\n')


def test_thousands_in_a_comma_separated_file_are_announced(column):
    table = column(["1,234", "12"])
    assert values(table) == [1234, 12]
    assert counts(table)["assumed_thousands"] == 1


def test_prices_show_the_mark_of_thousands_however_late_those_come(tmp_path):
    (path := tmp_path / "sales.csv").write_text(
        "x,price\n" + "12,$3.87\n" * 300 + '"1,072",$1.99\n'
    )
    table = read_table(path)
    assert values(table)[-1] == 1072 and "assumed_thousands" not in counts(table)


def test_the_mark_of_training_reads_a_later_row_that_cannot_tell(column):
    schema = column(["1.234,5", "7,25"]).schema
    assert values(column(["1.234"], schema)) == [1234]
    assert values(column(["1234.5", "7.25"], schema)) == [1234.5, 7.25]
    # Another row may not turn that 1234 into 1.234.
    assert "--decimal" in column(["1234.5", "1.234"], schema).faults["x"]
    assert values(column(["1234.5", "1.234"], schema, decimal=".")) == [1234.5, 1.234]


def test_another_unit_in_a_later_batch_is_refused(column):
    later = column(["5 lb", "7 lb"], column(["2 kg", "3.5 kg"]).schema)
    with pytest.raises(InputError, match="should hold numbers in kg"):
        later.require(["x"])


def test_the_users_own_gap_is_stored(column):
    table = column(["-999", "3", "-999.0"], missing=("-999",))
    assert values(table) == [None, 3, None]
    assert values(column(["-999", "4"], table.schema)) == [None, 4]


def test_a_code_far_down_a_long_column_is_still_seen(column):
    assert values(column(["7", "8"] * 2000 + ["007"]))[-3:] == ["7", "8", "007"]


def test_every_type_can_be_overridden(column):
    assert values(column(["007", "07", "x"], types={"X": "number"})) == [7, 7, None]
    assert values(column(["1", "2"], types={"x": "category"})) == ["1", "2"]
    assert column(["1", "0"], types={"x": "boolean"}).schema.types["x"] == "boolean"
    assert str(values(column(["20240131"], types={"x": "datetime"}))[0].date()) == "2024-01-31"
    with pytest.raises(InputError, match="--types names 'xx'.*Did you mean 'x'"):
        column(["1"], types={"xx": "text"})


def test_a_later_column_without_any_number_is_never_silently_imputed(column):
    schema = column(["1", "2.5"]).schema
    with pytest.raises(InputError, match="holds only text, such as 'unknown'"):
        column(["unknown"] * 5, schema).require(["x"])
    assert counts(column([""] * 5, schema))["all_missing"] == 5
    assert not column(["unknown"] * 5, column(["1", "2.5", "unknown"]).schema).faults
