"""From a table to a tracked model, with a score that should hold on the next batch."""

from dataclasses import replace

from outfold.adapters.result import Result
from outfold.adapters.run.workers import workers
from outfold.analysis.validation.suites import without_values
from outfold.core.settings.data import ColumnSettings, ReadSettings
from outfold.core.settings.runs import PoolSettings, TrainSettings
from outfold.data.uninformative_columns import drop_and_keep
from outfold.learn.pool import Pool
from outfold.report.chapters.answers import training_answer, untrained_answer
from outfold.report.chapters.data import contract_chapter, data_chapter
from outfold.report.chapters.folds import folds_chapter
from outfold.report.chapters.leakage import leakage_chapter
from outfold.report.chapters.learning_curve import learning_curve_chapter
from outfold.serving.model import Model, stored_schema
from outfold_flows.fitting import Fitter, fit_further_targets, review
from outfold_flows.related import RelatedSteps
from outfold_flows.routes import ROUTE_SHARE, fit_routes, wanted_routes
from outfold_flows.tracked import tracked_flow
from outfold_tasks.audit import audit_trained
from outfold_tasks.champions import note_training_rows
from outfold_tasks.constraints import assess_constraints
from outfold_tasks.folds import choose_folds, measure_learning_curve
from outfold_tasks.inherited import inherited_settings
from outfold_tasks.models import load_model
from outfold_tasks.publishing import publish
from outfold_tasks.reading import read
from outfold_tasks.reference import match_rows, read_against
from outfold_tasks.tracking import make_comparable
from outfold_tasks.training import define_problems, still_dropped
from outfold_tasks.validation import create_contract

# These keep a model out of the registry.
REGISTRY_GATES = ("leak", "no_signal")
# The search without monotone constraints gets this much of a budget, as a share of another's.
_UNCONSTRAINED_SHARE = 0.4


@tracked_flow
def train(settings: TrainSettings) -> Result:
    """Fit, score and explain a model."""
    with workers(settings.part(PoolSettings), settings.budget) as pool:
        return _train(settings, pool)


def _train(settings: TrainSettings, pool: Pool) -> Result:
    """A submitted stage runs beside those that follow it."""
    reading = settings.part(ReadSettings)
    table = read(settings.data, reading)
    earlier = load_model(settings.refit) if settings.refit else None
    if earlier and earlier.target:
        settings = settings.model_copy(update=inherited_settings(earlier.target, settings))
    if earlier and (again := still_dropped(earlier, table, settings)):
        settings = settings.model_copy(update={"drop": (*settings.drop, *again)})
        # It was read before these were known, so its notes may quote them.
        notes = (note if note.column else replace(note, examples=()) for note in table.notes)
        table = replace(table, notes=tuple(note for note in notes if note.column not in again))
        reading = settings.part(ReadSettings)
    related = RelatedSteps(table, settings, earlier)
    own, table = table, related.table
    problem, *further = map(related.marked, define_problems(table, settings))
    supports, seed = problem.target.type.supports, settings.seed
    dropped = drop_and_keep(table, settings.part(ColumnSettings))[0]
    contract = create_contract.submit(own, problem.target.name, dropped, settings.suite)
    if settings.suite and contract.result().broken:
        checked = [data_chapter(own, problem), contract_chapter(contract.result())]
        return publish([untrained_answer(checked, own), *checked], [own])

    plan = choose_folds(*related.for_folds(problem), settings.keep)
    leaks = related.check_leakage(plan)
    problem, folds = leaks.problem, plan.folds
    curve = supports("learning_curve") and measure_learning_curve.submit(problem, folds, seed)
    batch = None
    if settings.against:
        batch = related.joined(read_against(settings.against, reading, own, problem.using(())))
    importance = None if batch is None else match_rows(problem, batch, seed)

    routes = [each for each in wanted_routes(plan, earlier, settings) if each.problem is not None]
    has_constraints = bool(settings.increasing or settings.decreasing)
    fits = 1 + ROUTE_SHARE * len(routes) + len(further) + _UNCONSTRAINED_SHARE * has_constraints
    fitter = Fitter(table, pool, earlier, fits_left=fits)
    main = fitter.fit(problem, folds, settings, importance)
    make_comparable(main.trained)
    by_case = fit_routes(fitter, plan, main, settings)
    by_target = fit_further_targets(fitter, further, plan, settings)
    if has_constraints:
        main.chapters.extend(assess_constraints(main.trained, list(main.tried), settings, pool))
    if supports("model_review"):
        main = review(main, by_case, table, batch, settings)
    predictor = by_target.around(by_case.around(main.model))

    used = {*problem.features, *predictor.columns}
    used |= {each.target.name for each in (problem, *further)}
    suite = without_values(contract.result().suite, set(table.frame) - used)
    # The format of an ID that only routes a row is stored if it is a number's, which names nobody.
    read_by_parts = {name for part in predictor.parts.values() for name in part.columns}
    used |= {name for name in read_by_parts if table.schema.types[name] == "number"}
    # A later batch is put in order by its time, even if that is no feature.
    used |= {main.model.reference.records.time or ""} if main.model.reference else set()
    audit, audited = audit_trained(main.trained, table, settings, earlier)
    model = Model(stored_schema(table.schema, used, dropped), predictor, suite, audit=audit)
    model, of_related = related.delivered(model, main.trained)
    chapters = [
        *main.chapters,
        *audited,
        *by_case.chapters,
        *by_target.chapters,
        data_chapter(own, problem),
        *of_related,
        folds_chapter(plan),
        leakage_chapter(leaks),
        contract_chapter(replace(contract.result(), suite=model.contract or suite)),
        *([learning_curve_chapter(curve.result())] if curve else []),
    ]
    if settings.register_as:
        note_training_rows(own, problem.target.name, main.model.columns)
    tables = [table] if batch is None else [table, batch]
    gates = (*REGISTRY_GATES, "look_ahead")
    answer = training_answer(chapters, main.trained, own, (*gates, *settings.fail_on))
    return publish([answer, *chapters], tables, model, gates if settings.register_as else ())
