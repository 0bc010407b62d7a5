"""The seasonal naive forecast, and its error as the scale of MASE (Hyndman and Koehler, 2006)."""

import numpy as np

from outfold.core.arrays import Floats
from outfold.learn.forecasting.seasons import by_cycle, mean_of


def seasonal_naive(values: Floats, season: int, horizon: int) -> Floats:
    """Series x steps: the latest value at the same point of the season, or else the latest."""
    latest = _latest(by_cycle(values, season))
    latest = np.where(np.isnan(latest), _latest(values[:, :, None]), latest)
    return latest[:, np.arange(horizon) % season]


def naive_error(values: Floats, season: int) -> Floats:
    """Each series' mean absolute change over a season or, if it is too short, over one period."""
    seasonal = mean_of(np.abs(values[:, season:] - values[:, :-season]))
    return np.where(np.isnan(seasonal), mean_of(np.abs(np.diff(values))), seasonal)


def _latest(cycles: Floats) -> Floats:
    back = (~np.isnan(cycles[:, ::-1])).argmax(axis=1)
    return np.take_along_axis(cycles[:, ::-1], back[:, None], axis=1)[:, 0]
