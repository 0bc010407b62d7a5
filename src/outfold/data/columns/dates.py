"""Dates and times in their common spellings, as instants in UTC, and two-digit years' century."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats, Ints
from outfold.data.columns.cells import among, captured, compatible, mask, matches

_MONTHS = [
    "jan january januar janvier janv enero ene",
    "feb february februar février févr febrero",
    "mar march märz mär mrz mars marzo",
    "apr april avril avr abril abr",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juillet juil julio",
    "aug august août agosto ago",
    "sep sept september septembre septiembre",
    "oct october oktober okt octobre octubre",
    "nov november novembre noviembre",
    "dec december dezember dez décembre déc diciembre dic",
]
_MONTH_OF = {name: month for month, names in enumerate(_MONTHS, 1) for name in names.split()}
_NAME = "[a-zäéû]{3,10}"
# Spellings that are rewritten as three parts and a time before they are parsed.
_REWRITES = [
    (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", ""),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"([ap])\. ?m\.", r"\1m"),
    (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"\1-\2-\3"),
    (r"^((?:19|20)\d\d)[-/](\d\d)$", r"\1-\2-01"),
    (rf"^({_NAME}|\d\d)[-/ ]((?:19|20)\d\d)$", r"\2-\1-01"),
    (rf"^(\d\d?)({_NAME})(\d{{4}}|\d\d)\b", r"\1 \2 \3"),
    (r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (rf"^({_NAME} +\d\d?) (\d\d:\d\d:\d\d) (\d{{4}})$", r"\1 \3 \2"),
]
_WRITTEN = (
    rf"^(?P<a>\d{{1,4}}|{_NAME})(?P<joint>[-/., ]+)(?P<b>\d\d?|{_NAME})[-/., ]+(?P<c>\d{{1,4}})\.?"
    r"(?:(?:t|,? +|:| at )(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d)(?:[.,](?P<fraction>\d{1,9}))?)?)? ?(?P<half>[ap]m)? ?"
    r"(?P<utc>z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
NOT_A_TIME = np.datetime64("NaT", "us")
# Two digits stand for 1969 to 2068 in POSIX.
_POSIX_LAST_YEAR = 2068
_BIRTH_NAME = re.compile(r"(?i)birth|(^|[\W_])(dob|born)($|[\W_])|geburt|naissance|nacimiento")
# Two-digit years from this long ago to this far ahead are ordinary. Others get a warning.
_YEARS_BACK, _YEARS_AHEAD = 50, 10
# The day number of 9999-12-31 in a spreadsheet.
_LAST_SERIAL = 2_958_465


@dataclass(frozen=True)
class ParsedDates:
    # Each text under each order, NaT where it does not fit. A text that tells its own order, by a
    # month's name or a long year in front, is the same under all.
    by_order: dict[str, Floats]
    # For the others, the first joint and the width of the last part, such as "/4". Else "".
    layouts: pa.Array
    short_year: Ints
    # Minutes ahead of UTC, or NaN where there is no zone.
    offsets: Floats


def parse_dates(texts: pa.Array, last_year: int = _POSIX_LAST_YEAR) -> ParsedDates:
    """Two-digit years fall in the hundred years that end with `last_year`."""
    texts = pc.utf8_lower(compatible(texts))
    for pattern, replacement in _REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    part = captured(texts, _WRITTEN)
    a, b, c = (_whole(part[key]) for key in "abc")
    a_width, b_width, c_width = (pc.utf8_length(part[key]).to_numpy() for key in "abc")
    a_month, b_month = _month(part["a"]), _month(part["b"])
    year_first, year_last = _year(a, a_width, last_year), _year(c, c_width, last_year)
    month = np.where(b_month > 0, b_month, b)
    days = {
        "dmy": _day(year_last, month, a),
        "mdy": _day(year_last, np.where(a_month > 0, a_month, a), b),
        "ymd": _day(year_first, month, np.where(c_width <= 2, c, 0)),
    }
    told = {"ymd": (a_width == 4) & (a > 0), "mdy": a_month > 0, "dmy": b_month > 0}
    own = np.select(list(told.values()), [days[order] for order in told], NOT_A_TIME)
    tells = np.logical_or.reduce(list(told.values()))
    # 1.2.10 is the number of a version.
    version = matches(part["joint"], r"^\.$") & (c_width <= 2) & (a_width + b_width < 4) & ~tells
    offsets = _offsets(part)
    # An hour needs no minutes in ISO 8601, or before am or pm. Elsewhere it is just a number.
    lone = ~among(part["hour"], [""]) & among(part["minute"], [""]) & among(part["half"], [""])
    time = np.where(
        version | (lone & ~told["ymd"]), np.timedelta64("NaT", "us"), _time_of_day(part, offsets)
    )
    instants = {order: np.where(tells, own, day) + time for order, day in days.items()}
    joint = pc.utf8_slice_codeunits(part["joint"], 0, 1).cast(pa.string())
    layouts = pc.binary_join_element_wise(joint, pc.if_else(c_width > 2, "4", "2"), "")
    short = (a_width > 0) & (c_width <= 2) & ~told["ymd"]
    return ParsedDates(instants, pc.if_else(tells | (a_width == 0), "", layouts), short, offsets)


def _whole(texts: pa.Array) -> Ints:
    digits = pc.if_else(pc.ascii_is_decimal(texts), texts, pa.scalar("0", texts.type))
    return digits.cast(pa.int64()).to_numpy()


def _month(texts: pa.Array) -> Ints:
    position = pc.index_in(texts, pa.array(list(_MONTH_OF), texts.type)).fill_null(-1)
    return np.array([*_MONTH_OF.values(), 0])[position.to_numpy()]


def _year(number: Ints, width: Ints, last_year: int) -> Ints:
    """Zero where there is no year."""
    return np.select([width == 4, width == 2], [number, last_year - (last_year - number) % 100], 0)


def _day(year: Ints, month: Ints, day: Ints) -> Floats:
    start = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = start.astype("datetime64[D]") + (day - 1)
    real = (year > 0) & (month >= 1) & (month <= 12) & (date.astype("datetime64[M]") == start)
    return np.where(real, date.astype("datetime64[us]"), NOT_A_TIME)


def _offsets(part: dict[str, pa.Array]) -> Floats:
    minutes = 60 * _whole(part["zone_hour"]) + _whole(part["zone_minute"])
    zoned = mask(pc.not_equal(part["sign"], "")) | mask(pc.not_equal(part["utc"], ""))
    return np.where(zoned, np.where(mask(pc.equal(part["sign"], "-")), -minutes, minutes), np.nan)


def _time_of_day(part: dict[str, pa.Array], offsets: Floats) -> Floats:
    hour = _whole(part["hour"])
    morning, evening = (mask(pc.equal(part["half"], half)) for half in ("am", "pm"))
    clock = np.where((morning | evening) & (hour <= 12), hour % 12 + 12 * evening, hour)
    zone = np.nan_to_num(offsets).astype(np.int64)
    seconds = 60 * (60 * clock + _whole(part["minute"]) - zone) + _whole(part["second"])
    micros = seconds * 10**6 + _whole(pc.ascii_rpad(part["fraction"], 9, "0")) // 1000
    return np.where(hour <= 24, micros.astype("timedelta64[us]"), np.timedelta64("NaT", "us"))


def years_of(instants: Floats) -> Ints:
    return instants.astype("datetime64[Y]").astype(np.int64) + 1970


def dates_from_numbers(number: Floats) -> Floats:
    """Dates as 20260403, a spreadsheet's day numbers, or seconds or milliseconds since 1970."""
    number = np.where(abs(number) < 1e13, number, 0)
    whole = number.astype(np.int64)
    serial = ((number >= 1e4) & (number < 1e5)) | (whole == _LAST_SERIAL)
    millis = np.select(
        [serial, (number >= 1e8) & (number < 1e10), abs(number) >= 1e10],
        [np.round((number - 25569) * 86400) * 1000, number * 1000, number],
        np.nan,
    )
    compact = _day(whole // 10_000, whole // 100 % 100, whole % 100)
    counted = np.round(millis).astype("datetime64[ms]").astype("datetime64[us]")
    return np.where(((number >= 1e7) & (number < 3e7)) | (whole == 99991231), compact, counted)


def learn_years(name: str, digits: Ints) -> tuple[int, int]:
    """The first and last year that a training column's two-digit years stand for."""
    this_year, digits = date.today().year, np.unique(digits)
    if _BIRTH_NAME.search(name):
        years = this_year - (this_year - digits) % 100
        return int(years.min()), int(years.max())
    # The years are taken to be one stretch, which starts after the longest run of unused ones.
    unused = np.diff(digits, prepend=digits[-1] - 100)
    first, span = 2000 + int(digits[unused.argmax()]), 100 - int(unused.max())
    if first + span / 2 > _POSIX_LAST_YEAR:
        first -= 100
    return first, first + span


def last_year_around(years: tuple[int, int] | None) -> int:
    """The end of the hundred years around those of training."""
    return max(sum(years) // 2 + 50, years[1]) if years else _POSIX_LAST_YEAR


def century_in_doubt(name: str, years: Ints, trained: tuple[int, int] | None) -> Ints:
    """Which of the years that were written with two digits may well be of another century."""
    if trained:
        first, last = trained[0] - _YEARS_AHEAD, trained[1] + _YEARS_AHEAD
        return (years < first) | (years > last) | (years - 100 >= trained[0])
    this_year = date.today().year
    if _BIRTH_NAME.search(name):
        return years > this_year
    return (years < this_year - _YEARS_BACK) | (years > this_year + _YEARS_AHEAD)
