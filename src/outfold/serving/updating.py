"""Incremental learning for a stored model, from a table of labelled rows."""

from dataclasses import replace

from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.data.table import Table
from outfold.data.targets import code_labels
from outfold.learn.incremental import Update
from outfold.serving.model import Model


def update_model(model: Model, batch: Table, metric: str | None, seed: int) -> tuple[Model, Update]:
    if model.target is None:
        raise InputError("A model without a target cannot be updated. Fit it again on all rows.")
    model.require_metric(metric)
    batch.require([*model.columns, model.target.name])
    labelled, y = code_labels(batch, model.target)
    y, weights = model.target.per_exposure(batch.frame.take(labelled), y)
    labelled, y, weights = (each[weights > 0] for each in (labelled, y, weights))
    if not len(labelled):
        raise InputError(f"No row has a known value of {model.target.name!r} to learn from.")
    problem = Problem.of(batch.frame.filter(model.usable_columns).take(labelled), y, model.target)
    problem = replace(problem, weights=weights / weights.mean())
    predictor, learnt = model.predictor.update(problem, seed)
    return replace(model, predictor=predictor), learnt
