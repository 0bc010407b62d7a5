"""How much a score's interval is widened where few groups were held out."""

import numpy as np

from outfold.core.arrays import Floats

# A table of fewer groups is followed by batches of few too, whose score is largely their luck.
FEW_GROUPS = 100
# The interval is for the score of a batch with this share of the table's number of groups.
_BATCH_SHARE = 0.5


def next_groups_spread(standard_errors: Floats, groups: int) -> Floats:
    """The spread of a prediction interval: the estimate's variance plus the batch's own."""
    return standard_errors * np.sqrt(1 + (groups < FEW_GROUPS) / _BATCH_SHARE)
