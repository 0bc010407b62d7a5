"""The two sequences of stages that the train flow is made of: fit a target, and review the fit."""

from dataclasses import dataclass, replace

from outfold.analysis.assessment.bounds import assess_bounds
from outfold.core.arrays import Floats
from outfold.core.problem import Problem
from outfold.core.settings.train import TrainSettings
from outfold.data.table import Table
from outfold.learn.pool import Pool
from outfold.learn.resampling.folds import Folds
from outfold.learn.resampling.period import Period
from outfold.learn.resampling.plan import make_folds
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.report.chapters.bounds import bounds_chapter
from outfold.report.chapters.diagnostics import diagnostics_chapters
from outfold.report.chapters.errors import error_chapters
from outfold.report.chapters.explanations import explanation_chapters
from outfold.report.chapters.intervals import interval_chapters
from outfold.report.chapters.repeat import recipe_chapter
from outfold.report.chapters.rule_list import rule_list_chapters
from outfold.report.chapters.same_period import same_period_chapter
from outfold.report.chapters.score import score_chapters
from outfold.serving.model import Model
from outfold.serving.ranges import training_ranges
from outfold_tasks.diagnostics import run_diagnostics
from outfold_tasks.explanation import calibrate_intervals, explain_model, prepare_reasons
from outfold_tasks.reference import find_worst_slice, judge_ahead, remember_rows
from outfold_tasks.training import combine, deliver, recheck_score, recipe_of, search


@dataclass(frozen=True)
class Fitted:
    trained: TrainingResult
    model: Model
    chapters: list[Chapter]
    # Every stage of every candidate.
    tried: int


@dataclass(frozen=True)
class Fitter:
    """What the targets of one run share."""

    table: Table
    pool: Pool
    # The model whose recipes are repeated.
    earlier: Model | None

    def fit(
        self,
        problem: Problem,
        folds: Folds,
        settings: TrainSettings,
        targets_left: int,
        importance: Floats | None = None,
    ) -> Fitted:
        recipe = recipe_of(self.earlier, problem, settings.metric) if self.earlier else None
        found = search(problem, folds, settings, self.pool, importance, recipe, targets_left)
        combination = combine(found)
        trained = deliver(found, combination, self.pool)
        recheck = recheck_score(trained, settings, self.pool) if settings.recheck else None
        ranks = problem.target.task == "ranking"
        model = Model(
            self.table.schema,
            trained.ensemble,
            problem.target,
            trained.score,
            conformal=None if ranks else calibrate_intervals(trained, settings),
            background=prepare_reasons(trained, settings),
            ranges=training_ranges(problem.features),
        )
        chapters = [*score_chapters(found, combination, recheck), recipe_chapter(trained)]
        return Fitted(
            trained, model, chapters, sum(each.stages for each in found.out_of_fold.results)
        )

    def fill_in(
        self,
        fitted: Fitted,
        problem: Problem,
        period: Period,
        settings: TrainSettings,
        targets_left: int,
    ) -> Fitted:
        """Add a second model, chosen on random folds, for rows from within the period."""
        own = settings.model_copy(update={"replay": None, "recheck": None})
        filler = self.fit(problem, make_folds(problem, own), own, targets_left)
        importance = explain_model(filler.trained, own).importance
        reference = remember_rows(filler.trained, importance, self.table, own.seed)
        second = replace(filler.model, reference=reference)
        return replace(
            fitted,
            model=replace(fitted.model, same_period=(period, second)),
            chapters=[*fitted.chapters, same_period_chapter(period, filler.trained.score)],
        )


def review(fitted: Fitted, table: Table, batch: Table | None, settings: TrainSettings) -> Fitted:
    """Add the errors, explanations, diagnostics and drift reference. They know of no queries."""
    trained, problem = fitted.trained, fitted.trained.problem
    assert fitted.model.conformal
    explanation = explain_model.submit(trained, settings)
    held_out = trained.scored, trained.held_out
    diagnosis = run_diagnostics.submit(problem, trained.folds, settings, held_out)
    chapters = [
        *fitted.chapters,
        *rule_list_chapters(trained),
        *error_chapters(trained),
        *interval_chapters(fitted.model.conformal),
    ]
    if problem.target.classes:
        chapters.append(bounds_chapter(assess_bounds(trained, fitted.tried)))
    reference = remember_rows(trained, explanation.result().importance, table, settings.seed)
    model = replace(fitted.model, reference=reference)
    if batch is None:
        chapters.append(find_worst_slice(trained, reference, settings.seed))
    else:
        chapters += judge_ahead(model, batch, settings.seed)
    chapters += explanation_chapters(explanation.result())
    chapters += diagnostics_chapters(diagnosis.result())
    return replace(fitted, model=model, chapters=chapters)
