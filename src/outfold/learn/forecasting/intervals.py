"""Prediction intervals by conformal prediction on the backtests' errors, for each step ahead."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from outfold.core.arrays import Floats, Ints
from outfold.learn.forecasting.panel import Panel
from outfold.learn.forecasting.seasons import mean_of, repeated, seasonal_pattern

# A step with fewer errors than this borrows those of its neighbours.
_ENOUGH = 400
# A series with fewer values than this also takes its scale from the others.
_SHORT = 6
# Without any backtest, a width is taken as the scale of a t distribution with tails this heavy.
_UNTESTED_FREEDOM = 3
# A series' latest changes are those of this many horizons or seasons. They count this much.
_LATEST_CYCLES, _LATEST_SHARE = 2, 0.4
# How much the models' disagreement counts in a width, by the interval score on public series.
_DISAGREEMENT = 4


@dataclass(frozen=True)
class Intervals:
    level: float
    # Series x steps.
    low: Floats
    high: Floats
    # For each step, the share of a backtest's values within intervals that the others calibrated.
    coverage: Floats


def find_intervals(
    actual: Floats,
    forecasts: Floats,
    sizes: Floats,
    intermittent: Ints,
    floor: float,
    level: float,
    apart: float,
) -> Intervals:
    """The arrays have a row for each backtest and, but for `actual`, a last for the forecast.

    `apart` is the distance between two backtests, as a share of the horizon.
    """
    # Most values of an intermittent series are zero, so only its upper bound is in question.
    one_sided = intermittent[:, :, None] & (floor == 0)
    errors = (actual - forecasts[:-1]) / np.where(sizes[:-1] > 0, sizes[:-1], np.nan)
    errors = np.where(one_sided[:-1], np.maximum(errors, 0), np.abs(errors))
    origins, multiples = np.arange(len(errors)), np.empty(forecasts.shape)
    for origin in range(len(forecasts)):
        others = (origins != origin)[:, None] & ~np.isnan(errors).all(axis=2)
        for sparse in np.unique(intermittent[origin]):
            alike = others & (intermittent[:-1] == sparse)
            alike = alike if alike.any() else others
            multiples[origin, intermittent[origin] == sparse] = calibrate(
                errors[alike], level, apart
            )
    covered = np.where(np.isnan(errors), np.nan, errors <= multiples[:-1])
    reach = multiples[-1] * sizes[-1]
    low = np.where(one_sided[-1], 0, np.maximum(forecasts[-1] - reach, floor))
    coverage = mean_of(covered.reshape(-1, covered.shape[2]), axis=0)
    return Intervals(level, low, forecasts[-1] + reach, coverage)


def error_scale(panel: Panel) -> Floats:
    """Series x steps: about how large the errors may be, by the latest changes over as long."""
    values, season, horizon = panel.values, panel.season, panel.horizon
    adjusted = values - repeated(seasonal_pattern(values, season), -values.shape[1], 0)
    counts = (~np.isnan(values)).sum(axis=1)

    def recent_change(of: Floats, lag: int, otherwise: Floats) -> Floats:
        changes = np.abs(of[:, lag:] - of[:, :-lag])
        lately = mean_of(changes[:, -_LATEST_CYCLES * max(season, horizon, 6) :])
        found = mean_of(changes)
        found += _LATEST_SHARE * np.nan_to_num(lately - found)
        return np.where(np.isnan(found), otherwise, found)

    near = recent_change(adjusted, 1, np.sqrt(mean_of((values - mean_of(values)[:, None]) ** 2)))
    far = recent_change(adjusted, horizon, near * horizon**0.5)
    along = np.linspace(0, 1, horizon) ** 0.5
    scale = near[:, None] * (1 - along) + far[:, None] * along
    scale += recent_change(values, season, near)[:, None]
    sizes = mean_of(np.abs(values))[:, None]
    if (usual := (counts >= _SHORT) & (sizes[:, 0] > 0)).any():
        borrowed = sizes * np.median(scale[usual] / sizes[usual], axis=0)
        scale += borrowed * np.maximum(1 - (counts[:, None] - 1) / (_SHORT - 1), 0)
    # Closed periods have no error, so the others bear all of it.
    closed = panel.closed(max(season, horizon))
    return np.where(closed, 0, 1 / (~closed).mean(axis=1, keepdims=True))[:, :horizon] * scale


def widths(scales: Floats, forecasts: Floats, disagreement: Floats, floors: Floats) -> Floats:
    """The error scales, wider where the models disagree, and where a positive series is high."""
    level = np.abs(forecasts).mean(axis=2, keepdims=True) + scales
    high = np.where(floors[:, None, None] == 0, np.abs(forecasts + scales) / (level + 1e-300), 1)
    return scales * np.sqrt(high) + _DISAGREEMENT * disagreement


def calibrate(errors: Floats, level: float, apart: float) -> Floats:
    """For each step, the multiple of its width that `level` of the errors stay within.

    `errors` is forecasts x steps: absolute, divided by their widths, and NaN where there is none.
    """
    counts, steps = (~np.isnan(errors)).sum(axis=0), np.arange(errors.shape[1])
    if not counts.any():
        return np.full(len(steps), stdtrit(_UNTESTED_FREEDOM, (1 + level) / 2))
    growth = _growth(errors)
    relative, multiples = errors / growth, np.empty(len(steps))
    for step in steps:
        order = np.argsort(np.abs(steps - step), kind="stable")
        near = order[: np.searchsorted(counts[order].cumsum(), _ENOUGH) + 1]
        multiples[step] = _quantile(relative[:, near], level, apart)
    return multiples * growth


def _growth(errors: Floats) -> Floats:
    """A power of the step, fitted to the mean errors. Past the last, they grow as a random walk."""
    steps, means = np.arange(1.0, errors.shape[1] + 1), mean_of(np.sqrt(errors), axis=0) ** 2
    seen = means > 0
    if not seen.any():
        return np.ones(len(steps))
    power = np.polyfit(np.log(steps[seen]), np.log(means[seen]), 1)[0] if seen.sum() > 2 else 0
    last = steps[seen][-1]
    return np.minimum(steps, last) ** np.clip(power, 0, 1) * np.maximum(steps / last, 1) ** 0.5


def _quantile(errors: Floats, level: float, apart: float) -> float:
    """The conformal one. Dependent errors count as their root: those of one forecast's steps, and
    those of backtests that overlap.
    """
    seen = ~np.isnan(errors)
    count, errors = max(np.sqrt(seen.sum(axis=1) * apart).sum(), 2), errors[seen]
    if (rank := level * (count + 1) / count) <= 1:
        return float(np.quantile(errors, rank))
    # Too few errors reach so far into the tail, so Student's t carries on from them.
    return max(errors.max(), stdtrit(count, (1 + level) / 2) * np.sqrt(np.mean(errors**2)))
