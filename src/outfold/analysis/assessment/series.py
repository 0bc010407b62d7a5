"""Detect a table that is a set of time series: one row for each series in each period."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError
from outfold.core.problem import Problem
from outfold.data.structure.columns import INSPECTED_ROWS
from outfold.data.structure.times import as_times
from outfold.learn.forecasting.frequency import find_timeline
from outfold.learn.resampling.plan import column_of

MIN_PERIODS = 12  # a shorter run is repeated measurement, with too little history to forecast from
LONG_PERIODS = 36  # three years of months, in which a season shows itself
MAX_REPEATS = 0.01  # of the rows may share a series and a time, as when the clocks go back
MIN_FILLED = 0.5  # of all series' periods; columns that part the rows by chance fill far fewer
# Series share a calendar and run on, whereas a study's subjects enter and leave it.
LAST_STRETCH, MIN_RUNNING = 0.1, 0.5
MAX_KEYS = 12  # columns that are tried in pairs
MAX_TRIED = 3  # ways to tell series apart that are checked on all rows, which is slow


@dataclass(frozen=True)
class SeriesSet:
    time: str
    # The columns that tell the series apart. A single series has none.
    columns: tuple[str, ...]
    # Each row's series and period, both counted from 0. The period is -1 without a time.
    series: Ints
    periods: Ints
    # What one period is called.
    unit: str
    # The calendar's, in periods. None where only the values can tell.
    seasons: tuple[int, ...] | None
    # Whether `time` is only the first of several columns, such as year and month.
    in_parts: bool

    @property
    def count(self) -> int:
        return int(self.series.max()) + 1

    @property
    def long_and_seasonal(self) -> bool:
        return bool(self.seasons) and self.periods.max() + 1 >= LONG_PERIODS


def find_series(
    problem: Problem, time: str, times: Floats, key: str | None = None
) -> SeriesSet | None:
    """The series that up to two columns tell apart: features, or `key` and one feature."""
    dated = np.flatnonzero(~np.isnan(times))
    distinct, steps = np.unique(times[dated], return_inverse=True)
    if len(distinct) < MIN_PERIODS:
        return None
    clock = column_of(problem, time).take(dated)
    if in_parts := not np.array_equal(np.asarray(as_times(clock)), times[dated]):
        clock = _calendar(distinct)[steps].to_series(name=time)
    latest = dated[np.argsort(steps, kind="stable")[-INSPECTED_ROWS:]]
    likely = (
        keys
        for keys in _keys(problem, time, key, times[latest], latest)
        if _one_row_each(_series_of(problem, keys, latest), times[latest])
    )
    for keys in islice(likely, MAX_TRIED):
        series = _series_of(problem, keys, np.arange(len(problem)))
        try:
            timeline = find_timeline(clock, pd.factorize(series[dated])[0])
        except InputError:
            continue
        periods = np.full(len(problem), -1)
        periods[dated] = timeline.periods - timeline.periods.min()
        if _run_together(series[dated], periods[dated]):
            frequency = timeline.frequency
            return SeriesSet(
                time, keys, series, periods, frequency.name, frequency.seasons, in_parts
            )
    return None


def _calendar(times: Floats) -> pd.Index:
    """Distinct times from columns such as year and month: as dates if they are, else by rank."""
    digits = times.astype(np.int64).astype(str)
    layout = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H"}.get(len(digits[0]))
    dates = pd.to_datetime(digits, format=layout or "%Y%m", errors="coerce")
    # Quarters would pass for the months from January to April.
    if dates.notna().all() and dates.month.max() > 4:
        return dates
    return pd.Index(np.arange(len(times), dtype=float))


def _keys(
    problem: Problem, time: str, key: str | None, times: Floats, rows: Ints
) -> Iterator[tuple[str, ...]]:
    """No column, each one and each pair, if they could have a level for every row of a time."""
    fewest, most = pd.Series(times).value_counts().median(), len(problem) / MIN_PERIODS
    levels = {}
    for name, column in problem.features.items():
        values = column.take(rows)
        label = values.dtype == "category" or (values.dtype.kind == "f" and not (values % 1).any())
        if label and name not in (time, key) and 1 < (count := values.nunique()) <= most:
            levels[str(name)] = count
    # Names come before numbers, which may be measurements.
    names = sorted(levels, key=lambda name: problem.features[name].dtype.kind == "f")
    if key is not None:
        yield from [(key,), *((key, name) for name in names)]
        return
    for keys in [(), *combinations(names, 1), *combinations(names[:MAX_KEYS], 2)]:
        if np.prod([levels[name] for name in keys]) >= fewest:
            yield keys


def _series_of(problem: Problem, keys: tuple[str, ...], rows: Ints) -> Ints:
    series = np.zeros(len(rows), dtype=np.int64)
    for name in keys:
        codes, levels = pd.factorize(column_of(problem, name).take(rows), use_na_sentinel=False)
        series = pd.factorize(series * len(levels) + codes)[0]
    return series


def _one_row_each(series: Ints, times: Floats) -> bool:
    repeats = pd.DataFrame({"series": series, "time": times}).duplicated().mean()
    filled = len(series) / (len(np.unique(series)) * len(np.unique(times)))
    return bool(repeats <= MAX_REPEATS and filled >= MIN_FILLED)


def _run_together(series: Ints, periods: Ints) -> bool:
    ends = pd.Series(periods).groupby(series).max()
    filled = len(periods) / (len(ends) * (periods.max() + 1))
    running = (ends >= (1 - LAST_STRETCH) * periods.max()).mean()
    return bool(MIN_FILLED <= filled <= 1 + MAX_REPEATS and running >= MIN_RUNNING)
