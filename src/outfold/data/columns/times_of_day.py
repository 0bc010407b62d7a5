"""Times without a date, such as 14:30 or 2:30 PM, as numbers: the hours since midnight."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from outfold.core.arrays import Floats
from outfold.data.columns.cells import GAP_WORDS, Distinct, matches
from outfold.data.columns.dates import parse_dates
from outfold.data.columns.numbers import parse_numbers
from outfold.data.columns.outcome import Outcome, Style
from outfold.data.schema import ColumnFormat

UNIT = "hours:minutes"

_START = r"^\d+:\d\d"
# A few times that each come again are the names of slots, such as sittings or shifts.
_MAX_SLOTS = 12


def is_time_of_day(column: Distinct) -> bool:
    sample = column.texts.take(column.sample(~column.blank & ~column.gaps(GAP_WORDS)))
    return bool(len(sample) and matches(sample, _START).mean() >= 0.5)


def read_times_of_day(
    column: Distinct, known: ColumnFormat | None, style: Style, guessing: bool
) -> Outcome | None:
    """The column as hours or, when guessing, None if it is something else."""
    if guessing and not is_time_of_day(column):
        return None
    gaps = column.gaps(GAP_WORDS, style.missing)
    filled = ~column.blank & ~gaps
    dated = pc.utf8_replace_slice(column.texts.cast(pa.string()), 0, 0, "1970-01-01 ")
    instants = parse_dates(dated).by_order["ymd"]
    hours = np.where(
        filled, (instants - np.datetime64(0, "D")) / np.timedelta64(1, "h") % 24, np.nan
    )
    times = ~np.isnan(hours)
    if known:
        hours = np.where(filled & ~times, _hours(column.texts), hours)
    strays = filled & np.isnan(hours)
    if guessing:
        slots = times.sum() <= _MAX_SLOTS and column.cells(times) >= 3 * times.sum()
        # Beside 45:10, 12:30 is a duration or a score.
        others = (strays & matches(column.texts, _START)).any()
        if slots or others or column.cells(strays) > 0.1 * column.cells(filled):
            return None
    marks = {"missing_words": gaps, "times_of_day": times, "unreadable": strays}
    return Outcome(hours[column.codes], ColumnFormat("number", unit=UNIT), marks)


def _hours(texts: pa.Array) -> Floats:
    """Bare numbers. No count of hours reaches a thousand, so any mark is a decimal mark."""
    parsed = parse_numbers(pc.replace_substring(texts, ",", "."))
    return np.where(parsed.units == "", parsed.by_mark["."], np.nan)
