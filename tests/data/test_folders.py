"""A folder is read whole or refused."""

import io
import tarfile
import zipfile

import pandas as pd
import pytest
from reading_tools import values

from outfold.core.errors import InputError
from outfold.data.reading import read_table


def folder(root, *parts, others=()):
    for at, name in enumerate([*parts, *others]):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name in parts:
            pd.DataFrame({"x": [at]}).to_parquet(root / name)
        else:
            (root / name).write_text("x\n9\n")
    return root


def test_every_part_is_read_whatever_its_name(tmp_path):
    parts = ["a.PARQUET", "b.parq", "c.snappy.c000", "d", "y=1/m=2/e.pq", "_k=1/f.parquet"]
    markers = ["_SUCCESS", ".a.crc", "._a.parquet", ".DS_Store", "README.md", "y=1_$folder$"]
    root = folder(tmp_path / "sales", *parts, others=markers)
    (root / "linked").symlink_to(folder(tmp_path / "more", "g.parquet"))
    (root / "loop").symlink_to(root)
    (root / "_metadata").write_bytes((root / "d").read_bytes())
    table = read_table(root)
    assert sorted(values(table)) == [0, 0, 1, 2, 3, 4, 5]
    assert table.frame.m.count() == 1


def test_a_glob_reads_the_folders_that_it_matches(tmp_path):
    folder(tmp_path, "a.parquet", "year=2026/b.parquet", others=["_SUCCESS"])
    assert values(read_table(tmp_path / "*")) == [0, 1]


@pytest.mark.parametrize(
    ("parts", "others", "message"),
    [
        ([], ["march.csv"], "march.csv is none"),
        ([], ["deep/er/z.parquet.gz"], "z.parquet.gz is none"),
        ([], ["_late.csv"], "_late.csv may hold rows"),
        (["_2024.parquet"], [], "_2024.parquet may hold rows"),
        (["_temporary/0/part"], [], "part may hold rows"),
    ],
)
def test_a_file_that_would_be_left_out_is_named(tmp_path, parts, others, message):
    with pytest.raises(InputError, match=message):
        read_table(folder(tmp_path, "a.parquet", *parts, others=others))


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("inside", ["..", "", "y=1", "y=1/a.parquet", "*/*.parquet"])
def test_a_table_with_a_transaction_log_is_refused(tmp_path, log, kind, inside):
    root = folder(tmp_path / "table", "y=1/a.parquet", others=[log])
    with pytest.raises(InputError, match=f"{kind} table.*deleted"):
        read_table(root / inside)


def test_a_glob_starts_in_a_folder_with_brackets_in_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(root := folder(tmp_path / "copy [1]", "a.parquet", "b.parquet"))
    assert len(read_table("*.parquet")) == len(read_table(root))


def test_an_archive_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("a.csv", ".b.csv", "__MACOSX/._a.csv"):
            archive.writestr(name, "x\n1\n")
    with pytest.raises(InputError, match="holds 'a.csv', '.b.csv'. Unpack"):
        read_table(tmp_path / "a.zip")
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"), io.BytesIO())
    with pytest.raises(InputError, match="tar archive"):
        read_table(tmp_path / "a.tar.gz")
