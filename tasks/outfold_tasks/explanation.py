"""Tasks that explain a trained model, and prepare its intervals and reasons."""

from outfold.analysis.explanation.conformal import ConformalPredictor
from outfold.analysis.explanation.conformal_calibration import calibrate_conformal
from outfold.analysis.explanation.run import Explanation, explain, feature_importance
from outfold.analysis.explanation.shapley_background import (
    ShapleyBackground,
    fit_shapley_background,
)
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
def calibrate_intervals(trained: TrainingResult, seed: int) -> ConformalPredictor:
    return calibrate_conformal(trained, seed)


@stage("Preparing reasons")
def prepare_reasons(trained: TrainingResult, seed: int) -> ShapleyBackground:
    return fit_shapley_background(trained, seed)
