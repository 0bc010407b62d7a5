"""A Delta Lake table gives the rows of one version. The tables are written locally, then copied."""

import json
import shutil
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from outfold.core.errors import InputError
from outfold.data.reading import read_batches, read_table
from outfold.data.related.discovery import tables_in
from outfold.data.sources import delta_log
from outfold.data.sources.address import is_part_of


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Versions 0 to 3: a write, an overwrite, an append with a new column, and a deletion."""
    folder = tmp_path_factory.mktemp("delta") / "events"
    write_deltalake(folder, pa.table({"x": [1, 2]}))
    write_deltalake(folder, pa.table({"x": [3, 4]}), mode="overwrite")
    more = pa.table({"x": [5, 6], "new": [7, 8]})
    write_deltalake(folder, more, mode="append", schema_mode="merge")
    DeltaTable(folder).create_checkpoint()
    DeltaTable(folder).delete("x = 5")
    return folder


@pytest.fixture
def folder(history, tmp_path):
    return shutil.copytree(history, tmp_path / "events")


@pytest.fixture(params=["local", "s3"])
def placed(request):
    if request.param == "local":
        return str
    return lambda folder: request.getfixturevalue("bucket").put("lake/events", folder)


def commit(folder, *actions):
    text = "\n".join(map(json.dumps, actions))
    (folder / "_delta_log" / f"{4:020}.json").write_text(text)


def logged(folder, version, kind):
    lines = (folder / "_delta_log" / f"{version:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def test_each_version_has_its_own_rows_in_the_order_of_writing(history, placed):
    table = placed(history)
    latest = read_table(table)
    assert (latest.name, latest.source) == ("events", f"{table}@v3")
    assert latest.frame.fillna(0).to_dict("list") == {"x": [3, 4, 6], "new": [0, 0, 8]}
    for version, rows in enumerate([[1, 2], [3, 4], [3, 4, 5, 6]]):
        assert read_table(f"{table}@v{version}").frame["x"].tolist() == rows
    assert [len(batch) for batch in read_batches(table, rows=2)] == [2, 1]
    with pytest.raises(InputError, match="no version 9.*0 to 3"):
        read_table(f"{table}@v9")
    assert tables_in(table) == ({}, {})


def test_partitions_keep_their_values_and_types(tmp_path, placed):
    rows = {
        "x": [1, 2, 3],
        "shop": ["a b/c%20", "é:", None],
        "day": [date(2026, 1, 2), None, date(2026, 1, 3)],
        "at": [datetime(2026, 1, 2, 3, tzinfo=UTC)] * 3,
        "point": [{"n": 1}, {"n": 2}, None],
    }
    write_deltalake(tmp_path / "t", pa.table(rows), partition_by=["shop", "day"])
    frame = read_table(placed(tmp_path / "t")).frame.sort_values("x", ignore_index=True)
    assert frame.astype(str).equals(read_table(pa.table(rows).to_pandas()).frame.astype(str))


def test_a_file_may_spell_a_name_in_another_case(tmp_path):
    write_deltalake(tmp_path, pa.table({"size": [1, 2]}))
    pq.write_table(pa.table({"SIZE": [1, 2]}), next(tmp_path.glob("*.parquet")))
    assert read_table(tmp_path).frame.to_dict("list") == {"size": [1, 2]}


def test_a_table_whose_rows_were_all_deleted_is_empty(folder):
    DeltaTable(folder).delete()
    with pytest.raises(InputError, match="has no rows"):
        read_table(folder)


def test_its_files_are_never_read_as_plain_parquet(history, placed):
    table, file = placed(history), next(history.glob("*.parquet")).name
    for path in (f"{table}/{file}", f"{table}/*.parquet", table.removesuffix("/events")):
        with pytest.raises(InputError, match="is a Delta Lake table.*Name that folder"):
            read_table(path)


def test_a_missing_package_is_named(history, placed, monkeypatch):
    monkeypatch.setattr(delta_log, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install deltalake$"):
        read_table(placed(history))


def test_a_vacuumed_version_is_refused(folder, placed):
    DeltaTable(folder).vacuum(0, dry_run=False, enforce_retention_duration=False)
    with pytest.raises(InputError, match="@v0 has lost its file.*VACUUM"):
        read_table(f"{placed(folder)}@v0")


def test_a_log_that_starts_at_a_checkpoint_is_read(folder, placed):
    for version in (0, 1):
        (folder / "_delta_log" / f"{version:020}.json").unlink()
    assert read_table(placed(folder)).frame["x"].tolist() == [3, 4, 6]


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def test_deletion_vectors_are_refused_only_where_there_are_some(folder):
    commit(folder, protocol("deletionVectors"))
    assert len(read_table(folder)) == 3
    added = logged(folder, 1, "add")
    vector = {"storageType": "u", "pathOrInlineDv": "ab^-aqEH.-t@S}K{vb[*k^", "offset": 1}
    removal = {"path": added["path"], "deletionTimestamp": 1, "dataChange": True}
    added["deletionVector"] = vector | {"sizeInBytes": 34, "cardinality": 1}
    commit(folder, protocol("deletionVectors"), {"remove": removal}, {"add": added})
    with pytest.raises(InputError, match="has deletion vectors"):
        read_table(folder)


def test_column_mapping_is_refused(tmp_path):
    mapped = {"delta.columnMapping.mode": "name"}
    write_deltalake(tmp_path / "t", pa.table({"x": [1]}), configuration=mapped)
    with pytest.raises(InputError, match="columnMapping"):
        read_table(tmp_path / "t")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda folder: protocol("unheardOf"), "unheardOf"),
        (lambda folder: {"add": logged(folder, 1, "add") | {"path": "../a.parquet"}}, "outside"),
        (lambda folder: {"add": 3}, "log of .* cannot be read"),
    ],
)
def test_a_log_that_cannot_be_followed_is_refused(folder, action, message):
    commit(folder, action(folder))
    with pytest.raises(InputError, match=message):
        read_table(folder)


def test_a_version_is_of_a_delta_table_alone(history, tmp_path):
    (tmp_path / "t.csv").write_text("x\n1\n")
    with pytest.raises(InputError, match="no Delta Lake table"):
        read_table(tmp_path / "t.csv@v1")
    (tmp_path / "t.csv@v1").write_text("x\n1\n2\n")
    assert len(read_table(tmp_path / "t.csv@v1")) == 2
    assert is_part_of(history / "p.parquet", f"{history}@v1")
