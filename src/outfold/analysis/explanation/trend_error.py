"""The error of extrapolating a trend, for rows further ahead than the backtest looked.

No fold shows whether a trend goes on, stops or doubles there. So the change that it would bring
is taken as the standard deviation of one more, independent error.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.storage import storable
from outfold.data.structure.times import as_times
from outfold.learn.features.encoder import TableEncoder
from outfold.learn.models.family import TrainingData
from outfold.learn.models.trend import fit_trend
from outfold.learn.trained import TrainingResult

_MAX_ROWS = 20_000  # enough for one slope


@storable("trend_error")
@dataclass(frozen=True)
class TrendError:
    column: str
    # The last training time, plus the backtest's horizon.
    start: float
    # The size of the target's change in one unit of time.
    slope: float

    def at(self, features: pd.DataFrame) -> Floats:
        beyond = np.asarray(as_times(features[self.column])) - self.start
        return self.slope * np.fmax(beyond, 0)


def fit_trend_error(trained: TrainingResult, encoder: TableEncoder) -> TrendError | None:
    """The trend with the encoder's columns held fixed. None if a batch need not hold the time."""
    problem, column = trained.problem, trained.folds.time_column
    if column not in trained.ensemble.columns or problem.features[column].dtype.kind not in "fM":
        return None
    times = np.asarray(as_times(problem.features[column]))
    rows = np.arange(0, len(problem), 1 + len(problem) // _MAX_ROWS)
    x = np.column_stack([times[rows], encoder.encode(problem.features.take(rows)).values])
    trend = fit_trend(TrainingData(x, problem.y[rows], 0, problem.weights[rows], time=0))
    if trend is None:
        return None
    horizon = np.mean(
        [times[test].max() - times[past].max() for past, test in trained.folds.splits]
    )
    slope = abs(trend.slopes[0]) / (trend.last - trend.first)
    return TrendError(column, float(np.nanmax(times) + horizon), float(slope))
