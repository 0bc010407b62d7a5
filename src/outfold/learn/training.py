"""Training in three steps: cross-validate the candidates, combine them, and refit on all rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import OutfoldError
from outfold.core.metrics import Metric
from outfold.core.own_metric import check_metric
from outfold.core.problem import Problem, Target
from outfold.core.settings.learn import SearchSettings
from outfold.learn.candidate import EnsembleMember, Recipe
from outfold.learn.ensemble import Ensemble, FittedMember
from outfold.learn.models.portfolio import TableShape
from outfold.learn.monotone import monotone_candidates, with_constraints
from outfold.learn.own_candidates import for_refit, own_candidates, without_own
from outfold.learn.pool import InlinePool, Pool
from outfold.learn.quantiles.targets import for_centre
from outfold.learn.quantiles.training import with_quantiles
from outfold.learn.resampling.folds import Folds
from outfold.learn.search.bias_correction import CorrectedScores
from outfold.learn.search.budget import TimeBudget, seed_count
from outfold.learn.search.context import RowWeights, SearchContext
from outfold.learn.search.decision_threshold import cost_matrix
from outfold.learn.search.duplicate_rows import copy_weights
from outfold.learn.search.fitting import FittedStages, fit_final
from outfold.learn.search.generation import shared_views
from outfold.learn.search.model_selection import select_model
from outfold.learn.search.out_of_fold import Blend, OutOfFoldPredictions
from outfold.learn.search.planning import plan, repeats
from outfold.learn.search.racing import Race
from outfold.learn.search.scheduler import Progress, Scheduler, SkippedCandidate
from outfold.learn.search.splits import search_splits
from outfold.learn.threads import one_thread
from outfold.learn.trained import TrainingResult

# A larger table stays in this process, where the final fits take turns on all cores.
_MAX_SHARED_CELLS = 8_000_000


@dataclass(frozen=True)
class SearchResult:
    problem: Problem
    folds: Folds
    importance: Floats | None
    # The problem's positions that were searched on: all, unless the table is very long.
    sample: Ints
    out_of_fold: OutOfFoldPredictions
    skipped: tuple[SkippedCandidate, ...]
    # The search's context, as the pool shares it.
    handle: Any
    # The quantiles that `calibrate` is to add. The search itself predicts one number a row.
    levels: tuple[float, ...] = ()

    @property
    def replay(self) -> dict[str, int]:
        """The setting that makes this same search again, whatever the clock says."""
        return {each.candidate.name: each.stages for each in self.out_of_fold.results}


@dataclass(frozen=True)
class ModelSelection:
    blend: Blend
    corrected: CorrectedScores
    # Each candidate's score, where the headline metric is not the one that the search used.
    rescored: dict[str, float] | None = None


def metric_of(settings: SearchSettings, target: Target) -> Metric:
    if settings.costs is None:
        return target.metric(settings.metric)
    costs = cost_matrix(settings.costs, target)
    return replace(target.metric(settings.metric or "cost"), costs=costs)


def check_settings(problem: Problem, settings: SearchSettings) -> None:
    """Refuse a metric, cost or model that does not suit the target, without fitting anything."""
    problem, settings, _ = for_centre(with_constraints(problem, settings), settings)
    check_metric(metric_of(settings, problem.target), problem)
    own_candidates(settings.models, problem)
    settings = without_own(settings)
    monotone_candidates(
        plan(TableShape.of(problem), settings), problem.target, bool(settings.models)
    )


def search(
    problem: Problem,
    folds: Folds,
    settings: SearchSettings,
    pool: Pool,
    *,
    deadline: float | None = None,
    importance: Floats | None = None,
    row_weights: RowWeights | None = None,
    recipe: Recipe | None = None,
    without: Collection[str] = (),
    progress: Progress = lambda name: None,
) -> SearchResult:
    """Fit candidates on the folds, calling `progress` with the name of each that finishes.

    `deadline`, on the scale of time.monotonic, is for all three steps. `importance` weights the
    rows to resemble another batch. With a `recipe`, only that is fitted, and nothing is chosen.
    """
    problem, settings, levels = for_centre(with_constraints(problem, settings), settings)
    shape = TableShape.of(problem)
    own, unfit = own_candidates(settings.models, problem)
    if recipe is None:
        settings = without_own(settings)
        candidates, stages = plan(shape, settings, importance is not None), settings.replay or {}
        # Early, so that a budget has time for them.
        candidates[1:1] = own
        candidates = [each for each in candidates if not stages or each.name in stages]
        candidates = [each for each in candidates if each.name not in without]
    else:
        settings = settings.model_copy(update={"metric": settings.metric or recipe.metric})
        candidates = [for_refit(part.candidate) for part in recipe.members]
        stages = {part.candidate.name: part.stage + 1 for part in recipe.members}
    candidates = monotone_candidates(
        candidates, problem.target, bool(settings.models), bool(recipe)
    )
    metric = metric_of(settings, problem.target)
    if recipe and metric.costs is None:
        metric = replace(metric, costs=recipe.costs)
    check_metric(metric, problem)

    copies = copy_weights(problem, folds)
    rounds = repeats(shape, settings)
    splits = search_splits(problem, folds, rounds, settings.seed, copies is not None)
    loss = problem.target.type.loss_for(metric.name)
    context = SearchContext(problem, splits, settings.seed, loss, row_weights, importance, copies)
    sample = np.arange(len(problem))
    if problem.features.size > _MAX_SHARED_CELLS:
        sample, context = _sampled(context)
    budget = (
        None
        if deadline is None or stages
        else TimeBudget(context, pool.size, deadline, len(problem))
    )
    handle = pool.share(context)
    # A family that the user named is always compared.
    races = not (stages or settings.models or settings.fewest_features)
    race = Race(context, metric, folds, sample, [each.name for each in own]) if races else None
    with one_thread():
        results, skipped = Scheduler(context, handle, metric, pool, budget, race).run(
            candidates, stages, progress
        )
    if not results or (recipe is not None and skipped):
        causes = "; ".join(f"{each.candidate}: {each.detail}" for each in skipped[:3])
        raise OutfoldError(f"No model could be fitted ({causes or 'replay names no candidate'}).")
    out_of_fold = OutOfFoldPredictions(context, results, metric, settings.fewest_features, recipe)
    return SearchResult(
        problem, folds, importance, sample, out_of_fold, (*unfit, *skipped), handle, levels
    )


def combine(found: SearchResult) -> ModelSelection:
    """Choose the ensemble on the out-of-fold predictions, and correct its score for that."""
    out_of_fold = found.out_of_fold
    with one_thread():
        blend, corrected = select_model(out_of_fold, found.folds, found.sample)
    gain = corrected.over_baseline
    if not gain.significant and out_of_fold.recipe is None:
        # Weak signal often fails a test, so the model is drawn toward the base rate, not dropped.
        evidence = max(gain.value / gain.standard_error, 0) ** 2 if gain.standard_error else 0
        blend = replace(blend, weights=blend.weights * max(evidence / (1 + evidence), 0.25))
        blend = out_of_fold.balanced(blend, out_of_fold.weights)
        blend = out_of_fold.with_threshold(blend, out_of_fold.weights)
    return ModelSelection(blend, corrected)


def refit(found: SearchResult, combination: ModelSelection, pool: Pool) -> TrainingResult:
    """Fit the chosen members on all rows."""
    out_of_fold, blend, problem = found.out_of_fold, combination.blend, found.problem
    used = np.flatnonzero(blend.weights)
    parts = tuple(
        EnsembleMember(
            candidate := out_of_fold.results[m].candidate,
            int(blend.stages[m]),
            float(blend.weights[m]),
            seed_count(candidate, blend.weights[m], len(problem)),
        )
        for m in used
    )
    metric = out_of_fold.metric
    recipe = Recipe(metric.name, parts, blend.offset, blend.payoff, metric.costs)
    jobs = [(part.candidate, part.stage, repeat) for part in parts for repeat in range(part.seeds)]
    whole = replace(out_of_fold.context, problem=problem, importance=found.importance)
    if out_of_fold.context.problem is problem:
        futures = [pool.submit(fit_final, found.handle, *job) for job in jobs]
        fits = [future.result() for future in futures]
    else:
        fits = [fit_final(whole, *job, threads=pool.size) for job in jobs]
    weights = np.array([part.weight / part.seeds for part in parts for _ in range(part.seeds)])
    base = whole.baseline()
    # A user's pipeline may have asked for a column that was no feature.
    problem = problem.with_features(dict.fromkeys(c for f in fits for c in f.members[0].columns))
    ensemble = _assembled(problem, recipe, fits, [fit.members[0] for fit in fits], weights, base)

    fold_models, new = [], out_of_fold.scored[out_of_fold.is_new]
    for fold, (train, test) in enumerate(out_of_fold.context.splits):
        fits = [fit for m in used if (fit := out_of_fold.results[m].folds[fold].fit)]
        if fits:
            members = [f.members[: p.stage + 1][-1] for f, p in zip(fits, parts, strict=True)]
            base = out_of_fold.context.baseline(train)
            model = _assembled(problem, recipe, fits, members, blend.weights[used], base)
            fold_models.append((model, found.sample[test[np.isin(test, new)]]))
    return TrainingResult(
        problem,
        found.folds,
        replace(out_of_fold.metric, payoff=blend.payoff),
        ensemble,
        found.sample[new],
        out_of_fold.predict(blend)[out_of_fold.is_new],
        tuple(fold_models),
        combination.corrected.scores[out_of_fold.metric.name],
    )


def calibrate(
    found: SearchResult, combination: ModelSelection, trained: TrainingResult
) -> tuple[ModelSelection, TrainingResult]:
    """For a quantile target, add the quantiles and score those instead."""
    if not found.levels:
        return combination, trained
    among = np.searchsorted(found.sample[found.out_of_fold.scored], trained.scored)
    result = with_quantiles(trained, found.levels, found.out_of_fold, among, combination.corrected)
    return ModelSelection(combination.blend, result.corrected, result.candidates), result.trained


def train_model(
    problem: Problem,
    folds: Folds,
    settings: SearchSettings | None = None,
    pool: Pool | None = None,
    **options: Any,
) -> TrainingResult:
    """All steps. The options are those of `search`."""
    pool = pool or InlinePool()
    found = search(problem, folds, settings or SearchSettings(), pool, **options)
    combination = combine(found)
    return calibrate(found, combination, refit(found, combination, pool))[1]


def _sampled(context: SearchContext) -> tuple[Ints, SearchContext]:
    """The context cut down to the rows that its splits use."""
    sample = np.unique(np.concatenate([rows for split in context.splits for rows in split]))
    splits = tuple(
        (np.searchsorted(sample, a), np.searchsorted(sample, b)) for a, b in context.splits
    )
    importance = None if context.importance is None else context.importance[sample]
    copies = None if context.copy_weights is None else context.copy_weights[sample]
    problem = context.problem.take(sample)
    return sample, replace(
        context, problem=problem, splits=splits, importance=importance, copy_weights=copies
    )


def _assembled(
    problem: Problem,
    recipe: Recipe,
    fits: Sequence[FittedStages],
    members: Sequence[FittedMember],
    weights: Floats,
    base: Floats,
) -> Ensemble:
    read = {column for member in members for column in member.columns}
    columns = tuple(column for column in problem.features if column in read)
    views = {key: view for fit in fits for key, view in fit.views.items()}
    views, members = shared_views(views, members, fits[0].encoder, problem.features[:1])
    return Ensemble(
        problem.target,
        recipe,
        columns,
        fits[0].encoder,
        views,
        tuple(members),
        weights,
        base,
        len(problem),
    )
