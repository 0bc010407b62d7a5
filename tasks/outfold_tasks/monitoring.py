"""Tasks that judge a batch by a model's reference, and keep it in the model's history."""

import hashlib
import time
from dataclasses import dataclass, replace

from outfold.adapters.runtime.run import current_run
from outfold.adapters.tracking import history as past
from outfold.adapters.tracking.history import History
from outfold.adapters.tracking.store import TrackingError
from outfold.analysis.monitoring.batch import Batch
from outfold.analysis.monitoring.delayed_labels import StoredBatch
from outfold.analysis.production.watching import (
    judge,
    keys_of,
    known_labels,
    unreadable_columns,
    yardstick_of,
)
from outfold.core import storage
from outfold.core.settings.drift import WatchSettings
from outfold.data.table import Table
from outfold.report.blocks import Chapter
from outfold.report.chapters.history import Entry, history_chapter
from outfold.report.chapters.monitoring import keys_chapter, monitoring_chapters, unscorable_chapter
from outfold.report.chapters.outcome import outcome_metrics
from outfold.serving.model import Model
from outfold_tasks.stage import stage


@dataclass(frozen=True)
class Judged:
    chapters: list[Chapter]
    # Its line in the history. None if the model cannot score the batch.
    entry: Entry | None = None


@stage("Recalling earlier batches")
def recall_batches(model: Model) -> History | None:
    """None if MLflow cannot be reached. The batch is then judged as if it were the first."""
    try:
        return past.read_history(*history_keys(model))
    except TrackingError:
        return None


@stage("Judging the batch")
def judge_batch(
    model: Model,
    batch: Batch,
    history: History | None,
    settings: WatchSettings,
    labels: Table | None = None,
) -> Judged:
    """Its chapters make the current run this batch's entry in the model's history."""
    table, target = batch.table, yardstick_of(model)[1]
    if absent := unreadable_columns(model, table):
        return Judged([unscorable_chapter(absent)])
    seen, number = (history.find(batch.key), history.look_of(batch.key)) if history else (None, 1)
    earlier = seen.id_column if seen and seen.id_column in table.frame else None
    keys = keys_of(model, batch, settings.id or earlier)
    before = past.read_stored(seen) if seen and keys and keys.column == earlier else None
    y = known_labels(table, target, keys, before, labels)
    found = judge(
        model, table.frame.drop(columns=list(table.faults)), y, settings, number, len(batch)
    )

    tags = {past.MODEL_TAG: history_keys(model)[0], past.BATCH_TAG: batch.key}
    tags |= {past.NAME_TAG: batch.name, past.LOOK_TAG: str(number)}
    if keys and keys.ids.any():
        storage.dump(StoredBatch.of(found, keys.ids), current_run().extras / past.STORED)
        tags[past.ID_TAG] = keys.column
    if seen and found.outcome:
        past.log_outcome(seen, outcome_metrics(found.outcome), found.verdict)
    head, *chapters = monitoring_chapters(found, target)
    chapters = [replace(head, tags={**head.tags, **tags}), *chapters, *keys_chapter(keys)]
    metrics = {name: value for chapter in chapters for name, value in chapter.metrics.items()}
    started = seen.started if seen else time.time()
    return Judged(chapters, Entry(number, batch.name, started, found.verdict, metrics))


def show_history(model: Model, history: History | None, now: Entry | None = None) -> Chapter:
    metric = yardstick_of(model)[0].score.metric
    return history_chapter(entries_of(history, now) if history else None, metric)


def entries_of(history: History, now: Entry | None = None) -> list[Entry]:
    """In order, with the batch of this run, which MLflow does not hold yet."""
    entries = [Entry(b.number, b.name, b.started, b.verdict, b.metrics) for b in history.batches]
    by_look = {entry.number: entry for entry in (*entries, now) if entry}
    return [by_look[number] for number in sorted(by_look)]


def history_keys(model: Model) -> list[str]:
    """Its training run, and the digest that stands for it while that run waits for `sync`."""
    digest = hashlib.sha256(yardstick_of(model)[0].held_out.tobytes()).hexdigest()[:32]
    return [model.run_id, digest] if model.run_id else [digest]
