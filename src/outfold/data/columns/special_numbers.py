"""Numbers that stand for something else: infinities, missing-value codes such as -999, dates."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from outfold.core.arrays import Floats
from outfold.data.columns.base import ParseOptions, TypedColumn
from outfold.data.columns.dates import dates_from_numbers, years_of
from outfold.data.columns.instants import as_instants
from outfold.data.columns.numbers import is_named
from outfold.data.schema import ColumnFormat

_DATE_NAME = re.compile(
    r"(?i:(^|[\W_])(date|datum|fecha|datetime|timestamp)($|[\W_])|ed_(at|on)$)|[a-z]Date$"
)
# An amount so far, such as sales_to_date, is not a date. The end of a period is.
_RUNNING_TOTAL = re.compile(r"(?i)[^\W_](?<!valid)(?<!effective)([\W_]to[\W_]|(?-i:To))date")
# What surveys and instruments write for a missing number, such as -1, -999, -99.9 or 9998.
_MISSING_CODE = re.compile(r"-[19]|-?(9{2,}(\.9+)?|9{2,}[78])|-(7{2,}|8{2,})|8{4,}|-32768")
# How many codes a column may have at each end of its range.
_MAX_CODES = 3
# Fewer other values than this do not show what is usual.
_MIN_USUAL = 4
_SAMPLE = 1000
# Dates written as numbers are believed only within these years.
_FIRST_YEAR, _LAST_YEAR = 1970, 2070


def blank_missing(column: TypedColumn, missing: Sequence[str], given: pa.DataType) -> None:
    """Blank the infinite values, and the numbers that `--missing` names."""
    blanked = {"infinite": np.isinf(column.values)}
    if missing:
        blanked["missing_words"] = is_named(column.values, missing, given)
    for code, chosen in blanked.items():
        column.note(code, rows := np.flatnonzero(chosen))
        column.values[rows] = np.nan


def with_size(form: ColumnFormat, values: Floats) -> ColumnFormat:
    """With the size of a training column's numbers, and any missing-value codes among them."""
    if codes := _missing_codes(values):
        values = values[~np.isin(values, codes)]
    sizes = _sizes(values[:: 1 + len(values) // _SAMPLE])
    sizes = sizes if len(sizes) else _sizes(values)
    # A high quantile, since the largest value may be a mistake.
    size = float(f"{sizes[int(0.95 * len(sizes))]:.1g}") if len(sizes) else 0.0
    return replace(form, size=size, codes=tuple(codes))


def _sizes(values: Floats) -> Floats:
    sizes = np.abs(values)
    return np.sort(sizes[sizes > 0])


def _missing_codes(values: Floats) -> list[float]:
    """Repeated values that look like codes, and stand apart from the rest of the column."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not (_is_code(low) or _is_code(high)):
        return []
    # A sample shows that most such columns run evenly to their ends, which spares sorting them.
    sample = values[:: 1 + len(values) // _SAMPLE]
    inner = np.unique(sample[~np.isnan(sample)])[_MAX_CODES:-_MAX_CODES]
    if low >= 0 and len(inner) and max(inner[0] - low, high - inner[-1]) <= inner[-1] - inner[0]:
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    at_ends = (distinct[:_MAX_CODES], distinct[-_MAX_CODES:])
    like = np.isin(distinct, [each for end in at_ends for each in end if _is_code(each)])
    usual = distinct[~like]
    if len(usual) < 2:
        return []
    apart = np.maximum(usual[0] - distinct, distinct - usual[-1]) > usual[-1] - usual[0]
    # -1 may be just the next whole number, unless it is far commoner than its neighbour.
    stepping = (distinct == -1) & (counts <= 2 * counts[~like][0])
    negative = (distinct < 0) & (usual[0] >= 0) & ~stepping & (len(usual) >= _MIN_USUAL)
    apart &= (abs(distinct) > 9) | (len(usual) >= _MIN_USUAL)
    return distinct[like & (apart | negative) & ((counts > 1) | (distinct <= -99))].tolist()


def _is_code(value: float) -> bool:
    return bool(_MISSING_CODE.fullmatch(f"{value:.7g}"))


def detect_numeric_dates(column: TypedColumn) -> None:
    """45292 and 20240101 are dates under a name that says so. Under another, they only may be."""
    values = column.values
    named = _DATE_NAME.search(column.name) and not _RUNNING_TOTAL.search(column.name)
    if not named and not all(like_day_numbers(part) for part in (values[:100], values)):
        return
    dates = as_instants(dates_from_numbers(values), np.array(np.nan), ParseOptions())
    placeholders = np.flatnonzero(dates.notes.get("placeholder_dates", False))
    rows = np.setdiff1d(np.flatnonzero(~np.isnan(values)), placeholders, assume_unique=True)
    years = years_of(dates.values[rows])
    if not len(rows) or years.min() < _FIRST_YEAR or years.max() > _LAST_YEAR:
        return
    column.note("numeric_dates" if named else "possible_dates", rows)
    if named:
        column.note("placeholder_dates", placeholders)
        # Numbers do not tell which clock they were read from.
        column.values, column.format = dates.values, replace(dates.format, clock=None)


def like_day_numbers(values: Floats) -> bool:
    """All within 2000 to 2035, as a spreadsheet counts days."""
    return bool(36_526 <= np.fmin.reduce(values) < np.fmax.reduce(values) < 49_675)
