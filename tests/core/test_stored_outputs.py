"""In an object store too, results arrive whole, and replace nothing but Outfold's own."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pandas as pd
import pytest

from outfold.adapters.run import output
from outfold.core.errors import InputError
from outfold.core.ownership import objects
from outfold.core.stores import place_of

NAMES = ("summary.json", "model/manifest.json", "model/model.zip")
LEDGER = "out/.outfold-output/written.json"


@pytest.fixture
def deliver(bucket, tmp_path):
    def run(text, *more):
        for name in (*NAMES, *more):
            (tmp_path / text / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / text / name).write_text(text)
        output.deliver(tmp_path / text, place_of(bucket / "out"))

    return run


def results(bucket):
    """Everything but the ledger, so a draft or a lock that was left shows too."""
    found = bucket.contents().items()
    return {key.removeprefix("out/"): body.decode() for key, body in found if key != LEDGER}


def test_results_replace_the_earlier_ones_and_spare_the_users(bucket, deliver):
    bucket.put("out/notes.txt", b"mine")
    deliver("first", "model/stale.zip")
    deliver("second")
    assert results(bucket) == dict.fromkeys(NAMES, "second") | {"notes.txt": "mine"}


@pytest.mark.parametrize("key", ["summary.json", "model/notes.txt"])
def test_what_was_edited_or_added_is_not_replaced(bucket, deliver, key):
    deliver("first")
    bucket.put(f"out/{key}", b"mine")
    before = bucket.contents()
    with pytest.raises(InputError, match=f"{key} would be replaced"):
        output.check_output(place_of(bucket / "out"), ["summary.json", "model"])
    with pytest.raises(InputError, match=f"{key} would be replaced"):
        deliver("second")
    assert bucket.contents() == before


def test_a_kill_after_any_request_leaves_nothing_that_looks_complete(bucket, deliver):
    deliver("first")
    seen = []
    with place_of(bucket / "out").reaching() as (filesystem, _):
        events = filesystem.s3.meta.events

    def look(**_):
        seen.append({key: text for key, text in results(bucket).items() if key in NAMES})

    for call in ("CopyObject", "DeleteObject"):
        events.register(f"after-call.s3.{call}", look)
    deliver("second")
    assert {} in seen
    for state in seen:
        assert len(set(state.values())) <= 1
        assert "summary.json" not in state or len(state) == 3
        assert "model/manifest.json" not in state or "model/model.zip" in state


def test_an_interrupted_upload_leaves_the_earlier_results(bucket, deliver, monkeypatch):
    deliver("first")
    upload = objects.upload

    def interrupted(file, place):
        upload(file, place)
        raise KeyboardInterrupt

    monkeypatch.setattr(objects, "upload", interrupted)
    with pytest.raises(KeyboardInterrupt):
        deliver("second")
    assert results(bucket) == dict.fromkeys(NAMES, "first")


@pytest.mark.long
def test_a_run_waits_for_a_live_lock_and_clears_what_a_dead_run_left(bucket, deliver, monkeypatch):
    bucket.put("out/.outfold-output/lock", b"")
    bucket.put("out/.outfold-output/.outfold-draft-1-0123abcd/model.zip", b"")
    monkeypatch.setattr(objects, "_DRAFT_LIFE", timedelta(0))
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(deliver, "first")
        try:
            with pytest.raises(TimeoutError):
                waiting.result(timeout=1.5)
        finally:
            monkeypatch.setattr(objects, "_LOCK_LIFE", timedelta(0))
    assert results(bucket) == dict.fromkeys(NAMES, "first")


def test_an_output_that_cannot_be_written_is_refused_at_once(bucket, cli, credit):
    done = cli("diagnose", credit, "--target", "Status", "--out", "s3://absent/out")
    assert done.code == 2 and "no bucket s3://absent" in done.err
    done = cli("diagnose", credit, "--target", "Status", "--out", bucket.put("a.csv", b"x"))
    assert done.code == 2 and "is a file" in done.err
    rule = {"Effect": "Deny", "Principal": "*", "Action": "s3:PutObject"}
    policy = {"Statement": [rule | {"Resource": f"arn:aws:s3:::{bucket.name}/*"}]}
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=json.dumps(policy))
    done = cli("diagnose", credit, "--target", "Status", "--out", bucket / "out")
    assert done.code == 2 and "is denied" in done.err


@pytest.mark.parametrize("name", ["p.csv", "p.csv.gz", "p.parquet", "p.xlsx"])
def test_predictions_replace_only_predictions(bucket, tmp_path, monkeypatch, name):
    def write(*frames, cache):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / cache))
        output.write_predictions(iter(frames), place_of(bucket / name))

    one, wider = pd.DataFrame({"prediction": [1]}), pd.DataFrame({"id": [1], "prediction": [1]})
    write(wider, cache="a")
    write(one, cache="a")
    # Another machine has no mark, and goes by the columns.
    write(one, one, cache="b")
    before = bucket.contents()
    with pytest.raises(InputError, match="is not replaced"):
        write(wider, cache="c")
    assert bucket.contents() == before and list(before) == [name]


def test_predictions_that_fail_part_way_are_not_uploaded(bucket):
    def frames():
        yield pd.DataFrame({"prediction": [1]})
        raise InputError("Row 2 is bad.")

    with pytest.raises(InputError, match="Row 2"):
        output.write_predictions(frames(), place_of(bucket / "p.csv"))
    assert not bucket.keys()


@pytest.mark.parametrize("source", ["in/p.parquet", "in/", "in@v3", "*/p.*", "i?"])
def test_predictions_do_not_go_into_an_input(bucket, source):
    with pytest.raises(InputError, match="overwrite or add to the input"):
        output.check_apart(place_of(bucket / "in/p.parquet"), [bucket / source])
    output.check_apart(place_of(bucket / "in2/q.parquet"), [bucket / source])
