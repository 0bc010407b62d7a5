"""A model's history outlives the runs that made it: their entries move to a file of one run."""

import json
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from outfold.adapters import workspace
from outfold.adapters.tracking.store import mlflow_client
from outfold.core import ownership

# isort: split
from mlflow import MlflowClient
from mlflow.entities import Run, RunData, RunInfo

# On the run that holds the file, and on each entry that is read from it.
ARCHIVE_TAG = "outfold.history_archive"
_FILE = "batches.json"
_DESCRIPTION = (
    f"`{_FILE}` holds the batches of a model's history whose own runs `outfold clean` has "
    "deleted. If this run is deleted, the history forgets them."
)


def with_archived(client: MlflowClient, found: Sequence[Run]) -> list[Run]:
    """The runs that were found, and those that an archive among them stands for."""
    runs: dict[str, Run] = {}
    for holder in (run.info.run_id for run in found if ARCHIVE_TAG in run.data.tags):
        runs |= {run_id: _run(run_id, **entry) for run_id, entry in _read(client, holder).items()}
    return list((runs | {run.info.run_id: run for run in found}).values())


def archive(experiment: str, key: tuple[str, str], run_ids: Iterable[str], tags: set[str]) -> None:
    """Copy the runs' metrics and these `tags` to the workspace's archive that has the tag `key`."""
    with mlflow_client() as client:
        entries = {
            run.info.run_id: {
                "started": run.info.start_time,
                "tags": {name: value for name, value in run.data.tags.items() if name in tags},
                "metrics": run.data.metrics,
            }
            for run in map(client.get_run, run_ids)
        }
        wanted = f"tags.`{key[0]}` = '{key[1]}' and tags.`{ARCHIVE_TAG}` = 'true'"
        if holders := client.search_runs([experiment], wanted):
            holder = holders[0].info.run_id
        else:
            began = min(entry["started"] for entry in entries.values())
            labels = {key[0]: key[1], ARCHIVE_TAG: "true", "mlflow.note.content": _DESCRIPTION}
            holder = client.create_run(experiment, began, labels, "earlier batches").info.run_id
            client.set_terminated(holder, end_time=began)
        entries = _read(client, holder) | entries
    # MLflow would write over the file in place, and an interruption would cost the whole history.
    folder = workspace.folder("artifacts") / holder / "artifacts"
    folder.mkdir(parents=True, exist_ok=True)
    ownership.write_text(folder / _FILE, json.dumps(entries, separators=(",", ":")))


def _read(client: MlflowClient, holder: str) -> dict[str, Any]:
    if _FILE not in (each.path for each in client.list_artifacts(holder)):
        return {}
    with tempfile.TemporaryDirectory() as place:
        return json.loads(Path(client.download_artifacts(holder, _FILE, place)).read_bytes())


def _run(run_id: str, started: int, tags: dict[str, str], metrics: dict[str, float]) -> Run:
    data = RunData()  # filled in place, as an object for each value takes several times as long
    data.metrics.update(metrics)
    data.tags.update(tags | {ARCHIVE_TAG: "true"})
    info = RunInfo(run_id, "", "", "FINISHED", started, started, "active")
    return Run(info, data)
