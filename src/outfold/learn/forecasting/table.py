"""From a long table, with a row for each series and period, to a `Panel`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.core.settings.forecasting import SeriesSettings
from outfold.data.notes import MAX_ROWS, counted
from outfold.data.table import Table
from outfold.data.uninformative_columns import DROPPED, is_key_name, is_row_counter
from outfold.learn.forecasting.backtests import MIN_PERIODS
from outfold.learn.forecasting.clock_changes import shown_twice, zoned_times
from outfold.learn.forecasting.frequency import find_timeline
from outfold.learn.forecasting.panel import Covariate, Panel

OUTPUT_COLUMNS = ("prediction", "low", "high")
# These bound the memory. Of longer series, only the latest periods are used.
MAX_SERIES, MAX_FORECASTS, MAX_COVARIATES = 100_000, 1_000_000, 100
_MAX_CELLS, _MAX_PERIODS = 10_000_000, 30_000
# So few periods, further from the rest than those span, are taken for mistyped times.
_FEW_PERIODS = 3
# Counts that are 1 this often would sometimes be 0: a Poisson count, in one period of 40 or more.
_MIN_ONES, _ONES_SHARE = 20, 0.1
# If a smaller share of the periods has no row, it matters little what they were.
_ABSENT_SHARE = 0.02
_UNUSABLE_TYPES = ("text", "identifier", "datetime")


@dataclass(frozen=True)
class SeriesTable:
    panel: Panel
    target: str
    time: str
    # A row for each series: its columns as they were read, and as they were written.
    keys: pd.DataFrame
    written_keys: pd.DataFrame
    # For each categorical covariate, the level of each number.
    levels: dict[str, pd.Index]
    # Why each other column is no covariate.
    dropped: dict[str, str]
    # Series x periods: those that had no row, and were taken as zero.
    zero_filled: Ints
    findings: tuple[Finding, ...]

    @cached_property
    def names(self) -> list[str]:
        rows = self.written_keys.to_numpy(object)
        return [" / ".join(map(str, row)) or self.target for row in rows]

    def time_at(self, position: float) -> str:
        return time_text(self.panel.frequency.labels(np.array([position]))[0])


def build_series(table: Table, settings: SeriesSettings) -> SeriesTable:
    target, time, names, drop = _columns(table, settings)
    times = zoned_times(table, time)
    untimed = times.isna().to_numpy()
    frame = table.frame[~untimed].assign(**{time: times})
    # A series without any value has no end to forecast from.
    series = _numbered(frame, names)
    valued = (np.bincount(series, frame[target].notna()) > 0)[series]
    frame, series = frame[valued], pd.factorize(series[valued])[0]
    if frame.empty:
        raise InputError(f"No row of {table.name} has both a {target!r} and a {time!r}.")
    guessed = settings.fill_zero is None and _lacks_zeros(frame[target].dropna().to_numpy(float))
    timeline = find_timeline(frame[time], series, settings.fill_zero or guessed)
    frequency, periods, y = timeline.frequency, timeline.periods, frame[target].to_numpy(float)
    if settings.season:
        longer = (each for each in frequency.seasons or () if each > settings.season > 1)
        frequency = replace(frequency, seasons=(settings.season, *longer) * (settings.season > 1))
    twice = check_repeats(table.name, frame, time, names, series, periods)
    _check_span(frame[time], periods)

    spans = pd.Series(periods[~np.isnan(y)]).groupby(series[~np.isnan(y)]).agg(["min", "max"])
    firsts, lasts = spans["min"].to_numpy(), spans["max"].to_numpy()
    guessed = guessed and bool(len(y) < (1 - _ABSENT_SHARE) * (lasts - firsts + 1).sum())
    fill_zero = settings.fill_zero or guessed
    lasts = np.full(len(lasts), lasts.max()) if fill_zero else lasts
    count, longest = len(lasts), int((lasts - firsts).max()) + 1
    _check_size(count, longest, settings.horizon, frequency.name)
    width = min(longest, _MAX_CELLS // count, _MAX_PERIODS)
    columns = periods - lasts[series] + width - 1

    def spread(values: Floats, periods: int) -> Floats:
        inside = (columns >= 0) & (columns < periods)
        matrix = np.full((count, periods), np.nan, values.dtype)
        matrix[series[inside], columns[inside]] = values[inside]
        return matrix

    if twice.any():
        y = pd.Series(y).groupby([series, periods]).transform("mean").to_numpy()
    values = spread(y, width)
    begun = np.arange(width) >= (firsts - lasts + width - 1)[:, None]
    zero_filled = fill_zero & begun & np.isnan(spread(np.ones(len(y)), width))
    values[zero_filled] = 0

    dropped = dict.fromkeys(drop, DROPPED) | _unusable(table, {target, time, *names, *drop})
    covariates, levels = [], {}
    for name in _covariate_names(table, {target, time, *names, *dropped}):
        if categorical := isinstance(frame[name].dtype, pd.CategoricalDtype):
            order = np.lexsort((series, columns))
            levels[name] = pd.Index(frame[name].iloc[order].astype(object).fillna("").unique())
        cells = coded(frame[name], levels.get(name))
        covariates.append(Covariate(name, spread(cells, width + settings.horizon), categorical))

    panel = Panel(values, frequency, lasts + timeline.phases, settings.horizon, tuple(covariates))
    rows = frame.index[np.unique(series, return_index=True)[1]]
    keys = frame.loc[rows, names].reset_index(drop=True)
    written = keys.assign(**{name: _as_written(table, name)[rows].to_numpy() for name in names})
    findings = _findings(time, untimed, np.flatnonzero(~untimed)[~valued], frame.index[twice])
    if guessed:
        message = (
            f"{target!r} is often 1 but never 0, so {counted(int(zero_filled.sum()), 'period')} "
            "without a row were taken as zero. If they are unknown, pass --no-fill-zero."
        )
        findings.append(Finding("assumed_zeros", "warned", message, (target,)))
    if width < longest:
        message = f"Only the latest {width:,} periods of each series were used, to bound memory."
        findings.append(Finding("long_history", "passed", message, value=width))
    return SeriesTable(
        panel, target, time, keys, written, levels, dropped, zero_filled, tuple(findings)
    )


def _lacks_zeros(y: Floats) -> bool:
    """Whether these are zero-truncated counts, as in a table that has a row only for a sale."""
    is_counts = y.min() == 1 and not (y % 1).any()
    return bool(is_counts and (y == 1).sum() >= max(_MIN_ONES, _ONES_SHARE * len(y)))


def coded(column: pd.Series, levels: pd.Index | None) -> Floats:
    """A blank is a level of its own, as in a column of holidays."""
    if levels is None:
        return column.to_numpy(np.float32)
    cells = column.astype(object).fillna("")
    return levels.append(pd.Index(cells)).unique().get_indexer(cells).astype(np.float32)


def time_text(time: object) -> str:
    return str(time).removesuffix(" 00:00:00")


def check_repeats(
    source: str, frame: pd.DataFrame, time: str, names: list[str], series: Ints, periods: Ints
) -> Ints:
    """Refuse two rows for one period, but for a change of the clocks. Returns those rows."""
    cells = pd.DataFrame({"series": series, "period": periods}, frame.index)
    repeated = cells.duplicated(keep=False).to_numpy()
    if not repeated.any():
        return repeated
    groups = cells[repeated].groupby(["series", "period"], sort=False)
    if groups.size().max() == 2 and shown_twice(frame[time], repeated):
        return repeated
    first, second = frame.index[repeated][groups.ngroup().to_numpy() == 0][:2]
    of = f" for {listing(frame.loc[first, names].astype(object).fillna(''))}" if names else ""
    # A column that tells the rows apart with few values is likely to name the series.
    apart = [
        name
        for name in frame.columns.difference([time, *names])
        if frame[name].nunique() <= len(frame) / MIN_PERIODS
        and not cells.assign(other=frame[name]).duplicated().any()
    ]
    remedy = "If they belong to different series, name each column that tells which with --series"
    remedy += f" ({min(apart, key=lambda n: frame[n].nunique())!r} would do)" if apart else ""
    raise InputError(
        f"{source} has repeated times in {time!r}: rows {first + 1} and {second + 1} are both "
        f"{time_text(frame[time][first])}{of}, and {repeated.sum():,} rows are repeated in all. "
        f"{remedy}. Otherwise remove the duplicates, or total the rows of each period first."
    )


def _columns(table: Table, settings: SeriesSettings) -> tuple[str, str, list[str], list[str]]:
    target, time = table.find(settings.target, "--target"), table.find(settings.time, "--time")
    names = [table.find(name, "--series") for name in settings.series]
    drop = list(dict.fromkeys(table.find(name, "--drop") for name in settings.drop))
    named = pd.Index([target, time, *names, *drop])
    if named.has_duplicates:
        raise InputError(
            f"{named[named.duplicated()][0]!r} is named twice among --target, --time, --series "
            "and --drop. Give each column one role."
        )
    if taken := [name for name in (time, *names) if name in OUTPUT_COLUMNS]:
        raise InputError(f"The forecast has a column {taken[0]!r} of its own. Rename the table's.")
    if (kind := table.schema.types[target]) != "number":
        raise InputError(
            f"Only numbers can be forecast, and {target!r} was read as {kind}. If it holds "
            f"numbers, pass --types {target}=number. To predict classes, use `outfold train`."
        )
    return target, time, names, drop


def _numbered(frame: pd.DataFrame, names: list[str]) -> Ints:
    """In order of first appearance."""
    if not names:
        return np.zeros(len(frame), int)
    return frame.groupby(names, sort=False, dropna=False, observed=True).ngroup().to_numpy()


def _as_written(table: Table, name: str) -> pd.Series:
    column = table.frame[name]
    if table.schema.types[name] == "number":
        return column if (column % 1 != 0).any() else column.astype(np.int64)
    return column if table.schema.types[name] == "datetime" else table.raw(name)


def _unusable(table: Table, named: set[str]) -> dict[str, str]:
    kinds = {name: kind for name, kind in table.schema.types.items() if name not in named}
    for name in filter(is_key_name, kinds):
        kinds[name] = "identifier" if is_row_counter(name, table.frame[name]) else kinds[name]
    return {name: kind for name, kind in kinds.items() if kind in _UNUSABLE_TYPES}


def _covariate_names(table: Table, others: set[str]) -> list[str]:
    names = [name for name in table.frame if name not in others]
    if len(names) > MAX_COVARIATES:
        raise InputError(
            f"{table.name} has {len(names):,} covariates, and the limit is {MAX_COVARIATES}. "
            "Leave some out. If each column is a series, reshape the table to a row for each "
            "series and time."
        )
    return names


def _check_span(times: pd.Series, periods: Ints) -> None:
    distinct, rows = np.unique(periods, return_index=True)
    gaps = np.diff(distinct)
    if len(gaps) < MIN_PERIODS or 2 * gaps.max() <= gaps.sum():
        return
    if min((widest := gaps.argmax()) + 1, len(gaps) - widest) <= _FEW_PERIODS:
        before, after = times.iloc[rows[widest : widest + 2]]
        raise InputError(
            f"{times.name!r} jumps from {time_text(before)} to {time_text(after)}, with hardly a "
            "row on one side. Correct the time that is mistyped, or leave out those rows."
        )


def _check_size(count: int, longest: int, horizon: int, unit: str) -> None:
    if longest < (needed := max(MIN_PERIODS, -(-horizon // 2))):
        raise InputError(
            f"The longest series has {counted(longest, unit)}, and a forecast of {horizon:,} needs "
            f"at least {needed:,}. Add history"
            + (", or shorten --horizon." if longest >= MIN_PERIODS else ", or check --series.")
        )
    if count > MAX_SERIES or count * horizon > MAX_FORECASTS:
        raise InputError(
            f"{count:,} series with a horizon of {horizon:,} pass the limit of {MAX_SERIES:,} "
            f"series and {MAX_FORECASTS:,} forecasts. Split the table, or shorten --horizon."
        )


def _findings(time: str, untimed: Ints, empty: Ints, twice: Ints) -> list[Finding]:
    def of(code: str, rows: Ints, text: str) -> list[Finding]:
        first, message = (
            tuple((rows[:MAX_ROWS] + 1).tolist()),
            f"{counted(len(rows), 'row')} {text}",
        )
        return [Finding(code, "warned", message, rows=first, value=len(rows))] if first else []

    return [
        *of("untimed_rows", np.flatnonzero(untimed), f"without a {time!r} left out."),
        *of(
            "empty_series", empty, "left out, of series that have no value and so get no forecast."
        ),
        *of(
            "clock_change", np.asarray(twice), "averaged in pairs, as the clocks went back an hour."
        ),
    ]
