"""Bringing a run's folder into MLflow, now or once MLflow is back."""

import json
from pathlib import Path

from outfold.runtime.output import SUMMARY
from outfold.runtime.record import Record
from outfold.runtime.run import discard, unattended
from outfold.runtime.summary import as_json
from outfold.tracking import runs
from outfold.tracking.store import TrackingError, shown_uri


def log_run(record: Record, folder: Path) -> None:
    """Log what the folder holds, and add to its summary where that went."""
    outputs = folder / "outputs"
    try:
        if not runs.is_open(record):
            record.model_id = record.version = None
            runs.open_run(record)
        for manifest in outputs.glob("*/manifest.json"):
            runs.log_model(record, manifest.parent)
        summary = json.loads((outputs / SUMMARY).read_text(encoding="utf-8"))
        (outputs / SUMMARY).write_text(as_json(summary | run_location(record)), encoding="utf-8")
        runs.log_results(record, outputs, folder / "extras")
    finally:
        record.save(folder)


def run_location(record: Record) -> dict[str, object]:
    """The entries of a summary that say where its run is."""
    entries: dict[str, object] = {
        "run_id": record.run_id,
        "tracking_uri": shown_uri(),
        "experiment": record.experiment,
        "model_uri": record.model_uri,
        "prefect_run_id": record.tags.get("prefect.flow_run_id"),
    }
    if record.version:
        entries["registered"] = {"name": record.register, "version": int(record.version)}
    return entries


def log_waiting_runs() -> list[Record]:
    """Log the runs that finished while MLflow was down. One that it refuses holds up no other."""
    logged, refusals = [], []
    for folder, record in unattended():
        if record.state != "waiting":
            continue
        try:
            log_run(record, folder)
            runs.close_run(record, "FAILED" if record.failure else "FINISHED")
        except TrackingError as error:
            refusals.append(f"{error} To give that run up, delete {folder}.")
        else:
            discard(folder)
            logged.append(record)
    if refusals:
        raise TrackingError(f"Logged {len(logged)}, and {len(refusals)} must wait. {refusals[0]}")
    return logged
