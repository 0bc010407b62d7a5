"""Parsed dates on the column's own clock, and without the placeholders that stand for none."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats
from outfold.data.columns.base import ParsedColumn, ParseOptions
from outfold.data.columns.dates import NOT_A_TIME, years_of
from outfold.data.schema import ColumnFormat

# Dates outside these stand for "never" or "always", as 0001-01-01, 2999-12-31 and 9999-12-31 do.
_EARLIEST, _LATEST = np.datetime64("0002-01-01", "us"), np.datetime64("2900-01-01", "us")
# Where the dates of Windows, pandas, SQL Server, Excel and Unix start or end, and "never".
_PLACEHOLDER_DAYS = np.array(
    [
        *("1000-01-01", "1601-01-01", "1677-09-21", "1753-01-01", "1800-01-01", "1899-12-30"),
        *("1899-12-31", "1900-01-01", "2099-01-01", "2099-12-31", "2100-01-01", "2100-12-31"),
        *("1970-01-01", "2199-12-31", "2200-01-01", "2262-04-11"),
    ],
    "datetime64[D]",
)
# No placeholder lies between these, which spares most columns a closer look.
_ORDINARY = np.datetime64("1970-01-02", "us"), np.datetime64("2099-01-01", "us")
# Such a day is real if another date is within a year of it, or within this many usual steps.
_NEAR_STEPS = 3
_DAY_TICKS = 86_400 * 10**6
_YEAR = np.timedelta64(366, "D")

_NO_ZONE = (
    "which has no time zone, where the training table's times had one. Name its zone with "
    "--time-zone, such as --time-zone America/New_York or --time-zone UTC."
)
_NEW_ZONE = (
    "which has a time zone, where the training table's times had none. Name the zone that those "
    "were in with --time-zone, such as --time-zone America/New_York or --time-zone UTC."
)


def as_instants(values: Floats, offsets: Floats, options: ParseOptions) -> ParsedColumn:
    """`values` are in UTC where they have an offset. One offset may stand for all of them."""
    ends, known = _ends(values), options.known
    real = known.real_days if known else ()
    notes = {}
    if not _ORDINARY[0] <= ends[0] <= ends[1] < _ORDINARY[1]:
        real = real if known else _real_days(values)
        placeholders = (values < _EARLIEST) | (values >= _LATEST)
        # A schema without years was stored by a version that learnt from these days.
        if not known or known.years:
            days = np.setdiff1d(_PLACEHOLDER_DAYS, np.array(real, "datetime64[D]"))
            placeholders |= np.isin(values.astype("datetime64[D]"), days)
        values = np.where(placeholders, NOT_A_TIME, values)
        notes["placeholder_dates"], ends = placeholders, _ends(values)
    naive = np.isnan(offsets)
    form = known or _learnt(values, offsets, options)
    if not known and not np.isnat(ends[0]):
        first, last = years_of(ends).tolist()
        form = replace(form, years=(first, last), real_days=real)
    zone = options.time_zone or form.zone
    odd = naive if form.clock in ("utc", None) else ~naive
    if not (form.clock or zone) or not odd.any() or not (odd := odd & ~np.isnat(values)).any():
        return ParsedColumn(values, form, notes)
    moved, reason = _on_clock(values[odd], np.broadcast_to(offsets, odd.shape)[odd], form, zone)
    if form.clock == "utc" and zone == "UTC" and not options.time_zone:
        notes["assumed_utc"] = odd
    refused = odd.copy()
    refused[odd] = np.isnat(moved)
    values[odd] = moved
    return ParsedColumn(values, form, notes, {("refused", reason): refused})


def _ends(values: Floats) -> Floats:
    """The first and the last, found among integers, which is faster. NaT is the least of them."""
    ticks = values.view(np.int64)
    ends = np.array([ticks.min(), ticks.max()]).view(values.dtype)
    if np.isnat(ends[0]):
        ends[0] = np.fmin.reduce(values)
    return ends


def _real_days(values: Floats) -> tuple[str, ...]:
    """The usual placeholders that lie among the column's other dates, as in a long series."""
    distinct = np.unique(values[(values >= _EARLIEST) & (values < _LATEST)])
    ordinary = distinct[~np.isin(distinct, _PLACEHOLDER_DAYS)]
    if not len(ordinary):
        return ()
    steps = np.sort(np.diff(ordinary))
    near = max(_YEAR, _NEAR_STEPS * steps[len(steps) // 2]) if len(steps) > _NEAR_STEPS else _YEAR
    return tuple(str(day) for day in _PLACEHOLDER_DAYS if np.abs(ordinary - day).min() <= near)


def _learnt(values: Floats, offsets: Floats, options: ParseOptions) -> ColumnFormat:
    naive = np.isnan(offsets)
    if not naive.all() and ((present := ~np.isnat(values)) & ~naive).any():
        # An offset does not tell when its zone changes the clocks, so only UTC's is remembered.
        in_utc = (present & naive).any() or not (present & (offsets != 0)).any()
        zone = options.time_zone or ("UTC" if in_utc else None)
        return ColumnFormat("datetime", clock="utc", zone=zone)
    timed = _has_times(values[:100]) or _has_times(values)
    return ColumnFormat("datetime", clock="local" if timed else "dates", zone=options.time_zone)


def _has_times(values: Floats) -> bool:
    ticks = values.view(np.int64)
    return bool(((ticks // _DAY_TICKS * _DAY_TICKS != ticks) & ~np.isnat(values)).any())


def _on_clock(
    values: Floats, offsets: Floats, form: ColumnFormat, zone: str | None
) -> tuple[Floats, str]:
    """Times of the other kind than the column's, as NaT where they are refused, and why."""
    if zone and form.clock in ("utc", None):
        placed = pd.DatetimeIndex(values).tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
        reason = (
            f"a time that the clocks of {zone} skipped or showed twice. Write it with its offset "
            "from UTC."
        )
        return placed.tz_convert(None).to_numpy(), reason
    if zone:
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy(), ""
    if form.clock == "dates":
        # Some programs write a date as its midnight, in their own zone or in UTC.
        clocks = [values + offsets.astype("timedelta64[m]"), values]
        midnights = [each == each.astype("datetime64[D]") for each in clocks]
        return np.select(midnights, clocks, NOT_A_TIME), _NEW_ZONE
    return np.full(len(values), NOT_A_TIME), _NO_ZONE if form.clock == "utc" else _NEW_ZONE
