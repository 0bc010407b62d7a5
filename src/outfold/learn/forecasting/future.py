"""Covariates that are known ahead, from a table of the periods to be forecast."""

from dataclasses import replace

import numpy as np
import pandas as pd

from outfold.core.arrays import Floats, Ints
from outfold.core.errors import InputError, listing
from outfold.core.findings import Finding
from outfold.data.notes import counted
from outfold.data.table import Table
from outfold.learn.forecasting.clock_changes import zoned_times
from outfold.learn.forecasting.table import SeriesTable, check_repeats, coded


def with_future(series: SeriesTable, future: Table) -> SeriesTable:
    """`future` was read by the history's schema. Without a series column it is for all series."""
    panel, names = series.panel, _known_names(series, future)
    width = panel.values.shape[1]
    # Periods that were taken as zero need values too: a blank would give the zero away.
    wanted = np.nonzero(np.pad(series.zero_filled, ((0, 0), (0, panel.horizon)), constant_values=1))
    owners, ahead = wanted[0], wanted[1] >= width
    positions = panel.ends[owners] + wanted[1] - width + 1
    rows = _rows_of(series, future, owners, positions)
    # A series that ended early may be left out, and so may a period that the history has.
    lacking = (rows < 0) & panel.current[owners]
    covariates, unknown = [], []
    for each in panel.covariates:
        if each.name in names:
            values = each.values.copy()
            given = np.append(coded(future.frame[each.name], series.levels.get(each.name)), np.nan)
            values[wanted] = cells = np.where(rows < 0, values[wanted], given[rows])
            lacking &= np.isnan(cells)
            new = each.categorical & ~np.isin(cells[ahead], values[:, :width])
            unknown += [each.name] if (new | np.isnan(cells[ahead])).any() else []
            each = replace(each, values=values, known_ahead=True)
        covariates.append(each)
    if lacking.any():
        first = lacking.argmax()
        of = f" of {series.names[owners[first]]!r}" if len(series.keys.columns) else ""
        also = ", and for each that --fill-zero adds" * bool(series.zero_filled.any())
        raise InputError(
            f"{future.name} has no row for {counted(lacking.sum(), 'period')}, such as "
            f"{series.time_at(positions[first])}{of}. Give it a row for each series and period "
            f"of the horizon{also}."
        )
    # Its target, if it has one, is not used.
    findings = [each for each in future.findings if each.columns != (series.target,)]
    if unknown:
        message = (
            f"{listing(unknown)} of {future.name} is blank, absent or of a new level for some "
            "periods to be forecast, which get no effect of it. Check those values."
        )
        findings.append(Finding("unknown_future", "warned", message, tuple(unknown)))
    panel = replace(panel, covariates=tuple(covariates))
    return replace(series, panel=panel, findings=(*series.findings, *findings))


def _known_names(series: SeriesTable, future: Table) -> list[str]:
    if series.time not in future.frame:
        raise InputError(f"{future.name} has no column {series.time!r}. Add or rename it.")
    covariates = [each.name for each in series.panel.covariates]
    others = {series.time, series.target, *series.keys, *series.dropped, *covariates}
    if unknown := [name for name in future.frame if name not in others]:
        raise InputError(
            f"{future.name} has {listing(unknown)}, which the history lacks, so no effect can be "
            "learnt. Add the past values to the history, or remove the column."
        )
    if not (names := [name for name in covariates if name in future.frame]):
        raise InputError(
            f"{future.name} has none of the history's covariates. Add those that are known "
            "ahead, or leave out --future."
        )
    future.require([name for name in future.frame if name in (series.time, *series.keys, *names)])
    return names


def _rows_of(series: SeriesTable, future: Table, owners: Ints, wanted: Floats) -> Ints:
    """The future's row for each of these series and positions, or -1."""
    panel, shared = series.panel, [name for name in series.keys if name in future.frame]
    count, frame = len(panel.values), future.frame
    both = pd.concat([series.keys[shared].astype(object), frame[shared].astype(object)])
    groups = np.zeros(count + len(frame), int)
    if shared:
        groups = both.groupby(shared, sort=False, dropna=False).ngroup().to_numpy()
    phases = np.zeros(groups.max() + 1)
    phases[groups[:count]] = panel.ends % 1

    def periods(positions: Floats, of: Ints) -> Floats:
        return np.round(positions - phases[of])

    positions = panel.frequency.positions(zoned_times(future, series.time))
    timed = np.flatnonzero(~np.isnan(positions))
    theirs = groups[count:][timed]
    cells = theirs, periods(positions[timed], theirs)
    check_repeats(future.name, frame.iloc[timed], series.time, shared, *cells)
    rows = pd.Series(timed, pd.MultiIndex.from_arrays(cells))
    ours = pd.MultiIndex.from_arrays([groups[owners], periods(wanted, groups[owners])])
    return rows[~rows.index.duplicated()].reindex(ours, fill_value=-1).to_numpy()
