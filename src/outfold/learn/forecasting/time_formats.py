"""How a time column is written, so that later times can be written in the same way."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, tzinfo
from typing import Any, Protocol

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.core.errors import InputError
from outfold.data.structure.times import YEAR_FIRST, YEAR_LAST, as_times

# Numbers are taken for years only within these.
FIRST_YEAR, LAST_YEAR = 1500, 2200
_PARTS_OF_A_YEAR = {"H": 2, "Q": 4, "M": 12, "W": 53}
# A float holds no more decimals of a year.
_MAX_DECIMALS = 11


class TimeFormat(Protocol):
    def read(self, column: pd.Series) -> Floats:
        """Numbers, or times without a zone as datetime64."""

    def write(self, times: Floats) -> Any: ...


@dataclass(frozen=True)
class Dates:
    zone: tzinfo | None = None
    # Whether the times are counted in UTC, rather than on the zone's clock.
    in_utc: bool = False

    def read(self, column: pd.Series) -> Floats:
        if not pd.api.types.is_datetime64_any_dtype(column):
            days = as_times(column)
            days = np.full(len(column), np.nan) if days is None else days
            return np.round(days * 86_400).astype("datetime64[s]").astype("datetime64[us]")
        if column.dt.tz:
            column = column.dt.tz_convert("UTC" if self.in_utc else self.zone).dt.tz_localize(None)
        return column.to_numpy("datetime64[us]")

    def write(self, times: Floats) -> Any:
        index = pd.DatetimeIndex(times)
        if self.zone is None:
            return index
        if self.in_utc:
            return index.tz_localize("UTC").tz_convert(self.zone)
        first = np.ones(len(index), bool)
        return index.tz_localize(self.zone, ambiguous=first, nonexistent="shift_forward")


@dataclass(frozen=True)
class Numbers:
    decimals: int

    def read(self, column: pd.Series) -> Floats:
        return pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)

    def write(self, times: Floats) -> Any:
        return times.round(self.decimals) if self.decimals else times.round().astype(np.int64)


@dataclass(frozen=True)
class CompactDates:
    """Days as numbers such as 20240131."""

    def read(self, column: pd.Series) -> Floats:
        days = pd.to_datetime(_texts(column), format="%Y%m%d", errors="coerce")
        return days.to_numpy("datetime64[us]")

    def write(self, times: Floats) -> Any:
        return pd.DatetimeIndex(times).strftime("%Y%m%d").astype(np.int64)


@dataclass(frozen=True)
class YearParts:
    """Periods such as 2024Q1, 2024-W09 or 202403, each read as its first day."""

    pattern: str
    # For `str.format`, with the fields `year` and `part`.
    template: str
    per_year: int

    def read(self, column: pd.Series) -> Floats:
        codes, labels = pd.factorize(column)
        days = [self._first_day(label) for label in _texts(pd.Series(labels))]
        return np.array([*days, None], "datetime64[us]")[codes]

    def write(self, times: Floats) -> Any:
        codes, days = pd.factorize(pd.DatetimeIndex(times))
        labels = pd.Series([self._label(day) for day in days])
        return (labels.astype(np.int64) if labels.str.isdigit().all() else labels).to_numpy()[codes]

    def _first_day(self, label: str) -> date | None:
        if not (found := re.match(self.pattern, label)):
            return None
        year, part = int(found["year"]), int(found["part"])
        try:
            if self.per_year > 12:
                return date.fromisocalendar(year, part, 1)
            return date(year, (part - 1) * 12 // self.per_year + 1, 1)
        except ValueError:
            return None

    def _label(self, day: pd.Timestamp) -> str:
        in_months = day.year, (day.month - 1) * self.per_year // 12 + 1
        year, part = day.isocalendar()[:2] if self.per_year > 12 else in_months
        return self.template.format(year=year, part=part)


def find_format(column: pd.Series) -> TimeFormat:
    """The first format that reads every value of a column that has none missing."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return Dates(column.dt.tz)
    distinct = pd.Series(column.unique())
    for candidate in _candidates(distinct):
        if not pd.isna(candidate.read(distinct)).any():
            return candidate
    raise InputError(
        f"{column.name!r} holds values such as {str(distinct.iloc[-1])!r}, which cannot all be "
        "read as times. Give --time a column of dates, of numbers, or of periods such as 2024Q1 "
        "or the ISO week 2024-W09."
    )


def _candidates(distinct: pd.Series) -> Iterator[TimeFormat]:
    numbers = Numbers(0).read(distinct)
    if np.isnan(numbers).any():
        labels = _texts(distinct)
        periods = [each for each in (YEAR_FIRST, YEAR_LAST) if re.match(each, labels.iloc[0])]
        yield from _year_parts(labels, periods[0]) if periods else [Dates()]
        return
    for digits in (1, 2, 4):
        years = numbers // 10**digits
        if years.min() >= FIRST_YEAR and years.max() <= LAST_YEAR and not (numbers % 1).any():
            pattern = rf"(?P<year>\d{{4}})(?P<part>\d{{{digits}}})$"
            yield from [CompactDates()] if digits == 4 else _year_parts(_texts(distinct), pattern)
    exact = (d for d in range(_MAX_DECIMALS) if (numbers.round(d) == numbers).all())
    yield Numbers(next(exact, _MAX_DECIMALS))


def _year_parts(labels: pd.Series, pattern: str) -> Iterator[YearParts]:
    parts = labels.str.extract(pattern)["part"]
    if parts.isna().any() or not (found := re.match(pattern, labels.iloc[0])):
        return
    fields = {"year": "{year}", "part": f"{{part:0{parts.str.len().min()}}}"}
    template = found.string
    for name in sorted(fields, key=found.start, reverse=True):
        template = template[: found.start(name)] + fields[name] + template[found.end(name) :]
    lettered = [n for letter, n in _PARTS_OF_A_YEAR.items() if letter in found.string.upper()]
    for per_year in lettered or ([4] if parts.str.len().max() == 1 else [12, 53]):
        yield YearParts(pattern, template, per_year)


def _texts(column: pd.Series) -> pd.Series:
    return column.astype(str).str.strip().str.removesuffix(".0")
