"""The frequency of a time column, the seasons that its calendar implies, and each row's period."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.data.columns.special_numbers import like_day_numbers
from outfold.learn.forecasting import grids
from outfold.learn.forecasting.grids import DAY, HOUR, WEEK, Grid
from outfold.learn.forecasting.time_formats import (
    FIRST_YEAR,
    LAST_YEAR,
    Dates,
    TimeFormat,
    find_format,
)

# A time may lie this share of a step off the grid, as a weekly figure does after a holiday.
_TOLERANCE = 0.2
# Below this share of a step, a distance from the grid is the rounding of floats.
_EXACT = 1e-5
# With fewer gaps than this share off the commonest step, those times are strays.
_STRAY_SHARE = 0.1
# A step is believed only if the typical gap is at most this many of it.
_SPARSEST, _SPARSEST_WITH_ZEROS = 8, 100
# An hour or a weekday must be absent this often to count as closed. A weekend needs only once.
_TIMES_CLOSED = 3
# The first and last weekdays of two months are at least this many days apart.
_SHORTEST_MONTH = 26
_UNITS = {WEEK: "week", DAY: "day", HOUR: "hour", 60: "minute", 1: "second"}
_ROUND_STEPS = np.array(
    [1, 5, 10, 15, 30, *(60 * n for n in (1, 2, 5, 10, 15, 20, 30))]
    + [*(HOUR * n for n in (1, 2, 3, 4, 6, 8, 12)), DAY, WEEK, 2 * WEEK, 4 * WEEK]
)
_PER_YEAR = {1: "year", 2: "half-year", 4: "quarter", 12: "month", 52: "week"}


@dataclass(frozen=True)
class Frequency:
    # What one period is called, such as "month" or "15-minute period".
    name: str
    # In periods, the shortest first. None where only the values can tell: see `find_seasons`.
    seasons: tuple[int, ...] | None
    grid: Grid
    format: TimeFormat

    def positions(self, column: pd.Series) -> Floats:
        return self.grid.positions(self.format.read(column))

    def labels(self, positions: Floats) -> Any:
        """Written as the column was."""
        return self.format.write(self.grid.times(positions))

    def clock(self, positions: Floats) -> Floats:
        """As numbers, or as the local clock shows them."""
        if isinstance(self.format, Dates):
            local = self.labels(positions.ravel()).tz_localize(None)
            return local.to_numpy().reshape(positions.shape)
        return self.grid.times(positions)


@dataclass(frozen=True)
class Timeline:
    frequency: Frequency
    # For each row. Consecutive periods have consecutive numbers, and a series may repeat one.
    periods: Ints
    # For each series, what to add to a period to get its position: weeks may start on any day.
    phases: Floats


def find_timeline(column: pd.Series, series: Ints, sparse: bool = False) -> Timeline:
    """`series` numbers each row's series from 0. No time may be missing.

    Raises `InputError` if the times are not evenly spaced, missing periods aside. With `sparse`,
    nearly all periods may be missing.
    """
    form = find_format(column)
    spacing = _Spacing(form.read(column), series, sparse)
    if not len(spacing.gaps):
        raise InputError(
            f"No series has two different values of {column.name!r}, so there is no frequency to "
            "find. Check --time, and that --series names no column that differs in every row."
        )
    for frequency in (_of_dates if spacing.dated else _of_numbers)(spacing, form):
        for each in _on_either_clock(frequency):
            positions = each.positions(column)
            phases, off = _phases(positions, series)
            if off.max() <= _TOLERANCE:
                periods = np.round(positions - phases[series]).astype(np.int64)
                return Timeline(each, periods, phases)
    stray = column.iloc[spacing.worst_stray()]
    remedy = "Correct it, or total the rows by hour, day, week or month first."
    if not spacing.dated and like_day_numbers(spacing.values):
        remedy = f"If they are a spreadsheet's serial dates, pass --types {column.name}=datetime."
    raise InputError(
        f"The times in {column.name!r} are not evenly spaced: {stray} is out of step with those "
        f"before it. {remedy}"
    )


class _Spacing:
    """The gaps between the consecutive, different times of each series."""

    def __init__(self, times: Floats, series: Ints, sparse: bool) -> None:
        self.times, self.dated = times, times.dtype.kind == "M"
        self.sparsest = _SPARSEST_WITH_ZEROS if sparse else _SPARSEST
        self.values = grids.seconds_of(times) if self.dated else times
        order = np.lexsort((self.values, series))
        apart = (np.diff(series[order]) == 0) & (np.diff(self.values[order]) > 0)
        self.before, self.after = order[:-1][apart], order[1:][apart]
        self.gaps = (self.values[self.after] - self.values[self.before]).round(9)

    def steps(self) -> list[float]:
        """The commonest gap, the round one nearest to it, or the common divisor of all gaps."""
        strays = self._strays().mean()
        steps = [] if strays else [_commonest(self.gaps)]
        if self.dated:
            steps += [_ROUND_STEPS[np.abs(np.log(_ROUND_STEPS / np.median(self.gaps))).argmin()]]
        if strays >= _STRAY_SHARE and not (self.gaps % 1).any():
            steps += [np.gcd.reduce(self.gaps.astype(np.int64))]
        typical = np.median(np.diff(np.unique(self.values)))
        return [float(step) for step in steps if typical <= self.sparsest * step]

    def worst_stray(self) -> int:
        steps = self.gaps / np.median(self.gaps)
        return self.after[np.abs(steps - np.maximum(steps.round(), 1)).round(2).argmax()]

    def _strays(self) -> Ints:
        steps = self.gaps / _commonest(self.gaps)
        return np.abs(steps - steps.round()) > _EXACT


def _of_numbers(spacing: _Spacing, form: TimeFormat) -> Iterator[Frequency]:
    values, gaps = spacing.values, spacing.gaps
    are_years = values.min() >= FIRST_YEAR and values.max() <= LAST_YEAR
    steps = spacing.steps()
    if (gaps % 1).any():
        # Decimals are rounded, so the mean gap tells the step better than any one gap.
        step = gaps.sum() / np.maximum(np.round(gaps / np.median(gaps)), 1).sum()
        steps = [1 / round(1 / step), step] if step < 1 else [step]
    for step in steps:
        per_year = round(1 / step)
        known = are_years and per_year in _PER_YEAR
        name = _PER_YEAR[per_year] if known else "period"
        seasons = None if not known else (per_year,) if per_year > 1 else ()
        yield Frequency(name, seasons, grids.NumberGrid(float(step)), form)


def _of_dates(spacing: _Spacing, form: TimeFormat) -> Iterator[Frequency]:
    if months := _month_grid(spacing):
        per_year = 12 // months.step if 12 % months.step == 0 else 0
        name = _PER_YEAR.get(per_year, f"{months.step}-month period")
        yield Frequency(name, (per_year,) if per_year > 1 else (), months, form)
    for step in spacing.steps():
        size, unit = next(((n, u) for n, u in _UNITS.items() if step % n == 0), (1, "second"))
        name = unit if step == size else f"{step / size:g}-{unit} period"
        if step >= 60 and DAY % step == 0:
            yield _within_weeks(spacing, grids.ClockGrid(step), name, form)
        else:
            yearly = unit == "week" and 52 * WEEK % step == 0
            seasons = (int(52 * WEEK / step),) if yearly else None
            yield Frequency(name, seasons, grids.ClockGrid(step), form)


def _month_grid(spacing: _Spacing) -> grids.MonthGrid | None:
    if spacing.gaps.min() < _SHORTEST_MONTH * DAY:
        return None
    days = grids.days_of(spacing.times)
    months = days.astype("datetime64[M]")
    apart = (months[spacing.after] - months[spacing.before]).astype(np.int64)
    if not apart.all():
        return None
    latest = spacing.values.argmax()
    step, time_of_day = int(np.gcd.reduce(apart)), spacing.times[latest] - days[latest]
    usual = int(_commonest((days - months).astype(np.int64))) + 1
    rules = [
        grids.MonthGrid(step, day, time_of_day, weekdays)
        for weekdays in (False, True)
        for day in (31, 1, usual)
    ]
    hits = [(grids.days_of(r.times(r.positions(spacing.times))) == days).mean() for r in rules]
    # Every four weeks is not monthly, though it may be a year before a month has two.
    if max(hits) < 1 and not (spacing.gaps % _commonest(spacing.gaps)).any():
        return None
    return rules[int(np.argmax(hits))]


def _within_weeks(
    spacing: _Spacing, grid: grids.ClockGrid, name: str, form: TimeFormat
) -> Frequency:
    """Days and shorter steps, less the weekdays and times of day that never occur."""
    positions, per_day = grid.positions(np.unique(spacing.times)), int(DAY // grid.step)
    (phase,), off = _phases(positions, np.zeros(len(positions), int))
    phase = phase if phase > -_TOLERANCE else phase + 1
    seen = np.round(positions - phase).astype(np.int64)
    hours, days = _open(seen, per_day), _open(seen // per_day, 7)
    if off.max() > _TOLERANCE:
        hours, days = np.arange(per_day), np.arange(7)
    slots = (days[:, None] * per_day + hours).ravel()
    cycles = (len(hours), len(slots)) if len(hours) > 1 else (len(days), 52 * len(days))
    seasons = tuple(dict.fromkeys(season for season in cycles if season > 1))
    if len(slots) == 7 * per_day:
        return Frequency(name, seasons, grid, form)
    name = "business day" if name == "day" else name
    return Frequency(name, seasons, grids.OpenHoursGrid(grid, phase, slots), form)


def _open(seen: Ints, cycle: int) -> Ints:
    """The steps of a cycle that occur, or all of them if the others may be absent by chance."""
    seen = np.unique(seen)
    slots, cycles = np.unique(seen % cycle), (seen[-1] - seen[0]) / cycle
    if cycle == 7 and slots.tolist() == [0, 1, 2, 3, 4] and cycles >= 1:
        return slots
    rounds = len(np.unique(seen // cycle))
    filled = len(seen) / (rounds * len(slots))
    by_chance = cycle * (1 - filled) ** rounds
    return slots if rounds >= _TIMES_CLOSED and by_chance < 0.05 else np.arange(cycle)


def _on_either_clock(frequency: Frequency) -> list[Frequency]:
    """Hours that run through the night are evenly spaced in UTC, and days on the local clock."""
    form, grid = frequency.format, frequency.grid
    if not isinstance(form, Dates) or form.zone is None:
        return [frequency]
    if not isinstance(grid, grids.ClockGrid) or grid.step >= DAY:
        return [frequency]
    in_utc = replace(frequency, format=replace(form, in_utc=True))
    return [in_utc] if grid.step <= HOUR else [frequency, in_utc]


def _phases(positions: Floats, series: Ints) -> tuple[Floats, Floats]:
    """Each series' offset from whole positions, and each row's distance from its series' grid."""

    def wrapped(values: Floats) -> Floats:
        return (values + 0.5) % 1 - 0.5

    latest = pd.Series(positions).groupby(series).max().to_numpy()
    typical = pd.Series(wrapped(positions - latest[series])).groupby(series).median().to_numpy()
    phases = wrapped(latest + typical)
    off = np.abs(wrapped(positions - phases[series]))
    # Times that scatter around the full hour belong to it.
    scattered = np.bincount(series, off > _EXACT) > 0
    return np.where(scattered & (np.abs(phases) < _TOLERANCE / 4), 0, phases), off


def _commonest(values: Floats) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts.argmax()]
