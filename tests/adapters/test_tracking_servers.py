"""A team's MLflow: servers that are old, dead, separate or behind logins, and full disks."""

import errno
import json
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import mlflow
import pytest
from adapters.test_stores import leave_waiting
from flows.orders import orders
from prefect.settings import PREFECT_API_URL, temporary_settings

import outfold
from outfold.adapters.prefect import server as prefect_server
from outfold.adapters.run.current import abandoned_runs, discard
from outfold.adapters.run.output import deliver
from outfold.adapters.run.record import RunRecord
from outfold.adapters.tracking import registry, runs, store
from outfold.adapters.tracking.history import read_history
from outfold.adapters.tracking.model_uris import open_model
from outfold.adapters.tracking.run_comparison import GROUP_TAG, STANDING_TAG
from outfold.adapters.tracking.run_logging import log_waiting_runs
from outfold.adapters.tracking.server import MlflowServer
from outfold.adapters.tracking.store import TrackingError, connect
from outfold_tasks.monitoring import history_keys

QUICK = ["--target", "amount", "--models", "linear", "--folds", 3, "--cores", 1]
DENIED = (403, b"Permission denied")


@pytest.fixture(scope="module")
def servers(trained, tmp_path_factory):
    """Two servers, each with a store of its own and serving its own files."""
    from mlflow.server import constants

    started = []
    try:
        for _ in range(2):
            with pytest.MonkeyPatch.context() as patch:
                place = tmp_path_factory.mktemp("server")
                patch.setenv("OUTFOLD_HOME", str(place))
                patch.setenv(constants.SERVE_ARTIFACTS_ENV_VAR, "true")
                patch.setenv(constants.ARTIFACTS_DESTINATION_ENV_VAR, str(place / "files"))
                started.append(MlflowServer())
        yield [server.url for server in started]
    finally:
        for server in started:
            server.stop()


@contextmanager
def gateway(target=None):
    """Passes requests on to `target`, but for those that `before` or `after` answers itself."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if not (answer := server.before(self.command, self.path, body)):
                kind = {"Content-Type": self.headers["Content-Type"] or "application/json"}
                real = link.request(self.command, target + self.path, content=body, headers=kind)
                answer = server.after(self.path) or (real.status_code, real.content)
            self.send_response(answer[0])
            self.send_header("Content-Length", str(len(answer[1])))
            self.end_headers()
            self.wfile.write(answer[1])

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay

        def log_message(self, *_):
            pass

    with (
        httpx.Client(trust_env=False, timeout=120) as link,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        server.before = server.after = lambda *_: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def nothing_left_waiting():
    yield
    for folder, _ in abandoned_runs():
        discard(folder)


@pytest.fixture
def team(servers, monkeypatch):
    with gateway(servers[0]) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server.url)
        yield server


@pytest.fixture
def table(tmp_path):
    orders(200, 0).to_csv(tmp_path / "orders.csv", index=False)
    return tmp_path / "orders.csv"


def numbers(name):
    return [each.number for each in registry.read_versions(name)]


def summary_in(out):
    return json.loads((out / "summary.json").read_text())


def fill_disk(monkeypatch, when=lambda: True):
    """Only for what is delivered: the workspace is on another disk."""

    def full(results, out):
        if when():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(out))
        deliver(results, out)

    for module in ("outfold_tasks.publishing", "outfold.adapters.tracking.run_logging"):
        monkeypatch.setattr(f"{module}.deliver", full)


def test_every_summary_names_the_run_the_model_and_the_version(trained):
    delivered = summary_in(trained.folder)
    logged = connect().download_artifacts(trained["run_id"], "summary.json")
    assert delivered["registered"] == {"name": "credit", "version": 1}
    assert delivered["run_id"] and delivered["model_uri"].startswith("models:/m-")
    assert delivered == trained.summary
    assert summary_in(Path(logged).parent) == delivered


def test_a_full_disk_adds_no_version_or_says_that_it_did(cli, table, tmp_path, monkeypatch):
    words = ["train", table, *QUICK, "--register", "full", "--out", tmp_path / "out"]
    with monkeypatch.context() as patch:
        fill_disk(patch)
        done = cli(*words)
    assert done.code == 1 and "disk is full" in done.err
    assert "No run" in cli("sync").out and numbers("full") == []

    fill_disk(monkeypatch, when=lambda: numbers("full"))
    done = cli(*words)
    assert done.code == 1 and "version 1 of 'full' was added" in done.err
    assert "untouched" not in done.err and "disk is full" in done.err


def test_a_model_trained_without_mlflow_is_whole_and_sync_completes_its_folder(
    cli, team, table, tmp_path, monkeypatch
):
    out, rows = tmp_path / "out", orders(20, 1).drop(columns="amount")
    with socket.socket() as dead, monkeypatch.context() as patch:
        dead.bind(("127.0.0.1", 0))
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{dead.getsockname()[1]}")
        done = cli("train", table, *QUICK, "--register", "offline", "--out", out)
    assert done.code == 1 and "does not answer" in done.err.partition("Reading")[0]
    served = mlflow.pyfunc.load_model(str(out / "model")).predict(rows)
    assert served.equals(outfold.predict(out / "model", rows))

    outfold.monitor(out / "model", orders(100, 2).drop(columns="amount"))
    assert "version 1 of 'offline'" in cli("sync").out
    assert len(read_history(*history_keys(open_model("models:/offline/1"))).batches) == 1
    summary = summary_in(out)
    assert summary["registered"] == {"name": "offline", "version": 1}
    assert open_model(out / "model").run_id == open_model(summary["model_uri"]).run_id
    assert open_model(out / "model").run_id == summary["run_id"] is not None


@pytest.mark.parametrize(
    ("variable", "answer", "expected"),
    [
        ("MLFLOW_TRACKING_URI", (200, b"2.22.1"), "is version 2.22.1, and Outfold needs 3.0"),
        ("MLFLOW_REGISTRY_URI", (200, b"2.22.1"), "is version 2.22.1, and Outfold needs 3.0"),
        ("MLFLOW_TRACKING_URI", (401, b"Not authenticated"), "MLFLOW_TRACKING_PASSWORD"),
    ],
)
def test_a_server_that_could_never_take_the_run_is_refused_before_any_work(
    cli, table, monkeypatch, variable, answer, expected
):
    with gateway() as server:
        server.before = lambda *_: answer
        monkeypatch.setenv(variable, server.url)
        done = cli("train", table, *QUICK, "--register", "never")
    assert done.code == 2 and expected in done.err and len(done.err.splitlines()) == 1


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
@pytest.mark.parametrize(
    ("variable", "listening"),
    [("MLFLOW_TRACKING_URI", False), ("MLFLOW_TRACKING_URI", True), ("MLFLOW_REGISTRY_URI", False)],
)
def test_a_dead_store_is_named_within_seconds(trained, monkeypatch, variable, scheme, listening):
    monkeypatch.setattr(store, "_ANSWER_SECONDS", 1)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen()
        place = f"127.0.0.1:{dead.getsockname()[1]}/mlflow"
        monkeypatch.setenv(variable, f"{scheme}://me:hunter2@{place}")
        began = time.monotonic()
        with pytest.raises(TrackingError, match=f"{place} failed: it does not answer") as caught:
            registry.read_registry("any")
    assert time.monotonic() - began < 20 and "hunter2" not in str(caught.value)


@pytest.mark.parametrize("tracking", ["workspace", "server"])
def test_the_registry_may_be_another_server(cli, trained, servers, monkeypatch, tracking):
    if tracking == "server":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", servers[0])
        connect().create_experiment("apart", "mlflow-artifacts:/apart")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", servers[1])
    leave_waiting(trained, tracking, "apart")
    log_waiting_runs()
    assert cli("promote", tracking, 1).code == 0 and numbers(tracking) == [1]
    assert open_model(f"models:/{tracking}@champion").score == trained.model.score
    if tracking == "server":
        assert mlflow.pyfunc.load_model("models:/server/1").metadata.run_id
    monkeypatch.delenv("MLFLOW_REGISTRY_URI")
    assert numbers(tracking) == []


def test_a_tracking_server_that_keeps_the_files_itself(trained, team, tmp_path_factory):
    connect().create_experiment("served", "mlflow-artifacts:/served")
    leave_waiting(trained, "it's served", "served")
    log_waiting_runs()
    assert registry.promote("it's served", 1, None)
    assert open_model("models:/it's served@champion").score == trained.model.score
    assert numbers("it's served") == [1]
    assert list(tmp_path_factory.getbasetemp().glob("server*/files/served/**/model.zip"))


def test_runs_on_the_users_servers_link_to_each_other_without_a_login(
    cli, team, table, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", team.url.replace("//", "//me:SECRET@"))
    ours = prefect_server.own_server().url
    theirs = ours.replace("127.0.0.1", "localhost")
    with temporary_settings({PREFECT_API_URL: theirs}):
        done = cli("drift", table, table, "--out", table.parent / "out")
    summary = summary_in(table.parent / "out")
    run, flow_run = connect().get_run(summary["run_id"]), summary["prefect_run_id"]
    page = f"{team.url}/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"
    query = {"artifacts": {"flow_run_id": {"any_": [flow_run]}}}
    (artifact,) = httpx.post(f"{ours}/artifacts/filter", json=query).json()
    assert f"({page}" in artifact["data"] and page in done.out and page in summary["run_url"]
    back = f"{theirs.removesuffix('/api')}/runs/flow-run/{flow_run}"
    assert f"({back})" in run.data.tags["mlflow.note.content"]
    assert "SECRET" not in f"{artifact}{run}{summary}{done}"


def test_sync_adds_one_version_though_the_answer_was_lost(trained, team):
    leave_waiting(trained, "once")
    team.after = lambda path: path.endswith("model-versions/create") and (404, b"gone")
    with pytest.raises(TrackingError, match="It may be that 'once' has a new version"):
        log_waiting_runs()
    team.after = lambda _: None
    (record,) = log_waiting_runs()
    assert (record.version, numbers("once")) == ("1", [1])


def test_sync_leaves_a_folder_that_was_edited_or_has_gone_to_another_run(trained, team, tmp_path):
    for _ in range(2):
        leave_waiting(trained, None)
    for (folder, record), name in zip(abandoned_runs(), ("edited", "taken"), strict=True):
        record.out, record.tags["prefect.flow_run_id"] = str(tmp_path / name), "edited"
        record.save(folder)
        (folder / "outputs" / "summary.json").write_text(json.dumps({"prefect_run_id": name}))
        deliver(folder / "outputs", tmp_path / name)
    (tmp_path / "edited" / "model" / "contract.json").write_text("mine")
    first, _ = log_waiting_runs()
    assert (tmp_path / "edited" / "model" / "contract.json").read_text() == "mine"
    assert summary_in(tmp_path / "edited")["run_id"] == first.run_id
    assert summary_in(tmp_path / "taken") == {"prefect_run_id": "taken"}


def test_promote_and_rollback_say_whether_the_alias_moved(cli, trained, team):
    for _ in range(2):
        leave_waiting(trained, "manual")
    log_waiting_runs()
    assert cli("promote", "manual", 1).code == 0

    def failing(ending, *words):
        team.before = lambda _, path, __: path.endswith(ending) and (404, b"gone")
        done = cli(*words)
        assert done.code == 1
        return registry.read_registry("manual").champion.number, done.err

    champion, message = failing("runs/create", "promote", "manual", 2)
    assert champion == 1 and "changed" not in message
    for expected, words in ((2, ("promote", "manual", 2)), (1, ("rollback", "manual"))):
        champion, message = failing("runs/update", *words)
        assert champion == expected and f"version {expected} of 'manual' is now the" in message


def test_a_colleagues_runs_are_read_but_never_needed_for_writing(cli, team, tmp_path, monkeypatch):
    model = outfold.train(orders(300, 0), "amount", models="linear", folds=3, cores=1)
    batch = orders(120, 1)
    theirs = outfold.monitor(model, batch.drop(columns="amount"), id="order")
    experiment = connect().get_run(theirs["run_id"]).info.experiment_id
    protected = (theirs["run_id"].encode(), f'"experiment_id": "{experiment}"'.encode())

    def read_only(method, path, body):
        writes = method != "GET" and not path.endswith("search")
        return writes and any(each in body + path.encode() for each in protected) and DENIED

    team.before = read_only
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "bob")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "any")
    late = outfold.monitor(model, batch[["order", "amount"]][:60])
    assert late["experiment"] == f"{theirs['experiment']} (bob)"
    outfold.monitor(model, batch[["order", "amount"]][60:])
    (seen,) = read_history(model["run_id"]).batches
    assert (seen.number, seen.metrics["labelled_rows"]) == (1, 120)
    again = outfold.monitor(model, batch)
    assert again["drift"]["realised_score"]["value"] == pytest.approx(
        seen.metrics["realised_score"]
    )
    with pytest.raises(outfold.InputError, match="403.*--experiment"):
        outfold.monitor(model, batch, experiment=theirs["experiment"])


def test_a_colleagues_standing_is_left_if_it_may_not_be_written(team):
    tags = {GROUP_TAG: "group", "outfold.gates": "failed"}
    theirs, ours = (RunRecord("shared", name, time.time(), {}, tags) for name in ("theirs", "ours"))
    for record in (theirs, ours):
        runs.open_run(record)
    team.before = lambda _, __, body: theirs.run_id.encode() in body and DENIED
    runs.log_results(ours)
    tagged = [STANDING_TAG in connect().get_run(each.run_id).data.tags for each in (theirs, ours)]
    assert tagged == [False, True]


def test_a_deleted_experiment_stays_deleted_and_gives_up_its_name(team):
    for _ in range(3):
        record = RunRecord("again", "run", time.time(), {}, {})
        runs.open_run(record)
        experiment = connect().get_experiment_by_name("again").experiment_id
        everywhere = [each.experiment_id for each in connect().search_experiments(view_type=3)]
        active = connect().search_runs(everywhere, "run_name = 'run'")
        assert [each.info.run_id for each in active] == [record.run_id]
        connect().delete_run(record.run_id)
        connect().delete_experiment(experiment)


def test_two_threads_log_at_once_and_leave_the_users_mlflow_as_it_was(trained, team, monkeypatch):
    monkeypatch.setattr(mlflow.tracking.fluent, "_active_experiment_id", None)
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "0")
    experiment = mlflow.set_experiment("the user's")

    def state():
        uris = mlflow.get_tracking_uri(), mlflow.get_registry_uri()
        return mlflow.active_run().info.run_id, mlflow.get_active_model_id(), uris, dict(os.environ)

    def log(_):
        record = RunRecord("both", "run", time.time(), {}, {}, metrics={"ours": 1.0})
        runs.open_run(record)
        runs.log_results(record)
        runs.close_run(record, "FINISHED")
        return record

    with mlflow.start_run() as run, mlflow.set_active_model(name="theirs") as active:
        before = state()
        with ThreadPoolExecutor(2) as threads:
            records = [*threads.map(log, range(2)), log(2)]
        leave_waiting(trained, "guest")
        log_waiting_runs()
        open_model("models:/guest/1")
        assert state() == before
    assert not connect().get_logged_model(active.model_id).metrics
    assert [each.info.run_id for each in connect().search_runs([experiment.experiment_id])] == [
        run.info.run_id
    ]
    assert len({connect().get_run(each.run_id).info.experiment_id for each in records}) == 1
