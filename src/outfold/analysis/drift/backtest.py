"""The backtest: how a model's held-out score varied from one period to the next."""

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.metrics import Metric

_MIN_PERIODS = 4  # fewer give no usable spread
_MIN_ROWS = 20  # in a period, so that its score says little about any one row
_MAX_PERIODS = 256  # bounds the time


def period_scores(
    metric: Metric, y: Floats, predictions: Floats, weights: Floats
) -> tuple[Floats, ...]:
    """The scores of rows that are in order of time, cut into 4 periods, then 8, 16 and so on.

    Each cut halves the one before, so no difference between two scores isolates a few rows.
    """
    cuts, count = [], _MIN_PERIODS
    while count <= min(len(y) // _MIN_ROWS, _MAX_PERIODS):
        periods = np.split(np.arange(len(y)), np.arange(1, count) * len(y) // count)
        cuts.append(
            np.array([metric.score(y[rows], predictions[rows], weights[rows]) for rows in periods])
        )
        count *= 2
    return tuple(cuts)
