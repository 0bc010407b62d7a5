"""How far the next period's score may lie from the mean of the forward folds' scores."""

import numpy as np
from scipy.special import stdtrit

from outfold.core.arrays import Floats


def next_period_spread(by_fold: Floats, units: int) -> Floats:
    """For each column, the spread that gives a 95% prediction interval for one more fold.

    It is to be multiplied by Student's t for so many `units`, though it rests on the folds alone.
    """
    count = len(by_fold)
    reach = stdtrit(count - 1, 0.975) * np.sqrt(1 + 1 / count) * by_fold.std(axis=0, ddof=1)
    return reach / stdtrit(max(units - 1, 1), 0.975)
