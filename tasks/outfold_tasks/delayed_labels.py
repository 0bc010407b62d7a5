"""Tasks that join delayed labels to earlier batches, and log the result on their runs."""

from collections.abc import Iterable

import numpy as np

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
from outfold.analysis.monitoring.labels import Labels, key_name, keyed_labels, labels_in, row_ids
from outfold.analysis.monitoring.models import reference_of
from outfold.analysis.monitoring.realised_loss import Measurement
from outfold.analysis.promotion.inputs import LifecycleInputs
from outfold.core.errors import InputError
from outfold.core.settings.analysis import BatchCheckSettings, VerdictSettings
from outfold.data.table import Table
from outfold.data.targets import code_labels
from outfold.report.chapters.late_labels import delayed_chapters
from outfold.serving.model import Model
from outfold_tasks.monitoring import Checks, history_keys, late_result
from outfold_tasks.stage import stage


@stage("Joining labels to earlier batches", retry=True)
def take_late_labels(model: Model, table: Table, settings: BatchCheckSettings) -> Checks:
    """For `monitor`, whose table holds nothing but identifiers and labels."""
    history, target = past.read_history(*history_keys(model)), reference_of(model.predictor)[1]
    used = [each.id_columns for each in reversed(history.batches) if each.id_columns]
    usable = (columns for columns in used if set(columns) <= set(table.frame))
    key = table.find_ids(settings.id) or next(usable, ())
    batches, stored = _stored_batches(history, key)
    if not batches:
        raise InputError(
            f"{table.name} holds labels but not the model's columns, and no batch was monitored by "
            f"{key_name(key) or 'one of its columns'}. Give the batch "
            "itself: outfold monitor MODEL BATCH --labels FILE --id COLUMN."
        )
    shares = assign_to_batches(labels_in(table, key, target), stored)
    if not (joined := sum(map(len, shares))):
        raise InputError(
            "None of these labels' identifiers is in a batch that this model has monitored. Give "
            "the batch itself: outfold monitor MODEL BATCH --labels FILE --id COLUMN."
        )
    given = zip(batches, stored, shares, strict=True)
    tested = _relabel(model, history, given, table, settings.part(VerdictSettings))
    return _checks(DelayedLabels(tested, [joined_finding(joined, len(table))]), model, alone=True)


@stage("Taking the labels of earlier batches", retry=True)
def label_earlier_batches(
    champion: Model, inputs: LifecycleInputs, settings: VerdictSettings
) -> Checks:
    """For a life cycle, whose tables hold the labels of all time, most of them known already."""
    batch, key = inputs.batch, inputs.id_columns
    if not inputs.may_label_earlier_batches:
        return Checks()
    history = past.read_history(*history_keys(champion))
    batches, stored = _stored_batches(history, key)
    source = inputs.delayed_labels(
        np.concatenate([np.empty(0, np.uint64), *(b.ids for b in stored)])
    )
    target = reference_of(champion.predictor)[1]
    positions, y = code_labels(source, target)
    given = keyed_labels(source, key, positions, y)
    labels = given if batch is None else given.without(row_ids(batch, key))
    # Only an archive shows that an id names one row for good, and not a customer of every month.
    keyed = bool(inputs.archive and inputs.merged and inputs.merged.keyed)
    shares = assign_to_batches(labels, stored, unique_ids=keyed)
    is_latest = batch is None or not len(code_labels(batch, target)[0])
    changed = zip(batches, stored, changed_labels(stored, shares, is_latest), strict=True)
    tested = _relabel(champion, history, changed, source, settings)
    used = tested or any(map(len, shares)) or (inputs.merged and inputs.merged.has_delayed)
    unjoined = not used and inputs.labels is not None and len(given)
    joining = [unjoined_finding(source.name, key)] if unjoined else []
    return _checks(DelayedLabels(tested, joining), champion, alone=batch is None)


def _checks(delayed: DelayedLabels, model: Model, alone: bool) -> Checks:
    verdict = delayed.ranked[0].verdict if alone and delayed.batches else None
    chapters = delayed_chapters(delayed, reference_of(model.predictor)[1], alone)
    return Checks(delayed.findings, chapters, verdict)


def _stored_batches(
    history: History, key: tuple[str, ...]
) -> tuple[list[PastBatch], list[StoredBatch]]:
    batches = [each for each in history.batches if key and set(each.id_columns) == set(key)]
    batches.sort(key=lambda each: each.number)
    return batches, [past.read_stored(each) for each in batches]


def _relabel(
    model: Model,
    history: History,
    given: Iterable[tuple[PastBatch, StoredBatch, Labels]],
    table: Table,
    settings: VerdictSettings,
) -> list[Relabelled]:
    """The oldest first, so that each is pooled with what these labels show of earlier ones."""
    tested, key = [], history_keys(model)[0]
    measured: dict[int, Measurement] = {}
    source = f"the table {table.name!r}"
    for batch, before, labels in given:
        known = history.measured_before(batch.number) | measured
        earlier = [known[number] for number in sorted(known)]
        if now := relabel(model.predictor, batch.name, before, labels, settings, source, earlier):
            # A repeat must not bring back labels that have been corrected since.
            if (stored := now.changed) and not current_run().repeats:
                past.log_labels(key, batch, late_result(model, now), stored, current_run().record)
            if now.label_tests:
                measured[batch.number] = now.label_tests.loss.measurement
            tested.append(now)
    return tested
