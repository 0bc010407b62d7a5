"""Starting a flow on this machine, in the order that keeps every core busy from the start."""

import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outfold.adapters.runtime import prefect_server
from outfold.adapters.runtime.environment import importing
from outfold.adapters.runtime.faults import explained
from outfold.adapters.runtime.webhook import reporting_failure
from outfold.core.libraries import load_great_expectations, load_mlflow, load_prefect
from outfold.core.process import preserved, random_state_kept, setting
from outfold.core.settings.config import anchored
from outfold.core.settings.flows import MODEL_KEYS, FlowEntry, flow_entry
from outfold.core.settings.runs import RunSettings, TrainSettings

if TYPE_CHECKING:
    from outfold.adapters.runtime.result import Result


@preserved()
@random_state_kept()
def launch(
    name: str,
    settings: RunSettings,
    frames: dict[str, Any] | None = None,
    asked: float | None = None,
) -> "Result":
    """The settings refer to `frames` by name. A budget counts from the time `asked`."""
    asked = asked or time.time()
    try:
        with reporting_failure(name):
            return _launch(name, settings, frames or {}, asked)
    except Exception as error:
        if (plain := explained(error)) is error:
            raise
        raise plain from error


def _launch(name: str, settings: RunSettings, frames: dict[str, Any], asked: float) -> "Result":
    entry = flow_entry(name)
    with importing():
        _warm_workers(settings)
        from outfold.adapters.runtime import inputs, preflight, run

        held = inputs.Held(frames)
        preflight.check_locations(entry, settings, held)
        settings = _absolute(entry, settings, frames)
        preflight.check_columns(settings, held)

        # While the server comes up on one core, the flow's libraries load on another.
        prefect_server.start_early()
        load_prefect()
        prefect_server.check_configured()
        load_mlflow()
        flow = getattr(import_module(f"outfold_flows.{name}"), name)
        from outfold.adapters.runtime.cancelling import raising_stops
        from outfold.adapters.tracking import store

        if store.uses_workspace():
            store.connect()
    with ThreadPoolExecutor(1) as background, raising_stops():
        if entry.validates:
            background.submit(load_great_expectations)
        with prefect_server.connected(), inputs.holding(held), setting(run.asked_at, asked):
            state = flow(settings, return_state=True)
    # In a notebook an event loop is running, and Prefect would hand back a coroutine.
    return state.result(_sync=True)


def _warm_workers(settings: RunSettings) -> None:
    if isinstance(settings, TrainSettings) and not settings.dask:
        from outfold.learn.pool import LocalPool

        with LocalPool(settings.cores):
            pass


def _absolute(entry: FlowEntry, settings: RunSettings, frames: dict[str, Any]) -> RunSettings:
    """So that the logged settings repeat the run from any folder."""
    given = {key: getattr(settings, key, None) for key in (*entry.tables, *MODEL_KEYS)}
    paths = {key: anchored(v, Path()) for key, v in given.items() if v and v not in frames}
    return settings.model_copy(update=paths)
