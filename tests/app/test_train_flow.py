"""The train flow against a real Prefect server and a real MLflow store."""

import json
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
import yaml

import outfold
from outfold.adapters.tracking.store import connect

LATER = Path(__file__).parents[2] / "data" / "credit_later.csv"


def newest_run(experiment):
    client = connect()
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])[0]


def test_the_summary_has_the_promised_entries(trained):
    summary = json.loads((trained.folder / "summary.json").read_text())
    assert summary == trained.summary
    assert (summary["flow"], summary["task"], summary["rows"]) == ("train", "binary", 600)
    score = summary["score"]
    assert score["low"] < score["value"] < score["high"] and score["value"] < score["baseline"]
    assert summary["split"]["kind"] == "random"
    assert summary["features"]["dropped"]["application"] == "identifier"
    assert {"leak", "no_signal", "outlier"} <= {each["code"] for each in summary["findings"]}
    assert summary["registered"] == {"name": "credit", "version": 1}
    assert "<iframe" in trained._repr_html_()


def test_mlflow_holds_the_whole_run(trained):
    client = connect()
    run = client.get_run(trained["run_id"])
    assert run.info.status == "FINISHED"
    assert (run.data.params["target"], run.data.params["seed"]) == ("Status", "0")
    assert run.data.metrics["log_loss"] == pytest.approx(trained["score"]["value"])
    assert trained.verdict[0][:20] in run.data.tags["mlflow.note.content"]
    assert run.inputs.dataset_inputs[0].dataset.name == "credit"
    files = {entry.path for entry in client.list_artifacts(run.info.run_id)}
    assert {
        "report.html",
        "summary.json",
        "leaderboard.json",
        "findings.json",
        "recipe.json",
    } <= files
    children = client.search_runs(
        [run.info.experiment_id], f"tags.mlflow.parentRunId = '{run.info.run_id}'"
    )
    assert {child.info.run_name: child.data.metrics["log_loss"] for child in children} == {
        entry["model"]: pytest.approx(entry["value"]) for entry in trained["leaderboard"]
    }


def test_the_two_runs_name_each_other(trained, served):
    flow_run = httpx.get(f"{served}/flow_runs/{trained['prefect_run_id']}").json()
    assert flow_run["state_type"] == "COMPLETED"
    assert f"mlflow:{trained['run_id']}" in flow_run["tags"]
    assert connect().get_run(trained["run_id"]).data.tags["prefect.flow_run_id"] == flow_run["id"]


def test_the_logged_config_repeats_the_run(trained, cli, tmp_path):
    logged = connect().download_artifacts(trained["run_id"], "config.json", str(tmp_path))
    config = json.loads(Path(logged).read_text()) | {"register": None}
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(config))
    outcome = cli("run", tmp_path / "run.yaml", "--out", tmp_path / "again", "--json")
    assert json.loads(outcome.out)["score"] == trained["score"]
    assert outfold.predict(tmp_path / "again", LATER).equals(trained.predict(LATER))


def test_refit_repeats_the_recipe_on_a_dataframe_and_judges_a_later_batch(trained):
    later = pd.read_csv(LATER).sample(frac=1, random_state=0)
    again = outfold.train(later[:500], "Status", refit=trained, against=later[500:])
    assert again["worst_slice"]["where"] and "Where the model is weakest" in again.html
    members = [[p.candidate for p in r.model.main.recipe.members] for r in (trained, again)]
    assert members[0] == members[1]
    assert again["rows"] == 500 and again["drift"]["verdict"] == "none"
    assert not again.predict(later).equals(trained.predict(later))


def test_a_leak_keeps_the_model_out_of_the_registry_and_the_folder(cli, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(300, 3)), columns=["a", "b", "c"])
    frame["y"] = frame.a + random.normal(size=300)
    frame["[red]after"] = frame.y + 0.01 * random.normal(size=300)
    frame.to_csv(tmp_path / "leaky.csv", index=False)
    flags = [
        "--target",
        "y",
        "--models",
        "linear",
        "--register",
        "leaky",
        "--out",
        tmp_path / "out",
    ]
    outcome = cli("train", tmp_path / "leaky.csv", *flags)
    assert outcome.code == 3
    assert "[red]after" in outcome.out and "not registered" in outcome.err
    assert not connect().search_registered_models("name = 'leaky'")
    assert (tmp_path / "out" / "report.html").exists() and not (tmp_path / "out" / "model").exists()
    assert newest_run("leaky: y").data.tags["outfold.gates"] == "failed"


def test_a_failed_run_is_logged_with_its_cause(trained, credit):
    with pytest.raises(outfold.InputError, match="Leave out refit"):
        outfold.train(credit, "Income", refit=trained, experiment="failing")
    run = newest_run("failing")
    assert run.info.status == "FAILED" and "Leave out refit" in run.data.tags["outfold.failure"]


def test_a_suite_that_the_table_breaks_stops_the_run_before_any_fit(credit, tmp_path):
    clause = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "Income"}}
    (tmp_path / "suite.json").write_text(json.dumps({"name": "mine", "expectations": [clause]}))
    with pytest.raises(outfold.GateError) as failure:
        outfold.train(credit, "Status", suite=tmp_path / "suite.json")
    assert failure.value.result.model_path is None


def test_fail_on_turns_a_verdict_into_exit_3(cli, credit, tmp_path):
    pd.read_csv(LATER).assign(Age=lambda frame: frame.Age + 20).to_csv(
        tmp_path / "old.csv", index=False
    )
    assert cli("drift", credit, tmp_path / "old.csv", "--fail-on", "shifted").code == 3
