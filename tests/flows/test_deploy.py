"""A team's own set-up: a Prefect work pool and worker, and an MLflow server on PostgreSQL."""

import socket
from urllib.error import URLError
from urllib.request import urlopen

import pytest
from data.test_sql import PASSWORD, postgres  # noqa: F401
from flows.orders import Site, champion, client, orders
from flows.processes import PATIENCE, mlflow_run, runs_of, started, until

import outfold
from outfold.adapters.prefect import server as prefect_server


@pytest.fixture
def prefect():
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.workers.process import ProcessWorker

    template = ProcessWorker.get_default_base_job_template()
    with prefect_server.connected(), get_client(sync_client=True) as client:
        pool = WorkPoolCreate(name="team", type="process", base_job_template=template)
        client.create_work_pool(pool)
        yield client
        client.delete_work_pool("team")


@pytest.fixture
def mlflow_url(postgres, tmp_path):  # noqa: F811
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", tmp_path / "mlflow.log"

    def answers():
        try:
            return urlopen(f"{url}/health").status == 200
        except (URLError, ConnectionError):
            return False

    database = postgres.replace("postgresql:", "postgresql+psycopg:")
    words = ["--backend-store-uri", database, "--artifacts-destination", tmp_path / "artifacts"]
    words += ["--host", "127.0.0.1", "--port", port, "--workers", 1]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with started(log, "mlflow", "server", *words, PGPASSWORD=PASSWORD, **quiet) as server:
        until(answers, server, log)
        yield url


def test_a_worker_runs_a_life_cycle_and_logs_to_postgresql(
    cli, prefect, mlflow_url, tmp_path, monkeypatch
):
    site = Site(tmp_path, "team")
    site.put(archive=orders(150, 0), tonight=orders(50, 1))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_url)
    home = f"OUTFOLD_HOME={tmp_path / 'worker'}"
    done = cli("deploy", site.config(schedule="0 2 29 2 *"), "--pool", "team", "--env", home)
    assert done.code == 0, done.err
    deployment = prefect.read_deployment_by_name("lifecycle/team")
    prefect.create_flow_run_from_deployment(
        deployment.id, parameters={"data": str(tmp_path / "tonight.csv")}
    )

    # The worker is told where Prefect is, and learns the rest from the deployment.
    log, words = tmp_path / "worker.log", ("worker", "start", "--pool", "team", "--run-once")
    bare = {"PREFECT_API_URL": str(prefect.api_url), "MLFLOW_TRACKING_URI": None}
    with started(log, "prefect", *words, OUTFOLD_HOME=None, **bare) as worker:
        assert worker.wait(PATIENCE) == 0, log.read_text()
    (run,) = runs_of(prefect, deployment)
    assert run.state.is_completed(), (run.state.message, log.read_text())
    logged = mlflow_run(client(), run)
    assert (logged.data.tags["outfold.decision"], champion("team")) == ("promoted", 1)
    assert len(outfold.predict("models:/team@champion", orders(5, 2))) == 5
    assert list((tmp_path / "artifacts").rglob("report.html"))
    assert not list((tmp_path / "worker").rglob("mlflow.db"))


def test_deploying_again_replaces_the_settings_and_the_schedule(cli, prefect, tmp_path):
    site = Site(tmp_path, "again")
    assert cli("deploy", site.config(schedule="0 2 29 2 *", window=50), "--pool", "team").code == 0
    assert cli("deploy", site.config(), "--pool", "team").code == 0
    deployment = prefect.read_deployment_by_name("lifecycle/again")
    assert not deployment.schedules and "window" not in deployment.parameters


def test_no_secret_is_deployed_and_a_wrong_pool_is_named(cli, prefect, tmp_path):
    config = Site(tmp_path, "never").config()
    assert "Did you mean 'team'?" in cli("deploy", config, "--pool", "teem").err
    for pair in (
        "OUTFOLD_WEBHOOK_URL=http://127.0.0.1/hunter2",
        "PGPASSWORD=hunter2",
        "AWS_ACCESS_KEY_ID=hunter2",
        "AWS_SECRET_ACCESS_KEY=hunter2",
        "MLFLOW_TRACKING_URI=postgresql://me:hunter2@127.0.0.1/db",
    ):
        done = cli("deploy", config, "--pool", "team", "--env", pair)
        assert done.code == 2 and "holds a secret" in done.err and "hunter2" not in done.err
