"""Tasks that monitor a model on a batch, and keep the batch in the model's history."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from outfold.adapters.runtime.run import current_run
from outfold.adapters.tracking import history as past
from outfold.adapters.tracking.history import History
from outfold.adapters.tracking.store import TrackingError
from outfold.analysis.monitoring.batch import Batch
from outfold.analysis.monitoring.delayed_labels import StoredBatch
from outfold.analysis.monitoring.labels import keys_of, known_labels
from outfold.analysis.monitoring.models import (
    monitor_model,
    reference_of,
    unreadable_columns,
    unscorable_finding,
)
from outfold.core import storage
from outfold.core.findings import Finding
from outfold.core.settings.analysis import HarmSettings, WatchSettings
from outfold.data.table import Table
from outfold.report.blocks import Chapter
from outfold.report.chapters.history import Entry, history_chapter
from outfold.report.chapters.monitoring import (
    label_metrics,
    monitoring_chapters,
    unscorable_chapter,
)
from outfold.serving.model import Model
from outfold_tasks.stage import stage


@dataclass(frozen=True)
class Checks:
    """The findings and the drift verdict that a flow decides from, and the chapters about them."""

    findings: Sequence[Finding] = ()
    chapters: Sequence[Chapter] = ()
    verdict: str | None = None
    # The batch's line in the history, if the model could score it.
    entry: Entry | None = None

    def __add__(self, other: "Checks") -> "Checks":
        findings, chapters = [*self.findings, *other.findings], [*self.chapters, *other.chapters]
        return Checks(findings, chapters, self.verdict or other.verdict, self.entry or other.entry)


@stage("Recalling earlier batches")
def recall_batches(model: Model) -> History | None:
    """None if MLflow cannot be reached. The batch is then judged as if it were the first."""
    try:
        return past.read_history(*history_keys(model))
    except TrackingError:
        return None


@stage("Monitoring the batch")
def judge_batch(
    model: Model,
    batch: Batch,
    history: History | None,
    settings: WatchSettings,
    labels: Table | None = None,
) -> Checks:
    """Its chapters make the current run this batch's entry in the model's history."""
    table, target = batch.table, reference_of(model.predictor)[1]
    if absent := unreadable_columns(model.predictor, table):
        finding = unscorable_finding(absent)
        return Checks([finding], [unscorable_chapter(finding)], "unknown")
    seen, number = (history.find(batch.key), history.number_of(batch.key)) if history else (None, 1)
    earlier = seen.id_column if seen and seen.id_column in table.frame else None
    keys = keys_of(table, batch.identifiers - {*model.columns, target.name}, settings.id or earlier)
    before = past.read_stored(seen).labels if seen and keys and keys.column == earlier else None
    y = known_labels(table, target, keys, before, labels)
    frame = table.frame.drop(columns=list(table.faults))
    found = monitor_model(
        model.predictor, frame, y, settings.part(HarmSettings), number, len(batch)
    )

    tags = {past.MODEL_TAG: history_keys(model)[0], past.BATCH_TAG: batch.key}
    tags |= {past.NAME_TAG: batch.name, past.NUMBER_TAG: str(number)}
    if keys and keys.ids.any():
        storage.dump(StoredBatch.of(found, keys.ids), current_run().extras / past.STORED)
        tags[past.ID_TAG] = keys.column
    if seen and found.label_tests:
        past.log_realised_score(seen, label_metrics(found.label_tests), found.verdict)
    chapters = monitoring_chapters(found, target)
    chapters[0] = replace(chapters[0], tags={**chapters[0].tags, **tags})
    if of_keys := keys.findings if keys else []:
        chapters.append(Chapter("data", "Identifiers", findings=of_keys))
    metrics = {name: value for chapter in chapters for name, value in chapter.metrics.items()}
    entry = Entry(number, batch.name, seen.started if seen else time.time(), found.verdict, metrics)
    return Checks(found.findings + of_keys, chapters, found.verdict, entry)


def show_history(model: Model, history: History | None, now: Entry | None = None) -> Chapter:
    if history is None:
        message = "MLflow could not be reached, so this batch was judged as if it were the first."
        return Chapter("drift", "History", findings=[Finding("history", "not_run", message)])
    return history_chapter(history.entries(now), reference_of(model.predictor)[0].score.metric)


def history_keys(model: Model) -> list[str]:
    """Its training run, and the digest that stands for it while that run waits for `sync`."""
    digest = hashlib.sha256(reference_of(model.predictor)[0].held_out.tobytes()).hexdigest()[:32]
    return [model.run_id, digest] if model.run_id else [digest]
