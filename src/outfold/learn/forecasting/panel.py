"""Series side by side, and the part of them that a forecast from some origin may see."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.learn.forecasting.frequency import Frequency
from outfold.learn.forecasting.grids import MonthGrid
from outfold.learn.forecasting.naive import naive_error
from outfold.learn.forecasting.seasons import (
    by_cycle,
    find_seasons,
    interpolated,
    mean_of,
    repeated,
    seasonal_pattern,
)

# A series with at least this share of zeros is intermittent: its median is no use as a forecast.
_INTERMITTENT_ZEROS = 0.5
# The zeros are counted in this many of the latest periods.
_RECENT = 200
# A point of the season is closed once it has been zero in this many cycles, and never else.
_CLOSED_CYCLES = 6
# A value this many ranges of the others beyond them is taken for an error, given enough others.
_OUTLIER_RANGES, _MIN_FOR_OUTLIERS = 10, 12
# In a shorter history, the day of the year or of the month would only number the periods.
_DATES_RECUR = pd.Timedelta(days=365)


@dataclass(frozen=True)
class Covariate:
    name: str
    # Series x periods. One that is known ahead runs on through the horizon.
    values: Floats
    # Levels are numbered in order of first appearance, so that later rows change no number.
    categorical: bool = False
    known_ahead: bool = False

    @cached_property
    def fixed(self) -> bool:
        """Whether each series has just one value of it."""
        spread = np.fmax.reduce(self.values, axis=1) - np.fmin.reduce(self.values, axis=1)
        return not (spread > 0).any()


@dataclass(frozen=True)
class Panel:
    """All that a model is given. Whatever it derives, it derives from these values alone."""

    # Series x periods. The rows end together, and NaN stands for no value.
    values: Floats
    frequency: Frequency
    # Each series' last period, as a position on the frequency's grid.
    ends: Floats
    horizon: int
    covariates: tuple[Covariate, ...] = ()
    # Whether a model is to minimise the squared error, rather than the absolute one.
    aims_at_mean: bool = False

    def until(self, back: int) -> tuple["Panel", Ints]:
        """As it was `back` periods before each series' end, and which series had begun by then.

        Outliers become missing periods, and covariates that had not yet varied are left out.
        """
        width = self.values.shape[1] - back
        begun = np.flatnonzero(~np.isnan(self.values[:, :width]).all(axis=1))
        covariates = tuple(
            replace(each, values=each.values[:, : width + self.horizon * each.known_ahead])
            for each in self.covariates
            if np.fmin.reduce(past := each.values[:, :width], None) < np.fmax.reduce(past, None)
        )
        cut = Panel(
            self.values[:, :width], self.frequency, self.ends - back, self.horizon, covariates
        )
        cut = replace(cut, values=np.where(cut.outliers, np.nan, cut.values))
        return cut.take(begun), begun

    def take(self, series: Ints) -> "Panel":
        """These series, with the seasons that all of them show."""
        covariates = tuple(replace(each, values=each.values[series]) for each in self.covariates)
        frequency = replace(self.frequency, seasons=self.seasons)
        return Panel(self.values[series], frequency, self.ends[series], self.horizon, covariates)

    def following(self, back: int) -> Floats:
        """Series x steps: the values that `until(back)` is to forecast, as far as there are any."""
        later = self.values[:, self.values.shape[1] - back :][:, : self.horizon]
        return np.pad(later, ((0, 0), (0, self.horizon - later.shape[1])), constant_values=np.nan)

    @property
    def ahead(self) -> Floats:
        """Series x steps: the positions that are to be forecast."""
        return self.ends[:, None] + np.arange(1, self.horizon + 1)

    @property
    def current(self) -> Ints:
        """Which series reach the table's last period."""
        return self.ends > self.ends.max() - 0.999

    def total(self) -> Floats:
        """Of the current series, with their missing periods filled in."""
        begun = np.arange(self.values.shape[1]) >= self.starts[:, None]
        return (self.filled * begun)[self.current].sum(axis=0)[self.starts[self.current].min() :]

    @cached_property
    def seasons(self) -> tuple[int, ...]:
        if (known := self.frequency.seasons) is None:
            return find_seasons(self.values)
        return (*known[:1], *(longer for longer in known[1:] if longer < self.values.shape[1]))

    @property
    def season(self) -> int:
        """The one of the naive forecast and of MASE."""
        return self.seasons[0] if self.seasons else 1

    @cached_property
    def scale(self) -> Floats:
        """Of MASE. It is NaN for a series that the naive forecast has never missed."""
        return naive_error(self.values, self.season, self.values)[0]

    @cached_property
    def starts(self) -> Ints:
        return np.isnan(self.values).argmin(axis=1)

    @cached_property
    def filled(self) -> Floats:
        """With missing periods, and those before the start, interpolated around the season."""
        pattern = seasonal_pattern(self.values, self.season)
        seasonal = repeated(pattern, -self.values.shape[1], 0)
        guess = interpolated(self.values - seasonal) + seasonal
        ends = (pick.reduce(self.values, axis=1, keepdims=True) for pick in (np.fmin, np.fmax))
        return np.where(np.isnan(self.values), np.clip(guess, *ends), self.values)

    @cached_property
    def floor(self) -> float:
        return -np.inf if (self.values < 0).any() else 0.0

    @cached_property
    def _zeros(self) -> Floats:
        """Series x cycles x periods: whether each of the latest values is zero, or NaN."""
        recent = self.values[:, -max(_RECENT, 2 * _CLOSED_CYCLES * self.season) :]
        return by_cycle(np.where(np.isnan(recent), np.nan, recent == 0), self.season)

    @cached_property
    def _always_zero(self) -> Ints:
        zeros, others = ((self._zeros == each).sum(axis=1) for each in (1, 0))
        return (zeros >= _CLOSED_CYCLES) & (others == 0)

    @cached_property
    def intermittent(self) -> Ints:
        """Zeros that come with the season, as at night, do not count."""
        others = np.where(self._always_zero[:, None], np.nan, self._zeros)
        return ~(mean_of(others.reshape(len(others), -1)) < _INTERMITTENT_ZEROS)

    def closed(self, steps: int) -> Ints:
        """Series x steps: points of the season at which there has long been nothing but zero."""
        return repeated(self._always_zero, 0, steps) & ~self.intermittent[:, None]

    @cached_property
    def outliers(self) -> Ints:
        """Series x periods: a lone value far beyond all others. The last may be a new level."""
        counts, rows = (~np.isnan(self.values)).sum(axis=1), np.arange(len(self.values))
        ordered = np.sort(self.values, axis=1)
        low, high = (
            ordered[rows, np.clip(at, 0, np.maximum(counts - 1, 0))] for at in (1, counts - 2)
        )
        usual = (counts >= _MIN_FOR_OUTLIERS) & (high > low) & ~self.intermittent
        reach = np.where(usual, _OUTLIER_RANGES * (high - low), np.inf)
        found = (self.values < (low - reach)[:, None]) | (self.values > (high + reach)[:, None])
        return found & (np.arange(self.values.shape[1]) < self.values.shape[1] - 1)

    def calendar(self, series: Ints, columns: Ints) -> list[Floats]:
        """Where in its day, week, month and year each period lies, or else in each season."""
        positions = self.ends[series] + (columns - self.values.shape[1] + 1)
        codes, distinct = pd.factorize(positions)
        clock = self.frequency.clock(distinct)
        if clock.dtype.kind != "M":
            return [np.round(positions) % season for season in self.seasons]
        at = pd.DatetimeIndex(clock)
        parts = [at.hour + at.minute / 60, at.day_of_week, at.day, at.month * 31 + at.day]
        if isinstance(self.frequency.grid, MonthGrid):
            parts = [at.month]
        elif at.max() - at.min() < _DATES_RECUR:
            parts = parts[:2]
        return [np.asarray(part)[codes] for part in parts]
