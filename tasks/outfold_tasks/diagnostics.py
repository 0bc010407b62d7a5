"""Tasks that look for odd rows, gaps that matter, and a model of the wrong form."""

from outfold.arrays import Floats, Ints
from outfold.diagnostics.cross_fit import cross_fit
from outfold.diagnostics.run import Diagnosis, diagnose
from outfold.problem import Problem
from outfold.resampling.folds import Folds
from outfold.settings.diagnostics import InferenceSettings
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
