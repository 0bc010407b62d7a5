"""The score flow: predictions come out whole, or not at all."""

import json
import os

import numpy as np
import pandas as pd
import psutil
import pytest
from flows.orders import Site, orders

import outfold
from outfold.serving.parallel import ParallelScorer

MODEL = "models:/first@champion"


def test_predictions_are_published_only_while_the_gates_pass(cli, first, tmp_path):
    site, out = Site(tmp_path, "score"), tmp_path / "out"
    batch = orders(150, 20).drop(columns="amount")
    site.put(batch=batch)
    words = "score", MODEL, tmp_path / "batch.csv", "--id", "order", "--interval", 0.9, "--json"
    done = cli(*words, "--out", out)
    assert done.code == 0 and json.loads(done.out)["predictions"]["published"]
    expected = outfold.predict(MODEL, batch, id="order", interval=0.9)
    pd.testing.assert_frame_equal(pd.read_csv(out / "predictions.csv"), expected, check_dtype=False)

    before = (out / "predictions.csv").read_bytes()
    for bad, gate in (
        (batch.assign(size=batch["size"].mask(np.arange(150) % 5 < 2)), "harmful"),
        (batch.drop(columns="size"), "missing_column"),
    ):
        site.put(batch=bad)
        assert cli(*words, "--out", out).code == 3
        summary = json.loads((out / "summary.json").read_text())
        assert gate in summary["failed_gates"] and not summary["predictions"]["published"]
        assert (out / "predictions.csv").read_bytes() == before


def test_a_named_file_takes_any_format_and_ids_that_repeat(cli, first, tmp_path):
    Site(tmp_path, "score").put(batch=orders(60, 21))
    data, file = tmp_path / "batch.csv", tmp_path / "new" / "scores.parquet"
    assert cli("score", MODEL, data, "--id", "shop", "--predictions", file).code == 0
    assert pd.read_parquet(file)["shop"].tolist() == orders(60, 21)["shop"].tolist()
    done = cli("score", MODEL, data, "--predictions", data)
    assert done.code == 2 and "would overwrite" in done.err


@pytest.mark.parametrize("processes", [False, pytest.param(True, marks=pytest.mark.long)])
def test_dask_gives_the_local_output_or_none(cli, first, tmp_path, monkeypatch, processes):
    """Where the workers are processes, one of them is killed part-way."""
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("outfold_tasks.monitoring.SAMPLE_ROWS", 200)
    monkeypatch.setattr("outfold.serving.parallel._SLICE_ROWS", 50)
    batch = orders(900, 22).drop(columns="amount")
    batch.loc[700, "size"] = 1e6
    batch.to_parquet(data := tmp_path / "table", partition_cols=["shop"])
    file, victims, add = tmp_path / "scores.csv", [], ParallelScorer.add

    def score(*flags):
        words = "--id", "order", "--interval", 0.9, "--predictions", file, "--json"
        return cli("score", MODEL, data, *words, *flags)

    def warned(done):
        return [each for each in json.loads(done.out)["findings"] if each["status"] == "warned"]

    def killing(workers, table):
        while victims and workers.scorer.rows:
            psutil.Process(victims.pop()).kill()
        return add(workers, table)

    local, expected = score(), file.read_bytes()
    file.unlink()
    monkeypatch.setattr(ParallelScorer, "add", killing)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    options |= {"n_workers": 2, "threads_per_worker": 1, "protocol": "tcp://"}
    with (
        distributed.LocalCluster(processes=processes, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victims += list(client.run(os.getpid).values())[:processes]
        remote = score("--dask", cluster.scheduler_address)
        assert remote.code == local.code == 0 and not victims
        assert file.read_bytes() == expected and expected.count(b"\n") == 901
        assert warned(remote) == warned(local)
        assert "out_of_range" in [each["code"] for each in warned(remote)]
        assert cluster.scheduler.n_tasks >= 900 / 50

        # A fault that only a worker meets, and a gate that one row fails.
        file.unlink()
        refused = score("--dask", cluster.scheduler_address, "--interval", 0.9999)
        assert refused.code == 2 and "too few" in refused.err and not file.exists()
        gated = score("--dask", cluster.scheduler_address, "--fail-on", "out_of_range")
        assert gated.code == 3 and not file.exists()
