"""Time zones: which one a column was written in, and the hour that it repeats every autumn."""

from collections.abc import Iterator
from datetime import UTC, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from outfold.core.arrays import Ints
from outfold.data.columns.cells import is_text, texts_of
from outfold.data.columns.dates import parse_dates
from outfold.data.table import Table

# Enough times to show every change of offset in many years.
_SAMPLE = 200


def zoned_times(table: Table, name: str) -> pd.Series:
    """The column, back in its own zone if the reader put it in UTC."""
    column, form, given = table.frame[name], table.schema.columns[name], table.given.get(name)
    if form.clock != "utc":
        return column
    column = column.dt.tz_localize(UTC)
    zone = form.zone or (given is not None and getattr(given.type, "tz", None))
    if not zone and given is not None and is_text(given):
        ordered = column.dropna().sort_values()
        sample = ordered.iloc[np.linspace(0, len(ordered) - 1, _SAMPLE).astype(int)]
        offsets = parse_dates(texts_of(given.take(sample.index.to_numpy()))).offsets
        zone = _zone_with(sample, [timedelta(minutes=each) for each in np.nan_to_num(offsets)])
    return column.dt.tz_convert(zone or UTC)


def shown_twice(column: pd.Series, rows: Ints) -> bool:
    """Whether the clocks of some zone, on being put back, showed all these rows' times twice."""
    if (
        not pd.api.types.is_datetime64_dtype(column)
        or (column - column.dt.normalize()).nunique() < 2
    ):
        return False
    clock = list(pd.DatetimeIndex(column[rows].unique()).to_pydatetime())
    return any(
        all(zone.utcoffset(at) > zone.utcoffset(at.replace(fold=1)) for at in clock)  # type: ignore[operator]
        for zone in _zones()
    )


def _zone_with(instants: pd.Series, offsets: list[timedelta]) -> tzinfo | None:
    """Zones that have changed their clocks alike are taken to go on so."""
    if len(set(offsets)) == 1:
        return timezone(offsets[0])
    pairs = [(at.to_pydatetime(), offset) for at, offset in zip(instants, offsets, strict=True)]
    alike = (z for z in _zones() if all(at.astimezone(z).utcoffset() == by for at, by in pairs))
    return next(alike, None)


def _zones() -> Iterator[ZoneInfo]:
    return map(ZoneInfo, sorted(available_timezones()))
