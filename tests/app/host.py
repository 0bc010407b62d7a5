"""A user's program, which calls Outfold between uses of the same libraries.

It runs in a process of its own, as the first import of each library is part of what is tested.
Each step prints its name once it has passed.
"""

import logging
import os
import random
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib.externals.loky import get_reusable_executor
from process_state import assert_unchanged, snapshot
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

noise = np.random.default_rng(0).normal(size=(200, 3))
TABLE = pd.DataFrame({"a": noise[:, 0], "b": noise[:, 1], "y": 3 * noise[:, 0] + noise[:, 2]})
X, Y = TABLE[["a", "b"]], TABLE["y"]


def train(table=TABLE, **settings):
    import outfold

    return outfold.train(table, "y", models="linear", folds=2, cores=1, **settings)


def first_calls():
    """Outfold is the first to import Prefect, MLflow and Great Expectations."""
    log = logging.FileHandler("own.log", "w")
    logging.getLogger("own").addHandler(log)
    logging.getLogger("silenced").disabled = True
    logging.getLogger("sqlalchemy.engine").setLevel(logging.ERROR)
    logging.getLogger("uvicorn").addHandler(logging.NullHandler())
    logging.root.setLevel(logging.INFO)
    threadpool_limits(2)
    random.seed(1)
    TABLE.to_csv("table.csv", index=False)
    import polars  # noqa: F401  (MLflow imports it if installed, and it sets its allocator's variable)

    before = snapshot()
    import outfold

    assert_unchanged(before)
    with pytest.raises(outfold.InputError):
        outfold.train("table.csv", "absent")
    assert_unchanged(before)
    result = train(register="guest")
    assert_unchanged(before)
    train()
    outfold.load("models:/guest/1").predict("table.csv")
    outfold.check("table.csv", model=result)
    outfold.Regressor(models=("linear",), cores=1).fit(X, Y).predict(X)
    assert_unchanged(before)
    logging.getLogger("own").warning("still open")
    assert Path("own.log").read_text() == "still open\n"


def telemetry_stayed_off():
    from mlflow.telemetry import get_telemetry_client

    assert get_telemetry_client() is None


def joblib_and_warnings():
    assert cross_val_score(Ridge(), X, Y, cv=2, n_jobs=2).min() > 0.8
    warnings.warn("the user's warning", stacklevel=1)


def two_threads():
    import mlflow

    import outfold

    mlflow.set_tracking_uri(f"sqlite:///{os.environ['OUTFOLD_HOME']}/mlflow/mlflow.db")
    experiment = mlflow.set_experiment("the user's").experiment_id
    mlflow.sklearn.autolog(log_models=False, log_datasets=False, silent=True)
    executor = get_reusable_executor(reuse=True)
    before = snapshot()
    del before["random"]  # with other threads about, no numbers are taken back
    with ThreadPoolExecutor(2) as threads:
        failing = threads.submit(train, TABLE.assign(y=noise[:, 2]), fail_on=["no_signal"])
        passing = threads.submit(train, experiment="beside")
        while os.environ.get("DO_NOT_TRACK") is None and not passing.done():
            threading.Event().wait(0.01)
        Ridge().fit(X, Y)
        assert not passing.done()
    with pytest.raises(outfold.GateError):
        failing.result()
    assert "ShutdownExecutorError" not in passing.result().html
    assert_unchanged(before)
    assert executor.submit(int).result() == 0
    with mlflow.start_run() as own:
        outfold.Regressor(models=("forest",), cores=1, folds=2).fit(X, Y)
        assert mlflow.active_run() is own and not mlflow.get_run(own.info.run_id).data.params
        Ridge().fit(X, Y)
    runs = mlflow.search_runs([experiment], output_format="list")
    assert [run.data.tags["estimator_name"] for run in runs] == ["Ridge", "Ridge"]


def own_flow():
    from prefect import flow, get_run_logger
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    from outfold.adapters.prefect.server import shared_url

    settings = get_current_settings()
    assert settings.api.url is None and settings.cloud.enable_orchestration_telemetry

    @flow
    def users():
        get_run_logger().error("the user's error")

    with temporary_settings({PREFECT_API_URL: shared_url()}):
        users()


STEPS = (first_calls, telemetry_stayed_off, joblib_and_warnings, two_threads, own_flow)

if __name__ == "__main__":
    for step in STEPS:
        step()
        print(step.__name__, flush=True)
        print("--", step.__name__, file=sys.stderr, flush=True)
