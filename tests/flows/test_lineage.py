"""From a run to its code, its data and its twin in the other UI, and back to a repeat of it."""

import json
import re
import subprocess
from pathlib import Path

import httpx
import pytest
from flows.orders import champion, client, orders, versions

import outfold
from outfold.adapters import links
from outfold.adapters.git import find_commit
from outfold.core.settings.config import read_config


def git(folder, *words):
    words = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words]
    return subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True).stdout


def logged_config(result, folder):
    return client().download_artifacts(result["run_id"], "config.json", str(folder))


def test_only_a_change_to_a_tracked_file_is_uncommitted(tmp_path):
    assert find_commit([tmp_path, tmp_path / "absent"]) is None
    git(tmp_path, "init", "-b", "trunk")
    assert find_commit([tmp_path]) is None
    (tmp_path / "job.yaml").write_text("a")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "First")
    (tmp_path / "report.html").touch()
    found = find_commit([tmp_path / "absent", tmp_path])
    assert (found.commit, found.branch) == (git(tmp_path, "rev-parse", "HEAD").strip(), "trunk")
    assert not found.dirty
    (tmp_path / "job.yaml").write_text("b")
    assert find_commit([tmp_path]).dirty


def test_a_repeat_names_what_changed_and_leaves_the_first_output(cli, tmp_path):
    for seed, name in enumerate(("old", "new")):
        orders(100, seed).to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "job.yaml").write_text("flow: drift\nsource: old.csv\ntarget: new.csv\nout: out\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(tmp_path, *words)
    first, commit = outfold.run(tmp_path / "job.yaml"), git(tmp_path, "rev-parse", "HEAD").strip()
    tags = client().get_run(first["run_id"]).data.tags
    assert tags["mlflow.source.git.commit"] == first["git"]["commit"] == commit
    assert tags["mlflow.source.git.dirty"] == "false" and f"{commit}, without" in first.html

    config = logged_config(first, tmp_path)
    same = outfold.run(config)
    assert f"This repeats MLflow run {first['run_id']}, on the same data." in same.verdict
    assert client().get_run(same["run_id"]).data.tags["outfold.repeats"] == first["run_id"]

    orders(120, 1).to_csv(tmp_path / "new.csv", index=False)
    done = cli("run", config)
    assert done.code == 0 and "'new' has changed (from 100 rows to 120)" in done.out
    assert "table 'old'" not in done.out
    assert json.loads((tmp_path / "out" / "summary.json").read_text()) == first.summary

    nightly = outfold.run(tmp_path / "job.yaml")
    assert nightly.folder == first.folder and nightly["git"]["dirty"] and not nightly.warnings


def test_a_repeat_knows_that_its_model_is_another(site):
    first = outfold.score(
        f"models:/{site.name}@champion",
        site.folder / "batch.csv",
        predictions=site.folder / "p.csv",
    )
    config = Path(logged_config(first, site.folder))
    values = json.loads(config.read_text())
    assert "predictions" not in values
    assert values["repeats"]["model"] == first["predictions"]["model_run_id"]
    values["repeats"]["model"] = "earlier"
    config.write_text(json.dumps(values))
    assert "no longer that of MLflow run earlier" in outfold.run(config).warnings[0].message


def test_a_logged_config_names_neither_the_output_nor_the_registry(trained, tmp_path):
    settings = read_config(Path(logged_config(trained, tmp_path))).settings
    assert trained["registered"] and (settings.out, settings.register_as) == (None, None)


def test_a_life_cycle_is_repeated_only_on_request(cli, first, tmp_path):
    done = cli("run", logged_config(first, tmp_path))
    assert done.code == 2 and "--register" in done.err
    assert champion("first") == 1 and list(versions("first")) == [1]


def test_a_damaged_block_is_bad_input(cli, tmp_path):
    (tmp_path / "job.yaml").write_text("data: a.csv\ntarget: y\nrepeats: {tables: 3}")
    done = cli("run", tmp_path / "job.yaml")
    assert done.code == 2 and "`repeats` is not as its run wrote it" in done.err


def test_the_links_between_the_workspaces_servers_follow_their_ports(trained, served):
    query = {"artifacts": {"flow_run_id": {"any_": [trained["prefect_run_id"]]}}}
    (artifact,) = httpx.post(f"{served}/artifacts/filter", json=query).json()
    description = client().get_run(trained["run_id"]).data.tags["mlflow.note.content"]
    for library, text, page in (
        ("mlflow", artifact["data"], f"/runs/{trained['run_id']}"),
        ("prefect", description, f"/runs/flow-run/{trained['prefect_run_id']}"),
    ):
        path, _, fragment = re.search(r"\]\((\S+)\)", text)[1].partition("#")
        usual = links.workspace_ui(library)
        links.note_ui(library, "http://127.0.0.1:1")
        place = httpx.get(served.removesuffix("/api") + path).headers["location"]
        links.note_ui(library, usual)
        assert place.startswith("http://127.0.0.1:1/") and page in place + fragment


@pytest.mark.parametrize(
    "url", ["https://me:p@ss@example.org:8443/ml/", "https://example.org:8443/ml?token=secret"]
)
def test_a_link_holds_no_credentials(url):
    assert links.without_login(url) == "https://example.org:8443/ml"
