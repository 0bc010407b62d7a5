"""Seasons: finding their length from the values, and the classical seasonal decomposition.

Here and in the models, `values` has a row for each series and a column for each period. The rows
end together, and NaN stands before a series' start and for a missing period.
"""

import numpy as np

from outfold.core.arrays import Floats
from outfold.core.stats import sample_positions

# A year of days is the longest season that is looked for.
_LONGEST = 366
# These bound the time of the search.
_MAX_SERIES, _MAX_PERIODS = 200, 1500
# A season must be seen this many times to be told from noise.
_MIN_CYCLES = 2.5
# The least gain in AIC. Among hundreds of lengths, noise passes it in about 1% of series.
_MIN_GAIN = 16
# A divisor with this share of a length's gain is the season.
_NEARLY = 0.9
# A season longer than this, such as a week of hours, is looked into for a shorter one.
_LONG = 60
# In standard deviations, so that no single jump makes a season.
_CLIP = 4


def find_seasons(values: Floats) -> tuple[int, ...]:
    """The length whose seasonal means best explain the changes, by AIC summed over the series."""
    sample = values[sample_positions(len(values), _MAX_SERIES, 0), -_MAX_PERIODS:]
    changes = np.diff(sample)
    changes = changes - mean_of(changes)[:, None]
    spread = np.sqrt(mean_of(changes**2))
    # The changes of a straight line differ only by rounding.
    varied = spread > 1e-9 * mean_of(np.abs(sample))
    changes = np.clip(changes[varied] / spread[varied, None], -_CLIP, _CLIP)
    changes -= mean_of(changes)[:, None]
    counts, total = (~np.isnan(changes)).sum(axis=1), np.nansum(changes**2, axis=1)
    gains = {}
    for length in range(2, min(int(counts.max(initial=0) / _MIN_CYCLES), _LONGEST) + 1):
        enough = counts >= _MIN_CYCLES * length
        cycles = by_cycle(changes[enough], length)
        sizes = np.maximum((~np.isnan(cycles)).sum(axis=1), 1)
        explained = (np.nansum(cycles, axis=1) ** 2 / sizes).sum(axis=1) / total[enough]
        fit = -counts[enough] * np.log(np.maximum(1 - explained, 1e-6))
        gains[length] = (fit - 2 * (length - 1) * counts[enough] / (counts[enough] - length)).sum()
    found = sorted((n for n in gains if gains[n] > _MIN_GAIN), key=gains.__getitem__, reverse=True)
    if not found:
        return ()

    def shortest_like(length: int) -> int:
        """Twice a season fits as well as the season does, so it has to fit clearly better."""
        least = _NEARLY * gains[length] - _MIN_GAIN
        return min(n for n in found if length % n == 0 and gains[n] > least)

    best = shortest_like(found[0])
    within = [shortest_like(n) for n in found if best % n == 0 and n <= _LONG < best]
    return (*within[:1], best)


def mean_of(values: Floats, axis: int = -1) -> Floats:
    """Ignoring NaN, and NaN without a warning where there is nothing else."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)


def by_cycle(values: Floats, season: int) -> Floats:
    """Series x cycles x periods. The next period after `values` is the first of a cycle."""
    padded = np.pad(values, ((0, 0), (-values.shape[1] % season, 0)), constant_values=np.nan)
    return padded.reshape(len(values), padded.shape[1] // season, season)


def seasonal_pattern(values: Floats, season: int, decay: float = 1.0) -> Floats:
    """Series x periods of a cycle, as `by_cycle` orders them: the mean distance from the trend.

    Each cycle weighs `decay` times the next. The pattern is shrunk by the share of its variance
    that noise explains (Miller and Williams, 2003), so a series without one gets zeros.
    """
    cycles = by_cycle(values - _moving_average(values, season), season)
    seen = ~np.isnan(cycles)
    weights = seen * decay ** np.arange(cycles.shape[1] - 1, -1, -1.0)[:, None]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    pattern = np.nansum(weights * cycles, axis=1)
    freedom = seen.sum(axis=(1, 2)) - season
    noise = np.nansum((cycles - pattern[:, None]) ** 2, axis=(1, 2)) / np.maximum(freedom, 1)
    pattern -= pattern.mean(axis=1, keepdims=True)
    expected = noise * (weights**2).sum(axis=1).mean(axis=1)
    kept = np.clip(1 - expected / np.maximum(pattern.var(axis=1), 1e-300), 0, 1)
    return pattern * (kept * (freedom >= max(season / 4, 3)))[:, None]


def repeated(pattern: Floats, start: int, stop: int) -> Floats:
    """A pattern over these periods, of which 0 is the first after the values."""
    return pattern[:, np.arange(start, stop) % pattern.shape[1]]


def interpolated(values: Floats) -> Floats:
    """Straight lines across missing periods, and the nearest value beyond the ends."""
    seen, columns = ~np.isnan(values), np.arange(values.shape[1])
    before = np.maximum.accumulate(np.where(seen, columns, -1), axis=1)
    after = np.minimum.accumulate(np.where(seen, columns, len(columns))[:, ::-1], axis=1)[:, ::-1]
    before = np.where(before < 0, after, before) % len(columns)
    after = np.where(after == len(columns), before, after)
    left, right = (np.take_along_axis(values, at, axis=1) for at in (before, after))
    return left + (right - left) * (columns - before) / np.maximum(after - before, 1)


def _moving_average(values: Floats, season: int) -> Floats:
    """Centred, over one cycle. Towards a series' ends it goes on at its mean slope."""
    half, width = season // 2, values.shape[1]
    if width <= 2 * half:
        return np.full(values.shape, np.nan)
    sums = np.pad(interpolated(values).cumsum(axis=1), ((0, 0), (1, 0)))
    means = (sums[:, season:] - sums[:, :-season]) / season
    means = means if season % 2 else (means[:, 1:] + means[:, :-1]) / 2
    trend = np.pad(means, ((0, 0), (half, half)), constant_values=np.nan)
    trend[np.arange(width) < np.isnan(values).argmin(axis=1)[:, None] + half] = np.nan
    line = np.nan_to_num(mean_of(np.diff(trend)))[:, None] * np.arange(width)
    return interpolated(trend - line) + line
