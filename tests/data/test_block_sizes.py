"""A source yields the same rows, columns and types at every block size and in every format."""

import csv
import json
import sqlite3
from contextlib import closing

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data.notes import add_up
from outfold.data.sources.batch import Request
from outfold.data.sources.opening import open_source

HEADER = ["firm", "size", "price"]
FIRMS = ["BP", "Total", "All", "Café, Ltd", "Total Wine", "two\nlines", " Eni"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Every inner block is made small, so that a short table has many edges."""
    for name, size in {
        "delimited._BLOCK_BYTES": 128,
        "delimited._BYTES_A_COLUMN": 1,
        "data_rows.RECENT_ROWS": 5,
        "footer.RECENT_ROWS": 5,
        "totals._BLOCK_ROWS": 40,
        "records.BLOCK_CELLS": 100,
        "sql.BLOCK_CELLS": 15,
    }.items():
        monkeypatch.setattr(f"outfold.data.sources.{name}", size)


def read(source, rows, aligned=False):
    batches = list(open_source(source, Request(ReadSettings(), (), rows, aligned)))
    # Tables of different columns or types cannot be joined.
    table = pa.concat_tables(pa.table(batch.cells) for batch in batches)
    notes = add_up(note for batch in batches for note in batch.notes)
    return table, {note.code: note.count for note in notes}


def same_at_every_size(source, aligned=False):
    whole = read(source, None, aligned)
    for rows in (1, 7, 50):
        assert read(source, rows, aligned) == whole
    return [[str(cell).strip() for cell in row.values()] for row in whole[0].to_pylist()]


def report(random):
    """The rows of data, and the same with what people put around and between them."""
    data, lines, group = [], [["Sales"], HEADER], []

    def total(label, rows):
        return [label, sum(row[1] for row in rows), sum(row[2] for row in rows)]

    for at in range(random.integers(60, 120)):
        firm = FIRMS[random.integers(len(FIRMS)) if at % 5 == 4 else 0]
        group.append([firm, *map(int, random.integers(1000, 9000, 2))])
        data.append(group[-1])
        lines.append(group[-1])
        if (draw := random.random()) < 0.05:
            lines.append(total("Subtotal", group))
            group = []
        elif draw < 0.12:
            lines.append(HEADER if draw < 0.08 else [None] * 3)
    lines += [total("Grand total", data), [None] * 3, ["Source: the ledger"]][: random.integers(4)]
    return data, lines


@pytest.mark.parametrize("seed", range(6))
def test_a_report_gives_its_data_in_every_format(tmp_path, seed):
    data, lines = report(np.random.default_rng(seed))
    for name, encoding, separator in [("a.csv", "utf-8", ","), ("b.csv", "cp1252", ";")]:
        with (tmp_path / name).open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator).writerows(lines)
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save(tmp_path / "a.xlsx")
    frame = pd.DataFrame(data, columns=HEADER)
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=11)
    frame.to_feather(tmp_path / "a.feather", chunksize=11)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        frame.to_sql("sales", connection, index=False)
    expected = [[str(cell).strip() for cell in row] for row in data]
    for source in [frame, *tmp_path.iterdir()]:
        assert same_at_every_size(source) == expected, source
    aligned = same_at_every_size(tmp_path / "a.csv", aligned=True)
    assert [row for row in aligned if row != ["None"] * 3] == expected


@pytest.mark.parametrize("seed", range(6))
def test_types_may_change_at_any_row(tmp_path, seed):
    random = np.random.default_rng(seed)
    pairs = [(None, "a"), (1, 2.5), (7, "n/a"), (2**60 + 1, 0.5), (1.234, "2,5")]
    columns = {
        f"c{at}": [first] * (turn := random.integers(1, 30)) + [later] * (30 - turn)
        for at, (first, later) in enumerate(pairs)
    }
    frame = pd.DataFrame(columns, dtype=object)
    records = [{k: v for k, v in row.items() if v is not None} for row in frame.to_dict("records")]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute(f"CREATE TABLE t ({', '.join(columns)})")
        connection.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", frame.to_numpy().tolist())
    for source in [frame, *tmp_path.iterdir()]:
        same_at_every_size(source)
        assert read(source, 4)[0].to_pydict() == read(frame, None)[0].to_pydict()


def test_a_nested_record_may_first_be_null(tmp_path):
    (tmp_path / "a.jsonl").write_text('{}\n{"at": null}\n' * 9 + '{"at": {"city": "Rye"}}\n')
    assert same_at_every_size(tmp_path / "a.jsonl") == [["None"]] * 18 + [["Rye"]]


def test_one_column_ends_at_its_last_value(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n\n2\n" + "\n" * 500)
    assert same_at_every_size(tmp_path / "a.csv") == [["1"], ["None"], ["2"]]


@pytest.mark.parametrize("pad", range(0, 128, 16))
def test_a_first_line_break_in_a_cell_may_come_late(tmp_path, pad):
    cell = "b" * pad + "\n" + "c" * 20
    (tmp_path / "a.csv").write_text("x,y\n" + "1,a\n" * 200 + f'2,"{cell}"\n' + "1,a\n" * 200)
    assert same_at_every_size(tmp_path / "a.csv")[200] == ["2", cell.strip()]


@pytest.mark.parametrize("rows", [None, 50])
@pytest.mark.parametrize("last", [b"\xff\n", b"a\xc3\n\xa9b\n"], ids=["stray", "split"])
def test_a_late_byte_that_is_not_utf_8_is_refused(tmp_path, rows, last):
    """The halves of a character, in two cells, are side by side in their column's buffer."""
    (file := tmp_path / "a.csv").write_bytes(b"firm\n" + b"Shell plc\n" * 5000 + last)
    with pytest.raises(InputError, match="not utf-8 text throughout"):
        list(open_source(file, Request(ReadSettings(encoding="utf-8"), (), rows)))
