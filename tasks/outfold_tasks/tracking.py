"""Opening a flow's MLflow run, and closing the runs that a killed process left open."""

import time
from contextlib import suppress

from prefect import get_client, get_run_logger
from prefect.artifacts import create_link_artifact
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from prefect.states import Crashed, State

from outfold.adapters import links
from outfold.adapters.prefect.server import serves_workspace
from outfold.adapters.run import progress
from outfold.adapters.run.current import Run, abandoned_runs, current_run, discard
from outfold.adapters.tracking import registry, runs
from outfold.adapters.tracking.internals import run_page
from outfold.adapters.tracking.run_comparison import comparison_tags
from outfold.adapters.tracking.store import (
    ForbiddenError,
    TrackingError,
    UnusableStoreError,
    shown_uri,
    uses_workspace,
)
from outfold.learn.trained import TrainingResult

_KILLED = "Its process was killed."


def open_tracking(run: Run) -> None:
    """A dead MLflow does not stop the work: the run is logged at its end, or later still.

    One that could never take the run does.
    """
    began, prefect = time.perf_counter(), get_current_settings()
    is_ours = serves_workspace(prefect.api.url)
    is_paired, page = is_ours and uses_workspace(), f"/runs/flow-run/{flow_run.id}"
    if ui := links.workspace_ui("prefect") if is_ours else prefect.ui_url:
        url = run.record.tags["prefect.flow_run_url"] = links.without_login(ui) + page
        run.record.flow_run_link = links.redirected("prefect", page) if is_paired else url
    try:
        _open_run(run)
        _close_killed_runs()
        registry.version_of(run.record)  # tries the registry, which may be another server
    except UnusableStoreError:
        raise
    except TrackingError as error:
        notice = f"{error} Going on without it"
        get_run_logger().warning("%s.", notice)
        progress.watcher().started(notice)
        progress.watcher().finished(notice, time.perf_counter() - began)
    if run.record.run_id is None:
        return
    url = runs.run_url(run.record)
    get_run_logger().info("MLflow run %s at %s: %s", run.record.run_id, shown_uri(), url)
    if is_paired:
        url = links.redirected("mlflow", run_page(run.record.experiment_id, run.record.run_id))
    create_link_artifact(url, "This run in MLflow", description="Its report, metrics and model")
    with get_client(sync_client=True) as client:
        tags = [*flow_run.tags, f"mlflow:{run.record.run_id}"]
        client.update_flow_run(flow_run.id, name=run.record.name, tags=tags)


def make_comparable(trained: TrainingResult) -> None:
    """Once logged, the run is set against those that answered the same question."""
    current_run().record.tags |= comparison_tags(trained)


def close_tracking(run: Run, status: str) -> None:
    if run.record.run_id and run.record.state == "open":
        # The run's own outcome matters more than the news of it.
        with suppress(TrackingError):
            runs.close_run(run.record, status)


def _open_run(run: Run) -> None:
    try:
        (runs.open_run if run.settings.experiment else runs.open_own_run)(run.record)
    except ForbiddenError as error:
        raise ForbiddenError(
            f"{error} Ask for the right to edit the experiment {run.record.experiment!r}, or give "
            "--experiment another."
        ) from None
    run.record.save(run.folder)


def _close_killed_runs() -> None:
    for folder, record in abandoned_runs():
        if record.state != "open" or record.tracking_uri not in (None, shown_uri()):
            continue
        with suppress(ObjectNotFound), get_client(sync_client=True) as client:
            crashed: State[None] = Crashed(message=_KILLED)
            client.set_flow_run_state(record.tags["prefect.flow_run_id"], crashed, force=True)
        if record.run_id:
            record.failure = _KILLED
            with suppress(TrackingError):  # someone may have deleted it
                runs.close_run(record, "KILLED")
        discard(folder)
