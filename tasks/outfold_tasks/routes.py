"""The task that scores the delivered model for another case than the headline's."""

from dataclasses import replace

from outfold.analysis.diagnostics.outlier_weights import outlier_weights
from outfold.core.settings.learn import SearchSettings
from outfold.core.settings.runs import TrainSettings
from outfold.learn import training as engine
from outfold.learn.pool import Pool
from outfold.learn.resampling.folds import Folds
from outfold.learn.trained import TrainingResult
from outfold_tasks.stage import stage


@stage("Scoring the model for new entities")
def score_again(
    trained: TrainingResult, folds: Folds, settings: TrainSettings, pool: Pool
) -> TrainingResult:
    """Cross-validate its recipe on other folds. Nothing is chosen, and the model stays."""
    found = engine.search(
        trained.problem,
        folds,
        settings.part(SearchSettings).model_copy(update={"budget": None}),
        pool,
        row_weights=outlier_weights(settings.outliers, settings.seed),
        recipe=trained.ensemble.recipe,
    )
    combination, out_of_fold = engine.combine(found), found.out_of_fold
    return replace(
        trained,
        folds=folds,
        scored=found.sample[out_of_fold.scored],
        held_out=out_of_fold.predict(combination.blend),
        score=combination.corrected.scores[out_of_fold.metric.name],
    )
