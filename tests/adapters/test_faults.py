"""Signals, kills, a dead tracking server and a full disk."""

import errno
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import Future

import httpx
import numpy as np
import psutil
import pytest
from prefect import flow

import outfold
from outfold.adapters import workspace
from outfold.adapters.prefect.server import connected
from outfold.adapters.run.workers import ResumingPool
from outfold.adapters.tracking.store import connect
from outfold.learn.pool import InlinePool
from outfold_tasks import stage as stages


def stopped_while_fitting(credit, experiment, how):
    """The exit code, standard error, MLflow run and child processes of a run stopped by `how`."""
    words = ["train", credit, "--target", "Status", "--experiment", experiment, "--budget", "600"]
    before = set(workspace.folder("fits").glob("*/[!.]*"))
    process = subprocess.Popen(
        [sys.executable, "-m", "outfold", *words, "--cores", "1"],
        stderr=subprocess.PIPE,
        text=True,
        # Tests that a shell started in the background would hand down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not set(workspace.folder("fits").glob("*/[!.]*")) - before:
        time.sleep(0.1)
    assert process.poll() is None, process.stderr.read()
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    errors = process.communicate()[1]
    client = connect()
    (run,) = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return process.returncode, errors, run, children


def living(processes):
    _, alive = psutil.wait_procs(processes, timeout=20)
    return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def prefect_state(url, run):
    return httpx.get(f"{url}/flow_runs/{run.data.tags['prefect.flow_run_id']}").json()["state_type"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_a_signal_closes_both_runs_as_cancelled(credit, served, how):
    code, errors, run, children = stopped_while_fitting(credit, how.name, how)
    assert code == 128 + how and "Traceback" not in errors
    assert (run.info.status, prefect_state(served, run)) == ("KILLED", "CANCELLED")
    assert not living(children)


def test_a_killed_run_leaves_no_process_and_is_closed_at_the_next_start(credit, served):
    _, _, run, children = stopped_while_fitting(credit, "killed", signal.SIGKILL)
    assert children and not living(children) and run.info.status == "RUNNING"
    outfold.drift(credit, credit)
    assert connect().get_run(run.info.run_id).info.status == "KILLED"
    assert prefect_state(served, run) == "CRASHED"


class CountingPool(InlinePool):
    calls = 0

    def submit(self, *job) -> Future:
        self.calls += 1
        return super().submit(*job)


def test_only_the_same_fit_of_the_same_data_is_resumed():
    def attempt(data, argument, crash=True):
        inner = CountingPool()
        try:
            with ResumingPool(inner) as pool:
                assert pool.submit(np.add, pool.share(data), argument).result() == data + argument
                if crash:
                    raise KeyboardInterrupt
        except KeyboardInterrupt:
            pass
        return inner.calls

    assert [attempt(1, 2), attempt(1, 2), attempt(5, 2), attempt(1, 3)] == [1, 0, 1, 1]
    assert [attempt(1, 2, crash=False), attempt(1, 2, crash=False)] == [0, 1]


def test_a_kept_fit_that_was_damaged_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTFOLD_HOME", str(tmp_path))
    for _ in range(2):
        pool = ResumingPool(InlinePool())
        assert pool.submit(str.upper, pool.share("kept")).result() == "KEPT"
        (fit,) = tmp_path.glob("fits/*/*")
        fit.write_bytes(fit.read_bytes().replace(b"KEPT", b"LOST"))


def test_a_model_outlives_a_dead_tracking_server(cli, credit, tmp_path, monkeypatch):
    # Bound by us but not listening, so it refuses every connection.
    with socket.socket() as dead, monkeypatch.context() as patch:
        dead.bind(("127.0.0.1", 0))
        patch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{dead.getsockname()[1]}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        flags = ["--target", "Status", "--models", "lda", "--register", "late", "--out", tmp_path]
        outcome = cli("train", credit, *flags)
    assert outcome.code == 1 and "outfold sync" in outcome.err
    assert "secret" not in outcome.err + (tmp_path / "summary.json").read_text()
    kept = outfold.predict(tmp_path / "model", credit)
    assert "Logged" in cli("sync").out
    assert outfold.predict("models:/late/1", credit).equals(kept)
    assert "No run" in cli("sync").out


def test_a_full_disk_is_named_and_the_earlier_output_stays(cli, credit, tmp_path, monkeypatch):
    assert cli("drift", credit, credit, "--out", tmp_path).code == 0
    before = json.loads((tmp_path / "summary.json").read_text())

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("os.fsync", full)
    outcome = cli("drift", credit, credit, "--out", tmp_path)
    assert outcome.code == 1 and "disk is full" in outcome.err
    assert json.loads((tmp_path / "summary.json").read_text()) == before


def test_a_full_disk_after_the_predictions_says_that_they_changed(
    cli, credit, trained, tmp_path, monkeypatch
):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("outfold.core.ownership.changes.move_in", full)
    done = cli("score", trained.model_path, credit, "--predictions", tmp_path / "p.csv")
    assert done.code == 1 and "disk is full" in done.err and "untouched" not in done.err
    assert f"were written to {tmp_path / 'p.csv'}" in done.err and (tmp_path / "p.csv").exists()


def test_a_full_disk_after_publishing_never_says_that_nothing_changed(
    cli, credit, trained, tmp_path, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("outfold.adapters.prefect.internals.result_of", full)
    done = cli("score", trained.model_path, credit, "--predictions", tmp_path / "p.csv")
    assert done.code == 1 and "disk is full" in done.err and "untouched" not in done.err
    assert (tmp_path / "p.csv").exists()


@pytest.mark.parametrize(("error", "tries"), [(ConnectionResetError, 4), (outfold.InputError, 1)])
def test_only_a_transient_failure_is_tried_again(monkeypatch, served, error, tries):
    monkeypatch.setattr(stages, "_RETRY_DELAYS", [0, 0, 0])
    calls = []

    @stages.stage("Reading", retry=True)
    def read(path):
        calls.append(path)
        raise error

    with connected(), pytest.raises(error):
        flow(lambda: read("table.csv"), name="retrying")()
    assert len(calls) == tries
