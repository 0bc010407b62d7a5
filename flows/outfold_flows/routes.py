"""The stages of the train flow that fit and score the routes beside the main model."""

from dataclasses import replace

from outfold.analysis.assessment.choose_folds import FoldPlan
from outfold.analysis.assessment.route_plans import RoutePlan, first_folds
from outfold.analysis.drift.reference import Reference
from outfold.core.problem import Problem
from outfold.core.settings.analysis import ExplanationSettings
from outfold.core.settings.learn import SearchSettings
from outfold.core.settings.runs import TrainSettings
from outfold.learn.monotone import is_constrained
from outfold.learn.own_candidates import without_own
from outfold.learn.search.shortlist import not_shortlisted
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.report.chapters.routes import route_chapter
from outfold.report.chapters.series import series_chapter
from outfold.serving.model import Model
from outfold.serving.predictors.router import Calibration, Route, Router
from outfold.serving.predictors.target_model import TargetModel
from outfold_flows.fitting import Addition, Fitted, Fitter
from outfold_tasks.explanation import calibrate_intervals, measure_importance
from outfold_tasks.reference import remember_rows
from outfold_tasks.routes import score_again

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
    checked = main.trained.problem
    leaks = plan.problem.features.columns.difference(checked.features.columns)
    own = settings.model_copy(update={"replay": None, "recheck": None})
    routes, chapters = [], []
    for each in wanted_routes(plan, fitter.earlier, settings):
        problem = plan.problem if each.problem is None else each.problem
        problem = problem.without({n: checked.dropped[n] for n in leaks if n in problem.features})
        # Quantiles are calibrated inside the model, so they need a model for each case.
        if each.problem is None and not main.model.target.quantiles:
            model: TargetModel | Calibration = _scored_again(fitter, each, main, own)
            naive = None
        else:
            fitted = _fitted(fitter, each, problem, main, own)
            model, naive = fitted.model, fitted.naive
            found = [f for c in fitted.chapters for f in c.findings if f.code in _OF_THE_FOLDER]
            chapters += [Chapter("models", "Stored with a route", findings=found)] if found else []
        routes.append(Route(each.name, each.conditions, model))
        chapters += [route_chapter(each, model.score), *([series_chapter(naive)] if naive else [])]
    return Addition(lambda model: Router(model, tuple(routes)), chapters) if routes else Addition()


def _fitted(
    fitter: Fitter, plan: RoutePlan, problem: Problem, main: Fitted, settings: TrainSettings
) -> Fitted:
    folds = plan.folds if settings.budget else first_folds(problem, plan.folds)
    recipe = main.model.recipe if plan.problem is None else None
    if fitter.earlier:
        recipe = fitter.earlier.predictor.parts[plan.name].recipe
    without = not_shortlisted(
        problem, without_own(settings.part(SearchSettings)), main.model.recipe
    )
    fitted = fitter.fit(problem, folds, settings, recipe=recipe, without=without, share=ROUTE_SHARE)
    reference = _reference(fitter, plan, fitted.trained, settings)
    return replace(fitted, model=replace(fitted.model, reference=reference))


def _scored_again(
    fitter: Fitter, plan: RoutePlan, main: Fitted, settings: TrainSettings
) -> Calibration:
    folds = first_folds(main.trained.problem, plan.folds)
    trained = score_again(main.trained, folds, settings, fitter.pool)
    fitter.fits_left -= ROUTE_SHARE
    conformal = calibrate_intervals(trained, settings.seed) if main.model.conformal else None
    return Calibration(trained.score, conformal, _reference(fitter, plan, trained, settings))


def _reference(
    fitter: Fitter, plan: RoutePlan, trained: TrainingResult, settings: TrainSettings
) -> Reference:
    """The IDs are left out, as they would differ from the training rows' in every batch."""
    importance = measure_importance(trained.single_valued(), settings.part(ExplanationSettings))
    return remember_rows(trained, importance, fitter.table, settings.seed, plan.ids)
