"""Durations as seconds, and times of day such as 14:30 or 2:30 PM as hours since midnight."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats
from outfold.data.columns.base import ParsedColumn, ParseOptions
from outfold.data.columns.cells import Distinct, captured, mask, matches
from outfold.data.columns.dates import parse_dates
from outfold.data.columns.numbers import parse_numbers
from outfold.data.schema import ColumnFormat

# The units that mark such a column in its format.
DURATION, TIME_OF_DAY = "duration", "hours:minutes"
NO_UNIT = (
    "which has no unit, where training had durations. Write them as '0 days 00:01:30' or '90 s'."
)
_NOT_NUMBERS = "a duration, where training had plain numbers. Give numbers in the same unit."

_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_NAMES = {
    "days": "d day days",
    "hours": "h hr hrs hour hours",
    "minutes": "min mins minute minutes",
    "seconds": "s sec secs second seconds",
}
SECONDS_IN = {name: _SECONDS[key] for key in _NAMES for name in _NAMES[key].split()}
SECONDS_IN |= {DURATION: 1, TIME_OF_DAY: 3600}
_AMOUNT = r"\d+(?:\.\d+)?"
# As pandas, Python and PostgreSQL write them; in ISO 8601; and as a number with a unit.
_SPELLINGS = (
    r"^(?:(?P<days>-?\d+) days?,? )?(?P<sign>[-+]?)(?P<hours>\d+):(?P<minutes>[0-5]\d):"
    r"(?P<seconds>[0-5]\d(?:\.\d+)?)$",
    rf"^(?P<all>-?)P(?:(?P<days>-?\d+)D)?T(?:(?P<hours>{_AMOUNT})H)?"
    rf"(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?$",
    "^(?P<all>-?)(?:"
    + "|".join(rf"(?P<{key}>{_AMOUNT}) ?(?:{_NAMES[key].replace(' ', '|')})" for key in _NAMES)
    + ")$",
)
# Without one of these, "90 s" is a number with a unit, and 01:30:00 a time of day.
_EVIDENT = r"^-?\d+ days?,? [-+]?\d+:\d\d|^-?P(?:-?\d+D)?T\d"
# pandas and PostgreSQL leave out the time where every duration is of whole days.
_WHOLE_DAYS = r"^-?\d+ days?$"
_CLOCK = r"^\d+:\d\d"


def parse_durations(texts: pa.Array) -> Floats:
    """Seconds, or NaN where a text is no duration."""
    result = np.full(len(texts), np.nan)
    for pattern in _SPELLINGS:
        if not len(rows := np.flatnonzero(matches(texts, pattern))):
            continue
        part = captured(texts.take(rows), pattern)
        days, *clock = (
            pc.utf8_lpad(part[key], 1, "0").cast(pa.float64()).to_numpy() * seconds
            for key, seconds in _SECONDS.items()
        )
        sign, whole = (
            np.where(mask(pc.equal(part[key], "-")), -1, 1) if key in part else 1
            for key in ("sign", "all")
        )
        result[rows] = np.round(whole * (days + sign * sum(clock)), 9)
    return result


def read_durations(column: Distinct, options: ParseOptions) -> ParsedColumn | None:
    """The column as seconds or, when it is not known to hold durations and does not, None."""
    missing, filled = column.split(options.missing)
    sample = column.sample(filled)
    days = matches(sample, _WHOLE_DAYS).any() and matches(column.texts, _WHOLE_DAYS)[filled].all()
    if not (options.known or days or matches(sample, _EVIDENT).any()):
        return None
    seconds = np.where(filled, parse_durations(column.texts), np.nan)
    seconds[filled & matches(column.texts, r"^0(?:\.0*)?$")] = 0
    unparsed = filled & np.isnan(seconds)
    if options.guessing and column.too_many(unparsed, filled):
        return None
    # A workbook would count days, JSON milliseconds and SQLite nanoseconds.
    bare = unparsed & matches(column.texts, r"^-?\d[\d.,]*$") & bool(options.known)
    form = ColumnFormat("number", unit=DURATION)
    notes = {"missing_words": missing, "unreadable": unparsed}
    return ParsedColumn(seconds[column.codes], form, notes, {("refused", NO_UNIT): bare})


def typed_durations(seconds: Floats, known: ColumnFormat | None) -> ParsedColumn:
    if not known:
        return ParsedColumn(seconds, ColumnFormat("number", unit=DURATION))
    # A schema without a size was stored by a version that gave durations no unit.
    if known.unit in SECONDS_IN or (not known.unit and known.size is None):
        return ParsedColumn(seconds / SECONDS_IN.get(known.unit, 1), known)
    return ParsedColumn(seconds, known, evidence={("refused", _NOT_NUMBERS): ~np.isnan(seconds)})


def read_times_of_day(column: Distinct, options: ParseOptions) -> ParsedColumn | None:
    """The column as hours or, when it is not known to hold times of day and does not, None."""
    missing, filled = column.split(options.missing)
    clocks = matches(column.sample(filled), _CLOCK)
    if not options.known and not (len(clocks) and clocks.mean() >= 0.5):
        return None
    dated = pc.utf8_replace_slice(column.texts.cast(pa.string()), 0, 0, "1970-01-01 ")
    instants = parse_dates(dated).by_order["ymd"]
    hours = (instants - np.datetime64(0, "D")) / np.timedelta64(1, "h") % 24
    hours[~filled] = np.nan
    times = ~np.isnan(hours)
    if options.known:
        # Bare hours never reach a thousand, so any mark in them is a decimal mark.
        bare = parse_numbers(pc.replace_substring(column.texts, ",", "."))
        hours = np.where(filled & ~times & (bare.units == ""), bare.by_mark["."], hours)
    unparsed = filled & np.isnan(hours)
    if options.guessing:
        # A few times that each come again are the names of slots, such as shifts.
        slots = column.like_levels(times)
        # Beside 45:10, 12:30 is a duration or a score.
        others = (unparsed & matches(column.texts, _CLOCK)).any()
        if slots or others or column.too_many(unparsed, filled):
            return None
    notes = {"missing_words": missing, "times_of_day": times, "unreadable": unparsed}
    return ParsedColumn(hours[column.codes], ColumnFormat("number", unit=TIME_OF_DAY), notes)
