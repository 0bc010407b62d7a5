"""Model selection on the out-of-fold predictions, with its bias-corrected scores."""

from dataclasses import replace
from functools import partial

import numpy as np

from outfold.core.arrays import Ints
from outfold.learn.resampling.folds import Folds
from outfold.learn.search.bias_correction import CorrectedScores, bias_corrected_scores
from outfold.learn.search.out_of_fold import Blend, OutOfFoldPredictions


def select_model(
    oof: OutOfFoldPredictions, folds: Folds, sample: Ints
) -> tuple[Blend, CorrectedScores]:
    """`sample` holds the positions that were searched on.

    What a budget added is used only if it lowers the corrected loss. Both ensembles are scored on
    the same resamples, each by the rows that it was not chosen on.
    """
    correct = partial(
        bias_corrected_scores,
        units=folds.units[sample],
        seed=oof.context.seed,
        over_time=folds.time_column is not None,
        grouped=folds.group_column is not None,
    )
    default = np.array([not result.candidate.for_budget for result in oof.results])
    rivals = [oof]
    if oof.recipe is None and default.any() and not default.all():
        rivals.insert(0, oof.among(default))
    blends = [each.choose() for each in rivals]
    scores = [correct(each.as_next_batch(), b) for each, b in zip(rivals, blends, strict=True)]
    best = int(np.argmax([each.over_baseline.value for each in scores]))
    if oof.context.copy_weights is None:
        return blends[best], scores[best]
    mixed = scores[best].scores[oof.metric.name]
    return blends[best], replace(correct(rivals[best], blends[best]), with_duplicates=mixed)
