"""The batches that a model has met. Each is an MLflow run, tied to the model by a tag."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from outfold.adapters.run.output import REPORT, SUMMARY
from outfold.adapters.run.record import RunRecord
from outfold.adapters.run.summary import as_json, summarise, table_json, tables_of
from outfold.adapters.tracking import runs
from outfold.adapters.tracking.history_archive import ARCHIVE_TAG, with_archived
from outfold.adapters.tracking.run_metadata import outcome_of
from outfold.adapters.tracking.store import ForbiddenError, all_pages, mlflow_client
from outfold.analysis.monitoring.realised_loss import Measurement
from outfold.core import storage
from outfold.report.blocks import Chapter
from outfold.report.chapters.history import Entry
from outfold.report.chapters.late_labels import BEFORE_LABELS
from outfold.report.page import render_page

# isort: split
from mlflow import MlflowClient
from mlflow.entities import Run

MODEL_TAG, BATCH_TAG, NUMBER_TAG = "outfold.monitored_model", "outfold.batch", "outfold.look"
NAME_TAG, ID_TAG, VERDICT_TAG = "outfold.batch_name", "outfold.id_column", "outfold.drift"
# Digests of a few labelled rows, by which a batch that comes again in another form counts once.
SKETCH_TAG = "outfold.labelled_sketch"
# How far the batch's elapsed times reach, as a multiple of their range in training.
AGE_METRIC = "elapsed_over_training_range"
# Where the labels came from that a later run logged on this one.
_LATE_TAG = "outfold.late_labels"
# What the history reads of a run that takes no more labels.
ENTRY_TAGS = {MODEL_TAG, BATCH_TAG, NUMBER_TAG, NAME_TAG, VERDICT_TAG, SKETCH_TAG}
# The run's artifact that holds its predictions until the labels come.
STORED = "predictions.zip"
_FINDINGS = "findings.json"


@dataclass(frozen=True, kw_only=True)
class PastBatch(Entry):
    # A digest of the rows, and every run that monitored them, the latest last.
    key: str
    run_ids: tuple[str, ...]
    id_columns: tuple[str, ...]
    # The runs that had no labels of their own, and so take delayed ones.
    open_runs: tuple[str, ...]
    sketch: str

    @property
    def measurement(self) -> Measurement | None:
        if "realised_rise" not in self.metrics:
            return None
        sketch = tuple(map(int, self.sketch.split()))
        rise, rows = self.metrics["realised_rise"], int(self.metrics["labelled_rows"])
        return Measurement(rise, rows, sketch, self.metrics.get(AGE_METRIC, 0.0))


@dataclass(frozen=True)
class LateResult:
    """What labels showed of a batch that was monitored before."""

    metrics: Mapping[str, float]
    tags: Mapping[str, str]
    source: str
    # The chapters of a run's new report, from its summary of before any labels came.
    chapters: Callable[[Mapping[str, Any]], list[Chapter]]


@dataclass(frozen=True)
class History:
    batches: tuple[PastBatch, ...]

    def find(self, key: str) -> PastBatch | None:
        return next((batch for batch in self.batches if batch.key == key), None)

    def number_of(self, key: str) -> int:
        """Monitoring the same rows again is no new chance of a false alarm."""
        seen = self.find(key)
        return seen.number if seen else max((batch.number for batch in self.batches), default=0) + 1

    def measured_before(self, number: int) -> dict[int, Measurement]:
        """The labelled batches before this one, by number and in order."""
        known = {each.number: each.measurement for each in self.batches if each.number < number}
        return {at: each for at in sorted(known) if (each := known[at])}

    def entries(self, now: Entry | None) -> list[Entry]:
        """In order, with the batch of this run, which MLflow does not hold yet."""
        by_number = {entry.number: entry for entry in (*self.batches, now) if entry}
        return [by_number[number] for number in sorted(by_number)]


def read_history(model: str, *former: str) -> History:
    """The model's batches, the oldest first, from every experiment and its `former` keys too."""
    batches: dict[str, PastBatch] = {}
    with mlflow_client() as client:
        found = [run for key in (model, *former) for run in _runs(client, key)]
        found = with_archived(client, found)
    for run in sorted(found, key=lambda run: run.info.start_time):
        tags = run.data.tags
        if (key := tags.get(BATCH_TAG)) is None:
            continue
        earlier = batches.get(key)
        # A run without labels does not undo what labels have shown of the same rows.
        labelled = earlier and "realised_score" in earlier.metrics.keys() - run.data.metrics.keys()
        is_open = "realised_score" not in run.data.metrics or _LATE_TAG in tags
        is_open = is_open and ARCHIVE_TAG not in tags
        batches[key] = PastBatch(
            int(tags[NUMBER_TAG]),
            tags[NAME_TAG],
            earlier.started if earlier else run.info.start_time / 1000,
            earlier.verdict if earlier and labelled else tags[VERDICT_TAG],
            {**(earlier.metrics if earlier else {}), **run.data.metrics},
            key=key,
            run_ids=(*(earlier.run_ids if earlier else ()), run.info.run_id),
            id_columns=_id_columns(tags.get(ID_TAG)),
            open_runs=(*(earlier.open_runs if earlier else ()), *[run.info.run_id] * is_open),
            sketch=tags.get(SKETCH_TAG, earlier.sketch if earlier else ""),
        )
    return History(tuple(batches.values()))


def id_tag(columns: tuple[str, ...]) -> str:
    return columns[0] if len(columns) == 1 else json.dumps(columns)


def _id_columns(tag: str | None) -> tuple[str, ...]:
    if tag is None:
        return ()
    return tuple(json.loads(tag)) if tag.startswith('["') else (tag,)


def read_stored(batch: PastBatch) -> Any:
    with mlflow_client() as client, tempfile.TemporaryDirectory() as place:
        return storage.load(Path(client.download_artifacts(batch.run_ids[-1], STORED, place)))


def revise_runs(batch: PastBatch, late: LateResult) -> list[str]:
    """Bring the batch's open runs up to date. Returns those that we may write to."""
    written = []
    for run_id in batch.open_runs:
        with suppress(ForbiddenError), mlflow_client() as client:
            tags = {**late.tags, _LATE_TAG: late.source}
            runs.log_values(client, run_id, late.metrics, tags)
            _revise_report(client, run_id, batch.name, late)
            written.append(run_id)
    return written


def _revise_report(client: MlflowClient, run_id: str, name: str, late: LateResult) -> None:
    """The first report and summary are kept in a folder, and each revision starts from them."""
    held = {each.path for each in client.list_artifacts(run_id)}
    if not {REPORT, SUMMARY} <= held:
        return
    kept = {each.path for each in client.list_artifacts(run_id, BEFORE_LABELS)}
    with tempfile.TemporaryDirectory() as place:
        for file in (REPORT, SUMMARY):
            if f"{BEFORE_LABELS}/{file}" not in kept:
                first = client.download_artifacts(run_id, file, place)
                client.log_artifact(run_id, first, BEFORE_LABELS)
        first = client.download_artifacts(run_id, f"{BEFORE_LABELS}/{SUMMARY}", place)
        before = json.loads(Path(first).read_text(encoding="utf-8"))
        chapters = late.chapters(before)
        summary = before | summarise(before["flow"], chapters, before["rows"])
        page = render_page(f"{before['flow'].capitalize()}: {name}", chapters)
        findings = table_json(tables_of(chapters)["findings"])
        for file, text in {REPORT: page, SUMMARY: as_json(summary), _FINDINGS: findings}.items():
            Path(place, file).write_text(text, encoding="utf-8")
            client.log_artifact(run_id, str(Path(place, file)))
    (metrics, tags), key = outcome_of(summary), runs.DESCRIPTION_TAG
    tags[key] = runs.revised_description(client.get_run(run_id).data.tags.get(key, ""), tags[key])
    runs.log_values(client, run_id, metrics, tags)


def log_labels(
    model: str, batch: PastBatch, late: LateResult, stored: object, current: RunRecord
) -> None:
    """Keep the labels on the batch's latest run, or on a new one if that cannot take them."""
    with tempfile.TemporaryDirectory() as place:
        storage.dump(stored, Path(place) / STORED)
        if (latest := batch.run_ids[-1]) in revise_runs(batch, late):
            with mlflow_client() as client:
                client.log_artifact(latest, str(Path(place) / STORED))
            return
        own = RunRecord(current.experiment, f"labels of {batch.name}", time.time(), {}, {})
        own.tags = {"mlflow.parentRunId": current.run_id} if current.run_id else {}
        runs.open_run(own)
        # The tags make it part of the history, so they come after the file.
        runs.log_file(own, Path(place) / STORED)
    own.metrics = dict(late.metrics)
    own.tags |= {MODEL_TAG: model, BATCH_TAG: batch.key, NAME_TAG: batch.name}
    own.tags |= {NUMBER_TAG: str(batch.number), ID_TAG: id_tag(batch.id_columns)}
    own.tags |= {**late.tags, _LATE_TAG: late.source}
    runs.log_results(own)
    runs.close_run(own, "FINISHED")


def _runs(client: MlflowClient, model: str) -> Iterator[Run]:
    experiments = [each.experiment_id for each in all_pages(client.search_experiments)]
    # Only letters and digits reach the query, since a model folder may come from anywhere.
    wanted = f"tags.`{MODEL_TAG}` = '{''.join(filter(str.isalnum, model))}'"
    for start in range(0, len(experiments), 100):
        yield from all_pages(client.search_runs, experiments[start : start + 100], wanted)
