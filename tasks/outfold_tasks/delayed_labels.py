"""Tasks that join delayed labels to earlier batches, and log the result on their runs."""

from collections.abc import Sequence

from outfold.adapters.run.current import current_run
from outfold.adapters.tracking import history as past
from outfold.adapters.tracking.history import History, PastBatch
from outfold.analysis.monitoring.delayed_labels import (
    DelayedLabels,
    Relabelled,
    StoredBatch,
    assign_to_batches,
    changed_labels,
    joined_finding,
    relabel,
    unjoined_finding,
)
from outfold.analysis.monitoring.labels import Labels, id_digests, keyed_labels, labels_in
from outfold.analysis.monitoring.models import reference_of
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.core.errors import InputError
from outfold.core.problem import Target
from outfold.core.settings.analysis import BatchCheckSettings, VerdictSettings
from outfold.data.table import Table
from outfold.data.targets import code_labels
from outfold.report.chapters.monitoring import delayed_chapters, label_metrics
from outfold.serving.model import Model
from outfold_tasks.monitoring import Checks, history_keys
from outfold_tasks.stage import stage


@stage("Joining labels to earlier batches", retry=True)
def take_late_labels(model: Model, table: Table, settings: BatchCheckSettings) -> Checks:
    """For `monitor`, whose table holds nothing but identifiers and labels."""
    history, target = past.read_history(*history_keys(model)), reference_of(model.predictor)[1]
    named = table.find(settings.id, "--id") if settings.id else None
    used = [each.id_column for each in history.batches if each.id_column in table.frame]
    column = named or next(reversed(used), None)
    batches, stored = _stored_batches(history, column)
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
    tested = _relabel(model, batches, stored, shares, settings.part(VerdictSettings))
    return _checks(DelayedLabels(tested, [joined_finding(joined, len(table))]), target, alone=True)


@stage("Taking the labels of earlier batches", retry=True)
def label_earlier_batches(
    champion: Model, inputs: LifecycleInputs, settings: VerdictSettings
) -> Checks:
    """For a life cycle, whose tables hold the labels of all time, most of them known already."""
    batch, source, column = inputs.batch, inputs.delayed_labels, inputs.id_column
    if source is None or column is None:
        return Checks()
    target = reference_of(champion.predictor)[1]
    positions, y = code_labels(source, target)
    given = keyed_labels(source.raw(column).take(positions), y)
    labels = given if batch is None else given.without(id_digests(batch.raw(column)))
    batches, stored = _stored_batches(past.read_history(*history_keys(champion)), column)
    shares = assign_to_batches(labels, stored, unique_ids=True)
    is_latest = batch is None or not len(code_labels(batch, target)[0])
    changed = changed_labels(stored, shares, is_latest)
    tested = _relabel(champion, batches, stored, changed, settings)
    used = tested or any(map(len, shares)) or (inputs.merged and inputs.merged.delayed.any())
    unjoined = not used and inputs.labels is not None and len(given)
    joining = [unjoined_finding(source.name, column)] if unjoined else []
    return _checks(DelayedLabels(tested, joining), target, alone=batch is None)


def _checks(delayed: DelayedLabels, target: Target, alone: bool) -> Checks:
    verdict = delayed.ranked[0].verdict if alone and delayed.batches else None
    return Checks(delayed.findings, delayed_chapters(delayed, target, alone), verdict)


def _stored_batches(
    history: History, column: str | None
) -> tuple[list[PastBatch], list[StoredBatch]]:
    batches = [each for each in history.batches if column and each.id_column == column]
    batches.sort(key=lambda each: each.number)
    return batches, [past.read_stored(each) for each in batches]


def _relabel(
    model: Model,
    batches: Sequence[PastBatch],
    stored: Sequence[StoredBatch],
    shares: Sequence[Labels],
    settings: VerdictSettings,
) -> list[Relabelled]:
    tested, key = [], history_keys(model)[0]
    for batch, before, labels in zip(batches, stored, shares, strict=True):
        if now := relabel(model.predictor, batch.name, before, labels, settings):
            metrics = label_metrics(now.label_tests) if now.label_tests else {}
            past.log_labels(key, batch, metrics, now.verdict, now.batch, current_run().record)
            tested.append(now)
    return tested
