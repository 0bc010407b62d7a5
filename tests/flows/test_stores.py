"""Flows give the same results from S3 and from Delta Lake as from a local CSV file."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import yaml
from deltalake import write_deltalake
from flows.orders import Site, client, orders
from object_store import KEY_ID, SECRET
from pandas.testing import assert_frame_equal
from related_tables import busy_shop

import outfold
from outfold.adapters import workspace
from outfold.adapters.run import preflight

LATER = Path(__file__).parents[2] / "data" / "credit_later.csv"


def as_delta(csv, folder):
    """Version 1 has the file's rows. Those of version 0 are deleted, but still on disk."""
    # `deltalake` writes a table's chunks in any order.
    rows = pl.read_csv(csv).to_arrow().combine_chunks()
    write_deltalake(folder, rows[:50])
    write_deltalake(folder, rows, mode="overwrite")
    return folder


def assert_same_drift(found, expected):
    assert found["drift"]["realised_score"] == expected["drift"]["realised_score"]
    # An alarm's level depends on how many batches other tests have given the shared model.
    assert_frame_equal(*(each.tables["drift"].drop(columns="alarm") for each in (found, expected)))


def test_train_predict_and_monitor(trained, credit, bucket, cli, tmp_path, monkeypatch):
    """Training reads a Delta table in S3. `test_frames` does the same for Polars."""
    data = bucket.put("lake/credit", as_delta(credit, tmp_path / "credit"))
    check_columns = preflight.check_columns

    def after_another_commit(*arguments):
        write_deltalake(tmp_path / "credit", pl.read_csv(credit)[:99].to_arrow(), mode="overwrite")
        bucket.put("lake/credit", tmp_path / "credit")
        check_columns(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(preflight, "check_columns", after_another_commit)
        result = outfold.train(data, "Status", models="linear,boosting", out=bucket / "out")
    assert result["score"] == trained["score"]
    assert json.loads(bucket.get("out/summary.json")) == result.summary
    assert result.model_location == bucket / "out/model"

    run = client().get_run(result["run_id"])
    assert run.data.params["data"] == f"{data}@v1"
    tags = {tag.key: tag.value for tag in run.inputs.dataset_inputs[0].tags}
    assert tags["outfold.source"] == f"{data}@v1"
    assert f"data: {data}@v1" in result.report.read_text()
    assert result["experiment"] == trained["experiment"]

    trained_out = tmp_path / "expected.csv"
    assert cli("predict", trained.model_path, LATER, "--out", trained_out).code == 0
    sources = [bucket.put("later.csv", LATER), as_delta(LATER, tmp_path / "later")]
    for source in sources:
        assert cli("predict", bucket / "out", source, "--out", bucket / "p.csv").code == 0
        assert bucket.get("p.csv") == trained_out.read_bytes()

    found = outfold.monitor(result.model_path, sources[0], fail_on=[])
    expected = outfold.monitor(trained, LATER, fail_on=[])
    assert_same_drift(found, expected)

    kept = [*bucket.contents().values(), result.html.encode()]
    kept += [path.read_bytes() for path in workspace.home().glob("*/*.*") if path.is_file()]
    assert not any(secret.encode() in each for each in kept for secret in (KEY_ID, SECRET))


def test_a_damaged_model_is_named_by_its_address(trained, bucket):
    bucket.put("model", trained.model_path)
    bucket.client.delete_object(Bucket=bucket.name, Key="model/contract.json")
    with pytest.raises(outfold.InputError, match=f"model at {bucket / 'model'} is damaged"):
        outfold.load(bucket / "model")
    with pytest.raises(outfold.InputError, match=f"no model at {bucket / 'other'}"):
        outfold.load(bucket / "other")
    with pytest.raises(outfold.InputError, match="no bucket s3://absent"):
        outfold.monitor("s3://absent/model", LATER)


@pytest.mark.long
@pytest.mark.parametrize("kind", ["s3", "delta"])
def test_each_alone_gives_the_results_of_the_csv(trained, credit, bucket, tmp_path, kind):
    data, later = (
        bucket.put(csv.name, csv) if kind == "s3" else as_delta(csv, tmp_path / csv.stem)
        for csv in (credit, LATER)
    )
    result = outfold.train(data, "Status", models="linear,boosting")
    assert result["score"] == trained["score"]
    assert_frame_equal(result.predict(later), trained.predict(LATER), check_exact=True)
    found, expected = (
        outfold.monitor(*pair, fail_on=[]) for pair in ((result, later), (trained, LATER))
    )
    assert_same_drift(found, expected)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::outfold.serving.model.DataWarning")
def test_every_other_input_and_output(bucket, cli, tmp_path, monkeypatch):
    def put(key, frame):
        return bucket.put(key, frame.to_csv(index=False).encode())

    monkeypatch.chdir(tmp_path)
    visits, placed, _ = busy_shop(rows=300)
    write_deltalake(tmp_path / "orders", placed)
    data, related = put("visits.csv", visits), {"orders": bucket.put("orders", tmp_path / "orders")}
    link = {"data": related["orders"], "left_on": "customer", "time": "placed"}
    out = bucket / "shop"
    result = outfold.train(
        data, "y", as_of="at", related={"orders": link}, models="linear", out=out, register="in-s3"
    )
    assert json.loads(bucket.get("shop/summary.json"))["registered"]["version"] == 1
    assert f"{related['orders']}@v0" in client().get_run(result["run_id"]).data.params["related"]
    outfold.score(out, data, related=related, predictions=bucket / "p.csv", fail_on=[])
    assert bucket.get("p.csv").count(b"\n") == len(visits) + 1

    archive, batch = put("archive.csv", orders(300, 0)), put("batch.csv", orders(100, 1))
    config = yaml.safe_load(Site(tmp_path, "from-s3").config().read_text())
    config |= {"archive": archive, "data": batch, "out": bucket / "cycle"}
    Path("cycle.yaml").write_text(yaml.safe_dump(config))
    assert cli("run", "cycle.yaml").code == 0
    assert json.loads(bucket.get("cycle/summary.json"))["flow"] == "lifecycle"

    outfold.train(archive, "amount", models="linear", folds=3, out=bucket / "m")
    new, before = orders(100, 2), bucket.get("m/model/model.zip")
    rows, labels = (
        put("new.csv", new.drop(columns="amount")),
        put("y.csv", new[["order", "amount"]]),
    )
    checked = outfold.monitor(bucket / "m", rows, labels=labels, id="order", fail_on=[])
    assert checked["drift"]["realised_score"]["value"] > 0
    outfold.update(bucket / "m", batch, out=bucket / "m")
    assert bucket.get("m/model/model.zip") != before
    assert len(outfold.predict(bucket / "m", rows)) == len(new)

    days = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=87), "offer": range(87)})
    past = put("past.csv", days[:80].assign(sold=days["offer"] % 7))
    outfold.forecast(past, "sold", "day", 7, future=put("f.csv", days[80:]), out=bucket / "f")
    assert bucket.get("f/forecast.csv").count(b"\n") == 8
    assert not list(tmp_path.glob("s3:*"))
