"""What training hands to the stages after it."""

from dataclasses import dataclass, replace
from typing import Self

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

    def single_valued(self) -> Self:
        """For what studies one number a row: a quantile model as a model of the median alone."""
        if not self.problem.target.quantiles:
            return self
        target = replace(self.problem.target, quantiles=())
        return replace(
            self,
            problem=replace(self.problem, target=target),
            metric=target.metric("mae"),
            ensemble=replace(self.ensemble, target=target),
            held_out=self.held_out[:, :1],
            fold_models=tuple((replace(m, target=target), rows) for m, rows in self.fold_models),
        )
