"""Tasks that settle how rows are held out, and what the folds say before any search."""

from outfold.analysis.assessment.choose_folds import FoldPlan, plan_folds
from outfold.analysis.assessment.learning_curve import LearningCurve, learning_curve
from outfold.analysis.leakage.detection import LeakageResult, detect_leakage
from outfold.core.problem import Problem
from outfold.core.settings.learn import FoldSettings
from outfold.learn.resampling.folds import Folds
from outfold_tasks.stage import stage


@stage("Planning the folds")
def choose_folds(problem: Problem, settings: FoldSettings, keep: tuple[str, ...]) -> FoldPlan:
    return plan_folds(problem, settings, keep)


@stage("Looking for leaks")
def check_leakage(plan: FoldPlan, keep: tuple[str, ...], seed: int) -> LeakageResult:
    return detect_leakage(plan.problem, plan.folds, keep, seed)


@stage("Drawing the learning curve")
def measure_learning_curve(problem: Problem, folds: Folds, seed: int) -> LearningCurve:
    return learning_curve(problem, folds, seed)
