"""Tasks that read a batch for a stored model, in bounded memory, and hold it to the contract."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from outfold.adapters.runtime.inputs import read_source, resolve
from outfold.adapters.validation.contract import Validation, hold_to, needs_every_row
from outfold.adapters.validation.profile import SAMPLE_ROWS, Profile, profile_batches
from outfold.analysis.monitoring.batch import Batch, StreamSummary, unpacked
from outfold.analysis.monitoring.row_digests import take_rows
from outfold.analysis.production.watching import holds_only_labels, yardstick_of
from outfold.core.settings.drift import MonitorSettings
from outfold.data.reading import read_batches, read_table
from outfold.data.table import Table
from outfold.serving.model import Model
from outfold_tasks.stage import stage


@dataclass(frozen=True)
class Intake:
    batch: Batch
    # The rows that stand for a streamed batch before the contract.
    profile: Profile | None = None


@stage("Reading the batch", retry=True)
def read_batch(model: Model, settings: MonitorSettings) -> Intake:
    return take_in(model, settings, lambda piece: None)


@stage("Reading the labels", retry=True)
def read_labels(model: Model, settings: MonitorSettings) -> Table | None:
    return read_source(settings.labels, settings, model.schema) if settings.labels else None


@stage("Checking the contract")
def hold_to_contract(model: Model, intake: Intake, suite: Path | None) -> Validation:
    contract, profile = model.contract or {"expectations": []}, intake.profile
    if profile is None:
        return hold_to(contract, intake.batch.table, model.columns, suite)
    validation = hold_to(contract, profile.sample, model.columns, suite)
    return replace(validation, findings=profile.renumbered(validation.findings))


def take_in(model: Model, settings: MonitorSettings, visit: Callable[[Table], None]) -> Intake:
    """Every row is visited once. Labels and a user's own expectations need all rows at once."""
    yardstick_of(model)
    model.require_metric(settings.metric)
    source = resolve(settings.data)
    if not needs_every_row(model.contract, settings.suite):
        pieces = read_batches(source, settings, model.schema, SAMPLE_ROWS, aligned=True)
        first, second = next(pieces), next(pieces, None)
        if second is None:
            return Intake(Batch.whole(model, _visited(first, visit)))
        if not holds_only_labels(model, first, settings.id):
            tally, every = StreamSummary(model, settings.id), chain([first, second], pieces)
            profile = profile_batches(tally.passing(_visited(each, visit) for each in every))
            profile = replace(profile, sample=unpacked(profile.sample))
            return Intake(tally.batch(profile.sample), profile)
    table = read_table(source, settings, model.schema, aligned=True)
    return Intake(Batch.whole(model, _visited(table, visit)))


def _visited(piece: Table, visit: Callable[[Table], None]) -> Table:
    """An empty row keeps its place among the predictions, but is no evidence of drift."""
    visit(piece)
    filled = piece.frame.notna().any(axis=1)
    return piece if filled.all() or not filled.any() else take_rows(piece, np.flatnonzero(filled))
