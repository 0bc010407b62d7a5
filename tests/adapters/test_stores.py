"""What is assumed of MLflow's and Prefect's stores and servers, tried on the real ones."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import anyio
import httpx
import pytest

import outfold
from outfold.adapters import workspace
from outfold.adapters.prefect import server as prefect_server
from outfold.adapters.run.current import running
from outfold.adapters.run.record import RunRecord
from outfold.adapters.tracking import registry, runs
from outfold.adapters.tracking.model_uris import open_model
from outfold.adapters.tracking.run_logging import log_waiting_runs
from outfold.adapters.tracking.store import TrackingError, connect, tracking_uri
from outfold.core.errors import OutfoldError
from outfold.core.settings.runs import RunSettings


@pytest.fixture
def home(trained, tmp_path, monkeypatch):
    """A workspace of the test's own, with characters in its path that mean something in a URL."""
    place = tmp_path / "50%25 ready?"
    monkeypatch.setenv("OUTFOLD_HOME", str(place))
    return place


@pytest.fixture
def dead():
    """An address that is bound by us but not listening, so it refuses every connection."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def leave_waiting(trained, register, experiment="waiting", opened=False):
    record = RunRecord(experiment, "train", time.time(), {}, {"outfold.flow": "train"}, "waiting")
    record.register = register
    if opened:
        runs.open_run(record)
    with running("train", RunSettings(), record) as run:
        shutil.copytree(trained.model_path, run.outputs / "model")
        (run.outputs / "summary.json").write_text("{}")
    return record


def test_a_workspace_that_is_moved_keeps_its_models_and_leaves_nothing_behind(
    trained, home, monkeypatch
):
    leave_waiting(trained, "moved")
    (first,) = log_waiting_runs()
    monkeypatch.setenv("OUTFOLD_HOME", str(home.rename(home.with_name("elsewhere"))))
    for uri in ("models:/moved/1", first.model_uri):
        assert open_model(uri).score == trained.model.score
    assert connect().list_artifacts(first.run_id)
    leave_waiting(trained, "moved")
    log_waiting_runs()
    assert [each.name for each in home.parent.iterdir()] == ["elsewhere"]


def test_waiting_runs_are_logged_in_order_whatever_became_of_one(trained, home):
    leave_waiting(trained, "it's 100%", experiment=" ")
    deleted = leave_waiting(trained, "it's 100%", opened=True)
    connect().delete_run(deleted.run_id)
    later = [leave_waiting(trained, "it's 100%", opened=True).run_id for _ in range(3)]
    with pytest.raises(TrackingError, match="Logged 4, and 1 must wait.*Invalid experiment name"):
        log_waiting_runs()
    assert [each.run_id for each in registry.read_versions("it's 100%")][1:] == later


def test_a_waiting_run_with_a_damaged_summary_holds_up_no_other(trained, home):
    leave_waiting(trained, None)
    (summary,) = home.glob("runs/*/outputs/summary.json")
    summary.write_text("")
    leave_waiting(trained, None)
    with pytest.raises(TrackingError, match="Logged 1, and 1 must wait.*summary.json is damaged"):
        log_waiting_runs()


def test_a_version_may_be_given_as_text(trained, home):
    for _ in range(2):
        leave_waiting(trained, "text")
    log_waiting_runs()
    assert [outfold.promote("text", version) for version in ("1", "2", "2")] == [1, 2, 2]
    assert outfold.rollback("text") == 1


def test_a_name_without_versions_has_no_latest(home):
    connect().create_registered_model("empty")
    with pytest.raises(outfold.InputError, match="has no model"):
        open_model("models:/empty/latest")


def test_results_outlive_an_artifact_store_that_lacks_its_driver(credit, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "paramiko", None)
    monkeypatch.setitem(sys.modules, "pysftp", None)
    experiment = connect().create_experiment("remote files", "sftp://127.0.0.1:0/files")
    with pytest.raises(TrackingError, match="ModuleNotFoundError.*results are safe"):
        outfold.drift(credit, credit, experiment="remote files", out=tmp_path)
    assert (tmp_path / "report.html").exists()
    for folder in workspace.folder("runs").iterdir():
        shutil.rmtree(folder, ignore_errors=True)
    connect().delete_experiment(experiment)


def test_a_store_from_a_newer_mlflow_is_refused_and_left_alone(home):
    tracking_uri()
    database = workspace.database_path("mlflow")
    with closing(sqlite3.connect(database)) as link, link:
        link.execute("update alembic_version set version_num = 'future'")
    (database.parent / "version").write_text("3.99.0")
    before = database.read_bytes()
    with pytest.raises(OutfoldError, match="Install mlflow==3.99.0"):
        tracking_uri()
    assert database.read_bytes() == before


def test_an_older_prefect_database_is_migrated_with_its_runs(trained, tmp_path, monkeypatch):
    from prefect.server.database.alembic_commands import alembic_downgrade
    from prefect.server.database.configurations import AioSqliteConfiguration
    from prefect.server.database.dependencies import temporary_database_config

    current = workspace.database_path("prefect")
    monkeypatch.setenv("OUTFOLD_HOME", str(tmp_path / "50%25 ready?"))
    database = workspace.database_path("prefect")
    with closing(sqlite3.connect(current)) as new, closing(sqlite3.connect(database)) as old:
        new.backup(old)
    url = workspace.database_url(database, "sqlite+aiosqlite")
    with temporary_database_config(AioSqliteConfiguration(url)):
        anyio.run(anyio.to_thread.run_sync, alembic_downgrade, "-8")
    (database.parent / "version").write_text("3.4.0")
    server = prefect_server.PrefectServer()
    try:
        found = httpx.get(f"{server.url}/flow_runs/{trained['prefect_run_id']}").json()
    finally:
        server.stop()
    assert found["state_type"] == "COMPLETED"

    def revision(path):
        with closing(sqlite3.connect(path)) as link:
            return link.execute("select * from alembic_version").fetchall()

    assert revision(database) == revision(current) != revision(database.parent / "backup-3.4.0.db")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://localhost:4200"}, 200),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Host": "localhost.elsewhere.example"}, 403),
    ],
)
def test_our_prefect_server_answers_only_local_pages(served, headers, status):
    assert httpx.get(f"{served}/health", headers=headers).status_code == status


def test_our_own_server_is_not_reached_through_a_proxy(served, dead):
    program = (
        "import sys, httpx; from outfold.core.process import settle_environment; "
        "settle_environment(); httpx.get(sys.argv[1]).raise_for_status()"
    )
    environment = {
        "HTTP_PROXY": dead,
        "NO_PROXY": "intranet",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    subprocess.run([sys.executable, "-c", program, f"{served}/health"], env=environment, check=True)


def test_a_stage_gets_its_arguments_unsearched_and_stays_linked_to_their_source(served):
    from prefect import flow
    from prefect.context import TaskRunContext

    from outfold_tasks.stage import stage

    class Levels(list):
        def __iter__(self):
            raise AssertionError("searched")

    @stage("Taking")
    def take(given):
        return given, TaskRunContext.get().task_run.task_inputs

    @flow
    def both():
        made = stage("Making")(lambda: {"deep": [Levels()]})()
        return [
            given is made and bool(inputs["given"])
            for given, inputs in (take(made), take.submit(made).result())
        ]

    with prefect_server.connected():
        assert both() == [True, True]
