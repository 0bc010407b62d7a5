"""What all fits of one search share: the rows, the splits, and each fold's preprocessing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.problem import Problem
from outfold.core.problem_types.base import Loss
from outfold.learn.features.encoder import Encoded
from outfold.learn.resampling.folds import Split
from outfold.learn.search.preparation import Preparation
from outfold.learn.selection.optional_features import screened

# New weights for a fold's training rows, such as lower ones for outliers. 0 leaves a row out.
RowWeights = Callable[[Problem], Floats]

# Prepared folds are kept up to this many cells in all: 160 MB in each worker.
_MAX_CACHED_CELLS = 20_000_000


@dataclass(frozen=True)
class SearchContext:
    problem: Problem
    # The first is the pilot fold: early stopping on it sets how many stages the others fit.
    splits: tuple[Split, ...]
    seed: int
    loss: Loss
    row_weights: RowWeights | None = None
    # Importance weights, under which the rows resemble the batch given with `against`.
    importance: Floats | None = None
    # Where duplicates are held out apart from their originals: see `duplicate_rows.py`.
    copy_weights: Floats | None = None
    _prepared: dict[int | None, Preparation] = field(default_factory=dict, init=False, repr=False)
    _held_out: dict[int, Encoded] = field(default_factory=dict, init=False, repr=False)

    def prepared(self, fold: int | None) -> Preparation:
        """A fold's training rows or, with None, all rows."""
        if fold not in self._prepared:
            if self.problem.features.size * len(self._prepared) > _MAX_CACHED_CELLS:
                self._prepared.clear()
                self._held_out.clear()
            self._prepared[fold] = self._prepare(None if fold is None else self.splits[fold][0])
        return self._prepared[fold]

    def held_out(self, fold: int) -> Encoded:
        if fold not in self._held_out:
            # A user's pipeline may ask for a column that is no feature.
            rows = self.problem.take(self.splits[fold][1]).all_columns
            self._held_out[fold] = self.prepared(fold).encoder.encode(rows)
        return self._held_out[fold]

    def baseline(self, rows: Ints | slice = slice(None)) -> Floats:
        """The margins of the best prediction from these rows that ignores every feature."""
        problem = self.problem
        weights = problem.weights[rows] + 1e-12  # they may all be 0
        return self.loss.baseline(problem.y[rows], weights, problem.target.outputs)

    def _prepare(self, train: Ints | None) -> Preparation:
        problem = self.problem if train is None else self.problem.take(train)
        importance = self.importance
        if importance is not None and train is not None:
            importance = importance[train]
        true_weights = None
        if self.row_weights:
            weights = self.row_weights(problem)
            kept = np.flatnonzero(weights)
            true_weights = problem.weights[kept]
            problem = replace(problem, weights=weights).take(kept)
            importance = None if importance is None else importance[kept]
        return Preparation(
            screened(problem, self.seed), self.seed, self.loss, importance, true_weights
        )
