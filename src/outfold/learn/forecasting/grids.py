"""Evenly spaced times. A position on a grid counts its periods, and may lie between two."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from outfold.core.arrays import Floats, Ints

# In seconds.
HOUR, DAY, WEEK = 3600, 86_400, 7 * 86_400
_MONDAY = np.datetime64("1970-01-05", "us")
# A local midnight that is written in UTC may fall this early on the day before.
_EARLY = np.timedelta64(3, "h")


class Grid(Protocol):
    def positions(self, times: Floats) -> Floats:
        """NaN for a time that the grid skips."""

    def times(self, positions: Floats) -> Floats: ...


@dataclass(frozen=True)
class NumberGrid:
    step: float

    def positions(self, times: Floats) -> Floats:
        return times / self.step

    def times(self, positions: Floats) -> Floats:
        return positions * self.step


@dataclass(frozen=True)
class ClockGrid:
    """Steps of a fixed number of seconds."""

    step: float

    def positions(self, times: Floats) -> Floats:
        return seconds_of(times) / self.step

    def times(self, positions: Floats) -> Floats:
        return _MONDAY + np.round(positions * self.step * 1000).astype("timedelta64[ms]")


@dataclass(frozen=True, eq=False)
class OpenHoursGrid:
    """Only some steps of each week, such as business days or opening hours."""

    every: ClockGrid
    # Where the first step of the week lies, as a share of a step after Monday's midnight.
    phase: float
    # The steps of the week that count, in order.
    slots: Ints

    def positions(self, times: Floats) -> Floats:
        steps = np.round(self.every.positions(times) - self.phase)
        weeks, slots = np.divmod(steps, WEEK // self.every.step)
        positions = weeks * len(self.slots) + np.searchsorted(self.slots, slots)
        return np.where(np.isin(slots, self.slots), positions, np.nan)

    def times(self, positions: Floats) -> Floats:
        weeks, slots = np.divmod(np.round(positions).astype(np.int64), len(self.slots))
        return self.every.times(weeks * (WEEK // self.every.step) + self.slots[slots] + self.phase)


@dataclass(frozen=True)
class MonthGrid:
    """Steps of whole months."""

    step: int
    # The day of the month, from 1. A shorter month has its last day instead.
    day: int
    time_of_day: np.timedelta64
    # Whether a weekend moves the day to the nearest weekday of the same month.
    weekdays: bool = False

    def positions(self, times: Floats) -> Floats:
        months = days_of(times).astype("datetime64[M]").astype(float)
        return np.where(np.isnat(times), np.nan, months / self.step)

    def times(self, positions: Floats) -> Floats:
        months = np.round(positions * self.step).astype(np.int64).astype("datetime64[M]")
        last = (months + 1).astype("datetime64[D]") - 1
        days = np.minimum(months.astype("datetime64[D]") + (self.day - 1), last)
        if self.weekdays:
            days = np.busday_offset(days, 0, "modifiedfollowing")
        return days.astype("datetime64[us]") + self.time_of_day


def seconds_of(times: Floats) -> Floats:
    """Since a Monday's midnight."""
    return (times - _MONDAY) / np.timedelta64(1, "s")


def days_of(times: Floats) -> Floats:
    return (times + _EARLY).astype("datetime64[D]")
