"""The seasonal naive forecast, and its error as the scale of MASE (Hyndman and Koehler, 2006)."""

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.forecasting.seasons import by_cycle, mean_of

# A scale from fewer changes may be near zero by chance.
MIN_CHANGES = 4


def seasonal_naive(values: Floats, season: int, horizon: int) -> Floats:
    """Series x steps: the latest value at the same point of the season, or else the latest."""
    latest = _latest(by_cycle(values, season))
    latest = np.where(np.isnan(latest), _latest(values[:, :, None]), latest)
    return latest[:, np.arange(horizon) % season]


def naive_error(values: Floats, season: int, whole: Floats) -> tuple[Floats, Ints]:
    """Each series' mean absolute change over a season, and how many changes that is the mean of.

    The change is over one period for a series that has under two seasons in `whole`, of which
    `values` is the start. So all backtests of a series measure the same thing as its forecast.
    """
    lengths = whole.shape[1] - np.isnan(whole).argmin(axis=1)
    pairs = (~np.isnan(whole[:, season:] - whole[:, :-season])).sum(axis=1)
    long = (lengths >= season + max(season, 2 * MIN_CHANGES)) & (pairs >= MIN_CHANGES)
    errors, counts = np.empty(len(values)), np.empty(len(values), int)
    for rows, lag in ((long, season), (~long, 1)):
        changes = np.abs(values[rows, lag:] - values[rows, :-lag])
        errors[rows], counts[rows] = mean_of(changes), (~np.isnan(changes)).sum(axis=1)
    return np.where(errors > 1e-12 * mean_of(np.abs(values)), errors, np.nan), counts


def _latest(cycles: Floats) -> Floats:
    back = (~np.isnan(cycles[:, ::-1])).argmax(axis=1)
    return np.take_along_axis(cycles[:, ::-1], back[:, None], axis=1)[:, 0]
