"""Teaching every part of a stored model a new batch."""

from dataclasses import replace

from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.data.table import Table
from outfold.data.targets import code_labels
from outfold.learn.incremental import Update, update
from outfold.learn.models.registry import FAMILIES
from outfold.serving.model import Model
from outfold.serving.ranges import limited, widened
from outfold.serving.routing import Routed, in_period


def update_model(model: Model, batch: Table, metric: str | None, seed: int) -> tuple[Model, Update]:
    """The model for later rows learns every row, and that for the training period its own."""
    if model.target is None or model.others:
        raise InputError("Only a model of one target can be updated. Fit it again on all rows.")
    model.require_metric(metric)
    batch.require([*model.columns, model.target.name])
    labelled, y = code_labels(batch, model.target)
    if not len(labelled):
        raise InputError(f"No row has a known value of {model.target.name!r} to learn from.")
    problem = Problem.of(batch.frame[list(model.columns)].take(labelled), y, model.target)
    updated, learnt = _taught(model, problem, seed)
    if model.same_period is None or not len(inside := in_period(model, problem.features)):
        return updated, learnt

    period, filler = model.same_period
    if any(FAMILIES[part.candidate.family].update for part in filler.recipe.members):
        filler = _taught(filler, problem.take(inside), seed)[0]
    judge = replace(model.target.metric(model.recipe.metric), payoff=model.recipe.payoff)
    score = judge.score(y, Routed(model).predict(problem.features))
    return replace(updated, same_period=(period, filler)), replace(learnt, score=score)


def _taught(model: Model, problem: Problem, seed: int) -> tuple[Model, Update]:
    ranges = widened(model.ranges, problem.features)
    problem = replace(problem, features=limited(ranges, problem.features))
    learnt = update(model.predictor, problem, seed)
    return replace(model, predictor=learnt.ensemble, ranges=ranges), learnt
