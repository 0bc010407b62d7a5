"""Teach a stored model a new batch."""

from dataclasses import replace

from outfold.engine.updating import Update, update
from outfold.errors import InputError
from outfold.model.delivered import Model
from outfold.problem import Problem
from outfold.tables.table import Table
from outfold.tables.targets import code_labels
from outfold_tasks.stage import stage


@stage("Scoring the batch, then learning from it")
def learn_batch(model: Model, batch: Table, seed: int) -> Update:
    if model.target is None or model.others:
        raise InputError("Only a model of one target can be updated. Fit it again on all rows.")
    batch.require([*model.columns, model.target.name])
    labelled, y = code_labels(batch, model.target)
    if not len(labelled):
        raise InputError(f"No row has a known value of {model.target.name!r} to learn from.")
    problem = Problem.of(batch.frame[list(model.columns)].take(labelled), y, model.target)
    return update(model.predictor, replace(problem, rows=labelled + 1), seed)
