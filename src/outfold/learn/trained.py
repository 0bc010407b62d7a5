"""What training hands to the stages after it."""

from dataclasses import dataclass

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric, Score
from outfold.core.problem import Problem
from outfold.learn.ensemble import Ensemble
from outfold.learn.resampling.folds import Folds


@dataclass(frozen=True)
class TrainingResult:
    problem: Problem
    folds: Folds
    # It decides classes as the delivered model does.
    metric: Metric
    # Fitted on all rows.
    ensemble: Ensemble
    # The positions that have an out-of-fold prediction, ascending, and those predictions.
    scored: Ints
    held_out: Floats
    # The same recipe as fitted on the first folds, each with the positions that it never saw.
    fold_models: tuple[tuple[Ensemble, Ints], ...]
    score: Score
