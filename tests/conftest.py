"""One workspace and one Prefect server for the whole session, and ways to run commands."""

import gc
import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from object_store import bucket, s3_server  # noqa: F401

import outfold
from outfold.adapters.prefect import server as prefect_server
from outfold.app.cli import execute
from outfold.core.process import settle_environment

DATA = Path(__file__).parents[1] / "data"


def pytest_configure(config):
    """Before any test imports Prefect, so that no test can reach the developer's own servers."""
    scratch = tempfile.mkdtemp(prefix="outfold-tests-")
    for name in [
        name for name in os.environ if name.startswith(("PREFECT_", "MLFLOW_", "OUTFOLD_"))
    ]:
        del os.environ[name]
    os.environ.update(OUTFOLD_HOME=f"{scratch}/workspace", PREFECT_HOME=f"{scratch}/profiles")
    settle_environment()
    # As the command does, or Python keeps rescanning the libraries' objects.
    gc.set_threshold(100_000)
    config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    config.add_cleanup(prefect_server.stop_servers)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome, report.longrepr = "failed", f"In CI it cannot be {_reason(report)}"
    return report


def pytest_terminal_summary(terminalreporter):
    """One line for each missing program, however many tests need it."""
    for reason, count in Counter(map(_reason, terminalreporter.stats.get("skipped", ()))).items():
        terminalreporter.write_line(f"{count} {reason}", yellow=True)


def _reason(report):
    return report.longrepr[2].replace("Skipped", "skipped", 1)


@dataclass(frozen=True)
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, which spares it the start-up."""

    def run(*words):
        capfd.readouterr()
        code = execute([str(word) for word in words])
        return Outcome(code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def credit(tmp_path_factory):
    """The first 600 applications, as a file."""
    path = tmp_path_factory.mktemp("credit") / "credit.csv"
    pd.read_csv(DATA / "credit.csv", dtype=str, nrows=600).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def trained(credit, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    return outfold.train(credit, "Status", models="linear,boosting", out=out, register="credit")


@pytest.fixture(scope="session")
def served():
    """Lets `outfold` processes use the session's Prefect server, rather than each start its own."""
    with prefect_server.shared(prefect_server.own_server()):
        yield prefect_server.shared_url()
