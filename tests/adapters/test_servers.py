"""`outfold ui` in a browser, MLflow's model server, and a Dask cluster, each a real process."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from pandas.testing import assert_frame_equal
from programs import chromium, require_chromium

import outfold

LATER = Path(__file__).parents[2] / "data" / "credit_later.csv"


@contextmanager
def started(*words, **options):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-m", *map(str, words)]
    with subprocess.Popen(
        command, env=os.environ | {"PATH": path}, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until_listening(process, port):
    while process.poll() is None:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    pytest.fail("the server ended")


def test_the_report_can_be_read_inside_mlflow(trained, served):
    from outfold.adapters.tracking.store import connect

    require_chromium()
    run = connect().get_run(trained["run_id"]).info
    with started("outfold", "ui", "--port", unused_port(), stdout=subprocess.PIPE) as ui:
        start = ui.stdout.readline().split()[-1]
        url = start.partition("/start#")[0]
        assert url.startswith("http://127.0.0.1:") and served.startswith(
            ui.stdout.readline().split()[-1]
        )
        with chromium() as browser:
            page = browser.new_page()
            page.set_default_timeout(180_000)
            page.route(
                lambda address: not address.startswith((url, "blob:")), lambda route: route.abort()
            )
            page.goto(start)
            page.get_by_text("You're viewing a shared view").wait_for()
            page.get_by_text("Run Name", exact=True).wait_for()
            assert not page.get_by_placeholder("Ask a question").count()
            page.goto(f"{url}/?again#/experiments/{run.experiment_id}/runs")
            page.get_by_text("score_low", exact=True).wait_for()
            assert not page.get_by_text("You're viewing a shared view").count()
            page.goto(
                f"{url}/#/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts/report.html"
            )
            assert trained.verdict[0] in page.frame_locator("iframe").locator("body").inner_text()
            assert not page.get_by_text("Evaluation runs").is_visible()
        ui.terminate()
        assert ui.wait() == 0


def test_mlflows_server_answers_raw_rows_as_predict_does(trained):
    rows = pd.read_csv(LATER)[::10].reset_index(drop=True)
    assert rows.Income.isna().any()
    port = unused_port()
    words = ["mlflow", "models", "serve", "-m", trained.model_path, "--env-manager", "local"]
    with started(*words, "--host", "127.0.0.1", "--port", port) as server:
        wait_until_listening(server, port)

        def ask(frame, **params):
            body = {
                "dataframe_records": json.loads(frame.to_json(orient="records")),
                "params": params,
            }
            return httpx.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120)

        gap = rows[rows.Income.isna()][:1].reset_index(drop=True)
        for frame, params in ((rows, {}), (gap, {"interval": 0.8, "id": "application"})):
            answered = pd.DataFrame(ask(frame, **params).json()["predictions"])
            assert_frame_equal(answered, trained.predict(frame, **params), check_dtype=False)
        refused = ask(rows.drop(columns="Income"))
        assert refused.status_code == 400 and "Income" in refused.text


def test_dask_gives_the_local_result_though_a_worker_is_killed(trained, credit, tmp_path):
    distributed = pytest.importorskip("distributed")
    from outfold.adapters.run.progress import Progress

    def leave_the_clients_folder(dask_worker):
        os.chdir(dask_worker.local_directory)

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        client.run(leave_the_clients_folder)
        victims = list(client.run(os.getpid).values())[:1]

        class Killing(Progress):
            def advanced(self, title, detail):
                while victims:
                    psutil.Process(victims.pop()).kill()

        from outfold.app.launch import launch
        from outfold.core.settings.runs import TrainSettings

        settings = TrainSettings(
            data=str(credit),
            target="Status",
            models=("linear", "boosting"),
            dask=cluster.scheduler_address,
        )
        remote = launch("train", settings, {}, Killing())
    assert not victims and remote["score"] == trained["score"]
    assert remote.predict(LATER).equals(outfold.predict(trained, LATER))
