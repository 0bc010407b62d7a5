"""The same raw rows give the same predictions through every door."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import outfold
from outfold.serving.model import DataWarning

LATER = Path(__file__).parents[2] / "data" / "credit_later.csv"


@pytest.fixture(scope="module")
def rows():
    return pd.read_csv(LATER, nrows=80)


def test_the_cli_the_api_and_mlflow_agree(trained, rows, cli, tmp_path, monkeypatch):
    import mlflow.pyfunc

    options = {"id": "application", "interval": 0.9, "reasons": 2}
    expected = outfold.load(trained.model_path).predict(rows, **options)
    assert list(expected)[:4] == [
        "application",
        "prediction",
        "probability_bad",
        "probability_good",
    ]
    assert {"prediction_set", "reason_2"} <= set(expected)

    rows.to_csv(tmp_path / "rows.csv", index=False)
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    for source in (trained.model_path, "models:/credit/1"):
        assert (
            cli(
                "predict", source, tmp_path / "rows.csv", "--out", tmp_path / "p.parquet", *flags
            ).code
            == 0
        )
        assert_frame_equal(pd.read_parquet(tmp_path / "p.parquet"), expected, check_dtype=False)

    monkeypatch.setenv("MLFLOW_TRACKING_URI", trained["tracking_uri"])
    for source in (trained["model_uri"], "models:/credit/1", str(trained.model_path)):
        assert_frame_equal(mlflow.pyfunc.load_model(source).predict(rows, params=options), expected)


def test_every_kind_of_uri_finds_the_model(trained):
    from outfold.adapters.tracking.store import connect

    connect().set_registered_model_alias("credit", "tested", "1")
    uris = ("models:/credit@tested", "models:/credit/latest", f"runs:/{trained['run_id']}/model")
    assert {outfold.load(uri).run_id for uri in (trained["model_uri"], *uris)} == {
        trained["run_id"]
    }
    for absent in ("models:/credit@nobody", "models:/nothing/1", "models:/credit", "runs:/0/model"):
        with pytest.raises(outfold.InputError, match="has no model"):
            outfold.load(absent)


def test_a_row_is_predicted_alike_in_any_batch_and_column_order(trained, rows, monkeypatch):
    whole = trained.predict(LATER)
    shuffled = rows[rows.columns[::-1]].assign(extra=1)
    assert_frame_equal(trained.predict(shuffled), whole[:80])
    assert_frame_equal(trained.predict(rows[7:8]), whole[7:8])
    monkeypatch.setattr("outfold.serving.model._BATCH_CELLS", 1)
    assert_frame_equal(trained.predict(LATER), whole)


def test_a_new_level_is_scored_and_counted(trained, rows):
    with pytest.warns(DataWarning, match="80 in 'Home'"):
        predictions = trained.predict(rows.assign(Home="houseboat", Age=np.nan))
    assert predictions.probability_bad.between(0, 1).all()


@pytest.mark.parametrize(
    "spoil", [lambda rows: rows.drop(columns="Income"), lambda rows: rows.assign(Income="much")]
)
def test_a_missing_or_wordy_column_is_refused_and_nothing_is_written(
    trained, rows, cli, tmp_path, spoil
):
    spoil(rows).to_csv(tmp_path / "rows.csv", index=False)
    outcome = cli("predict", trained.model_path, tmp_path / "rows.csv", "--out", tmp_path / "p.csv")
    assert outcome.code == 2 and "Income" in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


def test_the_data_is_never_overwritten(trained, cli, credit):
    assert cli("predict", trained.model_path, credit, "--out", credit).code == 2


def test_predict_imports_none_of_the_stack(trained, credit, tmp_path):
    heavy = {"mlflow", "prefect", "great_expectations", "statsmodels", "skops"}
    script = (
        "import sys, outfold.app.cli; assert outfold.app.cli.execute(sys.argv[1:]) == 0\n"
        f"sys.exit(', '.join({heavy} & set(sys.modules)) or 0)"
    )
    words = ["predict", trained.model_path, credit, "--out", tmp_path / "p.csv"]
    subprocess.run([sys.executable, "-c", script, *words], check=True)


def test_check_profiles_a_table_and_holds_it_to_a_model(trained, cli, tmp_path):
    profile = json.loads(cli("check", LATER, "--json").out)
    assert profile["columns"]["Income"]["type"] == "number"
    assert "Seniority" in cli("check", LATER).out
    assert cli("check", LATER, "--model", trained.model_path).code == 0
    in_cents = pd.read_csv(LATER).assign(Amount=lambda frame: frame.Amount * 100)
    in_cents.to_csv(tmp_path / "cents.csv", index=False)
    outcome = cli("check", tmp_path / "cents.csv", "--model", trained.model_path)
    assert outcome.code == 3 and "Amount" in outcome.out


def test_check_refuses_a_model_that_has_no_contract(cli):
    stored = Path(__file__).parents[1] / "fixtures" / "format-1"
    outcome = cli("check", stored / "rows.csv", "--model", stored / "Status")
    assert outcome.code == 2 and "contract.json" in outcome.err


def test_a_threshold_from_the_runs_file_applies_without_retraining(trained, rows):
    table = pd.read_csv(trained.folder / "thresholds.csv")
    threshold = table.loc[table["recall"] >= 0.9, "threshold"].max()
    given = trained.predict(rows, threshold=threshold)
    flagged = given["prediction"] == "bad"
    assert flagged.equals(given["probability_bad"] > threshold)
    assert flagged.sum() > (trained.predict(rows)["prediction"] == "bad").sum()
