"""After any Python call, the caller's process is as it was found."""

import os
import re
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from process_state import assert_unchanged, snapshot
from threadpoolctl import threadpool_info, threadpool_limits

import outfold
from outfold.core.process import preserved, quiet
from outfold.learn.pool import LocalPool
from outfold.learn.threads import one_thread

HERE = Path(__file__).parent


def test_a_program_finds_its_process_unchanged(served, tmp_path):
    kept = ("PATH", "HOME", "OUTFOLD_HOME", "PREFECT_HOME")
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    environment["PYTHONPATH"] = os.pathsep.join([str(HERE.parent), *sys.path])
    done = subprocess.run(
        [sys.executable, HERE / "host.py"],
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    first, _, warned, _, logged, _ = re.split(r"(?m)^-- \w+\n", done.stderr)
    assert first == ""
    assert "UserWarning: the user's warning" in warned
    assert logged.count("the user's error") == 1


@contextmanager
def held_by_another_thread(context):
    """Yields a function that makes the other thread leave the context."""
    entered, leave = threading.Event(), threading.Event()

    def hold():
        with context():
            entered.set()
            leave.wait()

    with ThreadPoolExecutor(1) as thread:
        held = thread.submit(hold)
        entered.wait()
        try:
            yield lambda: (leave.set(), held.result())
        finally:
            leave.set()


def test_quiet_hides_only_its_own_threads_warnings():
    with warnings.catch_warnings(record=True, action="always") as seen:
        with held_by_another_thread(quiet):
            warnings.warn("shown", stacklevel=1)
            with quiet():
                warnings.warn("hidden", stacklevel=1)
        warnings.warn("shown later", stacklevel=1)
    assert [str(each.message) for each in seen] == ["shown", "shown later"]


@pytest.fixture
def two_blas_threads():
    limits = threadpool_limits(2)
    with one_thread():  # which lets other threads set the limit too
        pass
    yield
    limits.restore_original_limits()


def test_calls_that_overlap_restore_the_process_when_the_last_ends(monkeypatch, two_blas_threads):
    @contextmanager
    def call():
        with preserved(), one_thread(), warnings.catch_warnings(action="ignore"):
            yield

    monkeypatch.delenv("DO_NOT_TRACK")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "5")
    before = snapshot()
    with held_by_another_thread(call) as end_first, call():
        end_first()
        assert {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"} == {1}
        assert os.environ["DO_NOT_TRACK"] == "1"
        assert os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"] == "5"
    assert_unchanged(before)


def test_stopping_one_pool_spares_another():
    with LocalPool(1) as other:
        job = other.submit(pow, other.share(2), 5)
        with pytest.raises(KeyboardInterrupt), LocalPool(1):
            raise KeyboardInterrupt
        assert job.result() == 32


def test_no_module_changes_what_all_threads_share():
    root = Path(outfold.__file__).parents[2]
    unsafe = re.compile(
        r"catch_warnings\(|threadpool_limits\(|get_reusable_executor|random\.seed\("
    )
    files = [file for part in ("src", "flows", "tasks") for file in (root / part).rglob("*.py")]
    assert [file.name for file in files if unsafe.search(file.read_text())] == ["process.py"]
