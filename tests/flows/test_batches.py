"""A long batch is streamed, and a model's own metric is imported only when it is named."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from flows.orders import Site, orders

import outfold
from outfold.analysis.monitoring.labels import id_digests
from outfold.core.settings.runs import MonitorSettings
from outfold.serving.folder import write_model

MODEL = "models:/first@champion"


@pytest.fixture
def short_pieces(monkeypatch):
    monkeypatch.setattr("outfold_tasks.monitoring.SAMPLE_ROWS", 1000)
    monkeypatch.setattr("outfold.analysis.validation.profile.SAMPLE_ROWS", 1000)


def test_a_sample_keeps_each_rows_identifier_and_the_key_of_the_whole(
    first, short_pieces, tmp_path
):
    from outfold.analysis.monitoring.batch import Batch
    from outfold.data.reading import read_table
    from outfold_tasks.monitoring import take_in

    frame, model = orders(4000, 30).assign(order=2**60 + np.arange(4000)), outfold.load(MODEL)
    frame.to_parquet(path := tmp_path / "long.parquet")
    sizes = []
    settings = MonitorSettings(model=MODEL, data=str(path), id=["order"])
    batch = take_in(model, settings, lambda piece: sizes.append(len(piece)))
    assert sum(sizes) == len(batch) == 4000 and max(sizes) <= 1000 >= len(batch.table)
    assert batch.key == Batch.whole(read_table(path, schema=model.schema), model.columns).key
    rows = pd.Index(id_digests(frame["order"])).get_indexer(id_digests(batch.table.raw("order")))
    assert frame["amount"].take(rows).tolist() == batch.frame["amount"].tolist()


def test_a_long_batch_is_predicted_whole_and_a_late_fault_withholds_it(
    first, short_pieces, tmp_path
):
    frame, file = orders(3500, 31), tmp_path / "scores.csv"
    result = outfold.score(MODEL, frame, id="order", predictions=file)
    assert (result["rows"], result["drift"]["verdict"]) == (3500, "none")
    expected = outfold.predict(MODEL, frame, id="order")
    pd.testing.assert_frame_equal(pd.read_csv(file), expected, check_dtype=False)

    file.unlink()
    spoilt = frame.assign(size=frame["size"].astype(str).mask(frame.index >= 2500, "large"))
    with pytest.raises(outfold.GateError, match="wrong_type"):
        outfold.score(MODEL, spoilt, predictions=file)
    assert not file.exists()


def test_a_few_repeated_ids_cost_only_their_own_labels(first):
    batch = orders(100, 32)
    batch.loc[1, "order"] = batch.loc[0, "order"]
    before = outfold.monitor(MODEL, batch.drop(columns="amount"), id="order")
    assert [f.value for f in before.warnings if f.code == "repeated_id"] == [2]
    after = outfold.monitor(MODEL, batch[["order", "amount"]])
    assert [f.value for f in after.warnings if f.code == "late_labels"] == [98]


def test_a_stored_metric_is_imported_only_when_named_again(cli, first, tmp_path, monkeypatch):
    (tmp_path / "our_losses.py").write_text(
        "def absolute(y, predictions, weights):\n"
        "    return (weights * abs(y - predictions[:, 0])).mean()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    name, model, batch = "our_losses:absolute", outfold.load(MODEL), orders(60, 33)
    main = model.main
    ensemble = replace(main.ensemble, recipe=replace(main.recipe, metric=name))
    reference = replace(main.reference, score=replace(main.reference.score, metric=name))
    predictor = replace(main, ensemble=ensemble, reference=reference)
    write_model(replace(model, predictor=predictor), batch, tmp_path / "model")
    Site(tmp_path, "metric").put(batch=batch)
    places = tmp_path / "model", tmp_path / "batch.csv"
    for command in ("monitor", "score", "update"):
        done = cli(command, *places)
        assert done.code == 2 and name in done.err and "--metric" in done.err
    assert "our_losses" not in sys.modules
    assert cli("monitor", *places, "--metric", name).code == 0
    assert sys.modules.pop("our_losses")
