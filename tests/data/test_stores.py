"""An object in S3 is read as the same bytes in a file are."""

import json
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from object_store import KEY_ID, SECRET

from outfold.adapters.failures import is_transient
from outfold.core import stores
from outfold.core.errors import InputError
from outfold.core.settings.data import ReadSettings
from outfold.data.reading import read_batches, read_table
from outfold.data.related.discovery import tables_in

ROWS = pd.DataFrame({"x": [1.5, 2, 3, 4], "year": ["a", "a", "b b", "b b"]})


def to_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        ROWS.to_sql("t", database, index=False)


WRITERS = {
    "t.csv": lambda path: ROWS.to_csv(path, index=False),
    "a b#é.csv.gz": lambda path: ROWS.to_csv(path, index=False),
    "t[1].csv.zip": lambda path: ROWS.to_csv(path, index=False),
    "t.jsonl": lambda path: ROWS.to_json(path, orient="records", lines=True),
    "t.xlsx": lambda path: ROWS.to_excel(path, index=False),
    "t.arrow": ROWS.to_feather,
    "t.parquet": ROWS.to_parquet,
    "t.db": to_sqlite,
    "partitioned": lambda path: ROWS.to_parquet(path, partition_cols=["year"]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_table_of_the_local_file(bucket, tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    settings = ReadSettings(query="select * from t" if name == "t.db" else None)
    local, stored = (read_table(each, settings) for each in (path, bucket.put(f"in/{name}", path)))
    assert stored.frame["x"].tolist() == ROWS["x"].tolist()
    assert (stored.fingerprint, stored.name) == (local.fingerprint, local.name)
    assert stored.source == bucket / f"in/{name}"


def test_a_folder_is_read_by_the_local_rules(bucket, tmp_path):
    ROWS.to_parquet(tmp_path / "t", partition_cols=["year"])
    url = bucket.put("t", tmp_path / "t")
    for marker in ("t/_SUCCESS", "t/year=a/", "t2/other.parquet"):
        bucket.put(marker, b"")
    assert [len(batch) for batch in read_batches(f"{url}/", rows=3)] == [3, 1]
    assert read_table(f"{url}/year=b*/*.parquet").frame["year"].tolist() == ["b b"] * 2
    bucket.put("t/late.csv", b"x\n1\n")
    with pytest.raises(InputError, match="late.csv is none"):
        read_table(url)


def test_a_change_is_seen_by_the_same_process(bucket):
    url = bucket.put("t.csv", b"x\n1\n2\n")
    before = read_table(Path(url)).fingerprint
    bucket.put("t.csv", b"x\n1\n3\n")
    assert read_table(url).fingerprint != before


def test_two_versions_of_an_object_are_never_mixed(bucket):
    with stores.place_of(bucket.put("t.csv", b"1" * 2**18)).open("rb") as stream:
        stream.read(10)
        bucket.put("t.csv", b"2" * 2**18)
        with pytest.raises(stores.StoreUnreachable, match="changed while it was read"):
            stream.read()


def test_init_finds_the_tables_under_a_prefix(bucket):
    bucket.put("shop/orders.csv", b"id,y\n1,2\n")
    bucket.put("shop/items.csv", b"id,price\n1,2\n")
    found, _ = tables_in(bucket / "shop")
    assert {name: each.data for name, each in found.items()} == {
        name: bucket / f"shop/{name}.csv" for name in ("items", "orders")
    }


def test_what_is_absent_is_named(bucket):
    with pytest.raises(InputError, match=f"no file {bucket / 'absent.csv'}"):
        read_table(bucket / "absent.csv")
    with pytest.raises(InputError, match="no bucket s3://absent"):
        read_table("s3://absent/t.csv")
    with pytest.raises(InputError, match="cannot be used.*Check the address"):
        read_table("s3://no such name/t.csv")
    with pytest.raises(InputError, match="no Parquet file"):
        read_table(bucket / "*.parquet")


def test_missing_credentials_are_named_and_later_ones_used(bucket, monkeypatch):
    url = bucket.put("t.csv", b"x\n1\n")
    with monkeypatch.context() as patch:
        patch.delenv("AWS_ACCESS_KEY_ID")
        patch.delenv("AWS_SECRET_ACCESS_KEY")
        with pytest.raises(InputError, match="needs valid credentials.*AWS_ACCESS_KEY_ID"):
            read_table(url)
    assert len(read_table(url)) == 1


def test_a_refusal_is_not_taken_for_absence(bucket):
    url = bucket.put("t.csv", b"x\n1\n")
    rule = {"Effect": "Deny", "Principal": "*", "Action": "s3:*"}
    policy = {"Statement": [rule | {"Resource": f"arn:aws:s3:::{bucket.name}/*"}]}
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=json.dumps(policy))
    with pytest.raises(InputError, match=f"Access to {url} is denied"):
        read_table(url)


def test_a_store_that_is_down_is_tried_again_and_shows_no_secret(bucket, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "AWS_ENDPOINT_URL", f"http://me:{SECRET}@127.0.0.1:{deaf.getsockname()[1]}"
        )
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        with pytest.raises(stores.StoreUnreachable, match="cannot be reached") as raised:
            read_table(bucket / "t.csv")
    assert is_transient(raised.value) and SECRET not in repr(raised.value)
    assert raised.value.__suppress_context__ and raised.value.__cause__ is None


@pytest.mark.parametrize(
    "address",
    [
        f"s3://{KEY_ID}:{SECRET}@b/t.csv",
        f"s3://{KEY_ID}:a/{SECRET}@b/t.csv",
        f"s3://{KEY_ID}@b/t.csv",
        f"s3://b/t.csv?X-Amz-Signature={SECRET}",
        f"s3://b/t.csv?AWSAccessKeyId={KEY_ID}",
        "s3://b/t.csv?versionId=3",
    ],
)
@pytest.mark.parametrize(
    "words",
    [
        "check {}",
        "train {} --target y",
        "drift a b --out {}",
        "monitor {} {credit}",
        "predict {} a --out p.csv",
        "predict m a --out {}",
    ],
)
def test_an_address_with_a_secret_is_refused_unquoted(s3_server, cli, credit, words, address):
    done = cli(*(word.format(address, credit=credit) for word in words.split()))
    assert done.code == 2 and "cannot hold a password" in done.err
    assert SECRET not in done.err and KEY_ID not in done.err


def test_a_missing_driver_is_named(s3_server, monkeypatch):
    monkeypatch.setattr(stores, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install s3fs$"):
        read_table("s3://b/t.csv")
