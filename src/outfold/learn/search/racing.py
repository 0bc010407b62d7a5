"""Racing (Maron and Moore, 1994): dropping a candidate on the evidence of the first folds."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.core.metrics import Metric
from outfold.learn.models.registry import FAMILIES
from outfold.learn.resampling.folds import Folds
from outfold.learn.search.context import SearchContext
from outfold.learn.search.out_of_fold import CandidateResult, OutOfFoldPredictions

# A candidate is judged after each of this many folds. Later, too little time is left to save.
RACED_FOLDS = 2
# With this many rows, rows outside the commonest class, and groups, it is enough that stacking
# gives a candidate no weight. The prior keeps the weights equal unless the rows say otherwise.
_DECISIVE_ROWS, _DECISIVE_MINORITY, _DECISIVE_GROUPS = 1000, 250, 100
# Or that it gains less than this share of the loss, or for a weak signal of the loss explained.
_MIN_GAIN = 0.0005
# With fewer, its loss must also be 3% higher after allowing 2.5 standard errors, which leaves a
# useful one about a 1% chance of being dropped by bad luck.
_MARGIN, _Z = 0.03, 2.5


@dataclass(frozen=True)
class Race:
    context: SearchContext
    metric: Metric
    folds: Folds
    # The positions in `folds` of the context's rows.
    sample: Ints
    # Those that the user named.
    exempt: Collection[str] = ()

    def is_hopeless(self, so_far: CandidateResult, earlier: list[CandidateResult]) -> bool:
        """Simple models always go on, since the report compares the ensemble with them."""
        candidate = so_far.candidate
        if not earlier or FAMILIES[candidate.family].simple or candidate.name in self.exempt:
            return False
        out_of_fold = OutOfFoldPredictions(self.context, [*earlier, so_far], self.metric)
        blend = out_of_fold.choose()
        together = out_of_fold.row_losses(out_of_fold.blended(blend))
        if self._is_decisive(out_of_fold.scored):
            is_last_chance = len(so_far.folds) == RACED_FOLDS
            return not blend.weights[-1] or (is_last_chance and _adds_little(out_of_fold, together))
        if blend.weights[-1]:
            return False
        excess = out_of_fold.losses[-1][blend.stages[-1]] - together
        least = excess.mean() - _Z * excess.std() / np.sqrt(len(excess))
        return bool(least > _MARGIN * together.mean())

    def _is_decisive(self, rows: Ints) -> bool:
        # The commonest value is a class, or the zero of a count or an amount.
        commonest = np.unique(self.context.problem.y[rows], return_counts=True)[1].max()
        if self.context.problem.target.deviance and 2 * commonest > len(rows):
            return False  # on rare events, one fold's stacking weights are mostly noise
        groups = len(np.unique(self.folds.units[self.sample[rows]]))
        return bool(
            len(rows) >= _DECISIVE_ROWS
            and len(rows) - commonest >= _DECISIVE_MINORITY
            and (groups >= _DECISIVE_GROUPS or self.folds.kind == "time")
        )


def _adds_little(out_of_fold: OutOfFoldPredictions, together: Floats) -> bool:
    """`together` holds each row's loss with the last candidate in the ensemble."""
    others = out_of_fold.among(np.arange(len(out_of_fold.results) - 1)).choose()
    weights = out_of_fold.mixed_weights * out_of_fold.importance
    loss = weights @ together
    gain = weights @ out_of_fold.row_losses(out_of_fold.blended(others)) - loss
    explained = weights @ out_of_fold.row_losses(np.zeros_like(out_of_fold.base)) - loss
    return bool(gain < _MIN_GAIN * min(loss, explained))
