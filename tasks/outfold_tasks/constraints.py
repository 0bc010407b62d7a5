"""The task that shows what a model's monotone constraints did and cost."""

from dataclasses import replace

from outfold.analysis.assessment.constraints import constrained_effects, constraint_cost
from outfold.analysis.diagnostics.outlier_weights import outlier_weights
from outfold.core.settings.learn import SearchSettings
from outfold.core.settings.runs import TrainSettings
from outfold.learn.models.portfolio import REPRESENTATIVES
from outfold.learn.own_candidates import without_own
from outfold.learn.pool import Pool
from outfold.learn.trained import TrainingResult
from outfold.learn.training import train_model
from outfold.report.blocks import Chapter
from outfold.report.chapters.constraints import constraints_chapter
from outfold_tasks.stage import stage
from outfold_tasks.training import engine_deadline


@stage("Measuring what the constraints cost")
def assess_constraints(
    trained: TrainingResult, tried: list[str], settings: TrainSettings, pool: Pool
) -> Chapter:
    """`tried` names the constrained search's candidates. Those that earned no weight are spared."""
    problem, recipe = trained.problem, trained.ensemble.recipe
    effects = constrained_effects(trained, settings.seed)
    # The user's own models were left out for the constraints, which is no cost of theirs.
    searching = without_own(settings.part(SearchSettings))
    lifted = {"increasing": (), "decreasing": (), "budget": None, "replay": None}
    useful = {*REPRESENTATIVES, *(m.candidate.name.partition("#")[0] for m in recipe.members)}
    free = train_model(
        replace(problem, target=replace(problem.target, monotone={})),
        trained.folds,
        searching.model_copy(update=lifted),
        pool,
        deadline=engine_deadline(settings, problem, 1),
        row_weights=outlier_weights(settings.outliers, settings.seed),
        recipe=recipe if settings.refit else None,
        without=set() if searching.models else set(tried) - useful,
    )
    return constraints_chapter(problem.target, effects, constraint_cost(trained, free))
