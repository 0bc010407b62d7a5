import csv

import openpyxl
import pandas as pd
import pytest
from reading_tools import values

from outfold.core.errors import InputError
from outfold.data.reading import read_table
from outfold.data.writing import write_table

FORMULAS = ["=1+1", "+SUM(A1)", "@SUM(1)", "-2+3", "=1+1"]


def test_text_is_never_a_formula_in_a_workbook(tmp_path):
    write_table([pd.DataFrame({"=name": FORMULAS})], tmp_path / "a.xlsx")
    (cells,) = openpyxl.load_workbook(tmp_path / "a.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (x, "s") for x in ["=name", *FORMULAS]
    ]


def test_a_csv_file_guards_formulas_and_nothing_else(tmp_path):
    harmless = ["-5", "-1e-5", "+ve", "@name", "-", "<=50K"]
    write_table([pd.DataFrame({"=name": FORMULAS + harmless})], tmp_path / "a.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "a.csv").read_text().splitlines())]
    assert cells == [f"'{text}" for text in ["=name", *FORMULAS]] + harmless
    assert values(read_table(tmp_path / "a.csv"), "=name") == FORMULAS + harmless


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_batches_with_their_own_levels_make_one_table(tmp_path, suffix):
    frames = [
        pd.DataFrame({"x": pd.Categorical([level] * 2), "id": [2**60 + 1, 5]}) for level in "ab"
    ]
    write_table(frames, tmp_path / "new" / f"a.{suffix}")
    table = read_table(tmp_path / "new" / f"a.{suffix}")
    assert values(table) == list("aabb")
    assert values(table, "id")[0] == str(2**60 + 1)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, suffix):
    def frames():
        yield pd.DataFrame({"x": [1]})
        raise InputError("the second batch is bad")

    path = tmp_path / f"a.{suffix}"
    path.write_text("old")
    with pytest.raises(InputError, match="second batch"):
        write_table(frames(), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="End its name in .csv"):
        write_table([], tmp_path / "a.doc")
