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
    # Twice a season fits as well as the season does, so it has to fit clearly better.
    best = min(n for n in found if found[0] % n == 0 and gains[n] > gains[found[0]] - _MIN_GAIN)
    within = [n for n in found if best % n == 0 and n <= _LONG < best]
    return (*within[:1], best)


def mean_of(values: Floats, axis: int = -1) -> Floats:
    """Ignoring NaN, and NaN without a warning where there is nothing else."""
    counts = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(counts, counts, np.nan)


def by_cycle(values: Floats, season: int) -> Floats:
    """Series x cycles x periods. The next period after `values` is the first of a cycle."""
    padded = np.pad(values, ((0, 0), (-values.shape[1] % season, 0)), constant_values=np.nan)
    return padded.reshape(len(values), padded.shape[1] // season, season)
