"""From a table to a tracked model, with a score that should hold on the next batch."""

from outfold.assessment.bounds import assess_bounds
from outfold.model.delivered import Model
from outfold.report.chapters.bounds import bounds_chapter
from outfold.report.chapters.data import contract_chapter, data_chapter
from outfold.report.chapters.diagnostics import diagnostics_chapters
from outfold.report.chapters.errors import error_chapters
from outfold.report.chapters.explanations import explanation_chapters
from outfold.report.chapters.folds import folds_chapter
from outfold.report.chapters.intervals import interval_chapters
from outfold.report.chapters.leaks import leaks_chapter
from outfold.report.chapters.learning_curve import learning_curve_chapter
from outfold.report.chapters.repeat import recipe_chapter
from outfold.report.chapters.rule_list import rule_list_chapters
from outfold.report.chapters.score import score_chapters
from outfold.runtime.result import Result
from outfold.runtime.resuming import resuming
from outfold.runtime.workers import workers
from outfold.settings.train import TrainSettings
from outfold_flows.tracked import tracked_flow
from outfold_tasks.diagnostics import run_diagnostics
from outfold_tasks.explanation import calibrate_intervals, explain_model, prepare_reasons
from outfold_tasks.folds import check_leaks, choose_folds, measure_learning
from outfold_tasks.lineage import note_training_rows
from outfold_tasks.models import load_model
from outfold_tasks.publishing import publish
from outfold_tasks.reading import define_problem, read
from outfold_tasks.reference import look_ahead, match_rows, read_against, remember_rows
from outfold_tasks.training import combine, deliver, recheck_score, recipe_of, search
from outfold_tasks.validation import draw_up_contract

# These keep a model out of the registry.
REGISTRY_GATES = ("leak", "no_signal")


@tracked_flow
def train(settings: TrainSettings) -> Result:
    """Fit, score and explain a model. Submitted stages run beside those that follow them."""
    seed = settings.seed
    table = read(settings.data, settings)
    problem = define_problem(table, settings, settings.reserved)
    recipe = recipe_of(load_model(settings.refit), problem) if settings.refit else None
    with (
        workers(settings.cores, settings.dask) as pool,
        resuming(pool, settings.budget) as fits,
    ):
        contract = draw_up_contract.submit(table, problem.target.name, settings.suite)
        if settings.suite and contract.result().broken:
            return publish(
                [contract_chapter(contract.result()), data_chapter(table, problem)], [table]
            )

        plan = choose_folds(problem, settings, settings.keep)
        leaks = check_leaks(plan, settings.keep, seed)
        problem, folds = leaks.problem, plan.folds
        curve = measure_learning.submit(problem, folds, seed)
        batch = (
            read_against(settings.against, settings, table, problem) if settings.against else None
        )
        importance = None if batch is None else match_rows(problem, batch, seed)

        found = search(problem, folds, settings, fits, importance, recipe)
        combination = combine(found)
        trained = deliver(found, combination, fits)
        recheck = recheck_score(trained, settings, pool) if settings.recheck else None

        explanation = explain_model.submit(trained, settings)
        diagnosis = run_diagnostics.submit(
            problem, folds, settings, (trained.scored, trained.held_out)
        )
        conformal = calibrate_intervals(trained, settings)
        background = prepare_reasons(trained, settings)
        tried = sum(trial.stages for trial in found.panel.trials)
        chapters = [
            *score_chapters(found, combination, recheck),
            folds_chapter(plan),
            leaks_chapter(leaks),
            data_chapter(table, problem),
            contract_chapter(contract.result()),
            learning_curve_chapter(curve.result()),
            *rule_list_chapters(trained),
            *error_chapters(trained),
            *interval_chapters(conformal),
            *([bounds_chapter(assess_bounds(trained, tried))] if problem.target.classes else []),
            recipe_chapter(trained),
        ]
        reference = remember_rows(trained, explanation.result().importance, table, seed)
        chapters += [
            *look_ahead(trained, reference, batch, seed),
            *explanation_chapters(explanation.result()),
            *diagnostics_chapters(diagnosis.result()),
        ]
        model = Model(
            table.schema,
            trained.ensemble,
            problem.target,
            trained.score,
            conformal,
            background,
            reference,
            contract.result().suite,
        )
        if settings.register_as:
            note_training_rows(table, problem.target.name, trained.ensemble.columns)
        tables = [table] if batch is None else [table, batch]
        return publish(chapters, tables, model, REGISTRY_GATES if settings.register_as else ())
