"""A column of dates, periods or numbers, as numbers that run in the order of time."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats

# A year, then a month, quarter, half or week: 2024-03, 2024Q1, 2024-W09. Or Q1 2024.
YEAR_FIRST = r"(?i)^(?P<year>[12]\d{3})(?:[-/:. ]?[QHWM]|[-/:. ])(?P<part>\d{1,2})$"
YEAR_LAST = r"(?i)^[QHWM]?(?P<part>\d{1,2})[-/ ](?P<year>[12]\d{3})$"
# Only layouts that cannot be misread. Day-first or month-first is for the table's reader to say.
LAYOUTS = ("ISO8601", "%b %Y", "%B %Y", "%Y %b", "%Y %B", "%b-%Y", "%Y-%b", "%b-%y")
# How any of these, or a number, starts.
START = re.compile(r"(?i)\s*(?:[-+]?\.?\d|[QHWM]\d|[a-z]{3,9}(?:-| +)\d\d)")


def as_times(column: pd.Series) -> Floats | None:
    """Days for dates, years for periods, numbers as they are. None if it has no such order."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return _days(column)
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float, na_value=np.nan)
    codes, levels = pd.factorize(column)
    if not len(levels) or not START.match(str(levels[0])):
        return None
    labels = pd.Series(levels.astype(str)).str.strip()
    for read in (_numbers, _periods, _dates):
        # The first few labels turn most columns away before all are parsed.
        if read(labels[:5]) is not None and (times := read(labels)) is not None:
            return np.append(times, np.nan)[codes]
    return None


def calendar_times(columns: Mapping[str, pd.Series], names: Sequence[str]) -> Floats:
    """One number for each row from columns such as year, month and day, in that order."""
    times = np.zeros(len(columns[names[0]]))
    for name in names:
        times = times * 100 + columns[name].to_numpy()
    return times


def is_sorted(values: Floats) -> bool:
    """Whether they rise throughout or fall throughout, ties aside. A constant does neither."""
    steps = np.diff(values.astype(float))
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _days(dates: pd.Series) -> Floats:
    return ((dates - pd.Timestamp(0, unit="s", tz=dates.dt.tz)) / pd.Timedelta(days=1)).to_numpy()


def _numbers(labels: pd.Series) -> Floats | None:
    numbers = pd.to_numeric(labels, errors="coerce")
    return numbers.to_numpy(dtype=float) if numbers.notna().all() else None


def _periods(labels: pd.Series) -> Floats | None:
    for pattern in (YEAR_FIRST, YEAR_LAST):
        parts = labels.str.extract(pattern).astype(float)
        if parts.notna().all(axis=None):
            return (parts["year"] + (parts["part"] - 1) / max(parts["part"].max(), 2)).to_numpy()
    return None


def _dates(labels: pd.Series) -> Floats | None:
    for layout in LAYOUTS:
        dates = pd.to_datetime(labels, format=layout, errors="coerce", utc=True)
        if dates.notna().all():
            return _days(dates)
    return None
