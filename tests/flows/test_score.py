"""The score flow: predictions come out whole, or not at all."""

import json

import numpy as np
import pandas as pd
from flows.orders import Site, orders

import outfold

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
