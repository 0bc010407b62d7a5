"""Parquet, Arrow and workbooks as other programs write them."""

import datetime as dt
import subprocess
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from reading_tools import counts, values

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data.reading import read_batches, read_table
from outfold.data.sources.batch import Request
from outfold.data.sources.opening import open_source

FRAME = pd.DataFrame(
    {
        "month": pd.period_range("2020-01", periods=3, freq="M"),
        "band": pd.interval_range(0, 3),
        "wait": pd.to_timedelta([1, None, 90], unit="min"),
        "x": [1.5, 2.5, 3.5],
    }
)
INDEXES = {
    "range": pd.RangeIndex(10, 16, 2, name="key"),
    "words": pd.Index(["a", "b", "c"], name="key"),
    "periods": pd.period_range("2021Q1", periods=3, freq="Q", name="key"),
    "two levels": pd.MultiIndex.from_arrays([[1, 1, 2], [7, 8, 9]], names=["key", None]),
}


def write_arrow(path, **columns):
    table = pa.table(columns)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)
    return path


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_a_saved_frame_is_read_as_the_frame_is(tmp_path, index, write):
    frame = FRAME.set_axis(INDEXES[index])
    write(frame, tmp_path / "a")
    direct = read_table(frame)
    assert list(direct.frame) == ["key", *FRAME]
    pd.testing.assert_frame_equal(read_table(tmp_path / "a").frame, direct.frame)
    batches = read_batches(tmp_path / "a", schema=direct.schema, rows=2)
    assert [key for batch in batches for key in values(batch, "key")] == values(direct, "key")


def test_periods_are_read_by_a_process_that_has_written_none(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    code = "from outfold.data.reading import *; print(read_table('a.parquet').frame.month[0])"
    shown = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert shown.startswith("2020-01-01")


def test_what_pandas_cannot_read_back_is_refused(tmp_path):
    pd.DataFrame({"x": pd.cut([1, 5], [0, 2, 9])}).to_feather(tmp_path / "a.feather")
    with pytest.raises(InputError, match="pandas.cut"):
        read_table(tmp_path / "a.feather")


def test_a_damaged_length_is_not_blamed_on_the_machine(tmp_path):
    path = tmp_path / "a.feather"
    pd.DataFrame({"x": [1.5] * 1001}).to_feather(path, compression="lz4")
    length, absurd = ((size).to_bytes(8, "little") + b"\x04\x22" for size in (8008, 2**60))
    path.write_bytes(path.read_bytes().replace(length, absurd))
    with pytest.raises(InputError, match="could not be read as Arrow"):
        read_table(path)


def test_int96_holds_any_year(tmp_path):
    days = [dt.datetime(9999, 12, 31), dt.datetime(1500, 1, 2), dt.datetime(2026, 1, 2, 3)]
    path = tmp_path / "a.parquet"
    pq.write_table(
        pa.table({"x": days}), path, use_deprecated_int96_timestamps=True, store_schema=False
    )
    (batch,) = open_source(path, Request(ReadSettings(), (), None))
    assert batch.cells["x"].to_pylist() == days


WORDS = ["a", "b", None, "a"]
LAYOUTS = {
    "view": pa.array(WORDS, pa.string_view()),
    "binary view": pa.array(WORDS, pa.binary_view()),
    "large binary": pa.array(WORDS, pa.large_binary()),
    "dictionary of views": pa.DictionaryArray.from_arrays(
        pa.array([0, 1, None, 0], pa.uint32()), pa.array(["a", "b"], pa.string_view())
    ),
    "runs": pa.compute.run_end_encode(pa.array(WORDS)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_of_text_is_read(tmp_path, layout):
    cells = LAYOUTS[layout]
    path = write_arrow(tmp_path / "a.arrow", x=cells, r=pa.StructArray.from_arrays([cells], ["x"]))
    table = read_table(path)
    assert values(table) == values(table, "r.x") == WORDS
    assert table.raw("x").isna().tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    "kind", [pa.large_list(pa.string_view()), pa.list_view(pa.string()), pa.list_(pa.string(), 1)]
)
def test_lists_are_read_as_text(tmp_path, kind):
    path = write_arrow(tmp_path / "a.arrow", x=pa.array([["a"], None, ["a"]], kind))
    assert values(read_table(path)) == ['["a"]', None, '["a"]']


def test_binary_keys_stay_apart(tmp_path):
    keys = [number.to_bytes(4, "little") for number in (9, 32, 256, 1, 65, 97)] * 2
    pq.write_table(pa.table({"x": pa.array(keys, pa.binary(4))}), tmp_path / "a.parquet")
    read = read_table(tmp_path / "a.parquet").frame.x
    assert (read.count(), read.nunique()) == (12, 6)


def test_a_frame_may_have_labels_of_any_type():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=[0, 2.5, True, ("a", 1)]).rename_axis(7)
    assert list(read_table(frame).frame) == ["7", "0", "2.5", "True", "a 1"]


def workbook(path, merged=(), **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    del book["Sheet"]
    book.save(path / "a.xlsx")
    return path / "a.xlsx"


@pytest.mark.parametrize("small", [[["x", "y"], [1, 2]], [["x"], [1], [2]]])
def test_a_small_sheet_beside_a_large_one_needs_a_choice(tmp_path, small):
    path = workbook(tmp_path, Large=[["x", "y"], *[[1, 2]] * 300], Small=small)
    with pytest.raises(InputError, match="'Large', 'Small'. Name one with --sheet"):
        read_table(path)


def test_a_model_finds_the_only_sheet_with_its_columns(tmp_path):
    rows = [["x", "y"], [1, 2]]
    schema = read_table(workbook(tmp_path, Data=rows)).schema
    table = read_table(workbook(tmp_path, Codes=[["a", "b"], [3, 4]], Data=rows), schema=schema)
    assert (values(table), counts(table)) == ([1], {"other_sheets": 1})


def test_merged_cells_are_filled_down(tmp_path):
    rows = [["Sales"], ["x", "y"], ["North", 1], [None, 2], [None, 3], [None, 4], ["South", 5]]
    table = read_table(workbook(tmp_path, ["A1:B1", "A3:A5"], Data=rows))
    assert values(table) == ["North", "North", "North", None, "South"]
    assert counts(table) == {"title_rows": 1, "merged_cells": 2}


def test_formulas_with_no_stored_value_are_counted(tmp_path):
    rows = [["y", "x"], [1, "=A2*2"], [2, 4], [3, "=A4*2"]]
    with xlsxwriter.Workbook(tmp_path / "zeros.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    for path in (workbook(tmp_path, Notes=[["=1+1"]], Data=rows), tmp_path / "zeros.xlsx"):
        table = read_table(path)
        assert (values(table), counts(table)["uncalculated_formulas"]) == ([None, 4, None], 2)


def test_formulas_with_a_stored_value_are_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "x")
        sheet.write_formula(1, 0, "=1+1", value=2)
        sheet.write_formula(2, 0, "=1-1", value=0)
    table = read_table(tmp_path / "a.xlsx")
    assert (values(table), counts(table)) == ([2, 0], {})
