import bz2
import datetime as dt
import decimal
import errno
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading_tools import counts, values

from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data import limits
from outfold.data.notes import findings_of
from outfold.data.reading import read_batches, read_table

FRAME = pd.DataFrame(
    {
        "count": [1, 2, None, 4, 4, 7],
        "price": [1.234, 2.5, 3.0, None, 1e-3, -8.0],
        "city": ["Oslo", "Rome", None, "Oslo", "Rome", "Oslo"],
        "code": pd.Categorical([1, 2, 2, None, 1, 1]),
        "paid": [True, False, None, True, True, False],
        "day": pd.to_datetime(["2026-01-02 00:00", "2026-03-04 05:06", None] * 2),
        "note": [f"the parcel came {at} days late" for at in range(6)],
    }
)


def write_arrow_stream(frame, path):
    table = pa.table(frame)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.TSV": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "german.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "a.csv.zip": lambda frame, path: frame.to_csv(path, index=False),
    "a.parquet": lambda frame, path: frame.set_axis([9, 3, 5, 1, 2, 0]).to_parquet(path),
    "no_suffix": lambda frame, path: frame.to_parquet(path),
    "a.feather": lambda frame, path: frame.to_feather(path),
    "a.arrows": write_arrow_stream,
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "a.jsonl.gz": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "a.json": lambda frame, path: frame.to_json(
        path, orient="records", date_format="iso", indent=1
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_values_under_a_schema(tmp_path, name):
    trained = read_table(FRAME)
    WRITERS[name](FRAME, tmp_path / name)
    table = read_table(tmp_path / name, schema=trained.schema)
    pd.testing.assert_frame_equal(table.frame, trained.frame)
    assert table.fingerprint == trained.fingerprint
    batches = [each.frame for each in read_batches(tmp_path / name, schema=trained.schema, rows=4)]
    assert list(map(len, batches)) == [4, 2]
    pd.testing.assert_frame_equal(pd.concat(batches, ignore_index=True), trained.frame)


ARRIVALS = {
    "objects": lambda frame: frame.astype(object),
    "text": lambda frame: frame.astype("str"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda frame: frame.astype("category"),
    "json": lambda frame: pd.DataFrame(
        json.loads(frame.to_json(orient="records", date_format="iso"))
    ),
    "read_json": lambda frame: pd.read_json(io.StringIO(frame.to_json(date_format="iso"))),
    "zoned": lambda frame: frame.assign(
        day=frame.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    ),
    "capitals": lambda frame: frame.rename(columns=lambda name: f" {name.upper()}"),
}


@pytest.mark.parametrize("arrival", ARRIVALS)
@pytest.mark.parametrize("rows", [slice(None), slice(2, 3)])
def test_a_frame_gives_the_same_values_whatever_its_dtypes(arrival, rows):
    trained = read_table(FRAME)
    settings = ReadSettings(time_zone="UTC" if arrival == "zoned" else None)
    table = read_table(ARRIVALS[arrival](FRAME[rows]), settings, trained.schema)
    assert not table.faults
    pd.testing.assert_frame_equal(table.frame, trained.frame[rows].reset_index(drop=True))


def test_the_callers_frame_is_never_changed():
    frame = pd.DataFrame({"x": [1.0, np.inf]})
    assert values(read_table(frame)) == [1, None]
    assert frame.x[1] == np.inf


def test_odd_dtypes_are_all_read():
    frame = pd.DataFrame(
        {
            "decimal": [decimal.Decimal("1.234"), None],
            "span": pd.to_timedelta(["1min", None]),
            "month": pd.period_range("2026-01", periods=2, freq="M"),
            "mixed": [dt.date(2026, 1, 1), dt.datetime(2026, 1, 1, 5)],
            "band": pd.cut([1, 5], [0, 2, 9]),
            "list": [[1], []],
            "record": [{"a": 1}, {"a": 2}],
            "long": np.array([2**63 + 1, 3], dtype=np.uint64),
            "sparse": pd.arrays.SparseArray([0.0, 2.0]),
            "bytes": [b"\xff", b"a"],
            7: [1.234, "2,5"],
        },
    ).rename_axis("key")
    table = read_table(frame)
    assert {name: values(table, name)[0] for name in table.frame} == {
        "key": 0,
        "decimal": 1.234,
        "span": 60,
        "month": pd.Timestamp("2026-01-01"),
        "mixed": pd.Timestamp("2026-01-01"),
        "band": "(0, 2]",
        "list": "[1]",
        "record.a": 1,
        "long": str(2**63 + 1),
        "sparse": 0,
        "bytes": "\\xff",
        "7": 1.234,
    }
    assert values(table, "mixed")[1].hour == 5


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_files(read, suffix, pack):
    packed = pack(b"x,y\n1,a\n2,b\n")
    table = read(packed, name=f"sales.csv.{suffix}")
    assert (values(table), table.name) == ([1, 2], "sales")
    with pytest.raises(InputError, match="could not be unpacked"):
        read(packed[:-9], name=f"sales.csv.{suffix}")


def test_a_parquet_folder_and_a_glob(tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3], "year": [2025, 2026, 2026]})
    frame.to_parquet(tmp_path / "sales", partition_cols=["year"])
    (tmp_path / "sales" / "_SUCCESS").touch()
    for source in (tmp_path / "sales", f"{tmp_path}/sales/*/*.parquet"):
        table = read_table(source)
        assert (table.name, table.frame.to_dict("list")) == ("sales", frame.to_dict("list"))
    pq.write_table(pa.table({"z": [1]}), tmp_path / "sales" / "odd.parquet")
    with pytest.raises(InputError, match="do not both have 'x', 'z'"):
        read_table(tmp_path / "sales")


def workbook(**sheets):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for title, rows in sheets.items():
            pd.DataFrame([dict(enumerate(row)) for row in rows]).to_excel(
                writer, sheet_name=title, header=False, index=False, startcol=1
            )
    return buffer.getvalue()


def test_a_workbook_with_notes_a_title_and_a_total(read):
    rows = [
        ["Sales"],
        [],
        ["item", "x"],
        ["a", 1.234],
        ["b", "2,5"],
        ["a", 3],
        ["c", 1],
        ["Total", 7.734],
    ]
    table = read(workbook(Notes=[["Read me"]], Data=rows), name="book.xlsx")
    assert list(table.frame) == ["item", "x"]
    assert values(table) == [1.234, 2.5, 3, 1]
    assert counts(table).keys() >= {"title_rows", "footer_rows"}


def test_two_sheets_with_tables_need_a_choice(read):
    book = workbook(Old=[["x", "y"], [1, 2]], New=[["x", "y"], [3, 4]])
    with pytest.raises(InputError, match="'Old', 'New'. Name one with --sheet"):
        read(book, name="book.xlsx")
    assert values(read(book, name="book.xlsx", sheet="new")) == [3]


def test_json_records_may_differ_in_keys_and_types(read):
    text = '{"x": 1, "at": {"city": "a"}}\n\n{"x": "2.5", "id": 12345678901234567890123}\n'
    table = read(text, name="a.jsonl")
    assert values(table) == [1, 2.5]
    assert values(table, "at.city") == ["a", None]
    assert values(table, "id") == [None, "12345678901234567890123"]
    with pytest.raises(InputError, match="Line 4 of a.jsonl is not valid JSON"):
        read(text + '{"x": ', name="a.jsonl")


def test_json_as_pandas_writes_it_by_default(read):
    table = read(pd.DataFrame({"x": [1.5, None, 3], "y": list("aba")}).to_json(), name="a.json")
    assert (values(table), values(table, "y")) == ([1.5, None, 3], ["a", "b", "a"])
    assert list(read('{"at": {"x": 1, "y": 2}}', name="a.json").frame) == ["at.x", "at.y"]


def test_counts_and_rows_add_up_over_batches():
    schema = read_table(pd.DataFrame({"x": ["a", "a"]})).schema
    batches = read_batches(pd.DataFrame({"x": list("abaab")}), schema=schema, rows=2)
    (finding,) = findings_of(note for batch in batches for note in batch.notes)
    assert (finding.code, finding.value, finding.rows) == ("unseen_level", 2, (2, 5))


def test_a_misspelt_path_gets_a_suggestion(read, tmp_path):
    read("x\n1\n")
    with pytest.raises(InputError, match="Did you mean 'table.csv'"):
        read_table(tmp_path / "tabel.csv")


def test_the_limits_refuse_clearly(read, monkeypatch):
    with pytest.raises(InputError, match="50,001 columns, and the limit is 50,000"):
        read(("a," * limits.MAX_COLUMNS + "b\n") * 2)
    long = "a" * (limits.MAX_CELL_BYTES + 1)
    for before in (0, 200):
        with pytest.raises(InputError, match="cell of more than 1,048,576 bytes"):
            read("x,y\n" + "1,b\n" * before + f"1,{long}\n")
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 2**20)
    text = b"x,y\n" + b"1,2\n" * 10**6
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("a.csv", text)
    for name, content in {"a.csv.gz": gzip.compress(text), "a.xlsx": archive.getvalue()}.items():
        with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
            read(content, name=name)


def test_a_failing_disk_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    def failing(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    pd.DataFrame({"x": [1]}).to_parquet(tmp_path / "table.parquet")
    monkeypatch.setattr("pyarrow.parquet.ParquetFile.read_row_group", failing)
    with pytest.raises(OSError, match="Input/output"):
        read_table(tmp_path / "table.parquet")


def test_columns_beyond_a_schema_can_be_left_untyped():
    frame = pd.DataFrame({"x": [1.5, 2.5], "Key": ["007", "008"]})
    schema = read_table(frame[["x"]]).schema
    (table,) = read_batches(frame, schema=schema, others=False)
    assert list(table.frame) == ["x"] and table.raw("key").tolist() == ["007", "008"]
    (table,) = read_batches(frame.rename(columns={"x": "xx"}), schema=schema, others=False)
    with pytest.raises(InputError, match="Did you mean 'xx'"):
        table.require(["x"])
    assert len(table) == 2


def test_a_glob_of_text_files_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "january.csv").write_text("x\n1\n")
    with pytest.raises(InputError, match="only as Parquet, and january.csv is none"):
        read_table(tmp_path / "*.csv")
