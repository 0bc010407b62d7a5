"""Tasks that explain a trained model, and prepare its intervals and reasons."""

from outfold.analysis.explanation.background import Background, background_of
from outfold.analysis.explanation.calibration import calibrate
from outfold.analysis.explanation.conformal import Conformal
from outfold.analysis.explanation.run import Explanation, explain, feature_importance
from outfold.core.settings.analysis import ExplanationSettings
from outfold.learn.trained import TrainingResult
from outfold_tasks.stage import stage


@stage("Explaining")
def explain_model(trained: TrainingResult, settings: ExplanationSettings) -> Explanation:
    return explain(trained, settings.seed, thorough=settings.explain == "thorough")


@stage("Measuring importance")
def measure_importance(trained: TrainingResult, settings: ExplanationSettings) -> dict[str, float]:
    return feature_importance(trained, settings.seed, thorough=settings.explain == "thorough")


@stage("Calibrating intervals")
def calibrate_intervals(trained: TrainingResult, seed: int) -> Conformal:
    return calibrate(trained, seed)


@stage("Preparing reasons")
def prepare_reasons(trained: TrainingResult, seed: int) -> Background:
    return background_of(trained, seed)
