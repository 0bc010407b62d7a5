"""The engine's three steps: search the candidates, combine them, and fit the model to deliver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from outfold.arrays import Floats, Ints
from outfold.engine.candidate import Ingredient, Recipe
from outfold.engine.clock import Clock, copies_of
from outfold.engine.correction import Corrected, correct
from outfold.engine.decisions import cost_matrix
from outfold.engine.ensemble import Ensemble, Member
from outfold.engine.jobs import Fit, Study, fit_final
from outfold.engine.panel import Choice, Panel, base_margins
from outfold.engine.plan import Shape, plan, repeats
from outfold.engine.pool import InlinePool, Pool, one_thread
from outfold.engine.search import LeftOut, Progress, Scheduler
from outfold.engine.splits import search_splits
from outfold.engine.trained import Trained
from outfold.errors import OutfoldError
from outfold.metrics import Metric, get_metric
from outfold.problem import Problem, Target
from outfold.resampling.folds import Folds
from outfold.settings.engine import EngineSettings

# A larger table stays in this process, where the final fits take turns on all cores.
_MOST_SHARED_CELLS = 8_000_000


@dataclass(frozen=True)
class Search:
    problem: Problem
    folds: Folds
    importance: Floats | None
    # The problem's positions that the panel's study holds: all, unless the table is very long.
    sample: Ints
    panel: Panel
    left_out: tuple[LeftOut, ...]
    # The study, as the pool shares it.
    handle: Any

    @property
    def replay(self) -> dict[str, int]:
        """The setting that makes this same search again, whatever the clock says."""
        return {trial.candidate.name: trial.stages for trial in self.panel.trials}


@dataclass(frozen=True)
class Combination:
    choice: Choice
    corrected: Corrected


def metric_of(settings: EngineSettings, target: Target) -> Metric:
    costs = None if settings.costs is None else cost_matrix(settings.costs, target)
    return replace(get_metric(settings.metric, target), costs=costs)


def check_settings(problem: Problem, settings: EngineSettings) -> None:
    """Refuse a metric, cost or model that does not suit the target, without fitting anything."""
    metric_of(settings, problem.target)
    plan(Shape.of(problem), settings)


def search(
    problem: Problem,
    folds: Folds,
    settings: EngineSettings,
    pool: Pool,
    *,
    deadline: float | None = None,
    importance: Floats | None = None,
    recipe: Recipe | None = None,
    progress: Progress = lambda name: None,
) -> Search:
    """Fit candidates on the folds, calling `progress` with the name of each that finishes.

    `deadline`, on the scale of time.monotonic, is for all three steps. `importance` weights the
    rows to resemble another batch. With a `recipe`, only that is fitted, and nothing is chosen.
    """
    shape = Shape.of(problem)
    if recipe is None:
        candidates, stages = plan(shape, settings, importance is not None), settings.replay or {}
        candidates = [each for each in candidates if not stages or each.name in stages]
    else:
        settings = settings.model_copy(update={"metric": settings.metric or recipe.metric})
        candidates = [part.candidate for part in recipe.ingredients]
        stages = {part.candidate.name: part.stage + 1 for part in recipe.ingredients}
    metric = metric_of(settings, problem.target)

    splits = search_splits(problem, folds, repeats(shape, settings), settings.seed)
    study = Study(
        problem, splits, settings.seed, metric.name == "mae", settings.outliers, importance
    )
    sample = np.arange(len(problem))
    if problem.features.size > _MOST_SHARED_CELLS:
        sample, study = _sampled(study)
    clock = None if deadline is None or stages else Clock(study, pool.size, deadline, len(problem))
    handle = pool.share(study)
    # A family that the user named is always compared.
    race = not (stages or settings.models or settings.fewest_features)
    with one_thread():
        trials, left_out = Scheduler(study, handle, metric, pool, clock, race).run(
            candidates, stages, progress
        )
    if not trials or (recipe is not None and left_out):
        causes = "; ".join(f"{each.candidate}: {each.detail}" for each in left_out[:3])
        raise OutfoldError(f"No model could be fitted ({causes or 'replay names no candidate'}).")
    panel = Panel(study, trials, metric, settings.fewest_features, recipe)
    return Search(problem, folds, importance, sample, panel, tuple(left_out), handle)


def combine(found: Search) -> Combination:
    panel = found.panel
    with one_thread():
        choice = panel.choose(panel.weights)
        corrected = correct(panel, choice, found.folds.units[found.sample], panel.study.seed)
    gain = corrected.over_baseline
    if not gain.significant and panel.recipe is None:
        # Weak signal often fails a test, so the model is drawn toward the base rate, not dropped.
        evidence = max(gain.value / gain.error, 0) ** 2 if gain.error else 0
        choice = replace(choice, weights=choice.weights * max(evidence / (1 + evidence), 0.25))
        choice = panel.with_decisions(choice, panel.weights)
    return Combination(choice, corrected)


def deliver(found: Search, combination: Combination, pool: Pool) -> Trained:
    panel, choice, problem = found.panel, combination.choice, found.problem
    used = np.flatnonzero(choice.weights)
    parts = tuple(
        Ingredient(
            candidate := panel.trials[m].candidate,
            int(choice.stages[m]),
            float(choice.weights[m]),
            copies_of(candidate, choice.weights[m], len(problem)),
        )
        for m in used
    )
    recipe = Recipe(panel.metric.name, parts, choice.offset, choice.payoff)
    jobs = [(part.candidate, part.stage, copy) for part in parts for copy in range(part.copies)]
    if panel.study.problem is problem:
        futures = [pool.submit(fit_final, found.handle, *job) for job in jobs]
        fits = [future.result() for future in futures]
    else:
        whole = replace(panel.study, problem=problem, importance=found.importance)
        fits = [fit_final(whole, *job, threads=pool.size) for job in jobs]
    weights = np.array([part.weight / part.copies for part in parts for _ in range(part.copies)])
    base = base_margins(problem, slice(None), panel.study.absolute)
    ensemble = _assembled(problem, recipe, fits, [fit.members[0] for fit in fits], weights, base)

    fold_models = []
    for fold, (train, test) in enumerate(panel.study.splits):
        fits = [fit for m in used if (fit := panel.trials[m].results[fold].fit)]
        if fits:
            members = [f.members[: p.stage + 1][-1] for f, p in zip(fits, parts, strict=True)]
            base = base_margins(panel.study.problem, train, panel.study.absolute)
            model = _assembled(problem, recipe, fits, members, choice.weights[used], base)
            fold_models.append((model, found.sample[test]))
    return Trained(
        problem,
        found.folds,
        replace(panel.metric, payoff=choice.payoff),
        ensemble,
        found.sample[panel.scored],
        panel.predict(choice),
        tuple(fold_models),
        combination.corrected.scores[panel.metric.name],
    )


def train_model(
    problem: Problem,
    folds: Folds,
    settings: EngineSettings | None = None,
    pool: Pool | None = None,
    **options: Any,
) -> Trained:
    """All three steps. The options are those of `search`."""
    pool = pool or InlinePool()
    found = search(problem, folds, settings or EngineSettings(), pool, **options)
    return deliver(found, combine(found), pool)


def _sampled(study: Study) -> tuple[Ints, Study]:
    """The study cut down to the rows that its splits use."""
    sample = np.unique(np.concatenate([rows for split in study.splits for rows in split]))
    splits = tuple(
        (np.searchsorted(sample, a), np.searchsorted(sample, b)) for a, b in study.splits
    )
    importance = None if study.importance is None else study.importance[sample]
    return sample, replace(
        study, problem=study.problem.take(sample), splits=splits, importance=importance
    )


def _assembled(
    problem: Problem,
    recipe: Recipe,
    fits: Sequence[Fit],
    members: Sequence[Member],
    weights: Floats,
    base: Floats,
) -> Ensemble:
    read = {column for member in members for column in member.columns}
    columns = tuple(column for column in problem.features if column in read)
    views = {key: view for fit in fits for key, view in fit.views.items()}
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
