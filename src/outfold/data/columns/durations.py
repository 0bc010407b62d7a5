"""Lengths of time, as pandas, Python, PostgreSQL and ISO 8601 write them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats
from outfold.data.columns import times_of_day
from outfold.data.columns.cells import GAP_WORDS, Distinct, captured, mask, matches
from outfold.data.columns.outcome import Outcome, Style
from outfold.data.schema import ColumnFormat

# The unit of a column that came as durations. Its values are seconds.
UNIT = "duration"
NO_UNIT = (
    "which has no unit, where training had durations. Write them as '0 days 00:01:30' or '90 s'."
)
NOT_NUMBERS = "a duration, where training had plain numbers. Give numbers in the same unit."

_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_NAMES = {
    "days": "d day days",
    "hours": "h hr hrs hour hours",
    "minutes": "min mins minute minutes",
    "seconds": "s sec secs second seconds",
}
SECONDS_IN = {name: _SECONDS[key] for key in _NAMES for name in _NAMES[key].split()} | {
    UNIT: 1,
    times_of_day.UNIT: 3600,
}
_AMOUNT = r"\d+(?:\.\d+)?"
_SPELLINGS = (
    r"^(?:(?P<days>-?\d+) days?,? )?(?P<sign>[-+]?)(?P<hours>\d+):(?P<minutes>[0-5]\d):"
    r"(?P<seconds>[0-5]\d(?:\.\d+)?)$",
    rf"^(?P<all>-?)P(?:(?P<days>-?\d+)D)?T(?:(?P<hours>{_AMOUNT})H)?"
    rf"(?:(?P<minutes>{_AMOUNT})M)?(?:(?P<seconds>{_AMOUNT})S)?$",
    "^(?P<all>-?)(?:"
    + "|".join(rf"(?P<{key}>{_AMOUNT}) ?(?:{_NAMES[key].replace(' ', '|')})" for key in _NAMES)
    + ")$",
)
# Without these, "3 days" is a number with a unit, and 01:30:00 a time of day.
_EVIDENT = r"^-?\d+ days?,? [-+]?\d+:\d\d|^-?P(?:-?\d+D)?T\d"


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


def read_durations(
    column: Distinct, known: ColumnFormat | None, style: Style, guessing: bool
) -> Outcome | None:
    """The column as seconds or, when it is not known to hold durations and does not, None."""
    if not known and not matches(column.texts.take(column.sample(~column.blank)), _EVIDENT).any():
        return None
    gaps = column.gaps(GAP_WORDS, style.missing)
    filled = ~column.blank & ~gaps
    seconds = np.where(filled, parse_durations(column.texts), np.nan)
    seconds[filled & matches(column.texts, r"^0(?:\.0*)?$")] = 0
    strays = filled & np.isnan(seconds)
    if guessing and column.cells(strays) > 0.1 * column.cells(filled):
        return None
    # A workbook would count days, JSON milliseconds and SQLite nanoseconds.
    bare = strays & matches(column.texts, r"^-?\d[\d.,]*$") & bool(known)
    return Outcome(
        seconds[column.codes],
        ColumnFormat("number", unit=UNIT),
        {"missing_words": gaps, "unreadable": strays},
        {("refused", NO_UNIT): bare},
    )
