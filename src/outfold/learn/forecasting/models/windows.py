"""Training examples for the pooled models: earlier origins, each put on a scale of its own."""

from dataclasses import dataclass

import numpy as np

from outfold.core.arrays import Floats, Ints
from outfold.learn.forecasting.panel import Panel
from outfold.learn.forecasting.seasons import by_cycle, interpolated, mean_of

# In units of a window's scale. Beyond it a value is an outlier, and its size tells nothing more.
LIMIT = 20
# A window holds two cycles, within these bounds. The longest has two weeks of hours.
_MIN_LAGS, MAX_LAGS = 8, 340
# Fewer examples than this cannot be learnt from.
MIN_EXAMPLES = 8
# All past covariates together get about this many lags, so that a lead of some periods is seen.
_COVARIATE_LAGS = 24
# In a running seasonal pattern, each cycle weighs this much of the next.
_DECAY = 0.7


@dataclass(frozen=True)
class Windows:
    """The first ones are each series' last, which are to be forecast. The rest are for training."""

    panel: Panel
    series: Ints
    # The column of the last value that each may see.
    origins: Ints
    centre: Floats
    scale: Floats
    # How much each stands for, times what turns an error on its scale into one of MASE.
    weights: Floats

    @property
    def training(self) -> Ints:
        return np.arange(len(self.panel.values), len(self.series))

    def at(self, values: Floats, offsets: Ints) -> Floats:
        """Windows x offsets: the values that far from each origin, or else at the nearest end."""
        columns = np.clip(self.origins[:, None] + offsets, 0, values.shape[1] - 1)
        return values[self.series[:, None], columns]

    def mean(self, values: Floats, length: int) -> Floats:
        return trailing_mean(self.panel, values, length)[self.series, self.origins]

    def targets(self) -> Floats:
        """Windows x steps, NaN where there is no value."""
        padded = np.pad(self.panel.values, ((0, 0), (0, 1)), constant_values=np.nan)
        return self.scaled(self.at(padded, 1 + np.arange(self.panel.horizon)))

    def scaled(self, values: Floats) -> Floats:
        scaled = (values - self.centre[:, None]) / self.scale[:, None]
        return np.clip(scaled, -LIMIT, LIMIT).astype(np.float32)

    def restored(self, forecasts: Floats) -> Floats:
        count = len(forecasts)
        return self.centre[:count, None] + self.scale[:count, None] * forecasts

    def past_covariates(self) -> list[Floats]:
        """The latest values of each number that is not known ahead, less its recent mean."""
        panel, length, features = self.panel, window_length(self.panel), []
        varying = [c for c in panel.covariates if not (c.categorical or c.known_ahead or c.fixed)]
        for each in varying:
            values = each.values - mean_of(each.values)[:, None]
            values = values / (np.sqrt(mean_of(values**2))[:, None] + 1e-300)
            values = np.nan_to_num(interpolated(values))
            lags = self.at(values, -np.arange(np.clip(_COVARIATE_LAGS // len(varying), 1, length)))
            features += [*np.clip(lags.T - self.mean(values, length), -6, 6)]
        return features


def window_length(panel: Panel) -> int:
    fitting = [season for season in panel.seasons if 2 * season < MAX_LAGS] or [panel.season]
    return int(np.clip(2 * fitting[-1] + 1, _MIN_LAGS, MAX_LAGS))


def sample_windows(panel: Panel, most: int, random: np.random.Generator) -> Windows:
    filled, season, (count, width) = panel.filled, panel.season, panel.values.shape
    series, origins, shares = _sample_origins(panel, most, random)
    series, origins = np.r_[np.arange(count), series], np.r_[np.full(count, width - 1), origins]

    def mean(values: Floats, length: int) -> Floats:
        return trailing_mean(panel, values, length)[series, origins]

    errors = np.abs(filled - shifted(filled, season))
    changes = errors + np.abs(filled - shifted(filled, 1))
    # The whole history steadies the scale, the more so where a window may be all zeros.
    steadying = 1 if panel.aims_at_mean else 0.1
    scale = mean(changes, window_length(panel)) + steadying * mean(changes, width)
    scale = np.where(scale > 0, scale, np.nan_to_num(panel.scale, nan=1)[series])
    to_mase = np.clip(scale / (mean(errors, width) + 0.05 * scale), 0.2, 10)
    weights = np.r_[np.zeros(count), shares] * to_mase
    weights *= len(shares) / max(weights.sum(), 1e-300)
    return Windows(panel, series, origins, mean(filled, season), scale, weights)


def _sample_origins(
    panel: Panel, most: int, random: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    """Every series counts about equally, and its later origins more than its earlier ones."""
    width = panel.values.shape[1]
    ages, lengths = np.arange(width - 1) - panel.starts[:, None], width - panel.starts
    least = np.clip(lengths // 2, 2, max(panel.season, 3))
    series, origins = np.nonzero((ages >= least[:, None]) & ~np.isnan(panel.values[:, 1:]))
    shares = ((ages[series, origins] + 1) / lengths[series]) / lengths[series]
    if len(series) <= most:
        return series, origins, shares
    # Priority sampling (Duffield, Lund and Thorup, 2007).
    priorities = shares / (1 - random.random(len(shares)))
    order = np.argpartition(-priorities, most)
    kept = np.sort(order[:most])
    return series[kept], origins[kept], np.maximum(shares[kept], priorities[order[most]])


def shifted(values: Floats, lag: int) -> Floats:
    """The value `lag` periods before each, or else the first."""
    return values[:, np.maximum(np.arange(values.shape[1]) - lag, 0)]


def trailing_mean(panel: Panel, values: Floats, length: int) -> Floats:
    """At each period, over the `length` that end with it, or since the series' start."""
    sums = np.pad(values.cumsum(axis=1), ((0, 0), (1, 0)))
    stops = np.arange(1, values.shape[1] + 1)
    firsts = np.minimum(np.maximum(stops - length, panel.starts[:, None]), stops - 1)
    return (sums[:, 1:] - np.take_along_axis(sums, firsts, axis=1)) / (stops - firsts)


def running_pattern(panel: Panel, season: int) -> Floats:
    """At each period, the mean distance from the trend at that point of the cycles so far."""
    filled, width = panel.filled, panel.values.shape[1]
    if season == 1:
        return np.zeros(filled.shape)
    level = trailing_mean(panel, filled, season)
    distance = filled - level - (level - shifted(level, season)) * (season - 1) / (2 * season)
    cycles = by_cycle(np.where(np.arange(width) < panel.starts[:, None], np.nan, distance), season)
    totals, weights = np.nan_to_num(cycles), 1.0 - np.isnan(cycles)
    for cycle in range(1, cycles.shape[1]):
        totals[:, cycle] += _DECAY * totals[:, cycle - 1]
        weights[:, cycle] += _DECAY * weights[:, cycle - 1]
    return (totals / np.maximum(weights, 1e-9)).reshape(len(filled), -1)[:, -width:]
