"""What monotone constraints cost: a paired comparison with a model that is free of them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outfold.analysis.promotion.rule import ModelPredictions, non_inferiority_test
from outfold.core.findings import Finding
from outfold.core.rounding import metric_label, number, percent
from outfold.core.settings.learn import SearchSettings
from outfold.learn.models.portfolio import REPRESENTATIVES
from outfold.learn.own_candidates import without_own
from outfold.learn.pool import Pool
from outfold.learn.trained import TrainingResult
from outfold.learn.training import train_model

# As shares of the loss: a cost surely above the first is a warning, and below the second is none.
_NOTABLE_COST, _NO_COST = 0.02, 0.001


@dataclass(frozen=True)
class ConstraintCost:
    metric: str
    constrained: float
    unconstrained: float
    # By how much the constrained model is worse, with a 95% interval.
    value: float
    low: float
    high: float
    # The members of the unconstrained model.
    reference: tuple[str, ...]
    finding: Finding


def fit_unconstrained(
    trained: TrainingResult,
    tried: Collection[str],
    settings: SearchSettings,
    pool: Pool | None = None,
    **options: Any,
) -> TrainingResult:
    """The same search, spared those of the `tried` candidates that earned no weight."""
    problem, members = trained.problem, trained.ensemble.recipe.members
    # The user's own models were left out for the constraints, which is no cost of theirs.
    settings = without_own(settings)
    lifted = {"increasing": (), "decreasing": (), "budget": None, "replay": None}
    useful = {*REPRESENTATIVES, *(each.candidate.name.partition("#")[0] for each in members)}
    return train_model(
        replace(problem, target=replace(problem.target, monotone={})),
        trained.folds,
        settings.model_copy(update=lifted),
        pool,
        without=() if settings.models else set(tried) - useful,
        **options,
    )


def constraint_cost(trained: TrainingResult, free: TrainingResult) -> ConstraintCost:
    """The difference of the corrected scores, with the paired jackknife's interval around it."""
    problem, metric = trained.problem, metric_label(trained.score.metric)
    rows, *places = np.intersect1d(free.scored, trained.scored, return_indices=True)
    old, new = [
        ModelPredictions(replace(each.metric, queries=problem.queries_of(rows)), each.held_out[at])
        for each, at in zip((free, trained), places, strict=True)
    ]
    units = trained.folds.units[rows]
    paired = non_inferiority_test(old, new, problem.y[rows], problem.weights[rows], units, 0.0)
    ours, theirs, reach = trained.score.value, free.score.value, paired.high - paired.gain
    higher = trained.metric.higher_is_better
    value, loss = (
        (theirs - ours, trained.metric.highest - theirs) if higher else (ours - theirs, abs(theirs))
    )
    share = "" if higher or not loss else f", or {percent(value / loss)}"
    message = (
        f"The monotone constraints cost {number(value)} in {metric}{share} (95% interval "
        f"{number(value - reach)} to {number(value + reach)}; below zero, they help). Without "
        f"them the {metric} is {number(theirs)}."
    )
    if abs(value) + reach < _NO_COST * loss:
        message = f"The monotone constraints change the {metric} by less than {_NO_COST:.1%}."
    notable = value - reach > _NOTABLE_COST * loss
    message += " Keep only those that the decision requires." * bool(notable)
    columns = tuple(problem.target.monotone)
    finding = Finding(
        "constraint_cost", "warned" if notable else "passed", message, columns, value=value
    )
    members = tuple(member.candidate.name for member in free.ensemble.recipe.members)
    return ConstraintCost(
        trained.score.metric, ours, theirs, value, value - reach, value + reach, members, finding
    )
