"""Tasks that judge a batch by a model's reference, and take its labels when they come."""

import hashlib
import time
from dataclasses import dataclass, replace

import numpy as np

from outfold import storage
from outfold.arrays import Floats, Ints
from outfold.drift.late import (
    Labels,
    StoredBatch,
    id_digests,
    keyed_labels,
    relabel,
    repeats,
    unambiguous,
)
from outfold.drift.monitoring import Monitoring, monitor_batch
from outfold.drift.reference import Reference
from outfold.drift.tables import identifier_columns
from outfold.errors import InputError
from outfold.model.delivered import Model
from outfold.problem import Target
from outfold.report.blocks import Chapter
from outfold.report.chapters.history import Entry, history_chapter, late_chapters
from outfold.report.chapters.monitoring import monitoring_chapters, unscorable_chapter
from outfold.report.chapters.outcome import outcome_metrics
from outfold.runtime.inputs import read_source
from outfold.runtime.run import current_run
from outfold.settings.drift import WatchSettings
from outfold.settings.reading import ReadSettings
from outfold.tables.table import Table
from outfold.tables.targets import code_labels
from outfold.tracking import history as past
from outfold.tracking.history import History, PastBatch
from outfold.tracking.store import TrackingError
from outfold_tasks.stage import stage


@dataclass(frozen=True)
class Judged:
    # A digest of the columns that the model reads, so the same with or without labels.
    key: str
    # None if the model cannot score the batch.
    monitoring: Monitoring | None
    chapters: list[Chapter]

    @property
    def verdict(self) -> str:
        return "unknown" if self.monitoring is None else self.monitoring.verdict


@stage("Reading the batch", retry=True)
def read_batch(source: str, settings: ReadSettings, model: Model) -> Table:
    _parts(model)
    return read_source(source, settings, model.schema)


@stage("Reading the labels", retry=True)
def read_labels(source: str, settings: ReadSettings, model: Model) -> Table:
    return read_source(source, settings, model.schema)


@stage("Recalling earlier batches")
def recall_batches(model: Model) -> History | None:
    """None if MLflow cannot be reached. The batch is then judged as if it were the first."""
    try:
        return past.read_history(_model_key(model))
    except TrackingError:
        return None


@stage("Judging the batch")
def judge_batch(
    model: Model,
    batch: Table,
    history: History | None,
    settings: WatchSettings,
    labels: Table | None = None,
) -> Judged:
    """Its chapters make the current run this batch's entry in the model's history."""
    reference, target = _parts(model)
    if broken := [
        name for name in model.columns if name not in batch.frame or name in batch.faults
    ]:
        return Judged(batch.fingerprint, None, [unscorable_chapter(broken)])
    key = batch_key(model, batch)
    seen, look = (history.find(key), history.look_of(key)) if history else (None, 1)
    earlier = seen.id_column if seen and seen.id_column in batch.frame else None
    id_column = _id_column(model, batch, settings.id or earlier, needed=labels is not None)
    ids = None if id_column is None else id_digests(batch.raw(id_column))
    y = _known_labels(batch, target, ids, seen if earlier == id_column else None)
    if labels is not None and ids is not None and id_column is not None:
        given = _labels_in(labels, id_column, target).of(ids)
        if np.isnan(given).all():
            raise InputError(f"No {id_column!r} in {labels.name} is one of {batch.name}'s rows.")
        y = np.where(np.isnan(given), y, given)

    frame = batch.frame.drop(columns=list(batch.faults))
    known = np.arange(len(y)), y
    monitoring = monitor_batch(reference, model.predictor, target, frame, known, settings, look)
    chapters = monitoring_chapters(monitoring, target)
    tags = {past.MODEL_TAG: _model_key(model), past.BATCH_TAG: key, past.NAME_TAG: batch.name}
    tags[past.LOOK_TAG] = str(look)
    if ids is not None and id_column is not None:
        instalments = int(monitoring.outcome is not None)
        stored = StoredBatch(
            monitoring.scored,
            ids[monitoring.rows],
            monitoring.y,
            look,
            monitoring.foreseen,
            instalments,
        )
        storage.dump(stored, current_run().extras / past.STORED)
        tags[past.ID_TAG] = id_column
    if seen and monitoring.outcome:
        past.log_labels(seen, outcome_metrics(monitoring.outcome), monitoring.verdict)

    metrics = {name: value for chapter in chapters for name, value in chapter.metrics.items()}
    entries = {each.key: _entry(each) for each in history.batches} if history else {}
    started = seen.started if seen else time.time()
    entries[key] = Entry(look, batch.name, started, monitoring.verdict, metrics)
    series = history_chapter(list(entries.values()), reference.score, complete=history is not None)
    return Judged(key, monitoring, [*chapters, replace(series, tags=tags)])


@stage("Joining labels to earlier batches", retry=True)
def take_late_labels(model: Model, table: Table, settings: WatchSettings) -> list[Chapter]:
    """Score the earlier batches that these labels belong to, and log that on their own runs."""
    reference, target = _parts(model)
    history = past.read_history(_model_key(model))
    named = [settings.id] if settings.id else [each.id_column for each in history.batches]
    id_column = next((name for name in reversed(named) if name in table.frame), settings.id)
    waiting = [each for each in history.batches if id_column and each.id_column == id_column]
    if id_column is None or not waiting:
        raise InputError(
            f"{table.name} holds labels but not the model's columns, and no batch was monitored by "
            f"{'one of its columns' if id_column is None else repr(id_column)}. Give the batch "
            "itself: outfold monitor MODEL BATCH --labels FILE --id COLUMN."
        )
    stored = [past.read_stored(each) for each in waiting]
    labels = unambiguous(_labels_in(table, id_column, target), stored)
    entries, judged = {each.key: _entry(each) for each in history.batches}, []
    for batch, before in zip(waiting, stored, strict=True):
        if (now := relabel(reference, target, before, labels, settings)) is not None:
            metrics = outcome_metrics(now.outcome) if now.outcome else {}
            past.log_labels(batch, metrics, now.verdict, now.batch)
            merged = {**batch.metrics, **metrics}
            entries[batch.key] = replace(entries[batch.key], verdict=now.verdict, metrics=merged)
            judged.append((batch.name, now))
    return [
        *late_chapters(judged, len(labels.ids), len(table), reference.score, target),
        history_chapter(list(entries.values()), reference.score),
    ]


def holds_only_labels(model: Model, table: Table, settings: WatchSettings) -> bool:
    """Whether it has the target but hardly any features, as opposed to lacking some of them."""
    reference, target = _parts(model)
    given, features = set(table.frame) - {settings.id}, set(reference.sketch.rulers)
    few = not given & set(model.columns) and len(given & features) <= len(features) / 4
    return target.name in given and few


def batch_key(model: Model, batch: Table) -> str:
    columns = list(model.columns)
    return replace(
        batch, frame=batch.frame[columns], schema=batch.schema.select(columns)
    ).fingerprint


def _parts(model: Model) -> tuple[Reference, Target]:
    if model.reference is None or model.target is None:
        raise InputError(
            "A model of clusters or of a ranking has no score to monitor. Compare its training "
            "table with the batch instead: outfold drift SOURCE TARGET."
        )
    return model.reference, model.target


def _model_key(model: Model) -> str:
    """Its training run, or a digest if it was trained while MLflow was down."""
    return model.run_id or hashlib.sha256(_parts(model)[0].held_out.tobytes()).hexdigest()[:32]


def _id_column(model: Model, batch: Table, named: str | None, needed: bool) -> str | None:
    if named:
        column = batch.find(named, "--id")
        if repeats(id_digests(batch.raw(column))):
            raise InputError(f"{column!r} repeats in {batch.name}, so it cannot be its --id.")
        return column
    others = identifier_columns(batch) - {*model.columns, _parts(model)[1].name}
    unique = [name for name in others if not repeats(id_digests(batch.raw(name)))]
    if needed and len(unique) != 1:
        raise InputError("Name the column that joins the labels to the batch with --id.")
    return unique[0] if len(unique) == 1 else None


def _known_labels(batch: Table, target: Target, ids: Ints | None, seen: PastBatch | None) -> Floats:
    """The batch's own labels, and those that came for it before. NaN for the other rows."""
    y = np.full(len(batch), np.nan)
    if ids is not None and seen is not None:
        stored: StoredBatch = past.read_stored(seen)
        y = stored.labels.of(ids)
    positions, own = code_labels(batch, target)
    y[positions] = own
    return y


def _labels_in(table: Table, id_column: str, target: Target) -> Labels:
    positions, y = code_labels(table, target)
    if not len(y):
        raise InputError(
            f"{table.name} has no column {target.name!r} with labels that the model knows."
        )
    return keyed_labels(table.raw(id_column).take(positions), y)


def _entry(batch: PastBatch) -> Entry:
    return Entry(batch.look, batch.name, batch.started, batch.verdict, batch.metrics)
