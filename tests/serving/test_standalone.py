"""A logged model predicts where Outfold is not installed, and Outfold never runs a model's code."""

import json
import shutil
import subprocess
import sys
import tarfile
import warnings
import zipfile
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from related_tables import candidates, shop
from xgboost import XGBRegressor

import outfold
from outfold.adapters.tracking import bundle
from outfold.adapters.tracking.pyfunc import write_flavor
from outfold.core.ownership.marks import is_own
from outfold.data.reading import read_table
from outfold.serving.folder import write_model
from outfold.serving.model import Model
from outfold.serving.predictors.target_model import TargetModel
from outfold.serving.ranges import training_ranges

FIXTURES = Path(__file__).parents[1] / "fixtures"
FULL = {"interval": 0.9, "reasons": 2}
STORED = dict.fromkeys(("binary", "regression", "periods_and_targets"), FULL)
STORED |= {"ranking": {"reasons": 2}, "kmeans": {}}
# Each job runs with only those optional packages that its model requires.
ALONE = """
import json, os, sys
from pathlib import Path

ABSENT = {"outfold", "outfold_flows", "outfold_tasks", "prefect", "great_expectations", "polars"}
OPTIONAL = {"duckdb", "xgboost", "python_calamine", "xlsxwriter", "fsspec", "deltalake", "psycopg"}
sys.modules.update(dict.fromkeys(ABSENT | OPTIONAL))
import mlflow.pyfunc, pandas as pd

for folder, rows, params in json.loads(sys.argv[1]):
    required = Path(folder, "requirements.txt").read_text().replace("-", "_")
    for name in OPTIONAL:
        if name in required and sys.modules.get(name, 1) is None:
            del sys.modules[name]
    model = mlflow.pyfunc.load_model(folder)
    next(Path(folder).glob("outfold_*.zip")).rename(folder + ".zip")
    assert len(model.predict(model.input_example)) == 1
    model.predict(pd.read_csv(rows), params=params).to_parquet(folder + ".parquet")
"""


def written(table, y, folder, related=None, **settings):
    """A logged model's folder, without the start-up of a flow."""
    settings = {"models": ("linear",), "folds": 2, "cores": 1} | settings
    features = table.frame.drop(columns=["y", "at", "customer"], errors="ignore")
    fitted = outfold.Regressor(**settings).fit(features, y)
    predictor = TargetModel(fitted.ensemble_, fitted.score_, training_ranges(features))
    model = Model(table.schema, predictor, **({"related": related} if related else {}))
    write_model(model, table.frame, folder)
    write_flavor(folder, None, "standalone", None)
    return folder


def requirements(folder):
    return {line.partition("==")[0] for line in (folder / "requirements.txt").read_text().split()}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    x = random.normal(size=120)
    words = ["slow and late again", "quick and very kind"]
    return pd.DataFrame(
        {
            "rooms": (4 + x).round().astype(int),
            "year": 2015 + (2 * x).round().astype(int),
            "rate": [f"{40 + 9 * value:.1f}%" for value in x],
            "sales": [f"{5 + value:.1f} million" for value in x],
            "wait": [f"0 days 00:{30 + int(5 * value):02d}:00" for value in x],
            "day": pd.Timestamp("2020-06-01") + pd.to_timedelta((40 * x).round(), "D"),
            "new": np.where(x > 0, "yes", "no"),
            "town": np.where(np.arange(120) < 2, "Tinyville", np.where(x > 1, "Ely", "York")),
            "remark": [f"{words[int(value > 0)]} no {at}" for at, value in enumerate(x)],
            "y": x + 0.3 * random.normal(size=120),
        }
    )


@pytest.fixture(scope="module")
def folder(table, tmp_path_factory):
    return written(read_table(table), table.y, tmp_path_factory.mktemp("alone") / "model")


def test_every_kind_of_model_predicts_the_same_without_outfold(
    table, folder, tmp_path, monkeypatch
):
    with tarfile.open(FIXTURES / "format-1" / "orders.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for name in STORED:
        write_flavor(tmp_path / name, None, "standalone", None)
    jobs = [(tmp_path / name, tmp_path / "rows.csv", options) for name, options in STORED.items()]

    table.to_csv(rows := tmp_path / "table.csv", index=False)
    few = read_table(table[["rooms", "town"]])
    booster = XGBRegressor(n_estimators=20, max_depth=2)
    shutil.copytree(folder, tmp_path / "text")
    written(few, table.y, tmp_path / "quantiles", quantiles=(0.1, 0.9))
    written(few, (table.rooms % 2) * 5.0, tmp_path / "own", models=[booster, "linear"])
    jobs += [(tmp_path / name, rows, {}) for name in ("text", "quantiles", "own")]

    visits, orders = shop()
    link = {"data": orders, "left_on": "customer", "time": "placed"}
    built = candidates(visits, {"orders": link}, "at")
    written(built.table, visits.y, tmp_path / "related", built.related)
    visits.to_csv(tmp_path / "visits.csv", index=False)
    orders.to_parquet(tmp_path / "orders.parquet")
    tables = {"orders": str(tmp_path / "orders.parquet")}
    monkeypatch.setenv("OUTFOLD_RELATED", json.dumps(tables))
    jobs.append((tmp_path / "related", tmp_path / "visits.csv", {}))

    words = [sys.executable, "-I", "-c", ALONE, json.dumps(jobs, default=str)]
    outcome = subprocess.run(words, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    for model, source, options in jobs:
        related = {"related": tables} if model.name == "related" else {}
        expected = outfold.predict(model, source, **options, **related)
        assert_frame_equal(pd.read_parquet(f"{model}.parquet"), expected, rtol=1e-12)

    plain = requirements(folder)
    assert "mlflow" in plain
    assert not plain & {"outfold", "prefect", "great-expectations", "duckdb", "sqlalchemy"}
    assert {name[:7] for name in requirements(tmp_path / "own") - plain} == {"xgboost"}
    assert "duckdb" in requirements(tmp_path / "related")


def test_outfold_runs_no_code_from_a_folder(folder, table, cli, tmp_path):
    model, ran = shutil.copytree(folder, tmp_path / "model"), tmp_path / "ran"
    (code,) = model.glob("outfold_*.zip")
    renamed = code.rename(model / "outfold_0123456789ab.zip")
    flavor = (model / "MLmodel").read_text()
    (model / "MLmodel").write_text(flavor.replace(code.stem, renamed.stem))
    with zipfile.ZipFile(renamed, "w") as archive:
        archive.writestr(f"{renamed.stem}/__init__.py", f"open({str(ran)!r}, 'w').close()")
    table.to_csv(tmp_path / "rows.csv", index=False)

    assert_frame_equal(outfold.load(model).predict(table), outfold.predict(folder, table))
    assert cli("predict", model, tmp_path / "rows.csv", "--out", tmp_path / "p.csv").code == 0
    assert not ran.exists() and str(renamed) not in sys.path
    with pytest.raises(ModuleNotFoundError):
        mlflow.pyfunc.load_model(str(model))
    assert ran.exists()


def test_one_process_holds_two_versions_from_one_path(folder, table, tmp_path, monkeypatch):
    model = shutil.copytree(folder, tmp_path / "model")
    first = mlflow.pyfunc.load_model(str(model))
    next(model.glob("outfold_*.zip")).unlink()
    installed = bundle.version
    monkeypatch.setattr(bundle, "version", lambda n: "9.9" if n == "outfold" else installed(n))
    write_flavor(model, None, "standalone", None)
    second = mlflow.pyfunc.load_model(str(model))
    packages = [type(each.get_raw_model()).__module__.split(".")[0] for each in (first, second)]
    assert [sys.modules[name].__version__ for name in packages] == [outfold.__version__, "9.9"]
    for each in (first, second):
        assert_frame_equal(each.predict(table), outfold.predict(folder, table))


def test_the_example_is_made_up_and_predicted_without_a_warning(folder, table):
    served = mlflow.pyfunc.load_model(str(folder))
    example = served.input_example
    assert list(example) == served.metadata.get_input_schema().input_names() == list(table)[:-1]
    assert example.remark[0] not in set(table.remark) and example.town[0] == "York"
    with warnings.catch_warnings(action="error"):
        assert abs(served.predict(example).prediction[0]) < 2
    request = json.loads((folder / "serving_input_example.json").read_text())
    assert_frame_equal(pd.DataFrame(**request["dataframe_split"]), example)


def test_the_signature_refuses_nothing_that_predict_takes(folder, table):
    rows = table[:6].assign(rooms=[1, None, 3, 4, 5, 6], key="007").astype({"day": "str"})
    rows = rows.rename(columns={"town": "TOWN"}).set_index("year")
    served = mlflow.pyfunc.load_model(str(folder))
    expected = outfold.predict(folder, rows, id="key")
    assert_frame_equal(served.predict(rows, params={"id": "key"}), expected)
    with pytest.raises(mlflow.MlflowException, match="no column 'rate'"):
        served.predict(rows.drop(columns="rate"))
    with pytest.raises(mlflow.MlflowException, match="table or records, not str"):
        served.predict(str(FIXTURES / "format-1" / "rows.csv"))


def test_other_models_keep_their_schema(folder):
    from mlflow.pyfunc import PyFuncModel

    served = mlflow.pyfunc.load_model(str(folder))
    other = mlflow.models.Model.load(folder)
    other.flavors["python_function"]["loader_module"] = "mlflow.sklearn"
    with pytest.raises(mlflow.MlflowException, match="Failed to enforce schema"):
        PyFuncModel(other, served._model_impl).predict(pd.DataFrame({"rooms": [1]}))


def test_every_file_is_known_as_outfolds_and_the_code_stays_small(folder, tmp_path):
    staged = shutil.copytree(folder, tmp_path / ".outfold-output" / "incoming" / "model")
    assert all(is_own(file, tmp_path, {}) for file in staged.iterdir())
    (code,) = folder.glob("outfold_*.zip")
    assert code.stat().st_size < 600_000
    assert (tmp_path / bundle.write_bundle(tmp_path, False).file).read_bytes() == code.read_bytes()
