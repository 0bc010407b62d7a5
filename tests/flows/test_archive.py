"""A life cycle's archive is read in batches and kept on disk."""

import tempfile
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from flows.orders import orders

from outfold.analysis.monitoring.labels import id_digests
from outfold.analysis.promotion.holdout import challenger_rows
from outfold.analysis.promotion.repeats import DistinctCounter
from outfold.core.settings.analysis import ChallengeSettings
from outfold.core.settings.runs import LifecycleSettings
from outfold_tasks import promotion


@pytest.fixture
def arrive(tmp_path, monkeypatch):
    """Writes the tables, and gives the call that reads them."""
    with tempfile.TemporaryFile(dir=tmp_path) as scratch:

        def write(archive, batch, rows=100_000, **given):
            monkeypatch.setattr(promotion, "_BATCH_ROWS", rows)
            places = {name: str(tmp_path / f"{name}.parquet") for name in ("archive", "data")}
            archive.to_parquet(places["archive"], row_group_size=rows)
            batch.to_parquet(places["data"])
            settings = LifecycleSettings(register="any", target="amount", **places, **given)
            return SimpleNamespace(
                read=lambda: promotion.read_arrival.fn.__wrapped__(settings, None, scratch),
                plan=lambda inputs: challenger_rows(
                    inputs, None, None, None, settings.part(ChallengeSettings)
                ),
            )

        yield write


def measurements(rows, start=0):
    values = np.random.default_rng(start).normal(size=(rows, 21))
    frame = pd.DataFrame(values, columns=[*(f"x{at}" for at in range(20)), "amount"])
    return frame.assign(order=np.arange(start, start + rows))


def traced(function, *arguments):
    """The result, the peak of Python's and NumPy's bytes, and those of Arrow's that it keeps."""
    arrow = pa.total_allocated_bytes()
    tracemalloc.start()
    try:
        result = function(*arguments)
        return result, tracemalloc.get_traced_memory()[1], pa.total_allocated_bytes() - arrow
    finally:
        tracemalloc.stop()


def test_memory_follows_the_rows_trained_on_and_not_the_archive(arrive, monkeypatch):
    # What is bounded, but only fills up in a longer archive than a test can afford.
    monkeypatch.setattr("outfold.analysis.promotion.repeats._KEPT", 2**13)
    monkeypatch.setattr("outfold.analysis.drift.sampling.sample_size", lambda _: 1_000)
    peaks, batch = [], measurements(500, start=10**6)
    for rows in (40_000, 160_000):
        night = arrive(measurements(rows), batch, rows=10_000, id=["order"], window="100000 rows")
        inputs, peak, arrow = traced(night.read)
        peaks.append(peak)
        assert len(inputs.merged) == rows + 500 and arrow < 2**20
    # A single number for each further row would add a million bytes.
    assert peaks[1] - peaks[0] < 300_000

    plan, peak, arrow = traced(night.plan, inputs)
    assert plan.training.frame["order"].tolist()[::99_999] == [60_500, 10**6 + 499]
    assert peak + arrow < 1.5 * plan.training.frame.memory_usage().sum()


def test_the_size_of_the_batches_changes_nothing(arrive):
    old, batch = orders(300, 0).assign(note=None), orders(60, 1).assign(note="late")
    old.loc[:99, "amount"], old.loc[200:, "shop"], old.loc[250:, "note"] = np.nan, "west", "early"
    archive, found = pd.concat([old[:130], batch, old[130:]]), []
    for rows in (1_000, 70):
        night = arrive(archive, batch.drop(columns="amount"), rows, id=["order"], window="220 rows")
        inputs = night.read()
        assert inputs.batch.frame["amount"].tolist() == batch["amount"].tolist()
        found.append((inputs.key, night.plan(inputs).training))
    (key, one), (same, many) = found
    assert key == same and one.frame["order"].tolist() == [*old["order"][140:], *batch["order"]]
    pd.testing.assert_frame_equal(one.frame, many.frame)
    assert one.given["order"].equals(many.given["order"])


def test_the_key_follows_the_cells_and_not_the_order_of_rows(arrive):
    old, batch = orders(200, 0), orders(50, 1)
    swapped = old.assign(amount=old["amount"].to_numpy()[[1, 0, *range(2, 200)]])
    keys = [arrive(each, batch, 70).read().key for each in (old, old[::-1], swapped)]
    assert keys[0] == keys[1] != keys[2]


def test_a_first_model_keeps_a_column_whose_first_rows_mislead(arrive):
    old = orders(300, 0).assign(grade=["1.5", "2.5"] * 50 + ["good", "poor"] * 100)
    night = arrive(old, orders(50, 1).assign(grade="good"), rows=100)
    assert night.plan(night.read()).training.frame["grade"].count() == 350


def test_the_archive_gives_the_labels_of_the_rows_that_are_asked_for(arrive):
    old = orders(200, 0)
    corrected = old[5:6].assign(amount=9.0)
    inputs = arrive(pd.concat([old, corrected]), orders(50, 1), 70, id=["order"]).read()
    labels = inputs.delayed_labels(id_digests(old["order"][[3, 5, 150]]))
    assert labels.raw("order").tolist() == old["order"][[3, 150]].tolist()
    assert labels.frame["amount"].tolist() == old["amount"][[3, 150]].tolist()


def test_a_further_target_is_kept_though_the_batch_lacks_it(arrive):
    batch = orders(50, 1).drop(columns=["amount", "weight"])
    merged = arrive(orders(50, 0), batch, also=("weight",)).read().merged
    assert merged.column("weight", np.arange(100)).count() == 50


def test_an_archive_may_hold_batches_that_await_their_labels(tmp_path):
    cancelled = orders(200, 1)
    cancelled.loc[5::10, "amount"] = np.nan
    months = [orders(90, 0).drop(columns="amount"), cancelled, orders(80, 2).drop(columns="amount")]
    for number, month in enumerate(months):
        month.to_parquet(tmp_path / f"{number}.parquet")
    places = {"archive": str(tmp_path), "data": str(tmp_path / "2.parquet")}
    settings = LifecycleSettings(register="any", target="amount", **places)
    with tempfile.TemporaryFile() as scratch:
        inputs = promotion.read_arrival.fn.__wrapped__(settings, None, scratch)
        plan = challenger_rows(inputs, None, None, None, settings.part(ChallengeSettings))
    assert len(inputs.merged) == 370
    # The rows that never get a label go to the reference, and the waiting batches do not.
    assert plan.training.frame["size"].tolist() == cancelled["size"].tolist()


def test_repeats_are_estimated_closely_where_they_are_too_many_to_keep():
    counter, every = DistinctCounter(), pd.util.hash_array(np.arange(900_000))
    for part in (*np.split(every, 3), every[:100_000]):
        counter.add(part)
    assert counter.rows == 1_000_000
    assert (counter.distinct, counter.single) == pytest.approx((900_000, 800_000), rel=0.01)
