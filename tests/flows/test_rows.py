"""Joining tables, knowing rows again, and keeping some back."""

import io

import numpy as np
import pandas as pd
import pytest
from flows.orders import orders
from hypothesis import given, settings
from hypothesis import strategies as st

from outfold.analysis.monitoring.row_digests import RowSet, content_digest, row_digests
from outfold.analysis.promotion.archive import keep_archive
from outfold.analysis.promotion.holdout import in_window, split_holdout
from outfold.analysis.promotion.merging import merge_tables, with_own_levels
from outfold.core.errors import InputError
from outfold.data.reading import read_batches, read_table
from outfold.data.spool import Spool


def merged(archive, batch, labels=None, ids=("order",)):
    """The archive comes in several batches, whose borders must leave no trace."""
    scratch = io.BytesIO()
    first = keep_archive(read_batches(archive, rows=len(archive) // 2 - 3), Spool(scratch))
    schema = first.header.schema
    later = [None if f is None else read_table(f, schema=schema) for f in (batch, labels)]
    return merge_tables(first, *later, scratch, "amount", ids)


def whole(table):
    return table.take(np.arange(len(table)), cells=True)


def answers(rows, seed):
    """So few different rows that each comes many times by chance."""
    values = np.random.default_rng(seed).choice(["yes", "no"], (rows, 3))
    return pd.DataFrame(values, columns=["a", "b", "amount"])


def test_a_row_is_known_in_another_file_and_format(tmp_path):
    frame = orders(200, 0).assign(day=pd.date_range("2026-01-01", periods=200), size=np.pi)
    frame.loc[::7, "weight"] = np.nan
    table = read_table(frame[:120])
    known = RowSet.of(table, "amount", ["size", "weight", "shop", "day"])
    frame[::-1].to_csv(tmp_path / "all.csv", index=False, float_format="%.15g")
    later = read_table(tmp_path / "all.csv", schema=table.schema)
    assert (
        known.holds(row_digests(later.frame, known.columns)).tolist() == [False] * 80 + [True] * 120
    )
    assert content_digest(later) == content_digest(read_table(tmp_path / "all.csv"))
    assert content_digest(later) != content_digest(later, without="amount")


def test_rows_that_are_alike_by_chance_still_count_as_new():
    old, batch = answers(400, 0), answers(100, 1)
    known = RowSet.of(read_table(old), "amount", ["a", "b"])
    for archive in (old, pd.concat([old, batch])):
        table = merged(archive, batch, ids=())
        assert (len(table), known.holds(table.digests(known.columns)).sum()) == (500, 400)


def test_a_batch_that_is_in_the_archive_comes_once_with_its_labels():
    old, batch = orders(80, 0), orders(50, 1)
    archive = pd.concat([old, batch]).sample(frac=1, random_state=0)
    found = merged(archive, batch.drop(columns="amount"))
    assert (len(found), found.batch_start) == (130, 80)
    assert whole(found).frame["amount"][-50:].tolist() == batch["amount"].tolist()


def test_late_labels_fill_and_correct_by_id():
    old, batch = orders(80, 0), orders(50, 1)
    labels = pd.concat([batch[:30], old[:1].assign(amount=99.0), orders(5, 2)])[["order", "amount"]]
    found = merged(old, batch.drop(columns="amount"), labels[::-1])
    expected = [99.0, *old["amount"][1:], *batch["amount"][:30], *[np.nan] * 20]
    np.testing.assert_array_equal(whole(found).frame["amount"], expected)
    assert found.delayed(np.arange(130)).sum() == 31


def test_an_id_that_names_two_rows_cannot_take_a_label():
    old = orders(80, 0)
    with pytest.raises(InputError, match="names one row"):
        merged(old, orders(80, 1).assign(order=old["order"]), old[["order", "amount"]])


def test_one_repeated_id_does_not_stop_the_other_labels():
    old, batch = orders(80, 0), orders(80, 1)
    batch.loc[1, "order"] = batch.loc[0, "order"]
    found = merged(old, batch.drop(columns="amount"), batch[["order", "amount"]][1:])
    assert (found.delayed(np.arange(160)).sum(), found.unclear, found.keyed) == (78, 2, True)


def test_the_joined_table_suits_the_next_batch():
    old = orders(80, 0).assign(retired=1.5, line=range(80))
    batch = orders(90, 1).assign(shop="west", line=range(90))
    found = merged(old, batch)
    table = with_own_levels(whole(found))
    assert "retired" not in table.frame and found.counters == ("line",)
    assert table.schema.columns["shop"].levels[0] == "west"


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ((2, "row"), [0, 4]),
        ((2, "period"), [0, 2, 4]),
        ((7, "day"), [0, 4]),
        ((8, "day"), [0, 2, 4]),
    ],
)
def test_a_window_ends_at_the_latest_row(span, expected):
    days = pd.Series(pd.to_datetime(["2026-03-08", None, "2026-03-01", "2026-01-01", "2026-03-08"]))
    assert in_window(5, days, span).tolist() == expected


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from(["plain", "copies", "group", "time"]))
def test_no_held_out_row_was_seen_by_either_model(seed, kind):
    frame = orders(400, seed)
    generator = np.random.default_rng(seed)
    if kind == "copies":
        frame = frame.take(generator.integers(0, 400, 400)).reset_index(drop=True)
    rows, other = np.arange(400), pd.Series(generator.integers(0, 80, 400))
    new, options = rows >= 150, {kind: other} if kind in ("group", "time") else {}
    features = frame[["size", "weight"]]
    trial = split_holdout(features, frame["amount"], new, rows >= 200, 0.3, seed=seed, **options)
    held = set(frame["order"][trial.held_out])
    assert len(held) >= 10 and trial.held_out.min() >= 200
    assert not held & {*frame["order"][trial.training], *frame["order"][~new]}
    rest = other[trial.training[trial.training >= 200]]
    if kind == "group":
        assert not set(rest) & set(other[trial.held_out])
    if kind == "time":
        assert rest.max() <= other[trial.held_out].min()
