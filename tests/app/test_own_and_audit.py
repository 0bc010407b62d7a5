"""The user's models and the audit, through the flows and in other processes."""

import json
import subprocess
import sys
import zipfile
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier

import outfold
from outfold.core import user_code

MODULE = """
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

print("imported")

class Product(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.means_ = x[["a", "b"]].mean()
        return self

    def transform(self, x):
        return x.drop(columns="id").assign(ab=(x[["a", "b"]] - self.means_).prod(axis=1))

def pipeline():
    columns = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["ab"]))
    return make_pipeline(Product(), columns, LogisticRegression())

def booster():
    return XGBClassifier(n_estimators=30, max_depth=2)
"""
QUICK = {"folds": 2, "cores": 1, "independent": True}


def people(rows, seed):
    random = np.random.default_rng(seed)
    a, b, c, noise = random.normal(size=(4, rows))
    faith = random.choice(["Dawnist", "Duskist"], rows).astype(object)
    y = 2 * a * b + 2 * (c > 0.5) + 2 * (faith == "Dawnist") + 0.5 * noise > 1.8
    faith[:6] = "Noonist"
    town, ids = random.choice(["Ash", "Elm"], rows), [f"p{seed}-{at}" for at in range(rows)]
    return pd.DataFrame({"id": ids, "a": a, "b": b, "c": c, "town": town, "faith": faith, "y": y})


def brier(y_true, y_pred):
    return np.mean((y_true - y_pred) ** 2)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "my_models.py").write_text(MODULE)
    people(500, 0).to_csv(tmp_path / "people.csv", index=False)
    people(300, 1).to_csv(tmp_path / "later.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(user_code, "_trusted", set())
    yield tmp_path
    sys.modules.pop("my_models", None)


def test_dask_workers_that_lack_the_module_give_the_local_result(project, tmp_path_factory):
    import distributed

    elsewhere = tmp_path_factory.mktemp("worker")
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": elsewhere}
    settings = {"models": "my_models:pipeline,my_models:booster,linear", "folds": 2}
    with chdir(elsewhere):
        cluster = distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options)
    with cluster:
        remote = outfold.train("people.csv", "y", dask=cluster.scheduler_address, **settings)
    local = outfold.train("people.csv", "y", cores=1, **settings)
    assert {each["model"]: each["weight"] for each in remote["leaderboard"]}["my_models:pipeline"]
    assert remote["score"] == local["score"]
    pd.testing.assert_frame_equal(remote.predict("later.csv"), local.predict("later.csv"))


def test_from_the_command_line_to_a_new_process_a_batch_and_a_refit(project, cli):
    words = "--target y --drop faith --audit faith --folds 2 --cores 1 --independent --out out"
    models = "my_models:pipeline,my_models:booster,linear"
    done = cli("train", "people.csv", *words.split(), "--models", models, "--json")
    summary = json.loads(done.out)
    weights = {each["model"]: each["weight"] for each in summary["leaderboard"]}
    assert weights["my_models:pipeline"] > 0 and weights["my_models:booster"] > 0
    assert summary["own_models"][0]["better"] == "own"
    assert {"own_code", "error_gap"} <= {
        f["code"] for f in summary["findings"] if f["status"] == "warned"
    }
    assert {each["group"] for each in summary["audit"]} == {"Dawnist", "Duskist", "(other)"}
    with zipfile.ZipFile("out/model/model.zip") as archive:
        assert not any(b"Dawnist" in archive.read(name) for name in archive.namelist())
    assert not any(b"Noonist" in p.read_bytes() for p in project.glob("out/**/*") if p.is_file())
    assert "xgboost" in (project / "out/model/requirements.txt").read_text()

    script = """if True:
        import sys
        from outfold.app.cli import execute
        words = "predict out later.csv --out new.csv --reasons 1".split()
        assert execute(words) == 2 and "my_models" not in sys.modules
        sys.exit(execute([*words, "--trust", "my_models"]))"""
    restarted = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True)
    assert restarted.returncode == 0 and "--trust my_models" in restarted.stderr, restarted.stderr
    expected = outfold.predict("out", "later.csv", reasons=1)
    pd.testing.assert_frame_equal(
        pd.read_csv("new.csv", dtype={"prediction": str}), expected, rtol=1e-12
    )

    user_code._trusted.clear()
    watched = cli(
        "monitor", "out", "later.csv", "--trust=my_models", "--fail-on=error_gap", "--json"
    )
    assert (watched.code, json.loads(watched.out)["failed_gates"]) == (3, ["error_gap"])
    refitted = outfold.train("later.csv", "y", refit="out", **QUICK)
    assert refitted.model.main.recipe.members == outfold.load("out").main.recipe.members
    assert refitted.model.audit.columns == ("faith",)

    sys.modules["my_models"].Product.transform = lambda self, x: x.assign(ab=0.0)
    with pytest.raises(outfold.InputError, match="no longer predicts as it did"):
        outfold.load("out")


def test_objects_in_python_through_a_life_cycle_and_mlflow(project, monkeypatch):
    import mlflow

    from outfold.adapters.tracking.store import tracking_uri

    pipeline = user_code.resolve("my_models:pipeline", "model")()
    models = [pipeline, XGBClassifier(n_estimators=30, max_depth=2), "linear"]
    settings = QUICK | {"models": models, "metric": brier, "register": "own"}
    outfold.lifecycle(people(300, 0), "y", **settings)
    champion = outfold.load("models:/own@champion")
    assert {"Pipeline", "XGBClassifier"} <= {m.candidate.name for m in champion.main.recipe.members}

    user_code._trusted.clear()
    batch = people(100, 1)
    assert outfold.lifecycle(batch, "y", **settings, audit="faith")["audit"]
    user_code._trusted.clear()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    monkeypatch.setenv(user_code.TRUST_VARIABLE, "my_models")
    served = mlflow.pyfunc.load_model("models:/own/1")
    pd.testing.assert_frame_equal(served.predict(batch), champion.predict(batch))
