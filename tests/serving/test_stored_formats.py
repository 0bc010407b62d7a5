"""What each released format stored still opens, whole, and predicts what it did then."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from importlib import import_module
from inspect import signature
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import outfold
from outfold.analysis.predictor import MAIN
from outfold.core import format_1, storage
from outfold.core.settings.flows import FLOWS
from outfold.core.settings.parsing import parse_settings
from outfold.serving.predictors import PREDICTOR_MODULES

FIXTURES = Path(__file__).parents[1] / "fixtures"
# As Prefect's server held them after `outfold deploy`, with paths made relative.
DEPLOYMENTS = json.loads((FIXTURES / "format-1" / "deployments.json").read_text(encoding="utf-8"))
FULL = {"interval": 0.9, "reasons": 2}
MODELS = dict.fromkeys(("binary", "multiclass", "regression", "periods_and_targets"), FULL)
MODELS |= {"ranking": {"reasons": 2}, "kmeans": {}, "mixture": {}}
QUICK = {"models": "linear", "folds": 3, "cores": 1}
FORMATS = range(1, storage.FORMAT + 1)
STORED_NAMES = {
    name
    for path in Path(outfold.__file__).parent.rglob("*.py")
    for name in re.findall(r'@storable\("(\w+)"\)', path.read_text(encoding="utf-8"))
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """By format, the folder that `make_fixtures.py` packed."""
    places = {number: tmp_path_factory.mktemp(f"format-{number}") for number in FORMATS}
    for number, place in places.items():
        with tarfile.open(FIXTURES / f"format-{number}" / "orders.tar.xz") as archive:
            archive.extractall(place, filter="data")
    return places


@pytest.fixture
def project(stored, served, tmp_path, monkeypatch):
    """The current folder holds the tables and the workspace that format 1's release left."""
    monkeypatch.chdir(shutil.copytree(stored[1] / "project", tmp_path / "project"))
    monkeypatch.delenv("OUTFOLD_HOME")


def assert_as_stored(found, path):
    expected = pd.read_csv(path).fillna("")
    assert_frame_equal(found, expected, check_dtype=False, rtol=1e-6)


def document_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("object.json"))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("number", FORMATS)
def test_predictions_intervals_and_reasons_are_the_same(stored, number, name):
    place = stored[number]
    found = outfold.predict(place / name, place / "rows.csv", **MODELS[name])
    assert_as_stored(found, place / f"{name}.csv")
    model, self_test = storage.load(place / name / "model.zip", PREDICTOR_MODULES)
    assert self_test.agrees(model)


@pytest.mark.parametrize("number", FORMATS)
def test_every_family_and_imputer_gives_the_same(stored, number):
    import_module(PREDICTOR_MODULES["target_model"])
    rows = pd.read_csv(stored[number] / "rows.csv")[["size", "weight"]].set_axis(["0", "1"], axis=1)
    for name, (ensemble, expected) in storage.load(stored[number] / "families.zip").items():
        np.testing.assert_allclose(ensemble.predict(rows), expected, 1e-6, 1e-9, err_msg=name)
    for imputer, expected in storage.load(stored[number] / "imputers.zip"):
        np.testing.assert_allclose(imputer.fill(rows.to_numpy()), expected, 1e-6, 1e-9)


@pytest.mark.parametrize("number", FORMATS)
def test_the_fixtures_hold_every_stored_class(stored, number):
    import_module("outfold_flows.lifecycle")
    found = {"probe_model"}  # which no model holds
    for path in [*stored[number].rglob("*.zip"), *FIXTURES.glob(f"format-{number}/*.zip")]:
        storage.load(path, PREDICTOR_MODULES)
        document = format_1.migrate(document_of(path)) if number == 1 else document_of(path)
        found |= set(re.findall(r'"class": "(\w+)"', json.dumps(document)))
    # These are newer than format 1, and exact kriging is fitted no more.
    newer = {"distortion", "spelling", "training_range", "generated_features", "cell_table"}
    newer |= {"coordinate_features", "feature_crosses", "group_means", "label_ngrams"}
    newer |= {"random_effects"}
    newer |= {"log_link_coding", "count_distribution", "amount_distribution"}
    newer |= {"quantile_model", "quantile_curve", "scale_model", "target_support"}
    newer |= {"ordered_encoder", "trend_error"}
    newer |= {"own_estimator", "stored_estimator", "own_fit", "frame_view", "audit_plan"}
    newer |= {"user_column", "user_columns", "encoded_columns"}
    newer |= {"router", "route", "calibration", "training_entities", "damped_trend"}
    newer |= {"related_feature", "related_features", "related_link", "bag_encoder"}
    absent = {1: newer, 2: {"gaussian_process"}}
    assert STORED_NAMES - found == absent[number]


def test_stored_routes_and_trends_predict_the_same():
    router, cells, expected = storage.load(FIXTURES / "format-2" / "routes.zip", PREDICTOR_MODULES)
    rows = pd.DataFrame(cells)
    assert len(router.route(rows)) == 3
    np.testing.assert_allclose(router.predict(rows), expected, 1e-6, 1e-9)


def test_a_stored_trend_error_grows_from_its_start():
    trend = storage.load(FIXTURES / "format-2" / "trend-error.zip", PREDICTOR_MODULES)
    assert trend.at(pd.DataFrame({"year": [2015.0, 2020.0]})).tolist() == [0, 2]


def test_a_new_folder_names_no_python_class_or_module(trained):
    manifest = (trained.model_path / "manifest.json").read_text(encoding="utf-8")
    document = json.dumps(document_of(trained.model_path / "model.zip"))
    assert "outfold." not in manifest + document
    assert set(re.findall(r'"class": "(\w+)"', document)) < STORED_NAMES


def test_a_fresh_process_imports_what_a_model_needs_and_no_more(stored):
    script = f"""
import sys, outfold
from outfold.core.storage import _STORABLE
outfold.load({str(stored[storage.FORMAT] / "kmeans")!r})
assert "outfold.learn.ensemble" not in sys.modules
outfold.load({str(stored[1] / "periods_and_targets")!r})
assert not {{"mlflow", "prefect"}} & set(sys.modules)
print(*_STORABLE)
"""
    known = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    in_no_model = {"probe_model", "row_set", "stored_batch", "scored_batch", "row_dependence"}
    assert STORED_NAMES - in_no_model <= set(known.stdout.split()), known.stderr


def test_a_format_1_model_is_monitored_updated_and_refitted(stored):
    place = stored[1]
    rows, old = place / "rows.csv", outfold.load(place / "multiclass")
    watched = outfold.monitor(place / "multiclass", rows, fail_on=[])
    given = pd.read_csv(rows)["grade"]
    predicted = old.predict(rows)
    losses = [-np.log(predicted[f"probability_{grade}"][at]) for at, grade in enumerate(given)]
    assert watched["drift"]["realised_score"]["value"] == pytest.approx(np.mean(losses))

    updated = outfold.update(place / "multiclass", rows)
    written = json.loads((updated.model_path / "manifest.json").read_text(encoding="utf-8"))
    assert written["format"] == storage.FORMAT
    learnt = {
        name: part.ensemble.rows - 240 for name, part in updated.model.predictor.parts.items()
    }
    assert learnt[MAIN] == 60 > learnt["same_period"] > 0

    table = pd.read_csv(place / "training.csv").drop(columns=["amount", "late", "level"])
    refitted = outfold.train(table, "grade", refit=place / "multiclass", folds=3, cores=1)
    assert refitted.model.main.recipe.members == old.main.recipe.members


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_a_stored_deployment_finds_its_flow_and_its_parameters(name):
    from prefect.flows import load_flow_from_entrypoint

    flow = load_flow_from_entrypoint(DEPLOYMENTS[name]["entrypoint"])
    signature(flow.fn).bind(**DEPLOYMENTS[name]["parameters"])
    assert parse_settings(FLOWS[flow.name].settings_class, DEPLOYMENTS[name]["parameters"])


def test_a_format_1_workspace_carries_on(project, cli, monkeypatch):
    import mlflow

    from outfold.adapters.tracking.store import tracking_uri

    assert_as_stored(outfold.predict("models:/orders@champion", "first.csv"), "expected.csv")
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
        served = mlflow.pyfunc.load_model("models:/orders@champion")
    assert_as_stored(served.predict(pd.read_csv("first.csv")), "expected.csv")

    # The labels of a batch that the release monitored, for one model and for the champion.
    labels = pd.read_csv("labels.csv")["amount"]
    for flow, uri in (("monitor", "models:/trained/1"), ("lifecycle", "models:/orders/1")):
        result = getattr(outfold, flow)(**DEPLOYMENTS[flow]["parameters"])
        errors = outfold.predict(uri, "unlabelled.csv")["prediction"] - labels
        (batch,) = result["drift"]["batches"]
        assert batch["realised_score"]["value"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    # A challenger is compared on 30% of the 80 rows that the champion's stored row set lacks.
    due = {"data": "unlabelled.csv", "labels": "labels.csv", "due_after": 0}
    turn = outfold.lifecycle(**DEPLOYMENTS["lifecycle"]["parameters"] | due)
    assert turn["lifecycle"]["comparison"]["rows"] == 24

    assert "Logged" in cli("sync").out
    assert len(outfold.predict("models:/waiting/1", "first.csv")) == 60
    # The same run again, beside the fits that the release cached for it.
    again = outfold.train("archive.csv", "amount", **QUICK)
    assert again["score"]["value"] < again["score"]["baseline"]
