"""The drift and monitor commands, against real Prefect and MLflow."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from analysis.drift.made_up import amounts, table
from one_value import assert_one_value

import outfold


def rows(count, seed, **changes):
    frame = table(count, seed).assign(**changes)
    return frame.assign(order=[f"A{seed}-{at:05}" for at in range(count)], y=amounts(frame, seed))


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="batch"):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        return tmp_path / f"{name}.csv"

    return save


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    noisier = rows(800, 1, x2=lambda frame: frame["x2"] + 0.6).drop(columns="y")
    out = tmp_path_factory.mktemp("drift-model")
    return outfold.train(rows(1200, 0), "y", models="linear", against=noisier, out=out)


def logged(run_id):
    from outfold.adapters.tracking.store import connect

    return connect().get_run(run_id).data


def artifact(run_id, name):
    from outfold.adapters.tracking.store import connect

    with tempfile.TemporaryDirectory() as place:
        return Path(connect().download_artifacts(run_id, name, place)).read_text("utf-8")


def test_a_verdict_that_a_flow_never_gives_is_no_gate(cli):
    for words in ("drift a.csv b.csv --fail-on harmful", "monitor m b.csv --fail-on shifted"):
        done = cli(*words.split())
        assert done.code == 2 and "never gives the verdict" in done.err


def test_drift_reports_what_moved_and_passes(cli, saved, tmp_path):
    source = rows(1000, 0).assign(rate=1, old=2, line=np.arange(1000))
    batch = rows(800, 1, x3=lambda f: f["x3"] + 0.5).assign(
        rate=1, x4=None, line=np.arange(800) + 1000
    )
    done = cli("drift", saved(source, "source"), saved(batch), "--json", "--out", tmp_path / "out")
    summary = json.loads(done.out)
    assert (done.code, summary["rows"], summary["drift"]["verdict"]) == (0, 800, "shifted")
    assert set(summary["drift"]["columns"]) == {"x3", "x4"}
    assert [f["columns"] for f in summary["findings"] if f["code"] == "schema"] == [["old"]]
    assert logged(summary["run_id"]).metrics["drifted_columns"] == 2
    assert "the median rose" in (tmp_path / "out" / "report.html").read_text()


def test_a_config_can_make_drift_a_gate(cli, saved, tmp_path):
    paths = {"source": saved(rows(300, 0), "source"), "target": saved(rows(300, 1, x3=9.0))}
    config = {"flow": "drift", "fail_on": ["shifted"]} | {k: str(v) for k, v in paths.items()}
    (tmp_path / "drift.yaml").write_text(json.dumps(config))
    assert cli("run", tmp_path / "drift.yaml").code == 3


def test_train_against_only_reports(model):
    drift = model["drift"]
    assert (drift["verdict"], drift["columns"]) == ("harmful", ["x2"])
    assert drift["expected_score"]["value"] > model["score"]["value"]


def test_monitor_gates_harm_and_a_broken_contract(cli, saved, model):
    noisier = rows(800, 2, x2=lambda frame: frame["x2"] + 0.6).drop(columns="y")
    for batch, gate in ((noisier, "harmful"), (noisier.drop(columns="x0"), "missing_column")):
        done = cli("monitor", model.model_path, saved(batch), "--json")
        assert done.code == 3 and gate in json.loads(done.out)["failed_gates"]
        assert json.loads(done.out)["answer"]["reply"] == "no"
        assert_one_value(json.loads(done.out))


def test_late_labels_reach_the_run_that_made_the_estimate(cli, saved, model):
    batch = rows(600, 3)
    first = outfold.monitor(model.model_path, batch.drop(columns="y"))
    assert first["drift"]["verdict"] == "none"
    assert "realised_score" not in logged(first["run_id"]).metrics

    labels = batch.assign(y=batch["y"] + 2 * batch["x3"])[["order", "y"]][::-1]
    done = cli("monitor", model.model_path, saved(labels, "labels"), "--json")
    assert (done.code, json.loads(done.out)["drift"]["verdict"]) == (3, "harmful")
    run = logged(first["run_id"])
    errors = model.predict(batch)["prediction"] - labels["y"]
    assert run.metrics["realised_score"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert run.metrics["expected_score"] == first["drift"]["expected_score"]["value"]
    report, summary = (artifact(first["run_id"], name) for name in ("report.html", "summary.json"))
    assert json.loads(summary)["drift"]["verdict"] == run.tags["outfold.drift"] == "harmful"
    assert_one_value(json.loads(summary))
    assert "This run in Prefect" in run.tags["mlflow.note.content"]
    assert "trusted on this batch? No." in run.tags["mlflow.note.content"]
    for text in (run.tags["mlflow.note.content"], report):
        assert "On 600 labels from the table" in text
        assert "No drift beyond" not in text and model["run_id"] in text
    assert "No drift beyond" in artifact(first["run_id"], "before_labels/report.html")

    # The same rows again are the same look, and keep their labels.
    again = json.loads(
        cli("monitor", model.model_path, saved(batch.drop(columns="y")), "--json").out
    )
    assert logged(again["run_id"]).tags["outfold.look"] == run.tags["outfold.look"]
    assert again["drift"]["realised_score"]["value"] == pytest.approx(run.metrics["realised_score"])
    assert any(f"from MLflow run {first['run_id']}" in f["message"] for f in again["findings"])


def test_a_runs_own_labels_stay_and_its_loss_is_pooled_with_the_next(model):
    from outfold.adapters.tracking.history import read_history

    def noisier(seed):
        batch = rows(150, seed)
        predicted = model.predict(batch)["prediction"]
        signs = np.random.default_rng(seed).choice([-1, 1], 150)
        return batch.assign(y=predicted + 1.23 * model["score"]["value"] * signs)

    own = outfold.monitor(model.model_path, rows(150, 6))
    outfold.monitor(model.model_path, noisier(6)[["order", "y"]], fail_on=[])
    kept = logged(own["run_id"])
    assert kept.metrics["realised_score"] == own["drift"]["realised_score"]["value"]
    assert kept.tags["outfold.drift"] == "none"
    assert read_history(model["run_id"]).batches[-1].measurement.rise == pytest.approx(1.23**2 - 1)
    following = outfold.monitor(model.model_path, noisier(7), fail_on=[])
    assert "latest 2 labelled batches" in following.warnings[0].message


def test_labels_that_fit_two_batches_must_name_theirs(cli, saved, model):
    january, february = rows(200, 4), rows(200, 5)
    february["order"] = january["order"]
    outfold.monitor(model.model_path, january.drop(columns="y"))
    labels = saved(february[["order", "y"]], "labels")
    second = outfold.monitor(model.model_path, february.drop(columns="y"), labels=labels)
    assert pd.notna(second.tables["history"]["realised"]).tolist()[-2:] == [False, True]
    assert "The score, batch by batch" in second.html
    done = cli("monitor", model.model_path, labels)
    assert done.code == 2 and "more than one monitored batch" in done.err
