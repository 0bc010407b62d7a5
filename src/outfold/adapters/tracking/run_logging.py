"""Bringing a run's folder into MLflow, now or once MLflow is back.

The order is the run and its model, then the output folder, and the registry last.
"""

import json
import shutil
import tempfile
from pathlib import Path

from outfold.adapters.run.current import abandoned_runs, discard
from outfold.adapters.run.output import SUMMARY, deliver
from outfold.adapters.run.record import RunRecord
from outfold.adapters.run.summary import as_json
from outfold.adapters.tracking import registry, runs
from outfold.adapters.tracking.pyfunc import write_flavor
from outfold.adapters.tracking.registry_changes import reporting_changes
from outfold.adapters.tracking.store import TrackingError, shown_uri
from outfold.core import ownership
from outfold.core.errors import InputError
from outfold.core.stores import place_of
from outfold.serving.folder import MANIFEST


def log_run(record: RunRecord, folder: Path) -> None:
    """Log what the folder holds, and add to its summary where that went."""
    outputs = folder / "outputs"
    try:
        if not runs.is_open(record):
            record.model_id, record.version = None, registry.version_of(record)
            runs.open_run(record)
        for model in _models(outputs):
            runs.log_model(record, model)
        _locate_summary(record, outputs)
        runs.log_results(record, outputs, folder / "extras")
    except TrackingError:
        if record.model_id is None:  # it is an MLflow model all the same
            for model in _models(outputs):
                write_flavor(model, record.run_id, record.experiment, None)
        raise
    finally:
        record.save(folder)


def register_model(record: RunRecord, folder: Path) -> None:
    """Add the logged model to the registry if asked to, and its version to every summary."""
    if not (record.register and record.model_id):
        return
    outputs = folder / "outputs"
    record.version = record.version or registry.add_version(record)
    _locate_summary(record, outputs)
    _deliver_again(record, outputs / SUMMARY)
    runs.log_file(record, outputs / SUMMARY)


def run_location(record: RunRecord) -> dict[str, object]:
    """The entries of a summary that say where its run is."""
    entries: dict[str, object] = {
        "run_id": record.run_id,
        "tracking_uri": shown_uri(),
        "experiment": record.experiment,
        "model_uri": record.model_uri,
        "run_url": runs.run_url(record) if record.experiment_id else None,
        "prefect_run_id": record.tags.get("prefect.flow_run_id"),
        "prefect_run_url": record.tags.get("prefect.flow_run_url"),
    }
    if record.version:
        entries["registered"] = {"name": record.register, "version": int(record.version)}
    return entries


def log_waiting_runs() -> list[RunRecord]:
    """Log the runs that finished while MLflow was down. One that it refuses holds up no other."""
    logged, refusals = [], []
    with reporting_changes():
        for folder, record in abandoned_runs():
            if record.state != "waiting":
                continue
            try:
                log_run(record, folder)
                _deliver_again(record, *_models(folder / "outputs"), folder / "outputs" / SUMMARY)
                register_model(record, folder)
                runs.close_run(record, "FAILED" if record.failure else "FINISHED")
            except (TrackingError, OSError) as error:
                refusals.append(f"{str(error).rstrip('.')}. To give that run up, delete {folder}.")
            else:
                discard(folder)
                logged.append(record)
        if refusals:
            count = f"Logged {len(logged)}, and {len(refusals)} must wait."
            raise TrackingError(f"{count} {refusals[0]}")
    return logged


def withdraw_registration(flow_run: str) -> None:
    """`sync` will still log this Prefect run, but add no version for it."""
    for folder, record in abandoned_runs():
        if record.tags.get("prefect.flow_run_id") == flow_run and record.version is None:
            record.register = None
            record.save(folder)


def _models(outputs: Path) -> list[Path]:
    return [manifest.parent for manifest in outputs.glob(f"*/{MANIFEST}")]


def _locate_summary(record: RunRecord, outputs: Path) -> None:
    try:
        summary = json.loads((outputs / SUMMARY).read_text(encoding="utf-8"))
    except ValueError:
        raise TrackingError(f"{outputs / SUMMARY} is damaged.") from None
    ownership.write_text(outputs / SUMMARY, as_json(summary | run_location(record)))


def _deliver_again(record: RunRecord, *results: Path) -> None:
    """Unless the output folder has gone to another run since."""
    if record.out is None:
        return
    out = place_of(record.out)
    try:
        owner = json.loads((out / SUMMARY).read_bytes())["prefect_run_id"]
    except (OSError, ValueError, KeyError, TypeError):
        return
    if owner != record.tags.get("prefect.flow_run_id"):
        return
    for result in results:
        with tempfile.TemporaryDirectory() as place:
            (shutil.copytree if result.is_dir() else shutil.copy)(result, Path(place, result.name))
            try:
                deliver(Path(place), out)
            except InputError:
                if record.state != "waiting":  # else the user has edited it while the run waited
                    raise
