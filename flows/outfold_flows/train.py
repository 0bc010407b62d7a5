"""From a table to a tracked model, with a score that should hold on the next batch."""

from dataclasses import replace

from outfold.adapters.runtime.result import Result
from outfold.adapters.runtime.workers import workers
from outfold.adapters.validation.learning import without_values
from outfold.analysis.assessment.choose_folds import FoldPlan
from outfold.core.problem import Problem
from outfold.core.settings.train import TrainSettings
from outfold.data.usable import chosen_columns
from outfold.learn.pool import Pool
from outfold.learn.targets import on_shared_folds
from outfold.report.blocks import Chapter
from outfold.report.chapters.data import contract_chapter, data_chapter
from outfold.report.chapters.folds import folds_chapter
from outfold.report.chapters.further_targets import further_chapters
from outfold.report.chapters.leakage import leakage_chapter
from outfold.report.chapters.learning_curve import learning_curve_chapter
from outfold.serving.model import Model
from outfold.serving.targets import for_further_target, stored_schema
from outfold_flows.fitting import Fitter, review
from outfold_flows.tracked import tracked_flow
from outfold_tasks.folds import check_leakage, choose_folds, measure_learning_curve
from outfold_tasks.lineage import note_training_rows
from outfold_tasks.models import load_model
from outfold_tasks.publishing import publish
from outfold_tasks.reading import read
from outfold_tasks.reference import match_rows, read_against
from outfold_tasks.tracking import make_comparable
from outfold_tasks.training import define_problems
from outfold_tasks.validation import draw_up_contract

# These keep a model out of the registry.
REGISTRY_GATES = ("leak", "no_signal")


@tracked_flow
def train(settings: TrainSettings) -> Result:
    """Fit, score and explain a model."""
    with workers(settings) as pool:
        return _train(settings, pool)


def _train(settings: TrainSettings, pool: Pool) -> Result:
    """A submitted stage runs beside those that follow it."""
    seed, ranks = settings.seed, settings.task == "ranking"
    table = read(settings.data, settings)
    problem, *further = define_problems(table, settings)
    whole = problem
    earlier = load_model(settings.refit) if settings.refit else None
    dropped = chosen_columns(table, settings)[0]
    contract = draw_up_contract.submit(table, problem.target.name, dropped, settings.suite)
    if settings.suite and contract.result().broken:
        return publish([data_chapter(table, problem), contract_chapter(contract.result())], [table])

    plan = choose_folds(problem, settings, settings.keep)
    leaks = check_leakage(plan, settings.keep, seed)
    problem, folds = leaks.problem, plan.folds
    curve = None if ranks else measure_learning_curve.submit(problem, folds, seed)
    batch = read_against(settings.against, settings, table, problem) if settings.against else None
    importance = None if batch is None else match_rows(problem, batch, seed)

    fitter = Fitter(table, pool, earlier)
    period = None if ranks or earlier else plan.period
    fitted = fitter.fit(problem, folds, settings, 1 + bool(period) + len(further), importance)
    make_comparable(fitted.trained)
    if period:
        # Its time stays a feature, but not a recoding of the target.
        recoded = plan.problem.features.columns.difference(problem.features.columns)
        within = whole.without({name: problem.dropped[name] for name in recoded})
        fitted = fitter.fill_in(fitted, within, period, settings, 1 + len(further))
    others, other_chapters = _fit_further(fitter, further, plan, settings)
    if not ranks:
        fitted = review(fitted, table, batch, settings)
    model = replace(fitted.model, others=others)
    used = {*problem.features, *model.columns, *(each.target.name for each in (problem, *further))}
    suite = without_values(contract.result().suite, set(table.frame) - used)
    # A later batch is put in order by its time, even if that is no feature.
    used |= {model.reference.records.time or ""} if model.reference else set()
    model = replace(model, contract=suite).with_schema(stored_schema(table.schema, used, dropped))
    chapters = [
        *fitted.chapters,
        *other_chapters,
        data_chapter(table, problem),
        folds_chapter(plan),
        leakage_chapter(leaks),
        contract_chapter(replace(contract.result(), suite=suite)),
        *([learning_curve_chapter(curve.result())] if curve else []),
    ]
    if settings.register_as:
        note_training_rows(table, problem.target.name, model.predictor.columns)
    tables = [table] if batch is None else [table, batch]
    return publish(chapters, tables, model, REGISTRY_GATES if settings.register_as else ())


def _fit_further(
    fitter: Fitter, further: list[Problem], plan: FoldPlan, settings: TrainSettings
) -> tuple[tuple[Model, ...], list[Chapter]]:
    """Each further target on the main one's folds, with its own search for leaks."""
    models, chapters = [], {}
    for done, other in enumerate(further):
        problem, folds = on_shared_folds(other, plan.problem, plan.folds)
        own = for_further_target(settings, problem.target.name)
        leaks = check_leakage(replace(plan, problem=problem, folds=folds), own.keep, own.seed)
        fitted = fitter.fit(leaks.problem, folds, own, len(further) - done)
        models.append(fitted.model)
        chapters[own.target] = [*fitted.chapters, leakage_chapter(leaks)]
    return tuple(models), further_chapters(chapters)
