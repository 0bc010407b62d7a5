"""Related tables in every command that takes a model."""

import json
import runpy
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import yaml
from flows.orders import client
from related_tables import busy_shop

import outfold

RELATED = {
    "orders": {"data": "orders.csv", "left_on": "customer", "time": "placed"},
    "customers": {"data": "customers.csv", "left_on": "customer"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    visits, orders, customers = busy_shop()
    customers["email"] = "someone" + customers.customer.astype(str) + "@example.org"
    tables = {
        "train": visits[:700],
        "later": visits[700:],
        "orders": orders,
        "customers": customers,
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    config = {"data": "train.csv", "target": "y", "as_of": "at", "related": RELATED, "out": "out"}
    (folder / "train.yaml").write_text(yaml.safe_dump(config | {"models": "linear", "cores": 1}))
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return outfold.run(folder / "train.yaml", against=folder / "later.csv")


@pytest.fixture
def tables(folder):
    return {name: pd.read_csv(folder / f"{name}.csv") for name in RELATED}


def test_the_score_holds_and_the_report_ranks_the_tables(result, folder, tables):
    later = pd.read_csv(folder / "later.csv")
    errors = result.predict(later, related=tables).prediction - later.y
    assert (errors**2).mean() ** 0.5 < result["score"]["high"] < 0.7 * result["score"]["baseline"]
    assert result["split"] == {"kind": "time", "column": "at"}
    assert [entry["table"] for entry in result["related"]] == ["orders", "customers"]
    assert "orders: sum of amount, last 30 days" in result["features"]["used"]
    assert "How the tables link" in result.report.read_text()
    reasons = result.predict(later[:20], related=tables, reasons=1).reason_1
    assert reasons.str.contains("orders: |customers: ").mean() > 0.8


def test_the_model_holds_only_what_it_uses(result):
    model = result.model
    assert (
        {f.name for f in model.related.features} == set(model.schema.derived) < set(model.columns)
    )
    assert len(model.related.features) < sum(each["features_tried"] for each in result["related"])
    with zipfile.ZipFile(result.folder / "model" / "model.zip") as archive:
        stored = archive.read("object.json").decode()
    stored += (result.folder / "model" / "contract.json").read_text()
    assert "example.org" not in stored
    assert "orders.csv" not in stored


def test_a_prediction_depends_on_neither_the_future_nor_the_batch(result, folder, tables):
    later = pd.read_csv(folder / "later.csv")
    whole, orders = result.predict(later, related=tables).prediction, tables["orders"]
    row = later[later.customer < 20][:1]
    future = pd.to_datetime(orders.placed) >= pd.Timestamp(row["at"].item())
    tables["orders"] = pd.concat([orders, orders[future].assign(amount=1e9)])
    alone = result.predict(row, related=tables).prediction.item()
    assert alone == pytest.approx(whole[row.index[0]], rel=1e-12)


def test_predict_and_check_take_the_tables_anew(result, folder, cli, tmp_path):
    model, data, out = result.folder, folder / "later.csv", tmp_path / "predictions.csv"
    given = [f"--related={name}={folder / name}.csv" for name in RELATED]
    assert cli("predict", model, data, "--out", out, *given).code == 0
    assert len(pd.read_csv(out)) == 200
    assert cli("check", data, "--model", model, *given).code == 0
    for words in (("predict", model, data, "--out", out), ("check", data, "--model", model)):
        refused = cli(*words, given[0])
        assert (refused.code, "--related customers=DATA" in refused.err) == (2, True)
    assert cli("predict", model, data, "--out", folder / "orders.csv", *given).code == 2

    pd.read_csv(folder / "customers.csv").assign(customer=lambda c: c.customer + 1000).to_csv(
        tmp_path / "others.csv", index=False
    )
    given[1] = f"--related=customers={tmp_path}/others.csv"
    refused = cli("predict", model, data, "--out", tmp_path / "none.csv", *given)
    assert (refused.code, "0 of 200 rows" in refused.err) == (2, True)
    assert not (tmp_path / "none.csv").exists()
    assert cli("check", data, "--model", model, *given).code == 3


def test_score_holds_each_table_to_its_contract(result, folder, tables):
    scored = outfold.score(result, folder / "later.csv", related=tables, fail_on=[])
    expected = result.predict(folder / "later.csv", related=tables)
    pd.testing.assert_frame_equal(pd.read_csv(scored.folder / "predictions.csv"), expected)
    tables["orders"]["amount"] *= 100
    with pytest.raises(outfold.GateError) as failure:
        outfold.monitor(result, folder / "later.csv", related=tables, fail_on=[])
    broken = failure.value.result
    assert broken["failed_gates"] == ["unit_change"]
    assert "orders: sum of amount, last 30 days" in broken["drift"]["columns"]


def test_a_repeat_names_the_related_table_that_changed(result, folder, tables, tmp_path):
    def config_of(run):
        return Path(client().download_artifacts(run["run_id"], "config.json", str(tmp_path)))

    logged = json.loads(config_of(result).read_text())["repeats"]["related"]
    assert {name: each["rows"] for name, each in logged.items()} == {
        name: len(table) for name, table in tables.items()
    }
    first = outfold.update(result, folder / "later.csv", related=tables)
    tables["orders"]["amount"] += 1
    again = outfold.run(config_of(first), related=tables)
    (message,) = (each.message for each in again.warnings if each.code == "changed_inputs")
    assert "related table 'orders' has changed" in message and message.count("changed") == 1


def test_score_withholds_predictions_from_a_table_that_is_out_of_date(result, folder, tables):
    tables["orders"] = tables["orders"].sort_values("placed")[: len(tables["orders"]) // 3]
    with pytest.raises(outfold.GateError) as failure:
        outfold.score(result, folder / "later.csv", related=tables)
    assert "stale_table" in failure.value.result["failed_gates"]
    assert not failure.value.result["predictions"]["published"]


def test_update_joins_the_batch(result, folder, tables):
    updated = outfold.update(result, folder / "later.csv", related=tables)
    before, after = (r.predict(folder / "later.csv", related=tables) for r in (result, updated))
    assert 0 < (before.prediction - after.prediction).abs().mean() < 0.3


def test_the_mlflow_model_takes_its_tables_from_the_environment(
    result, folder, tables, monkeypatch
):
    from outfold.tracking.pyfunc import _load_pyfunc

    served, later = _load_pyfunc(str(result.folder / "model")), pd.read_csv(folder / "later.csv")
    with pytest.raises(Exception, match="OUTFOLD_RELATED"):
        served.predict(later)
    monkeypatch.setenv("OUTFOLD_RELATED", json.dumps({n: f"{folder / n}.csv" for n in RELATED}))
    pd.testing.assert_frame_equal(served.predict(later), result.predict(later, related=tables))


def test_a_life_cycle_compares_models_with_their_own_features(folder, tables):
    related = {name: block | {"data": tables[name]} for name, block in RELATED.items()}
    settings = {"register": "visits", "as_of": "at", "models": "linear", "cores": 1, "due_after": 0}
    first = outfold.lifecycle(
        folder / "train.csv", "y", related={"customers": related["customers"]}, **settings
    )
    assert first["lifecycle"]["decision"] == "promoted"
    second = outfold.lifecycle(
        folder / "later.csv",
        "y",
        archive=folder / "train.csv",
        related=related,
        fail_on=[],
        **settings,
    )
    assert second["lifecycle"]["decision"] == "promoted"
    assert second["lifecycle"]["comparison"]["rows"] == 60
    assert list(outfold.load("models:/visits@champion").related.links) == ["orders", "customers"]


def test_the_example(tmp_path):
    main = runpy.run_path(Path(__file__).parents[2] / "examples" / "related_flights.py")["main"]
    result = main(tmp_path, 1500, models="lda", cores=1)
    ranked = [each["table"] for each in result["related"]]
    assert max(map(ranked.index, ("departures", "weather"))) < ranked.index("planes")
