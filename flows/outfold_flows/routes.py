"""The stages of the train flow that fit and score the routes beside the main model."""

from dataclasses import replace
from functools import cache

from outfold.analysis.assessment.choose_folds import FoldPlan
from outfold.analysis.assessment.route_plans import RoutePlan, first_folds
from outfold.analysis.assessment.subset_score import on_subset
from outfold.core.problem import Problem
from outfold.core.settings.analysis import ExplanationSettings
from outfold.core.settings.learn import SearchSettings
from outfold.core.settings.runs import TrainSettings
from outfold.learn.monotone import is_constrained
from outfold.learn.own_candidates import without_own
from outfold.learn.search.shortlist import not_shortlisted
from outfold.report.blocks import Chapter
from outfold.report.chapters.routes import route_chapter
from outfold.report.chapters.series import series_chapter
from outfold.serving.model import Model
from outfold.serving.predictors.router import Calibration, Route, Router
from outfold.serving.predictors.target_model import TargetModel
from outfold_flows.fitting import Addition, Fitted, Fitter
from outfold_tasks.explanation import calibrate_intervals, measure_importance
from outfold_tasks.reference import remember_rows

# Of a time budget, against the main search's 1: a shortlist takes about this much as long.
ROUTE_SHARE = 0.3
# These findings hold for the whole model folder, whichever of its models they are about.
_OF_THE_FOLDER = ("holds_rows", "own_code")


def wanted_routes(
    plan: FoldPlan, earlier: Model | None, settings: TrainSettings
) -> list[RoutePlan]:
    """A refit searches for nothing, so it has only the routes that its model had."""
    searching = settings.part(SearchSettings)
    return [
        each
        for each in plan.routes
        if (not earlier or each.name in earlier.predictor.parts)
        # The step from one model to the other would not be monotone.
        and not is_constrained(each.columns, searching)
        and not (each.problem and is_constrained(each.problem.dropped, searching))
    ]


def fit_routes(fitter: Fitter, plan: FoldPlan, main: Fitted, settings: TrainSettings) -> Addition:
    checked, explaining = main.trained.problem, settings.part(ExplanationSettings)
    leaks = plan.problem.features.columns.difference(checked.features.columns)
    main_importance = cache(lambda: measure_importance(main.trained.single_valued(), explaining))
    routes, chapters = [], []
    for each in wanted_routes(plan, fitter.earlier, settings):
        model: TargetModel | Calibration
        if each.problem is not None:
            reasons = {
                name: checked.dropped[name] for name in leaks if name in each.problem.features
            }
            fitted = _fitted(fitter, each, each.problem.without(reasons), main, settings)
            trained, model, told = fitted.trained, fitted.model, _told_of(fitted)
            importance = measure_importance(trained.single_valued(), explaining)
        elif subset := on_subset(main.trained, each.folds, settings.seed):
            trained, told, importance = subset, [], main_importance()
            conformal = main.model.conformal and calibrate_intervals(
                trained.single_valued(), settings.seed
            )
            model = Calibration(trained.score, conformal, None)
        else:
            continue
        # The IDs are left out, as they would differ from the training rows' in every batch.
        reference = remember_rows(trained, importance, fitter.table, settings.seed, each.ids)
        route = Route(each.name, each.conditions, replace(model, reference=reference))
        # Feature selection may have found no use for knowing the entity.
        if set(route.ids) <= set(trained.ensemble.columns):
            routes.append(route)
            chapters += [route_chapter(each, trained.score), *told]
    return Addition(lambda model: Router(model, tuple(routes)), chapters) if routes else Addition()


def _fitted(
    fitter: Fitter, plan: RoutePlan, problem: Problem, main: Fitted, settings: TrainSettings
) -> Fitted:
    folds = plan.folds if settings.budget else first_folds(problem, plan.folds)
    recipe = fitter.earlier.predictor.parts[plan.name].recipe if fitter.earlier else None
    searching = without_own(settings.part(SearchSettings))
    without = not_shortlisted(problem, searching, main.model.recipe)
    own = settings.model_copy(update={"replay": None, "recheck": None})
    return fitter.fit(problem, folds, own, recipe=recipe, without=without, share=ROUTE_SHARE)


def _told_of(fitted: Fitted) -> list[Chapter]:
    """What the report must say of a route's own model, beyond its score."""
    found = [f for each in fitted.chapters for f in each.findings if f.code in _OF_THE_FOLDER]
    chapters = [Chapter("models", "Stored with a route", findings=found)] if found else []
    return [*chapters, series_chapter(fitted.naive)] if fitted.naive else chapters
