"""Each of these fails when a library changes something undocumented that we rely on.

Prefect's migration is tried in tests/adapters/test_stores.py, and its server app by every flow.
"""

import asyncio
import gc
import logging
import logging.config
import os
import re
import threading
from pathlib import Path

import httpx
import pytest
from prefect import flow, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed

from outfold.adapters.prefect.internals import result_of
from outfold.adapters.prefect.server import connected
from outfold.core import internals
from outfold.core.libraries import importing
from outfold.learn.pool import LocalPool

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("pattern", "owner"),
    [
        (r"from prefect\.(server|_internal|events\.worker|logging)|_sync=", "prefect/internals.py"),
        (r"_Autologging|_handlerList|logging\._", "core/internals.py"),
        (r"joblib\.externals", "learn/pool.py"),
    ],
)
def test_one_file_uses_each_private_interface(pattern, owner):
    sources = (path for top in ("src", "flows", "tasks") for path in (ROOT / top).rglob("*.py"))
    users = [path for path in sources if re.search(pattern, path.read_text())]
    assert [f"{path.parent.name}/{path.name}" for path in users] == [owner]


def test_a_states_result_is_no_coroutine_inside_an_event_loop():
    async def notebook():
        return result_of(Completed(data=7))

    assert asyncio.run(notebook()) == 7


def test_queued_logs_have_arrived_when_the_connection_ends(served):
    @flow
    def logging_once():
        get_run_logger().error("last words")
        return flow_run.id

    async def notebook():
        with connected():
            return logging_once()

    wanted = {"logs": {"flow_run_id": {"any_": [asyncio.run(notebook())]}}}
    assert "last words" in httpx.post(f"{served}/logs/filter", json=wanted).text


def test_capturing_warnings_is_seen():
    before = internals.is_capturing_warnings()
    for capturing in (not before, before):
        logging.captureWarnings(capturing)
        assert internals.is_capturing_warnings() == capturing


def test_configuring_logging_closes_no_earlier_handler(tmp_path):
    handler = logging.FileHandler(tmp_path / "own.log", "w")
    with internals.handlers_kept_open():
        logging.config.dictConfig({"version": 1, "disable_existing_loggers": False})
    assert handler.stream is not None
    handler.close()


def test_autologging_runs_no_patch_where_it_is_skipped(monkeypatch):
    from mlflow.utils.autologging_utils import AUTOLOGGING_INTEGRATIONS, safe_patch

    class Estimator:
        def fit(self):
            pass

    logged = []
    monkeypatch.setitem(AUTOLOGGING_INTEGRATIONS, "ours", {"disable": False})
    safe_patch("ours", Estimator, "fit", lambda fit, self: logged.append(fit(self)))
    for skipped, count in ((True, 0), (False, 1)):
        with internals.autologging_skipped(when=lambda skipped=skipped: skipped):
            Estimator().fit()
        assert len(logged) == count


def test_loky_sets_a_workers_environment_and_names_its_thread(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with LocalPool(1) as pool:
        assert pool.submit(os.getenv, pool.share("OMP_NUM_THREADS")).result() == "1"
        assert "ExecutorManagerThread" in {each.name for each in threading.enumerate()}


def test_imports_leave_the_collector_nothing_young_and_nothing_frozen():
    gc.unfreeze()
    with importing():
        made = [[] for _ in range(5_000)]
        assert gc.get_count()[0] >= len(made) - 100
    assert any(each is made for each in gc.get_objects(generation=2))
    assert gc.isenabled() and not gc.get_freeze_count()
