"""Tasks that read a life cycle's tables, set up a challenger, and test it against the champion."""

import tempfile
from dataclasses import replace
from typing import IO

import numpy as np

from outfold.adapters.run.current import current_run
from outfold.adapters.run.inputs import read_source, resolve
from outfold.adapters.tracking.registry import TRAINING_ROWS, TRIED_ROWS, RegistryState, read_rows
from outfold.analysis.monitoring.models import monitor_model
from outfold.analysis.promotion.archive import Archive, filled_formats, keep_archive
from outfold.analysis.promotion.holdout import ChallengerRows, challenger_rows
from outfold.analysis.promotion.inputs import LifecycleInputs, lifecycle_inputs
from outfold.analysis.promotion.rule import NonInferiorityTest, compare_models
from outfold.core.arrays import Ints
from outfold.core.errors import InputError
from outfold.core.problem_types import PROBLEM_TYPES
from outfold.core.settings.analysis import (
    ChallengeSettings,
    LifecycleInputSettings,
    VerdictSettings,
)
from outfold.core.settings.data import ReadSettings
from outfold.core.settings.runs import LifecycleSettings, TrainSettings
from outfold.data.reading import read_batches
from outfold.data.schema import ColumnFormat, Schema
from outfold.data.spool import Spool
from outfold.data.table import Table
from outfold.serving.model import Model
from outfold_tasks.inherited import check_comparable, inherited_settings
from outfold_tasks.related import joined_table
from outfold_tasks.stage import stage

# So many of the archive's rows are in memory at once, and they decide a new column's type.
_BATCH_ROWS = 100_000


def scratch_file() -> IO[bytes]:
    """For the archive's rows. It has no name, and is in the workspace, as /tmp may be memory."""
    return tempfile.TemporaryFile(dir=current_run().folder)


@stage("Reading the batch and the archive", retry=True)
def read_arrival(
    settings: LifecycleSettings, champion: Model | None, scratch: IO[bytes]
) -> LifecycleInputs:
    """Every table is read as the champion's own was or, for a first model, as the archive is."""
    if champion and (target := champion.target):
        check_comparable(target, settings)
    schema, archive, labels = champion.schema if champion else None, None, None

    def reading(query: str | None) -> ReadSettings:
        changes = {"query": query, "optional": (settings.target, *settings.also)}
        return settings.part(ReadSettings).model_copy(update=changes)

    if settings.archive:
        archive = _read_archive(settings.archive, reading(settings.archive_query), schema, scratch)
        sound = {n: form for n, form in archive.formats.items() if n not in archive.header.faults}
        schema = _extended(schema, archive.header, sound)
    data = read_source(settings.data, reading(settings.query), schema)
    if settings.labels:
        schema = _extended(schema, data, filled_formats(data))
        labels = read_source(settings.labels, reading(settings.labels_query), schema)
    predictor, needed = (champion.predictor, champion.inputs) if champion else (None, ())
    own = settings.part(LifecycleInputSettings)
    return lifecycle_inputs(archive, data, labels, scratch, own, predictor, needed)


def _read_archive(
    source: str, settings: ReadSettings, schema: Schema | None, scratch: IO[bytes]
) -> Archive:
    def read(rows: int | None) -> Archive:
        scratch.truncate(0)
        return keep_archive(read_batches(resolve(source), settings, schema, rows), Spool(scratch))

    archive = read(_BATCH_ROWS)
    # Its first rows misled the guess of a type, and a first model would lack that column for good.
    return read(None) if schema is None and archive.header.faults else archive


def _extended(schema: Schema | None, table: Table, formats: dict[str, ColumnFormat]) -> Schema:
    """Further columns add their formats."""
    return replace(table.schema, columns=formats | (schema.columns if schema else {}))


@stage("Choosing the rows to train and compare on")
def plan_challenge(
    inputs: LifecycleInputs,
    registered: RegistryState,
    champion: Model | None,
    settings: LifecycleSettings,
) -> ChallengerRows:
    version, attempt = registered.champion, registered.attempt
    trained = read_rows(version.run_id, TRAINING_ROWS) if version else None
    is_repeat = version and attempt and attempt.settings == settings.digest
    tried = read_rows(attempt.run_id, TRIED_ROWS) if attempt and is_repeat else None
    predictor, needed = (champion.predictor, champion.inputs) if champion else (None, ())
    own = settings.part(ChallengeSettings)
    # A user's own expectations, and the keys of related tables, are about the cells as given.
    needs_cells = bool(settings.suite or settings.related)
    return challenger_rows(inputs, predictor, trained, tried, own, needed, needs_cells)


@stage("Comparing the challenger with the champion")
def try_both(
    champion: Model,
    challenger: Model,
    held_out: tuple[Table, Ints],
    settings: LifecycleSettings,
) -> NonInferiorityTest:
    (rows, units), weight = held_out, settings.weight
    weights = rows.frame[rows.find(weight, "--weight")].fillna(0).to_numpy() if weight else None
    old, new = (joined_table(model, rows, settings)[0].frame for model in (champion, challenger))
    return compare_models(
        champion.predictor, challenger.predictor, new, units, settings.margin, weights, old
    )


@stage("Monitoring the challenger on the batch")
def judge_again(
    challenger: Model, inputs: LifecycleInputs, settings: LifecycleSettings
) -> str | None:
    """Beating the champion on other rows does not show that the batch's drift is dealt with."""
    if inputs.batch is None or inputs.is_labelled:
        return None
    batch, verdicts = (
        joined_table(challenger, inputs.batch, settings)[0],
        settings.part(VerdictSettings),
    )
    batch.require(challenger.columns)
    # It has learnt from whatever labels the batch has.
    unknown = np.full(len(inputs.batch), np.nan)
    return monitor_model(challenger.predictor, batch.frame, unknown, verdicts).verdict


def training_settings(
    settings: LifecycleSettings, inputs: LifecycleInputs, champion: Model | None
) -> TrainSettings:
    """The challenger has the champion's problem type and positive class."""
    assert inputs.merged
    table = inputs.merged.header
    values = {name: getattr(settings, name) for name in TrainSettings.model_fields}
    given = (*settings.keep, *settings.structure, settings.weight, settings.exposure)
    needed = {table.find(name, "A setting") for name in given if name}
    needed |= set(champion.columns if champion else ())
    # The parts of a composite key, such as a customer and a month, may well be features.
    own_id = inputs.id_columns if len(inputs.id_columns) == 1 else ()
    names = [name for name in (*inputs.merged.counters, *own_id) if name in table.frame]
    values["drop"] = tuple(dict.fromkeys([*settings.drop, *(n for n in names if n not in needed)]))
    values |= {"data": f"the window of {settings.register_as}", "out": None}
    if champion and (target := champion.target):
        if settings.task and PROBLEM_TYPES[settings.task].has_classes != bool(target.classes):
            raise InputError(
                f"The champion of {settings.register_as!r} is a {target.task} model, so it cannot "
                f"be compared with a {settings.task} one. Give register another name."
            )
        two = inputs.merged.column(inputs.target, inputs.merged.labelled).nunique() == 2
        kind = ("binary" if two else "multiclass") if target.classes else target.task
        values["task"] = settings.task or kind
        if two and target.positive is not None and settings.positive is None:
            values["positive"] = target.classes[target.positive]
        values |= inherited_settings(target, settings)
    return TrainSettings(**values)
