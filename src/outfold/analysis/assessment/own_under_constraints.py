"""The user's own models against a constrained one, which they can be compared with but not join."""

from dataclasses import replace
from typing import Any

import numpy as np

from outfold.analysis.assessment.own_models import OwnComparison
from outfold.analysis.promotion.rule import ModelPredictions, non_inferiority_test
from outfold.core.errors import OutfoldError
from outfold.core.findings import Finding
from outfold.core.settings.learn import SearchSettings
from outfold.learn.own_candidates import without_own
from outfold.learn.pool import Pool
from outfold.learn.trained import TrainingResult
from outfold.learn.training import search


def compare_with_constrained(
    trained: TrainingResult, settings: SearchSettings, pool: Pool, **options: Any
) -> tuple[list[OwnComparison], list[Finding]]:
    """Each is fitted as it is, on the same folds. The findings name those that could not be."""
    problem, families = trained.problem, without_own(settings).models
    own = [name for name in settings.models if name not in families]
    # An own model predicts no quantiles, so it has no such score.
    if not own or problem.target.quantiles:
        return [], []
    free = replace(problem, target=replace(problem.target, monotone={}))
    lifted = {"increasing": (), "decreasing": (), "budget": None, "replay": dict.fromkeys(own, 1)}
    try:
        found = search(free, trained.folds, settings.model_copy(update=lifted), pool, **options)
    except OutfoldError as error:
        return [], [Finding("own_model_fit", "warned", f"Yours could not be compared. {error}")]

    oof, metric = found.out_of_fold, trained.metric
    scored = found.sample[oof.scored[oof.is_new]]
    rows, theirs, ours = np.intersect1d(scored, trained.scored, return_indices=True)
    metric = replace(metric, queries=problem.queries_of(rows))
    y, weights, units = problem.y[rows], problem.weights[rows], trained.folds.units[rows]
    new, comparisons = ModelPredictions(metric, trained.held_out[ours]), []
    for at, result in enumerate(oof.results):
        blend = oof.with_threshold(oof.alone(at, 0), oof.weights)
        held_out = oof.predict(blend)[oof.is_new][theirs]
        old = ModelPredictions(replace(metric, payoff=blend.payoff), held_out)
        paired = non_inferiority_test(old, new, y, weights, units, 0.0)
        value, reach = old.metric.score(y, held_out, weights), paired.high - paired.gain
        name = result.candidate.name
        comparisons.append(OwnComparison.of(name, metric, value, trained.score.value, reach))
    failures = (f"{each.candidate} could not be compared: {each.detail}." for each in found.skipped)
    return comparisons, [Finding("own_model_fit", "warned", text) for text in failures]
