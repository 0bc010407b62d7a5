"""Starting a flow on this machine, in the order that keeps every core busy from the start."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from outfold.adapters.prefect import server as prefect_server
from outfold.adapters.run.progress import Progress, watched_by
from outfold.adapters.webhook import reporting_failure
from outfold.core.libraries import importing, load_great_expectations, load_mlflow, load_prefect
from outfold.core.process import preserved, random_state_kept, setting
from outfold.core.settings.config import with_absolute_paths
from outfold.core.settings.flows import FLOWS
from outfold.core.settings.runs import PoolSettings, RunSettings, ScoreSettings

if TYPE_CHECKING:
    from outfold.adapters.result import Result


@preserved()
@random_state_kept()
def launch(
    name: str,
    settings: RunSettings,
    frames: dict[str, Any],
    progress: Progress,
    asked: float | None = None,
) -> "Result":
    """The settings refer to `frames` by name. A budget counts from the time `asked`."""
    asked, entry = asked or time.time(), FLOWS[name]
    with watched_by(progress), reporting_failure(name):
        paths = {key: value.expanduser() for key, value in settings if isinstance(value, Path)}
        settings = settings.model_copy(update=paths)
        with importing():
            _warm_workers(settings)
            from outfold.adapters.run import current as run
            from outfold.adapters.run import inputs, preflight

            held = inputs.InMemoryInputs(frames)
            preflight.check_locations(entry, settings, held)
            settings = with_absolute_paths(name, settings, frames)
            settings = preflight.with_pinned_versions(entry, settings, frames)
            if prefect_server.has_served():  # else bad input would leave a workspace behind
                prefect_server.start_early()
            preflight.check_columns(settings, held)

            # While the server comes up on one core, the flow's libraries load on another.
            prefect_server.start_early()
            load_prefect()
            prefect_server.check_configured()
            load_mlflow()
            flow = resolve_name(f"outfold_flows.{name}:{name}")
            from outfold.adapters.tracking import store

            if store.uses_workspace():
                store.connect()
        with ThreadPoolExecutor(1) as thread, inputs.holding(held), setting(run.asked_at, asked):
            if entry.validates:
                thread.submit(importing()(load_great_expectations))
            return prefect_server.run_flow(flow, settings)


def _warm_workers(settings: RunSettings) -> None:
    if isinstance(settings, ScoreSettings):  # it starts workers only for a long table
        return
    if isinstance(settings, PoolSettings) and not settings.dask:
        from outfold.learn.pool import LocalPool

        with LocalPool(settings.cores):
            pass
