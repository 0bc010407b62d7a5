"""The sequences of stages in the train flow: fit a target, add further models, and review."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from outfold.analysis.assessment.bounds import assess_bounds
from outfold.analysis.assessment.choose_folds import FoldPlan
from outfold.analysis.assessment.naive_baseline import NaiveBaseline, naive_baseline
from outfold.analysis.assessment.quantile_coverage import quantile_coverage
from outfold.analysis.predictor import ServedPredictor
from outfold.core.arrays import Floats
from outfold.core.problem import Problem
from outfold.core.settings.analysis import ExplanationSettings, InferenceSettings
from outfold.core.settings.runs import TrainSettings
from outfold.data.table import Table
from outfold.learn.candidate import Recipe
from outfold.learn.pool import Pool
from outfold.learn.resampling.folds import Folds
from outfold.learn.targets import on_shared_folds
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.report.chapters.bounds import bounds_chapter
from outfold.report.chapters.diagnostics import diagnostics_chapters
from outfold.report.chapters.errors import error_chapters
from outfold.report.chapters.explanations import explanation_chapters
from outfold.report.chapters.further_targets import further_chapters
from outfold.report.chapters.intervals import interval_chapters
from outfold.report.chapters.leakage import leakage_chapter
from outfold.report.chapters.quantiles import quantiles_chapter
from outfold.report.chapters.repeat import recipe_chapter
from outfold.report.chapters.rule_list import rule_list_chapters
from outfold.report.chapters.score import score_chapters
from outfold.serving.model import Model
from outfold.serving.predictors.multi_target import MultiTarget
from outfold.serving.predictors.target_model import TargetModel
from outfold.serving.ranges import order_preserving, training_ranges
from outfold_tasks.diagnostics import run_diagnostics
from outfold_tasks.explanation import (
    calibrate_intervals,
    explain_model,
    prepare_reasons,
)
from outfold_tasks.folds import check_leakage
from outfold_tasks.reference import find_worst_slice, judge_ahead, remember_rows
from outfold_tasks.training import calibrate_quantiles, combine, deliver, recheck_score, recipe_of
from outfold_tasks.training import search as search_models


@dataclass(frozen=True)
class Fitted:
    trained: TrainingResult
    model: TargetModel
    chapters: list[Chapter]
    # Each candidate's number of stages.
    tried: dict[str, int]
    naive: NaiveBaseline | None = None


@dataclass(frozen=True)
class Addition:
    """Further models, as the composite that they form with the predictor so far."""

    around: Callable[[Any], ServedPredictor] = lambda predictor: predictor
    chapters: Sequence[Chapter] = ()


@dataclass
class Fitter:
    """What the fits of one run share."""

    table: Table
    pool: Pool
    # The model whose recipes are repeated.
    earlier: Model | None
    # They share what is left of the time budget.
    fits_left: float

    def fit(
        self,
        problem: Problem,
        folds: Folds,
        settings: TrainSettings,
        importance: Floats | None = None,
        *,
        recipe: Recipe | None = None,
        without: Collection[str] = (),
        share: float = 1.0,
    ) -> Fitted:
        """`without` names candidates to leave out. `share` is this fit's part of `fits_left`."""
        if self.earlier and not recipe:
            recipe = recipe_of(self.earlier, problem, settings.metric)
        found = search_models(
            problem, folds, settings, self.pool, importance, recipe, self.fits_left / share, without
        )
        self.fits_left -= share
        combination = combine(found)
        if naive := naive_baseline(found, combination):
            combination = naive.applied(combination)
        trained = deliver(found, combination, self.pool)
        if found.levels:
            combination, trained = calibrate_quantiles(found, combination, trained)
        recheck = recheck_score(trained, settings, self.pool) if settings.recheck else None
        has_intervals = problem.target.type.supports("prediction_intervals")
        model = TargetModel(
            trained.ensemble,
            trained.score,
            order_preserving(training_ranges(problem.features), trained.ensemble.target.monotone),
            calibrate_intervals(trained.single_valued(), settings.seed) if has_intervals else None,
            prepare_reasons(trained.single_valued(), settings.seed),
        )
        chapters = [*score_chapters(found, combination, recheck, naive), recipe_chapter(trained)]
        return Fitted(trained, model, chapters, found.replay, naive)


def fit_further_targets(
    fitter: Fitter, further: list[Problem], plan: FoldPlan, settings: TrainSettings
) -> Addition:
    """Each on the main target's folds, with its own search for leaks."""
    if not further:
        return Addition()
    models, chapters = [], {}
    for other in further:
        problem, folds = on_shared_folds(other, plan.problem, plan.folds)
        own = settings.for_further_target(problem.target.name)
        leaks = check_leakage(replace(plan, problem=problem, folds=folds), own.keep, own.seed)
        fitted = fitter.fit(leaks.problem, folds, own)
        models.append(fitted.model)
        chapters[own.target] = [*fitted.chapters, leakage_chapter(leaks)]
    return Addition(lambda main: MultiTarget(main, tuple(models)), further_chapters(chapters))


def review(
    fitted: Fitted, routing: Addition, table: Table, batch: Table | None, settings: TrainSettings
) -> Fitted:
    """Add the errors, explanations, diagnostics and drift reference."""
    trained = fitted.trained.single_valued()
    problem = trained.problem.using(trained.ensemble.columns)
    assert fitted.model.conformal
    explanation = explain_model.submit(trained, settings.part(ExplanationSettings))
    held_out, inference = (trained.scored, trained.held_out), settings.part(InferenceSettings)
    diagnosis = run_diagnostics.submit(problem, trained.folds, inference, held_out)
    chapters = [*fitted.chapters, *rule_list_chapters(trained), *error_chapters(trained)]
    importance = explanation.result().importance
    if fitted.model.target.quantiles:
        chapters.insert(
            len(fitted.chapters), quantiles_chapter(quantile_coverage(fitted.trained, importance))
        )
    reference = remember_rows(fitted.trained, importance, table, settings.seed)
    model = replace(fitted.model, reference=reference)
    chapters.append(find_worst_slice(fitted.trained, reference, settings.seed))
    chapters += interval_chapters(fitted.model.conformal)
    if problem.target.classes:
        chapters.append(bounds_chapter(assess_bounds(trained, sum(fitted.tried.values()))))
    if batch is not None:
        chapters += judge_ahead(routing.around(model), batch, settings.seed)
    chapters += explanation_chapters(explanation.result())
    chapters += diagnostics_chapters(diagnosis.result())
    return replace(fitted, model=model, chapters=chapters)
