"""The steps of the model search. Their names are those of a run's `seconds/` metrics."""

import time
from collections.abc import Collection

from prefect import get_run_logger

from outfold.adapters.run import progress
from outfold.adapters.run.current import current_run
from outfold.analysis.assessment.nested_validation import recheck
from outfold.analysis.audit.run import audited_columns
from outfold.analysis.diagnostics.outlier_weights import outlier_weights
from outfold.analysis.validation.suites import meta_of
from outfold.core.arrays import Floats
from outfold.core.errors import InputError
from outfold.core.findings import Finding
from outfold.core.problem import Problem
from outfold.core.problem_types.quantile import QUANTILE
from outfold.core.settings.data import TargetSettings
from outfold.core.settings.learn import FoldSettings, RecheckSettings, SearchSettings
from outfold.core.settings.runs import TrainSettings
from outfold.data.names import fold
from outfold.data.table import Table
from outfold.learn import training as engine
from outfold.learn.candidate import Recipe
from outfold.learn.pool import Pool
from outfold.learn.resampling.folds import Folds
from outfold.learn.targets import build_problems
from outfold.learn.trained import TrainingResult
from outfold.learn.training import ModelSelection, SearchResult
from outfold.serving.model import Model, require_metric
from outfold_tasks.stage import stage

_SEARCHING = "Fitting the candidates"


@stage("Finding the target and the features")
def define_problems(table: Table, settings: TrainSettings) -> list[Problem]:
    target, folds = settings.part(TargetSettings), settings.part(FoldSettings)
    problems = build_problems(table, target, settings.also, folds)
    audited_columns(table, settings.audit, problems[0].target)
    return problems


@stage(_SEARCHING)
def search(
    problem: Problem,
    folds: Folds,
    settings: TrainSettings,
    pool: Pool,
    importance: Floats | None,
    recipe: Recipe | None,
    fits_left: float,
    without: Collection[str] = (),
) -> SearchResult:
    finished: list[str] = []

    def tell(name: str) -> None:
        finished.append(name)
        get_run_logger().info("%s is fitted on every fold", name)
        progress.watcher().advanced(_SEARCHING, f"{len(finished)} done, last {name}")

    return engine.search(
        problem,
        folds,
        settings.part(SearchSettings),
        pool,
        deadline=engine_deadline(settings, problem, fits_left),
        importance=importance,
        row_weights=outlier_weights(settings.outliers, settings.seed),
        recipe=recipe,
        without=without,
        progress=tell,
    )


@stage("Combining them, and correcting the score")
def combine(found: SearchResult) -> ModelSelection:
    return engine.combine(found)


@stage("Fitting the model on all rows")
def deliver(found: SearchResult, combination: ModelSelection, pool: Pool) -> TrainingResult:
    return engine.refit(found, combination, pool)


@stage("Fitting and calibrating the quantiles")
def calibrate_quantiles(
    found: SearchResult, combination: ModelSelection, trained: TrainingResult
) -> tuple[ModelSelection, TrainingResult]:
    return engine.calibrate(found, combination, trained)


@stage("Repeating the search to check the score")
def recheck_score(trained: TrainingResult, settings: TrainSettings, pool: Pool) -> Finding:
    weights = outlier_weights(settings.outliers, settings.seed)
    return recheck(trained, settings.part(RecheckSettings), pool, weights)


def recipe_of(model: Model, problem: Problem, metric: str | None) -> Recipe:
    """A recipe holds a weight for each class, so it suits only the same kind of target."""
    now, parts = problem.target, list(model.predictor.parts.values())
    part = next((each for each in parts if each.target.name == now.name), next(iter(parts), None))
    if part is None or (part.target.task, part.target.classes) != (now.task, now.classes):
        raise InputError(
            f"The model to refit was not made for a {now.task} target with the values of "
            f"{now.name!r}. Leave out refit, to search afresh."
        )
    if metric is None:
        require_metric(part, None)
    return part.recipe


def still_dropped(model: Model, table: Table, settings: TrainSettings) -> list[str]:
    """The table's columns that were dropped from the model, and that no setting names now."""
    dropped = set(map(fold, meta_of(model.contract or {}).get("dropped", ())))
    named = (*settings.drop, *settings.keep, *settings.also, *settings.structure)
    named += (*settings.increasing, *settings.decreasing)
    named += (settings.exposure or "",)
    dropped -= {fold(name) for name in (settings.target, settings.weight, *named) if name}
    return [name for name in table.frame if fold(name) in dropped]


def engine_deadline(settings: TrainSettings, problem: Problem, fits_left: float) -> float | None:
    """When the engine must be done, if the report is to be ready within the budget."""
    if settings.budget is None:
        return None
    # Rough seconds for the later stages. They work on samples, so level off as tables grow.
    size = min(problem.features.size * problem.target.outputs / 1_000_000, 1) ** 0.5
    later = 3.5 + 3 * size + 1.5 * bool(settings.against) + 15 * (settings.explain == "thorough")
    later += 2 * size * (1 + len(settings.quantiles)) * (settings.task == QUANTILE.name)
    spent = time.time() - current_run().record.started
    return time.monotonic() + (settings.budget - spent - later) / fits_left
