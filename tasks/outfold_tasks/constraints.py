"""The task that shows what a model's monotone constraints did and cost."""

from outfold.analysis.assessment.constraint_cost import constraint_cost, fit_unconstrained
from outfold.analysis.assessment.constraints import constrained_effects
from outfold.analysis.assessment.own_under_constraints import compare_with_constrained
from outfold.analysis.diagnostics.outlier_weights import outlier_weights
from outfold.core.settings.learn import SearchSettings
from outfold.core.settings.runs import TrainSettings
from outfold.learn.pool import Pool
from outfold.learn.trained import TrainingResult
from outfold.report.blocks import Chapter
from outfold.report.chapters.constraints import constraints_chapter
from outfold.report.chapters.own_models import comparison_chapters
from outfold_tasks.stage import stage
from outfold_tasks.training import engine_deadline


@stage("Measuring what the constraints cost")
def assess_constraints(
    trained: TrainingResult, tried: list[str], settings: TrainSettings, pool: Pool
) -> list[Chapter]:
    problem, searching = trained.problem, settings.part(SearchSettings)
    row_weights = outlier_weights(settings.outliers, settings.seed)
    effects = constrained_effects(trained, settings.seed)
    free = fit_unconstrained(
        trained,
        tried,
        searching,
        pool,
        deadline=engine_deadline(settings, problem, 1),
        row_weights=row_weights,
        recipe=trained.ensemble.recipe if settings.refit else None,
    )
    cost = constraint_cost(trained, free)
    own = compare_with_constrained(trained, searching, pool, row_weights=row_weights)
    chapter = constraints_chapter(problem.target, effects, cost, bool(settings.also))
    return [chapter, *comparison_chapters(*own)]
