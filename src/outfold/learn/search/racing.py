"""Racing (Maron and Moore, 1994): dropping a candidate on the evidence of the first folds."""

import numpy as np

from outfold.core.metrics import Metric
from outfold.learn.models.registry import FAMILIES
from outfold.learn.search.context import SearchContext
from outfold.learn.search.out_of_fold import CandidateResult, OutOfFoldPredictions

# A candidate is judged after each of this many folds. Later, too little time is left to save.
RACED_FOLDS = 2
# On this many rows, it is enough that stacking gives a candidate no weight: the prior keeps the
# weights equal unless the rows say otherwise.
_DECISIVE_ROWS = 1000
# On fewer, its loss must also be 3% higher after allowing 2.5 standard errors, which leaves a
# useful one about a 1% chance of being dropped by bad luck.
_MARGIN, _Z = 0.03, 2.5


def is_hopeless(
    context: SearchContext, metric: Metric, so_far: CandidateResult, earlier: list[CandidateResult]
) -> bool:
    """Simple models always go on, since the report compares the ensemble with them."""
    if not earlier or FAMILIES[so_far.candidate.family].simple:
        return False
    out_of_fold = OutOfFoldPredictions(context, [*earlier, so_far], metric)
    blend = out_of_fold.choose()
    if blend.weights[-1]:
        return False
    if len(out_of_fold.scored) >= _DECISIVE_ROWS:
        return True
    together = out_of_fold.row_losses(out_of_fold.blended(blend))
    excess = out_of_fold.losses[-1][blend.stages[-1]] - together
    least = excess.mean() - _Z * excess.std() / np.sqrt(len(excess))
    return bool(least > _MARGIN * together.mean())
