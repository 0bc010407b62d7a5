"""However a run is stopped, MLflow and Prefect say so, and the caller gets its own exception."""

import signal
import time

import httpx
import psutil
import pytest
from prefect import flow, get_client
from prefect.context import FlowRunContext
from prefect.states import Cancelled, Cancelling

import outfold
from outfold.adapters.prefect import cancellation as cancelling
from outfold.adapters.prefect.server import connected
from outfold.adapters.run.progress import Progress
from outfold.adapters.tracking.store import connect
from outfold.app import api


@pytest.fixture
def stopped(credit, served, monkeypatch, request):
    """Trains, and calls `stop` as a stage starts. Afterwards both records are checked."""
    experiment = request.node.name

    def train(stop):
        class Stopping(Progress):
            def started(self, title):
                stop()

        monkeypatch.setattr(api, "progress_for_python", Stopping)
        outfold.train(credit, "Status", models="linear", cores=1, experiment=experiment)

    yield train
    client = connect()
    (run,) = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    recorded = httpx.get(f"{served}/flow_runs/{run.data.tags['prefect.flow_run_id']}").json()
    assert (run.info.status, recorded["state_type"]) == ("KILLED", "CANCELLED")
    assert not [
        each
        for each in psutil.Process().children()
        if "LokyProcess" in str(each.cmdline()) and each.create_time() > run.info.start_time / 1000
    ]


def test_the_calling_flow_times_out(stopped):
    def run_out_of_time():
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        time.sleep(60)

    @flow(timeout_seconds=600)
    def users():
        stopped(run_out_of_time)

    with connected():
        assert users(return_state=True).name == "TimedOut"


def test_the_program_exits(stopped):
    def leave():
        raise SystemExit(7)

    with pytest.raises(SystemExit, match="7"):
        stopped(leave)


def test_sigterm_reaches_the_callers_handler(stopped):
    def handler(*_):
        raise SystemExit("the user's handler")

    earlier = signal.signal(signal.SIGTERM, handler)
    try:
        with pytest.raises(SystemExit, match="the user's handler"):
            stopped(lambda: signal.raise_signal(signal.SIGTERM))
    finally:
        signal.signal(signal.SIGTERM, earlier)


@pytest.mark.parametrize("state", [Cancelling, Cancelled], ids=lambda state: state.__name__)
def test_the_run_is_cancelled_in_prefect(stopped, monkeypatch, state):
    def cancel():
        with get_client(sync_client=True) as client:
            client.set_flow_run_state(FlowRunContext.get().flow_run.id, state(), force=True)

    monkeypatch.setattr(cancelling, "_POLL_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt, match="Cancelled in Prefect"):
        stopped(cancel)
