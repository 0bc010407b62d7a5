"""Tasks that settle how rows are held out, and what the folds say before any search."""

from outfold.assessment.dependence import FoldPlan, plan_folds
from outfold.assessment.leaks import Leaks, find_leaks
from outfold.assessment.learning_curve import LearningCurve, learning_curve
from outfold.problem import Problem
from outfold.resampling.folds import Folds
from outfold.settings.folds import FoldSettings
from outfold_tasks.stage import stage


@stage("Planning the folds")
def choose_folds(problem: Problem, settings: FoldSettings, keep: tuple[str, ...]) -> FoldPlan:
    return plan_folds(problem, settings, keep)


@stage("Looking for leaks")
def check_leaks(plan: FoldPlan, keep: tuple[str, ...], seed: int) -> Leaks:
    return find_leaks(plan.problem, plan.folds, keep, seed)


@stage("Drawing the learning curve")
def measure_learning(problem: Problem, folds: Folds, seed: int) -> LearningCurve:
    return learning_curve(problem, folds, seed)
