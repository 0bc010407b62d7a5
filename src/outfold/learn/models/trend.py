"""A damped linear trend in time (Gardner and McKenzie, 1985), for trees to start from.

Trees predict every later row at the last level that they saw. A trend under them carries on.
"""

from dataclasses import dataclass, replace

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.learn.models.family import TrainingData
from outfold.learn.models.linear_model import ridge_path

# Beyond the training rows, the trend adds at most what it gained over this share of their span.
_REACH = 0.5
# A column that follows time this closely, as a year does, would take the slope for itself.
_SAME_AS_TIME = 0.9
_MAX_ROWS = 20_000  # enough for one slope


@storable("damped_trend")
@dataclass(frozen=True)
class Trend:
    column: int
    first: float
    last: float
    # One of each for every score: the change over the training rows' span, and the last level.
    slopes: Floats
    levels: Floats

    def scores(self, x: Floats) -> Floats:
        """A row without a time is placed in the middle."""
        place = np.nan_to_num((x[:, self.column] - self.last) / (self.last - self.first), nan=-0.5)
        inside = place.clip(-1, 0)
        damped = inside + _REACH * np.tanh((place - inside) / _REACH)
        return self.levels + damped[:, None] * self.slopes


def fit_trend(rows: TrainingData) -> Trend | None:
    """The slope in a linear model of all columns, so that a change in their mix is no trend."""
    if rows.time is None or rows.time in rows.signs:
        return None
    times = rows.x[:, rows.time]
    first, last = np.fmin.reduce(times), np.fmax.reduce(times)
    if not first < last:
        return None
    dated = np.flatnonzero(~np.isnan(times))
    some = dated[:: 1 + len(dated) // _MAX_ROWS]
    x, missing = np.nan_to_num(rows.x[some]), np.isnan(rows.x[some])
    x = np.where(missing, 0, x - x.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1))
    x /= np.maximum(x.std(axis=0), 1e-12)
    others = np.abs(x.T @ x[:, rows.time]) < _SAME_AS_TIME * len(x)
    sample = replace(rows, y=rows.y[some], weights=rows.weights[some], queries=None, signs={})
    linear = next(ridge_path(np.column_stack([x[:, rows.time], x[:, others]]), sample, [1.0]))
    slopes = linear.slopes[0] / max(times[some].std(), 1e-12)
    levels = linear.intercepts + slopes * (last - times[some].mean())
    return Trend(rows.time, float(first), float(last), slopes * (last - first), levels)
