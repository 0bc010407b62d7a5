"""Exponential smoothing (Hyndman and others, 2008) and the Theta method, for all series at once.

A grid of smoothing parameters is run side by side in place of an optimiser, and its forecasts
are averaged by their Akaike weights (Kolassa, 2011).
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from outfold.core.arrays import Floats
from outfold.learn.forecasting.models.regression import with_effects
from outfold.learn.forecasting.panel import Panel
from outfold.learn.forecasting.seasons import interpolated, mean_of, repeated, seasonal_pattern

_ALPHAS = (0.005, 0.02, 0.06, 0.12, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0)
# Beta as a share of alpha, and the damping. A damping of zero is no trend.
_TRENDS = ((0, 0), (0, 1), (0, 0.97), (0.03, 0.98), (0.1, 0.9), (0.15, 0.98), (0.4, 0.85))
# Gamma as a share of 1 - alpha.
_GAMMAS = (0, 0.05, 0.15, 0.3, 0.5)
# Older periods no longer move the states, and each is a step of a Python loop.
_MAX_PERIODS, _MAX_CYCLES = 1000, 8
# The first states are fitted to this many periods.
_FIRST_PERIODS = 24
# This many states, of series times parameters, stay in the processor's cache.
_BLOCK = 24_000
# Errors are seldom as independent as AIC takes them to be, so its differences count this much.
_TEMPER = 0.7
# In a fixed seasonal pattern, each cycle weighs this much of the next.
_DECAY = 0.8


@dataclass(frozen=True)
class Smoothed:
    # Series x parameters x steps.
    forecasts: Floats
    # Series x parameters: the mean absolute or squared error of the forecasts one period ahead.
    errors: Floats


def smooth(
    values: Floats,
    grid: Floats,
    level: Floats,
    trend: Floats,
    pattern: Floats,
    horizon: int,
    squared: bool = False,
) -> Smoothed:
    """ETS(A,Ad,A) from these first states. The series that start earliest must come first.

    `grid` has the rows alpha, beta, gamma and phi. `level` and `trend` are series x parameters.
    """
    alpha, beta, gamma, phi = grid.astype(np.float32)
    level, trend = level.astype(np.float32), trend.astype(np.float32)
    seasonal = np.repeat(pattern.T[:, :, None].astype(np.float32), len(alpha), axis=2)
    seen, total, width = ~np.isnan(values), np.zeros_like(level), values.shape[1]
    begun = np.searchsorted(seen.argmax(axis=1), np.arange(width), "right")
    by_period, whole = values.T.astype(np.float32)[:, :, None], seen.sum(axis=0) == begun
    for period in np.flatnonzero(begun):
        n = begun[period]
        now, slope, season = level[:n], trend[:n], seasonal[(period - width) % len(seasonal), :n]
        slope *= phi
        now += slope
        error = by_period[period, :n] - now
        error -= season
        if not whole[period]:
            error[~seen[:n, period]] = 0
        now += alpha * error
        slope += beta * error
        season += gamma * error
        total[:n] += error * error if squared else np.abs(error)
    steps = np.arange(horizon)
    ahead = level[..., None] + trend[..., None] * np.cumsum(phi[:, None] ** (steps + 1), axis=1)
    ahead += np.moveaxis(seasonal[steps % len(seasonal)], 0, 2)
    return Smoothed(ahead, total / seen.sum(axis=1, keepdims=True))


def ets(panel: Panel, seed: int = 0, most_damping: float = 1.0) -> Floats:
    """The shortest season is smoothed. Longer ones are taken out first, and put back."""
    width, gammas = panel.values.shape[1], _GAMMAS if panel.seasons else (0,)
    longer = _seasonal_part(panel, skip=1)
    rows = [
        (alpha, alpha * beta, (1 - alpha) * gamma, min(phi, most_damping))
        for alpha, (beta, phi), gamma in product(_ALPHAS, _TRENDS, gammas)
    ]
    adjusted, grid = panel.values - longer[:, :width], np.unique(rows, axis=0).T
    return _averaged(panel, adjusted, grid, panel.season) + longer[:, width:]


def log_ets(panel: Panel, seed: int = 0) -> Floats:
    """Multiplicative seasons and errors, for each series that is positive."""
    logs, positive = _logs(panel)
    # A trend in logarithms compounds, so it is damped, and kept within reach of what was seen.
    ahead = with_effects(partial(ets, most_damping=0.98), logs, seed)
    highest = np.fmax.reduce(logs.values, axis=1, keepdims=True) + np.log(10)
    return np.exp(np.minimum(ahead, highest), out=ahead, where=positive)


def theta(panel: Panel, seed: int = 0) -> Floats:
    """Simple smoothing with half the linear trend as its drift (Hyndman and Billah, 2003)."""
    width, horizon = panel.values.shape[1], panel.horizon
    logs, positive = _logs(panel)
    seasonal = _seasonal_part(logs)
    adjusted = logs.values - seasonal[:, :width]
    np.exp(adjusted, out=adjusted, where=positive)
    line = _slopes(adjusted)[:, None] / 2 * np.arange(width + horizon)
    grid = np.array([(alpha, 0, 0, 0) for alpha in _ALPHAS]).T
    ahead = _averaged(panel, adjusted - line[:, :width], grid, 1) + line[:, width:]
    factors = np.exp(seasonal[:, width:] * positive)
    return np.where(positive, ahead * factors, ahead + seasonal[:, width:])


def _averaged(panel: Panel, values: Floats, grid: Floats, season: int) -> Floats:
    horizon, squared = panel.horizon, panel.aims_at_mean
    # Single precision is enough for standardised values.
    centre = mean_of(values)[:, None]
    spread = mean_of(np.abs(values - centre))[:, None] + 1e-300
    values = (values - centre) / spread
    kept = max(_MAX_PERIODS, _MAX_CYCLES * season)
    values = np.where(np.isnan(values[:, -kept:]).all(axis=1)[:, None], 0, values[:, -kept:])
    order = np.argsort(np.isnan(values).argmin(axis=1), kind="stable")
    _, beta, gamma, phi = grid
    parameters = 2.0 + (phi > 0) + (phi % 1 > 0) + (beta > 0) + (gamma > 0)
    ahead = np.empty((len(values), horizon))
    size = max(_BLOCK // grid.shape[1] // (1 + (season + horizon) // 200), 1)
    for rows in np.split(order, range(size, len(order), size)):
        block = values[rows]
        found = smooth(block, grid, *_first_states(block, grid, season), horizon, squared)
        count = (~np.isnan(block)).sum(axis=1, keepdims=True)
        # The AICc of normal errors or else of Laplace ones, which one odd period cannot sway.
        aic = (1 if squared else 2) * count * np.log(found.errors + 1e-6)
        aic += 2 * parameters * count / np.maximum(count - parameters - 1, 0.1)
        weights = np.exp((aic.min(axis=1, keepdims=True) - aic) / 2 * _TEMPER)
        weights /= weights.sum(axis=1, keepdims=True)
        ahead[rows] = np.einsum("sp,sph->sh", weights, found.forecasts)
    return centre + spread * ahead


def _first_states(values: Floats, grid: Floats, season: int) -> tuple[Floats, Floats, Floats]:
    """The level and trend that smoothing backwards would end with, roughly, and the pattern."""
    (alpha, beta, _, phi), width = grid, values.shape[1]
    pattern = seasonal_pattern(values, season)
    adjusted = values - repeated(pattern, -width, 0)
    columns = np.isnan(values).argmin(axis=1)[:, None] + np.arange(_FIRST_PERIODS)
    early = np.take_along_axis(interpolated(adjusted), np.minimum(columns, width - 1), axis=1)
    inside = (columns < width).astype(float)
    early_slopes = _slopes(np.where(inside, early, np.nan))
    trend = np.where(beta > 0, early_slopes[:, None], _slopes(adjusted)[:, None]) * (phi > 0)
    ages = np.arange(_FIRST_PERIODS)[:, None]
    # The first value must not predict itself, or a high alpha would get one period for free.
    weights = (1 - np.minimum(alpha, 0.5)) ** ages
    level = (early * inside) @ weights - trend * (inside @ (weights * (ages + 1)))
    return level / (inside @ weights), trend, pattern


def _seasonal_part(panel: Panel, skip: int = 0) -> Floats:
    """Over the values and the horizon: the sum of the seasons' patterns, but the first `skip`."""
    values, seasons, horizon = panel.values, panel.seasons, panel.horizon
    width, parts = values.shape[1], []
    for season in seasons if len(seasons) > skip else ():
        pattern = seasonal_pattern(values, season, _DECAY)
        parts.append(repeated(pattern, -width, horizon))
        values = values - parts[-1][:, :width]
    return sum(parts[skip:], np.zeros((len(values), width + horizon)))


def _slopes(values: Floats) -> Floats:
    """Of each series' least-squares line."""
    periods = np.where(np.isnan(values), np.nan, np.arange(values.shape[1]))
    periods -= mean_of(periods)[:, None]
    return mean_of(periods * values) / np.maximum(mean_of(periods**2), 1e-300)


def _logs(panel: Panel) -> tuple[Panel, Floats]:
    """With the logarithms of those series that are positive, and which those are."""
    positive = np.fmin.reduce(panel.values, axis=1, keepdims=True) > 0
    logs = np.log(panel.values, out=panel.values.copy(), where=positive)
    return replace(panel, values=logs), positive
