"""Tasks that join labels to the batches judged before, and log the result on those runs."""

from collections.abc import Sequence

from outfold.adapters.runtime.run import current_run
from outfold.adapters.tracking.history import (
    History,
    PastBatch,
    log_labels,
    read_history,
    read_stored,
)
from outfold.analysis.monitoring.delayed_labels import (
    Labels,
    Relabelled,
    StoredBatch,
    assign_to_batches,
    changed_labels,
    id_digests,
    keyed_labels,
    relabel,
)
from outfold.analysis.production.watching import labels_in, yardstick_of
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.core.errors import InputError
from outfold.core.settings.drift import HarmSettings, WatchSettings
from outfold.data.table import Table
from outfold.data.targets import code_labels
from outfold.report.blocks import Chapter
from outfold.report.chapters.late_labels import beside_a_batch, late_chapters, unjoined_chapter
from outfold.report.chapters.outcome import outcome_metrics
from outfold.serving.model import Model
from outfold_tasks.monitoring import history_keys
from outfold_tasks.stage import stage


@stage("Joining labels to earlier batches", retry=True)
def take_late_labels(model: Model, table: Table, settings: WatchSettings) -> list[Chapter]:
    """For `monitor`, whose table holds nothing but identifiers and labels."""
    history, target = read_history(*history_keys(model)), yardstick_of(model)[1]
    named = table.find(settings.id, "--id") if settings.id else None
    used = [each.id_column for each in history.batches if each.id_column in table.frame]
    column = named or next(reversed(used), None)
    batches, stored = _waiting(history, column)
    if column is None or not batches:
        raise InputError(
            f"{table.name} holds labels but not the model's columns, and no batch was monitored by "
            f"{'one of its columns' if column is None else repr(column)}. Give the batch "
            "itself: outfold monitor MODEL BATCH --labels FILE --id COLUMN."
        )
    shares = assign_to_batches(labels_in(table, column, target), stored)
    if not (joined := sum(map(len, shares))):
        raise InputError(
            "None of these labels' identifiers is in a batch that this model has monitored. Give "
            "the batch itself: outfold monitor MODEL BATCH --labels FILE --id COLUMN."
        )
    judged = _relabel(model, batches, stored, shares, settings)
    return late_chapters(judged, target, (joined, len(table)))


@stage("Taking the labels of earlier batches", retry=True)
def label_earlier_batches(
    champion: Model, inputs: LifecycleInputs, settings: HarmSettings
) -> list[Chapter]:
    """For a life cycle, whose tables hold the labels of all time, most of them known already."""
    batch, source, column = inputs.batch, inputs.late_labels, inputs.id_column
    if source is None or column is None:
        return []
    target = yardstick_of(champion)[1]
    positions, y = code_labels(source, target)
    given = keyed_labels(source.raw(column).take(positions), y)
    labels = given if batch is None else given.without(id_digests(batch.raw(column)))
    batches, stored = _waiting(read_history(*history_keys(champion)), column)
    shares = assign_to_batches(labels, stored, for_good=True)
    is_latest = batch is None or not len(code_labels(batch, target)[0])
    if judged := _relabel(
        champion, batches, stored, changed_labels(stored, shares, is_latest), settings
    ):
        chapters = late_chapters(judged, target)
        return chapters if batch is None else beside_a_batch(chapters)
    used = any(map(len, shares)) or (inputs.merged and inputs.merged.late.any())
    if used or inputs.labels is None or not len(given):
        return []
    return [unjoined_chapter(source.name, column)]


def _waiting(history: History, column: str | None) -> tuple[list[PastBatch], list[StoredBatch]]:
    batches = [each for each in history.batches if column and each.id_column == column]
    batches.sort(key=lambda each: each.number)
    return batches, [read_stored(each) for each in batches]


def _relabel(
    model: Model,
    batches: Sequence[PastBatch],
    stored: Sequence[StoredBatch],
    shares: Sequence[Labels],
    settings: HarmSettings,
) -> list[tuple[str, Relabelled]]:
    judged, key = [], history_keys(model)[0]
    for batch, before, labels in zip(batches, stored, shares, strict=True):
        if now := relabel(*yardstick_of(model, before.same_period), before, labels, settings):
            metrics = outcome_metrics(now.outcome) if now.outcome else {}
            log_labels(key, batch, metrics, now.verdict, now.batch, current_run().record)
            judged.append((batch.name, now))
    return judged
