"""Tasks that look for outliers, label errors, informative missingness and nonlinearity."""

from outfold.analysis.diagnostics.cross_fit import cross_fit
from outfold.analysis.diagnostics.result import Diagnosis
from outfold.analysis.diagnostics.run import diagnose
from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.core.settings.analysis import InferenceSettings
from outfold.learn.resampling.folds import Folds
from outfold_tasks.stage import stage


@stage("Predicting each row from the others")
def predict_held_out(problem: Problem, folds: Folds, seed: int) -> tuple[Ints, Floats] | None:
    return cross_fit(problem, folds, seed)


@stage("Running the diagnostics")
def run_diagnostics(
    problem: Problem,
    folds: Folds,
    settings: InferenceSettings,
    held_out: tuple[Ints, Floats] | None,
    thorough: bool = False,
) -> Diagnosis:
    return diagnose(problem, folds, settings, held_out, thorough)
