"""The batches that a model has met. Each is an MLflow run, tied to the model by a tag."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from outfold.adapters.run.record import RunRecord
from outfold.adapters.tracking import runs
from outfold.adapters.tracking.store import ForbiddenError, all_pages, mlflow_client
from outfold.core import storage
from outfold.report.chapters.history import Entry

# isort: split
from mlflow import MlflowClient
from mlflow.entities import Run

MODEL_TAG, BATCH_TAG, NUMBER_TAG = "outfold.monitored_model", "outfold.batch", "outfold.look"
NAME_TAG, ID_TAG, VERDICT_TAG = "outfold.batch_name", "outfold.id_column", "outfold.drift"
# The run's artifact that holds its predictions until the labels come.
STORED = "predictions.zip"


@dataclass(frozen=True, kw_only=True)
class PastBatch(Entry):
    # A digest of the rows, and every run that monitored them, the latest last.
    key: str
    run_ids: tuple[str, ...]
    id_column: str | None


@dataclass(frozen=True)
class History:
    batches: tuple[PastBatch, ...]

    def find(self, key: str) -> PastBatch | None:
        return next((batch for batch in self.batches if batch.key == key), None)

    def number_of(self, key: str) -> int:
        """Monitoring the same rows again is no new chance of a false alarm."""
        seen = self.find(key)
        return seen.number if seen else max((batch.number for batch in self.batches), default=0) + 1

    def entries(self, now: Entry | None) -> list[Entry]:
        """In order, with the batch of this run, which MLflow does not hold yet."""
        by_number = {entry.number: entry for entry in (*self.batches, now) if entry}
        return [by_number[number] for number in sorted(by_number)]


def read_history(model: str, *former: str) -> History:
    """The model's batches, the oldest first, from every experiment and its `former` keys too."""
    batches: dict[str, PastBatch] = {}
    with mlflow_client() as client:
        found = [run for key in (model, *former) for run in _runs(client, key)]
    for run in sorted(found, key=lambda run: run.info.start_time):
        tags = run.data.tags
        if (key := tags.get(BATCH_TAG)) is None:
            continue
        earlier = batches.get(key)
        # A run without labels does not undo what labels have shown of the same rows.
        labelled = earlier and "realised_score" in earlier.metrics.keys() - run.data.metrics.keys()
        batches[key] = PastBatch(
            int(tags[NUMBER_TAG]),
            tags[NAME_TAG],
            earlier.started if earlier else run.info.start_time / 1000,
            earlier.verdict if earlier and labelled else tags[VERDICT_TAG],
            {**(earlier.metrics if earlier else {}), **run.data.metrics},
            key=key,
            run_ids=(*(earlier.run_ids if earlier else ()), run.info.run_id),
            id_column=tags.get(ID_TAG),
        )
    return History(tuple(batches.values()))


def read_stored(batch: PastBatch) -> Any:
    with mlflow_client() as client, tempfile.TemporaryDirectory() as place:
        return storage.load(Path(client.download_artifacts(batch.run_ids[-1], STORED, place)))


def log_realised_score(batch: PastBatch, metrics: Mapping[str, float], verdict: str) -> list[str]:
    """Put the realised score beside the estimate. Returns the runs that we may write to."""
    written = []
    for run_id in batch.run_ids:
        with suppress(ForbiddenError), mlflow_client() as client:
            runs.log_values(client, run_id, metrics, {VERDICT_TAG: verdict})
            written.append(run_id)
    return written


def log_labels(
    model: str,
    batch: PastBatch,
    metrics: Mapping[str, float],
    verdict: str,
    stored: object,
    current: RunRecord,
) -> None:
    """Keep the labels on the batch's latest run or, if that is a colleague's, on a new one."""
    with tempfile.TemporaryDirectory() as place:
        storage.dump(stored, Path(place) / STORED)
        if (latest := batch.run_ids[-1]) in log_realised_score(batch, metrics, verdict):
            with mlflow_client() as client:
                client.log_artifact(latest, str(Path(place) / STORED))
            return
        own = RunRecord(current.experiment, f"labels of {batch.name}", time.time(), {}, {})
        own.tags = {"mlflow.parentRunId": current.run_id} if current.run_id else {}
        runs.open_run(own)
        # The tags make it part of the history, so they come after the file.
        runs.log_file(own, Path(place) / STORED)
    own.metrics = dict(metrics)
    own.tags |= {MODEL_TAG: model, BATCH_TAG: batch.key, NAME_TAG: batch.name}
    own.tags |= {NUMBER_TAG: str(batch.number), ID_TAG: str(batch.id_column), VERDICT_TAG: verdict}
    runs.log_results(own)
    runs.close_run(own, "FINISHED")


def _runs(client: MlflowClient, model: str) -> Iterator[Run]:
    experiments = [each.experiment_id for each in all_pages(client.search_experiments)]
    # Only letters and digits reach the query, since a model folder may come from anywhere.
    wanted = f"tags.`{MODEL_TAG}` = '{''.join(filter(str.isalnum, model))}'"
    for start in range(0, len(experiments), 100):
        yield from all_pages(client.search_runs, experiments[start : start + 100], wanted)
