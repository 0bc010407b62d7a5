"""Real servers and workers, as processes that a test starts and ends."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

# Only a limit on a test that hangs. A loaded machine may need minutes.
PATIENCE = 400


@contextmanager
def started(log, *words, **environment):
    """`python -m WORDS...` in a process group of its own, which ends with the block."""
    with log.open("w") as file:
        process = subprocess.Popen(
            [sys.executable, "-m", *map(str, words)],
            stdout=file,
            stderr=subprocess.STDOUT,
            cwd=log.parent,
            env={k: v for k, v in (os.environ | environment).items() if v is not None},
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def until(ask, process, log):
    """The first answer that is true. The process must live until then."""
    deadline = time.monotonic() + PATIENCE
    while not (answer := ask()):
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(1.5)
    return answer


def runs_of(prefect, deployment):
    """Those that were started, the earliest first."""
    from prefect.client.schemas.filters import DeploymentFilter

    found = prefect.read_flow_runs(deployment_filter=DeploymentFilter(id={"any_": [deployment.id]}))
    begun = [run for run in found if not run.state.is_scheduled() and not run.state.is_cancelled()]
    return sorted(begun, key=lambda run: run.expected_start_time)


def ended(runs):
    return runs if all(run.state.is_final() for run in runs) else None


def mlflow_run(client, run):
    (tag,) = [tag for tag in run.tags if tag.startswith("mlflow:")]
    return client.get_run(tag.removeprefix("mlflow:"))
