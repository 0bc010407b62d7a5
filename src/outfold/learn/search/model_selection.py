"""Model selection on the out-of-fold predictions, with its bias-corrected scores."""

from dataclasses import replace

import numpy as np

from outfold.core.arrays import Ints
from outfold.learn.search.bias_correction import CorrectedScores, bias_corrected_scores
from outfold.learn.search.out_of_fold import Blend, OutOfFoldPredictions


def select_model(oof: OutOfFoldPredictions, units: Ints) -> tuple[Blend, CorrectedScores]:
    """`units` numbers the groups of dependent rows, which the bootstrap draws whole.

    What a budget added is used only if it lowers the corrected loss. Both ensembles are scored on
    the same resamples, each by the rows that it was not chosen on.
    """
    default = np.array([not result.candidate.for_budget for result in oof.results])
    rivals = [oof]
    if oof.recipe is None and default.any() and not default.all():
        rivals.insert(0, oof.among(default))
    found = [(each, *_chosen(each.as_next_batch(), units)) for each in rivals]
    winner, blend, corrected = max(found, key=lambda each: each[2].over_baseline.value)
    if oof.context.copy_weights is None:
        return blend, corrected
    of_new_rows = bias_corrected_scores(winner, blend, units, oof.context.seed)
    return blend, replace(of_new_rows, with_duplicates=corrected.scores[oof.metric.name])


def _chosen(oof: OutOfFoldPredictions, units: Ints) -> tuple[Blend, CorrectedScores]:
    blend = oof.choose()
    return blend, bias_corrected_scores(oof, blend, units, oof.context.seed)
