"""Tasks that read a life cycle's tables, set up a challenger, and test it against the champion."""

from dataclasses import replace

import numpy as np

from outfold.adapters.run.inputs import read_source
from outfold.adapters.tracking.registry import TRAINING_ROWS, TRIED_ROWS, RegistryState, read_rows
from outfold.analysis.monitoring.models import monitor_model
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
from outfold.data.table import Table
from outfold.serving.model import Model
from outfold_tasks.inherited import check_comparable, inherited_settings
from outfold_tasks.related import joined_table
from outfold_tasks.stage import stage


@stage("Reading the batch and the archive", retry=True)
def read_arrival(settings: LifecycleSettings, champion: Model | None) -> LifecycleInputs:
    """Every table is read as the champion's own was or, for a first model, as the archive is."""
    if champion and (target := champion.target):
        check_comparable(target, settings)
    schema, tables = champion.schema if champion else None, {}
    queries = settings.archive_query, settings.query, settings.labels_query
    unlabelled = {"optional": (settings.target, *settings.also)}
    for role, query in zip(("archive", "data", "labels"), queries, strict=True):
        if source := getattr(settings, role):
            reading = settings.part(ReadSettings).model_copy(update={"query": query, **unlabelled})
            tables[role] = table = read_source(source, reading, schema)
            # Further columns add their formats. A blank column has none to give.
            filled = {n: form for n, form in table.schema.columns.items() if table.frame[n].count()}
            schema = replace(table.schema, columns=filled | (schema.columns if schema else {}))
    predictor, needed = (champion.predictor, champion.inputs) if champion else (None, ())
    return lifecycle_inputs(tables, settings.part(LifecycleInputSettings), predictor, needed)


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
    return challenger_rows(inputs, predictor, trained, tried, own, needed)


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
    table = inputs.merged.table
    values = {name: getattr(settings, name) for name in TrainSettings.model_fields}
    given = (*settings.keep, *settings.structure, settings.weight, settings.exposure)
    needed = {table.find(name, "A setting") for name in given if name}
    needed |= set(champion.columns if champion else ())
    names = [name for name in (*inputs.merged.counters, inputs.id_column) if name in table.frame]
    values["drop"] = tuple(dict.fromkeys([*settings.drop, *(n for n in names if n not in needed)]))
    values |= {"data": f"the window of {settings.register_as}", "out": None}
    if champion and (target := champion.target):
        if settings.task and PROBLEM_TYPES[settings.task].has_classes != bool(target.classes):
            raise InputError(
                f"The champion of {settings.register_as!r} is a {target.task} model, so it cannot "
                f"be compared with a {settings.task} one. Give register another name."
            )
        two = table.frame[inputs.target].nunique() == 2
        kind = ("binary" if two else "multiclass") if target.classes else target.task
        values["task"] = settings.task or kind
        if two and target.positive is not None and settings.positive is None:
            values["positive"] = target.classes[target.positive]
        values |= inherited_settings(target, settings)
    return TrainSettings(**values)
