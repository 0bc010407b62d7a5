"""Tasks that explain a trained model, and prepare its intervals and reasons."""

from outfold.engine.trained import Trained
from outfold.explanation.background import Background, background_of
from outfold.explanation.calibration import calibrate
from outfold.explanation.conformal import Conformal
from outfold.explanation.run import Explanation, explain
from outfold.settings.explanation import ExplanationSettings
from outfold_tasks.stage import stage


@stage("Explaining")
def explain_model(trained: Trained, settings: ExplanationSettings) -> Explanation:
    return explain(trained, settings.seed, thorough=settings.explain == "thorough")


@stage("Calibrating intervals")
def calibrate_intervals(trained: Trained, settings: ExplanationSettings) -> Conformal:
    return calibrate(trained, settings.seed)


@stage("Preparing reasons")
def prepare_reasons(trained: Trained, settings: ExplanationSettings) -> Background:
    return background_of(trained, settings.seed)
