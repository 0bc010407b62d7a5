"""Columns that look like the time at which each row was recorded."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outfold.arrays import Floats, Ints
from outfold.assessment.column_names import CALENDAR, YEARS, names_attribute, names_time, words_of
from outfold.problem import Problem
from outfold.resampling.times import as_times

ROWS_GLANCED_AT = 20_000
FEWEST_TIMES = 3
LEAST_FILLED = 0.9
# Years, and years with a month or with a month and a day written after them.
CALENDAR_RANGES = ((1_700, 2_100), (190_001, 210_012), (19_000_101, 21_001_231))
SECONDS_SINCE_1970 = 3e8


@dataclass(frozen=True)
class Clock:
    name: str
    times: Floats


def all_columns(problem: Problem) -> Iterator[tuple[str, pd.Series]]:
    for frame in (problem.features, problem.context):
        yield from ((str(name), column) for name, column in frame.items())


def glance(rows: int) -> Ints:
    """Ascending positions of a sample that is enough to tell what kind of column this is."""
    if rows <= ROWS_GLANCED_AT:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, ROWS_GLANCED_AT, replace=False))


def find_clocks(problem: Problem, most: int) -> list[Clock]:
    """The likeliest first: dates before bare numbers, and those that the file follows first."""
    rows = glance(len(problem))
    columns = {n: c for n, c in all_columns(problem) if not names_attribute(n)}
    ranks = {}
    for name, column in columns.items():
        times = as_times(column if len(rows) == len(column) else column.take(rows))
        if times is not None and _is_clock(name, column, times):
            ranks[name] = (column.dtype.kind == "f", not _runs_in_order(times), -np.nanmean(times))
    clocks = [_calendar_clock(columns)]
    for name in sorted(ranks, key=ranks.__getitem__)[:most]:
        if (times := as_times(columns[name])) is not None:
            # A column of dates says all that a calendar in several columns does.
            place = len(clocks) - (not ranks[name][0])
            clocks.insert(place, Clock(name, times))

    distinct: list[Clock] = []
    for clock in filter(None, clocks):
        if not any(_in_step(clock.times[rows], other.times[rows]) for other in distinct):
            distinct.append(clock)
    return distinct[:most]


def _is_clock(name: str, column: pd.Series, times: Floats) -> bool:
    known = times[~np.isnan(times)]
    if len(known) < LEAST_FILLED * len(times) or not len(known):
        return False
    dated = column.dtype.kind != "f" and pd.isna(
        pd.to_numeric(str(column.iloc[column.notna().argmax()]), errors="coerce")
    )
    low, high = known.min(), known.max()
    on_calendar = any(first <= low and high <= last for first, last in CALENDAR_RANGES)
    if not (dated or on_calendar or names_time(name)):
        return False
    steps, counts = np.unique(known, return_counts=True)
    if len(steps) < FEWEST_TIMES:
        return False
    if dated or (names_time(name) and (low > SECONDS_SINCE_1970 or on_calendar and low > 2_100)):
        return True

    # A bare number must tick evenly, which a duration or a measurement does not.
    strides = np.diff(steps)
    sparse = len(times) < len(column) and len(steps) > len(times) / 2
    if not sparse and np.mean(np.isclose(strides, np.median(strides), rtol=0.2)) < 0.5:
        return False
    if _runs_in_order(known):
        return True
    # Hours of the day and months of the year come round again.
    if any(high <= CALENDAR[word] for word in words_of(name) if word in CALENDAR):
        return False
    # Records arrive at a steady rate, unlike the years in which their subjects were made.
    return bool(counts.std() <= 0.6 * counts.mean())


def _runs_in_order(times: Floats) -> bool:
    """Whether the file follows these times, either way, perhaps starting again for each entity."""
    strides = np.diff(times[~np.isnan(times)])
    rises, falls = int((strides > 0).sum()), int((strides < 0).sum())
    return max(rises, falls) >= max(2, 3 * min(rises, falls))


def _calendar_clock(columns: dict[str, pd.Series]) -> Clock | None:
    """One clock from a date that is spread over columns such as year, month and day."""
    named = {" ".join(words_of(n)): n for n, c in columns.items() if c.dtype.kind == "f"}
    years = [name for word, name in named.items() if word in YEARS][:1]
    parts = [
        named[w] for w, top in CALENDAR.items() if w in named and columns[named[w]].max() <= top
    ]
    names = years + parts
    if len(names) < 2:
        return None
    times = np.zeros(len(columns[names[0]]))
    for name in names:
        times = times * 100 + columns[name].to_numpy()
    varying = [name for name in names if columns[name].min() < columns[name].max()]
    if not varying or np.isnan(times).mean() > 1 - LEAST_FILLED:
        return None
    # Without a year, only the order of the file shows that the months do not come round again.
    return Clock(varying[0], times) if years or _runs_in_order(times) else None


def _in_step(first: Floats, second: Floats) -> bool:
    ranks = pd.DataFrame({"first": first, "second": second}).corr(method="spearman")
    return bool(abs(ranks.to_numpy()[0, 1]) > 0.9)
