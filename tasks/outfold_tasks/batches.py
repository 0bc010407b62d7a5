"""Tasks that read a batch for a stored model, in bounded memory, and hold it to the contract."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from outfold.adapters.runtime.inputs import read_source, resolve
from outfold.adapters.validation.contract import hold_to
from outfold.analysis.monitoring.batch import Batch, sample_stream
from outfold.analysis.monitoring.models import holds_only_labels
from outfold.analysis.monitoring.row_digests import take_rows
from outfold.analysis.validation.profile import SAMPLE_ROWS
from outfold.analysis.validation.results import Validation
from outfold.analysis.validation.suites import needs_every_row
from outfold.core.settings.data import ReadSettings
from outfold.core.settings.runs import MonitorSettings
from outfold.data.reading import read_batches, read_table
from outfold.data.table import Table
from outfold.serving.model import Model
from outfold_tasks.stage import stage


@stage("Reading the batch", retry=True)
def read_batch(model: Model, settings: MonitorSettings) -> Batch:
    return take_in(model, settings, lambda piece: None)


@stage("Reading the labels", retry=True)
def read_labels(model: Model, settings: MonitorSettings) -> Table | None:
    reading = settings.part(ReadSettings)
    return read_source(settings.labels, reading, model.schema) if settings.labels else None


@stage("Checking the contract")
def hold_to_contract(model: Model, batch: Batch, suite: Path | None) -> Validation:
    contract, profile = model.contract or {"expectations": []}, batch.profile
    if profile is None:
        return hold_to(contract, batch.table, model.columns, suite)
    validation = hold_to(contract, profile.sample, model.columns, suite)
    return replace(validation, findings=profile.renumbered(validation.findings))


def take_in(model: Model, settings: MonitorSettings, visit: Callable[[Table], None]) -> Batch:
    """Every row is visited once. Labels and a user's own expectations need all rows at once."""
    model.require_metric(settings.metric)
    source, reading = resolve(settings.data), settings.part(ReadSettings)
    if not needs_every_row(model.contract, settings.suite):
        pieces = read_batches(source, reading, model.schema, SAMPLE_ROWS, aligned=True)
        first, second = next(pieces), next(pieces, None)
        if second is None:
            return Batch.whole(_visited(first, visit), model.columns)
        if not holds_only_labels(model.predictor, first, settings.id):
            visited = (_visited(each, visit) for each in chain([first, second], pieces))
            return sample_stream(visited, model.columns, settings.id)
    table = read_table(source, reading, model.schema, aligned=True)
    return Batch.whole(_visited(table, visit), model.columns)


def _visited(piece: Table, visit: Callable[[Table], None]) -> Table:
    """An empty row keeps its place among the predictions, but is no evidence of drift."""
    visit(piece)
    filled = piece.frame.notna().any(axis=1)
    return piece if filled.all() or not filled.any() else take_rows(piece, np.flatnonzero(filled))
