"""Detect the columns that say when each row was recorded, from their names and values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.problem import Problem
from outfold.core.stats import correlation
from outfold.data.structure import names
from outfold.data.structure.columns import all_columns, inspected_rows
from outfold.data.structure.times import as_times, calendar_times, is_sorted

MIN_TIMES = 3  # two values make a flag, not a series
MIN_FILLED = 0.9  # rows without a time are in no fold, so they must be few
FIRST_YEAR, LAST_YEAR = 1_700, 2_100  # numbers in between may be years
EARLIEST_UNIX_TIME = 3e8  # 1979, and larger than any likely duration
UNIX_TIME_RANGES = (1e9, 4e9), (1e12, 4e12)  # 2001 to 2096, in seconds and in milliseconds
STEP_TOLERANCE = 0.2  # months and quarters differ a little in length
RATE_BINS, MAX_RATE_VARIATION = 6, 0.5  # a bell curve's counts vary by more of their mean
STEPS_PER_REVERSAL = 3  # a panel's times start again with each entity
SAME_ORDER = 0.9  # a rank correlation at which two columns would give about the same folds
MIN_OUTSIDE = 0.1  # of a batch's dates; a sample of the same period has hardly any outside
RUN_LENGTH = 4  # times that of shuffled values, which chance does not reach


@dataclass(frozen=True)
class TimeColumn:
    name: str
    times: Floats
    # It may start again, as months or a patient's visits do, so it orders one entity's rows only.
    cyclic: bool = False
    # The columns that place a new row inside or outside this table's period. There are none for
    # text, or if a later row could show the same time again, as next March does.
    period_columns: tuple[str, ...] = ()


def find_time_columns(problem: Problem, most: int) -> dict[str, TimeColumn]:
    """The likeliest first: dates, then a calendar in several columns, then bare numbers."""
    rows = inspected_rows(len(problem))
    columns = {n: c for n, c in all_columns(problem).items() if not names.is_attribute(n)}
    calendar, parts = _calendar_column(columns)
    ranks = {}
    for name, column in columns.items():
        seen = column if len(rows) == len(column) else column.take(rows)
        times = None if name in parts else as_times(seen)
        if times is not None and _is_time(name, times, dated := _is_dated(seen)):
            cyclic = not dated and _is_cyclic(name, times)
            ranks[name] = (cyclic, not dated, not _is_mostly_sorted(times), -np.nanmean(times))
    found, dates = [calendar] if calendar else [], 0
    for name in sorted(ranks, key=ranks.__getitem__)[:most]:
        if (times := as_times(columns[name])) is not None:
            cyclic, bare = ranks[name][:2]
            no_period = columns[name].dtype.kind not in "fM" or (bare and _may_recur(name, times))
            time = TimeColumn(name, times, cyclic, () if no_period else (name,))
            found.insert(len(found) if bare else dates, time)
            dates += not bare

    distinct: list[TimeColumn] = []
    for time in found:
        alike = (correlation(time.times[rows], other.times[rows], ranks=True) for other in distinct)
        if not any(abs(rho) > SAME_ORDER for rho in alike):
            distinct.append(time)
    return {time.name: time for time in distinct[:most]}


def time_advances(
    name: str, batch: Floats, source_percentiles: Floats, source_sorted: bool, dated: bool
) -> bool:
    """Whether a batch's values carry on from the source's, as only times and counters do."""
    batch = batch[~np.isnan(batch)]
    if not len(batch) or not len(source_percentiles):
        return False
    first, last = source_percentiles[[0, -1]]
    if dated:
        outside = np.mean((batch < first) | (batch > last)) > MIN_OUTSIDE
        return bool(source_sorted or outside or np.ptp(batch) < (last - first) / 2)
    if names.is_calendar(name):
        return bool(np.median(batch) >= last and batch.min() >= np.median(source_percentiles))
    counts_up = len(batch) > 2 and np.allclose(np.diff(batch), batch[1] - batch[0])
    unix_time = any(low <= first and batch.max() < high for low, high in UNIX_TIME_RANGES)
    return bool(source_sorted and is_sorted(batch) and (counts_up or unix_time))


def is_calendar_in_runs(name: str, batch: Floats) -> bool:
    """Whether a month or the like changes far less often than it would in shuffled rows."""
    batch = batch[~np.isnan(batch)]
    if not names.is_calendar(name) or not len(batch):
        return False
    shares = np.unique(batch, return_counts=True)[1] / len(batch)
    return bool(np.count_nonzero(np.diff(batch)) <= len(batch) * (1 - shares @ shares) / RUN_LENGTH)


def _is_dated(column: pd.Series) -> bool:
    """Of a column that has an order in time: whether it holds dates or periods, not numbers."""
    if column.dtype.kind in "fM":
        return column.dtype.kind == "M"
    return pd.to_numeric(column.dropna()[:5].astype(str), errors="coerce").isna().any()


def _is_time(name: str, times: Floats, dated: bool) -> bool:
    known = times[~np.isnan(times)]
    if len(known) < MIN_FILLED * len(times) or not len(known):
        return False
    years = known.min() >= FIRST_YEAR and known.max() <= LAST_YEAR
    dated, named = dated or _are_date_digits(known), names.is_time(name)
    if not (dated or years or named) or len(distinct := np.unique(known)) < MIN_TIMES:
        return False
    if dated or (named and (known.min() > EARLIEST_UNIX_TIME or is_sorted(known))):
        return True

    # Otherwise most steps must be equal, as those of a duration or a measurement are not.
    steps = np.diff(distinct)
    regular = np.mean(np.isclose(steps, np.median(steps), rtol=STEP_TOLERANCE)) >= 0.5
    if regular and _is_mostly_sorted(known):
        return True
    # Records arrive at a steady rate, unlike the years in which their subjects were made.
    counts = np.histogram(known, min(len(distinct), RATE_BINS))[0]
    steady = counts.std() <= MAX_RATE_VARIATION * counts.mean()
    return bool(steady and ((years and regular) or names.is_only_time(name)))


def _are_date_digits(numbers: Floats) -> bool:
    """Such as 202403 or 20240317."""
    if not 1900_01 <= numbers.min() <= numbers.max() <= 2100_12_31 or (numbers % 1).any():
        return False
    layout = "%Y%m" if numbers.max() <= 2100_12 else "%Y%m%d"
    digits = np.unique(numbers).astype(int).astype(str)
    return bool(pd.to_datetime(digits, format=layout, errors="coerce").notna().all())


def _may_recur(name: str, times: Floats) -> bool:
    """Whether these may be hours of the day, parts of a date, or each entity's own stages."""
    top = np.nanmax(times)
    if names.is_stage(name):
        # Seasons may be numbered by their year.
        return bool(top < FIRST_YEAR)
    limits = [names.CALENDAR[word] for word in names.words_of(name) if word in names.CALENDAR]
    time_of_day = np.nanmin(times) >= 0 and 12 < top <= 24 and (times % 1 > 0).any()
    return bool(time_of_day or (limits and top <= max(limits)))


def _is_cyclic(name: str, times: Floats) -> bool:
    in_order = is_sorted(times[~np.isnan(times)])
    return _may_recur(name, times) and (names.is_stage(name) or not in_order)


def _is_mostly_sorted(times: Floats) -> bool:
    steps = np.diff(times[~np.isnan(times)])
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return max(rises, falls) >= max(2, STEPS_PER_REVERSAL * min(rises, falls))


def _calendar_column(columns: dict[str, pd.Series]) -> tuple[TimeColumn | None, list[str]]:
    """One time from columns such as year, month and day, and those columns."""
    named = {" ".join(names.words_of(n)): n for n, c in columns.items() if c.dtype.kind == "f"}
    years = [name for word, name in named.items() if word in names.YEARS][:1]
    words = [
        w for w, top in names.CALENDAR.items() if w in named and columns[named[w]].max() <= top
    ]
    parts = [named[word] for word in words]
    # A weekday or an hour cannot be placed in a year without its month or week.
    if {"quarter", "month", "week"} & set(words):
        parts = years + parts
    if len(parts) < 2:
        return None, []
    times = calendar_times(columns, parts)
    varying = [name for name in parts if columns[name].min() < columns[name].max()]
    if not varying or np.isnan(times).mean() > 1 - MIN_FILLED:
        return None, []
    # Without a year, only the order of the file shows that the months do not come round again.
    cyclic = not years and not is_sorted(times[~np.isnan(times)])
    return TimeColumn(varying[0], times, cyclic, tuple(parts) if years else ()), parts
