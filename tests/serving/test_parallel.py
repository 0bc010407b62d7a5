"""Workers give the predictions and findings of one process, in order, or nothing at all."""

import os
import threading
import time
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal

import outfold
from outfold.core import cores
from outfold.core.errors import OutfoldError
from outfold.core.settings.data import FormatSettings
from outfold.core.settings.serving import OutputSettings
from outfold.learn.ensemble import Ensemble
from outfold.learn.pool import LocalPool
from outfold.serving import parallel
from outfold.serving.parallel import ParallelScorer

LATER = Path(__file__).parents[2] / "data" / "credit_later.csv"


@pytest.fixture(autouse=True)
def short_slices(monkeypatch):
    monkeypatch.setattr(parallel, "_SLICE_ROWS", 150)
    monkeypatch.setattr(parallel, "_SLICE_ROWS_WITH_REASONS", 15)
    monkeypatch.setattr(parallel, "_SECONDS_ALONE", 0)


@pytest.fixture
def submitted(monkeypatch):
    """The jobs that go to local workers."""
    jobs, submit = [], LocalPool.submit

    def watched(pool, *job):
        jobs.append(future := submit(pool, *job))
        if len(jobs) == 1:  # or the table would be done before the workers have started
            future.result()
        return future

    monkeypatch.setattr(LocalPool, "submit", watched)
    monkeypatch.setattr(cores, "_all", lambda: 2)
    return jobs


@pytest.mark.filterwarnings("ignore::outfold.serving.model.DataWarning")
@pytest.mark.parametrize(("count", "options"), [(1300, {"interval": 0.9}), (50, {"reasons": 2})])
def test_workers_write_what_one_core_does(trained, cli, tmp_path, submitted, count, options):
    rows = pd.read_csv(LATER, nrows=count)
    rows.loc[count - 3, "Amount"] = 10**9
    rows.to_csv(data := tmp_path / "rows.csv", index=False)
    words = ["predict", trained.model_path, data, "--id", "application"]
    words += [word for name, value in options.items() for word in (f"--{name}", value)]

    alone = cli(*words, "--out", tmp_path / "alone.csv", "--cores", 1)
    assert alone.code == 0 and not submitted
    spread = cli(*words, "--out", tmp_path / "spread.csv")
    assert spread.code == 0 and len(submitted) > 4
    assert (tmp_path / "spread.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()
    assert spread.err == alone.err and f"row {count - 2:,}" in spread.err
    whole = trained.predict(data, id="application", **options)
    assert_frame_equal(pd.read_csv(tmp_path / "spread.csv"), whole, check_dtype=False, rtol=1e-9)


def test_a_short_table_starts_no_worker(trained, cli, tmp_path, submitted, monkeypatch):
    monkeypatch.setattr(parallel, "_SECONDS_ALONE", 60)
    assert cli("predict", trained.model_path, LATER, "--out", tmp_path / "p.csv").code == 0
    assert not submitted


@pytest.mark.parametrize("limit", [1, 3])
def test_a_python_call_keeps_to_its_cores(trained, monkeypatch, limit):
    threads, block = set(), Ensemble._block

    def watched(ensemble, rows):
        threads.add(threading.get_ident())
        time.sleep(0.05)
        return block(ensemble, rows)

    model = outfold.load(trained.model_path)
    monkeypatch.setattr("outfold.learn.ensemble._BLOCK_ROWS", 20)
    monkeypatch.setattr(Ensemble, "_block", watched)
    model.predict(pd.read_csv(LATER, nrows=80), cores=limit)
    assert len(threads) == limit


@pytest.mark.long
def test_a_worker_that_dies_stops_the_run(trained):
    def process_id(_):
        return os.getpid()

    model = outfold.load(trained.model_path)
    (table,) = model.batches(LATER, FormatSettings())
    with LocalPool(1) as pool, ParallelScorer(model, OutputSettings(), pool) as workers:
        worker = psutil.Process(pool.submit(process_id, pool.share(None)).result())
        worker.suspend()
        assert not list(workers.add(replace(table, frame=table.frame[:100])))
        worker.kill()
        with pytest.raises(OutfoldError, match="fewer --cores"):
            list(workers.finish())
